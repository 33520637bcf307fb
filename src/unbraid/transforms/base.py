"""What every transform shares: input checks, the scikit-learn interface, and saving."""

import warnings
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from unbraid.data.templates import Templates, as_templates
from unbraid.support.checks import as_seed, whole_number
from unbraid.support.errors import InputError, option
from unbraid.support.files import PathLike, write_bytes
from unbraid.transforms import format_v1

Matrix = NDArray[np.float64]

_ROWS_AT_ONCE = 4096
_REPORTED = (
    *("converged", "n_iter", "features", "shrinkage", "whitening"),
    *("beta", "rho", "reconstruction_loss", "search", "steps", "validation"),
)


class Transform(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A map from embeddings to features, fitted on some identities and applied to others.

    A subclass implements `_fit` and `_apply`, and lists in `_stored` the fitted attributes that a
    saved file must hold. Those names are part of the file format.
    """

    method: ClassVar[str]
    needs_labels: ClassVar[bool] = False
    _stored: ClassVar[tuple[str, ...]] = ()

    n_components: int | None
    random_state: int | None
    n_features_in_: int
    n_components_: int

    def _fit(self, templates: Templates) -> None:
        """Learn from checked input, whose values are float64."""
        raise NotImplementedError

    def _apply(self, values: Matrix) -> Matrix:
        """Map checked rows, each without regard to the others."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None, groups: Any = None, *, labels: Any = None) -> Self:
        """Learn from rows `X`, their identities `y` (or `labels`), and their persons `groups`."""
        if y is not None and labels is not None:
            raise InputError("y and labels are two names for the identities; give only one.")
        labels = y if labels is None else labels
        if isinstance(X, Templates):
            labels = X.labels if labels is None else labels
            groups = X.groups if groups is None else groups
        if self.n_components is not None:
            whole_number("n_components", self.n_components, 1)
        as_seed(self.random_state)
        values = self._checked(X, fitting=True).astype(np.float64, copy=False)
        if self.needs_labels and labels is None:
            # scikit-learn's checks look for these words.
            cure = "It requires y to be passed, but the target y is None."
            flags = "Give --labels FILE or --label-column NAME."
            raise InputError(
                f"The method {self.method} needs identity labels. {option(cure, flags)}"
            )
        self._fit(as_templates(values, labels, groups))
        self.n_components_ = self._apply(values[:1]).shape[1]
        return self

    def transform(self, X: Any) -> Matrix:
        """The features of each row of `X`, as float64. Named columns may come in any order."""
        return self.features(X)

    def features(self, X: Any) -> Matrix:
        """As `transform`, but an array whatever scikit-learn's output is set to."""
        check_is_fitted(self)
        values = self._checked(X, fitting=False)
        features = np.empty((len(values), self.n_components_))
        for start in range(0, len(values), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            features[rows] = self._apply(values[rows].astype(np.float64))
        return features

    def fit_transform(
        self, X: Any, y: Any = None, groups: Any = None, *, labels: Any = None
    ) -> Matrix:
        """Fit, then transform the same rows. Measure on other identities than these."""
        return self.fit(X, y, groups, labels=labels).transform(X)

    def save(self, path: PathLike, overwrite: bool = False) -> None:
        """Write to `path`, for `load_transform`, replacing a file only with `overwrite`."""
        write_bytes(path, transform_to_bytes(self), overwrite=overwrite)

    def storable(self) -> "Transform":
        """What a file holds of this fitted transform."""
        return self

    def settings(self) -> dict[str, Any]:
        """What fitting fixed, chose or found, as plain values for a report."""
        check_is_fitted(self)
        fitted = {name.rstrip("_"): getattr(self, name) for name in self._stored}
        return {
            name: value.tolist() if isinstance(value, np.ndarray) else value
            for name, value in fitted.items()
            if name in _REPORTED
        }

    def _checked(self, X: Any, *, fitting: bool) -> NDArray[Any]:
        values, names = self._by_name(X, fitting=fitting)
        if hasattr(values, "detach"):
            values = as_templates(values, min_rows=1).values
        try:
            with warnings.catch_warnings():
                if isinstance(X, Templates):
                    warnings.filterwarnings("ignore", "X does not have valid feature names")
                checked: NDArray[Any] = validate_data(
                    self, values, reset=fitting, ensure_min_samples=2 if fitting else 1
                )
        except ValueError as error:
            # scikit-learn's messages go on to print the values, which are biometric.
            reason = str(error).partition("\n")[0].removesuffix(":")
            if "1D array" in reason:
                reason = "X must have one row a sample. Reshape your data with X.reshape(1, -1)."
            elif "convert string" in reason:
                reason = "X must hold numbers only, but it holds text."
            raise InputError(reason) from None
        if fitting and names:
            self.feature_names_in_ = np.array(names, object)
        return checked

    def _by_name(self, X: Any, *, fitting: bool) -> tuple[Any, tuple[str, ...]]:
        """`X` with its columns in the order that was fitted, and the names that `Templates` had."""
        known = () if fitting else tuple(getattr(self, "feature_names_in_", ()))
        if isinstance(X, Templates):
            return X.in_order(known).values, X.column_names
        if known and Counter(getattr(X, "columns", ())) == Counter(known):
            return X[list(known)], ()
        return X, ()

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_components_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self.needs_labels
        return tags


@dataclass(eq=False, repr=False)
class Method(Transform):
    """One of our own methods. Its options are its fields, which scikit-learn finds there."""

    n_components: int | None = None
    random_state: int | None = field(default=0, kw_only=True)


def transform_to_bytes(transform: Transform) -> bytes:
    """The transform's file. A mapping of arrays is stored as the arrays `attribute/key`."""
    check_is_fitted(transform)
    transform = transform.storable()
    arrays, plain = {}, {}
    for attribute in transform._stored:
        value = getattr(transform, attribute)
        if isinstance(value, np.ndarray):
            arrays[attribute] = value
        elif isinstance(value, Mapping) and any(isinstance(v, np.ndarray) for v in value.values()):
            arrays |= {f"{attribute}/{key}": item for key, item in value.items()}
        else:
            plain[attribute] = value
    header = {
        "method": transform.method,
        "parameters": transform.get_params(),
        "n_features": transform.n_features_in_,
        "n_components": transform.n_components_,
        "feature_names": list(getattr(transform, "feature_names_in_", ())),
        "fitted": plain,
    }
    return format_v1.pack(header, arrays)
