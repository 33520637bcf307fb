"""Embeddings with their labels, checked once for every later step."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unbraid.support.errors import InputError


@dataclass(frozen=True, eq=False)
class Templates:
    """One row a sample, one column a feature.

    `values` keeps its own real dtype and may be memory-mapped. `labels` name each row's identity
    (a finger), and `groups` the person that it belongs to. `notes` tell what was done to the
    input that its owner should know, such as a column left out.
    """

    values: NDArray[Any]
    labels: NDArray[Any] | None = None
    groups: NDArray[Any] | None = None
    feature_names: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def take(self, rows: NDArray[Any]) -> "Templates":
        """The rows picked by an index array or a mask."""
        return replace(
            self,
            values=self.values[rows],
            labels=None if self.labels is None else self.labels[rows],
            groups=None if self.groups is None else self.groups[rows],
        )

    def require_labels(self, purpose: str) -> NDArray[Any]:
        """The labels, or an error that says how to give them."""
        if self.labels is None:
            raise InputError(
                f"{purpose} needs identity labels. Give --labels FILE or --label-column NAME "
                "(labels= in Python)."
            )
        return self.labels


def as_templates(X: Any, labels: Any = None, groups: Any = None, *, min_rows: int = 2) -> Templates:
    """Check an array, data frame, tensor or `Templates`, with its labels and groups."""
    if isinstance(X, Templates):
        return X
    values = np.asarray(X)
    if values.ndim != 2 or len(values) < min_rows or not np.isfinite(values).all():
        raise InputError(f"X must be a finite matrix of at least {min_rows} rows.")
    return Templates(
        values,
        None if labels is None else np.asarray(labels),
        None if groups is None else np.asarray(groups),
        tuple(str(index) for index in range(values.shape[1])),
    )


def encode(labels: NDArray[Any]) -> NDArray[np.intp]:
    """Number the distinct labels from 0, in sorted order."""
    return np.unique(labels, return_inverse=True)[1]
