"""A scheme's inputs: one trait or several to fuse, each perhaps behind a transform."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unbraid.binding.front_ends.profile import Profile
from unbraid.binding.limits import MAX_SAMPLES
from unbraid.data.templates import Templates, as_templates
from unbraid.imaging.pictures import is_pictures
from unbraid.support.arrays import Reals, with_length
from unbraid.support.errors import InputError, option
from unbraid.support.text import listed
from unbraid.transforms.stored import StoredTransform

# The name of the trait of a scheme that was fitted on a bare array.
UNNAMED = ""

# One capture: a vector of each trait, in the scheme's order.
Vectors = tuple[NDArray[Any], ...]

_LARGEST_VALUE = 1e30


@dataclass(frozen=True, eq=False)
class Trait:
    """`length` is the one Euclidean length of all calibration samples, or 0 if they differed.

    `columns` are the features' names, where they had any.
    """

    name: str
    n_features: int
    length: float
    transform: StoredTransform | None = None
    columns: tuple[str, ...] = ()
    profile: Profile | None = None

    @property
    def n_outputs(self) -> int:
        return self.n_features if self.transform is None else self.transform.n_components

    def values_of(self, templates: Templates) -> Reals:
        """In the order of this trait's columns."""
        return templates.in_order(self.columns, "The scheme").values

    def features(self, values: Reals) -> Reals:
        values = self.normalised(values)
        return values if self.transform is None else self.transform.apply(values)

    def normalised(self, values: Reals) -> Reals:
        what = f"The trait {self.name!r}" if self.name else "A sample"
        if values.shape[1] != self.n_features:
            raise InputError(
                f"{what} must have {self.n_features:,} features for this scheme, "
                f"not {values.shape[1]:,}."
            )
        values = as_doubles(values)
        return with_length(values, self.length) if self.length else values


def as_doubles(values: Reals) -> Reals:
    doubles = np.asarray(values, np.float64)
    if np.abs(doubles).max() > _LARGEST_VALUE:
        raise InputError(f"Feature values must lie within ±{_LARGEST_VALUE:g}.")
    return doubles


def by_trait(traits: Sequence[Trait], given: Any) -> list[Any]:
    """What was given for each trait, in the scheme's order."""
    names = [trait.name for trait in traits]
    if not isinstance(given, Mapping):
        given = {names[0] if len(names) == 1 else None: given}
    elif len(names) == len(given) == 1 and UNNAMED in (names[0], *given):
        given = dict(zip(names, given.values(), strict=True))
    if set(given) != set(names):
        raise InputError(
            "This scheme fuses no traits: it takes one array, or files without NAME=."
            if names == [UNNAMED]
            else f"This scheme takes exactly these traits: {listed(names, 16)}. Give each as "
            f"{option('an entry of a mapping', 'NAME=FILE')}."
        )
    return [given[name] for name in names]


def fused(traits: Sequence[Trait], matrices: Sequence[Reals]) -> Reals:
    """The traits' features side by side."""
    return np.hstack([trait.features(rows) for trait, rows in zip(traits, matrices, strict=True)])


def read_vectors(traits: Sequence[Trait], samples: Any) -> list[Vectors]:
    """One identity's captures. Each trait is given as rows, or as a single vector."""
    if is_pictures(samples) and not _is_numeric(samples):
        raise InputError(
            "This scheme takes embeddings, not pictures. For pictures, calibrate one with "
            f"{option('extractor')}."
        )
    matrices = []
    for trait, given in zip(traits, by_trait(traits, samples), strict=True):
        if _is_vector(given):
            given = _as_row(given)
        matrices.append(
            given if _is_plain(given) else trait.values_of(as_templates(given, min_rows=1))
        )
        if len(matrices[-1]) > MAX_SAMPLES:
            raise InputError(
                f"Give up to {MAX_SAMPLES} captures of one identity, not {len(matrices[-1]):,}."
            )
    require_equal_rows(matrices)
    return list(zip(*matrices, strict=True))


def matrices_of(captures: Sequence[Vectors]) -> list[Reals]:
    """For each trait, one row a capture."""
    return [np.array(rows) for rows in zip(*captures, strict=True)]


def _is_numeric(samples: Any) -> bool:
    """Arrays of any shape, whose fault is explained better when they are read as rows."""
    first = samples[0] if isinstance(samples, list | tuple) else samples
    return hasattr(first, "dtype") and getattr(first.dtype, "kind", "f") != "O"


def _is_plain(given: Any) -> bool:
    """Rows that need no reading, which would take a quarter of a verification's time."""
    is_matrix = type(given) is np.ndarray and given.ndim == 2 and given.dtype.kind == "f"
    return is_matrix and given.size > 0 and bool(np.isfinite(given).all())


def _as_row(vector: Any) -> Any:
    if hasattr(vector, "to_frame"):
        return vector.to_frame().T.reset_index(drop=True).infer_objects()
    return vector[None] if hasattr(vector, "detach") else np.asarray(vector)[None]


def _is_vector(given: Any) -> bool:
    if isinstance(given, list | tuple):
        return all(np.isscalar(item) for item in given)
    return getattr(given, "ndim", None) == 1


def require_equal_rows(matrices: Sequence[Reals]) -> None:
    if len(counts := {len(rows) for rows in matrices}) > 1:
        raise InputError(
            f"Fused traits must have equally many rows, not {listed(sorted(counts))}: "
            "row i of each is one capture of one person."
        )
