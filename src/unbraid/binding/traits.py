"""A scheme's inputs: one trait or several to fuse, each perhaps behind a transform."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from unbraid.binding.limits import MAX_FEATURES, MAX_SAMPLES, MAX_TRAITS
from unbraid.data.templates import Templates, as_templates, encode
from unbraid.support.arrays import Reals, with_length
from unbraid.support.errors import InputError
from unbraid.support.text import listed

if TYPE_CHECKING:
    from unbraid.transforms.base import Transform

# The name of the trait of a scheme that was fitted on a bare array.
UNNAMED = ""

_MAX_NAME_LENGTH = 200
_LENGTH_TOLERANCE = 0.01
_LARGEST_VALUE = 1e30


@dataclass(frozen=True, eq=False)
class Trait:
    """`length` is the one Euclidean length of all calibration samples, or 0 if they differed."""

    name: str
    n_features: int
    length: float
    transform: "Transform | None" = None

    @property
    def n_outputs(self) -> int:
        return self.n_features if self.transform is None else self.transform.n_components_

    def features(self, values: Reals) -> Reals:
        what = f"The trait {self.name!r}" if self.name else "A sample"
        if values.shape[1] != self.n_features:
            raise InputError(
                f"{what} must have {self.n_features:,} features for this scheme, "
                f"not {values.shape[1]:,}."
            )
        values = as_doubles(values)
        if self.length:
            values = with_length(values, self.length)
        return values if self.transform is None else _transformed(self.transform, values)


def as_doubles(values: Reals) -> Reals:
    doubles = np.asarray(values, np.float64)
    if np.abs(doubles).max() > _LARGEST_VALUE:
        raise InputError(f"Feature values must lie within ±{_LARGEST_VALUE:g}.")
    return doubles


def _transformed(transform: "Transform", values: Reals) -> Reals:
    with warnings.catch_warnings():
        # A scheme takes features by position, whatever the transform was fitted on.
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        return transform.transform(values)


def labelled_traits(X: Any, labels: Any, groups: Any, purpose: str) -> dict[str, Templates]:
    """Each trait's checked rows. The first trait's labels and groups stand for all."""
    given = X if isinstance(X, Mapping) else {UNNAMED: X}
    if not 0 < len(given) <= MAX_TRAITS:
        raise InputError(f"A scheme fuses 1 to {MAX_TRAITS} traits, not {len(given)}.")
    if not all(isinstance(name, str) and len(name) <= _MAX_NAME_LENGTH for name in given):
        raise InputError(f"Traits must be named by text of up to {_MAX_NAME_LENGTH} characters.")
    traits = {name: as_templates(values, labels, groups) for name, values in given.items()}
    _require_equal_rows([trait.values for trait in traits.values()])
    first, *others = traits.values()
    identities = encode(first.require_labels(purpose))
    for other in others:
        if other.labels is not None and not np.array_equal(encode(other.labels), identities):
            raise InputError("Fused traits must list the same identities in the same order.")
    if first.groups is None and (grouped := [each for each in others if each.groups is not None]):
        traits[next(iter(traits))] = as_templates(first, None, grouped[0].groups)
    if (count := sum(trait.values.shape[1] for trait in traits.values())) > MAX_FEATURES:
        raise InputError(f"A scheme takes up to {MAX_FEATURES:,} features, not {count:,}.")
    return traits


def fit_trait(name: str, templates: Templates, transform: Any, seed: int = 0) -> Trait:
    """`transform` is None, a method's name, or a transform; it is fitted here if need be."""
    values = as_doubles(templates.values)
    lengths = np.linalg.norm(values, axis=1)
    length = float(np.median(lengths))
    normalised = np.abs(lengths - length).max() <= _LENGTH_TOLERANCE * length
    if transform is not None:
        from unbraid.transforms.fitting import fitted_transform

        transform = fitted_transform(transform, templates, seed)
    return Trait(name, values.shape[1], length if normalised else 0.0, transform)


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
            "NAME=FILE (a mapping in Python)."
        )
    return [given[name] for name in names]


def fused(traits: Sequence[Trait], matrices: Sequence[Reals]) -> Reals:
    """The traits' features side by side."""
    _require_equal_rows(matrices)
    return np.hstack([trait.features(rows) for trait, rows in zip(traits, matrices, strict=True)])


def captures(traits: Sequence[Trait], samples: Any) -> list[Reals]:
    """One person's captures of each trait, as rows; a single vector is one capture."""
    matrices = []
    for given in by_trait(traits, samples):
        given = given.values if isinstance(given, Templates) else given
        if _is_vector(given):
            given = given[None] if hasattr(given, "detach") else np.asarray(given)[None]
        matrices.append(as_templates(given, min_rows=1).values)
        if len(matrices[-1]) > MAX_SAMPLES:
            raise InputError(
                f"Give up to {MAX_SAMPLES} captures of one identity, not {len(matrices[-1]):,}."
            )
    return matrices


def _is_vector(given: Any) -> bool:
    if isinstance(given, list | tuple):
        return all(np.isscalar(item) for item in given)
    return getattr(given, "ndim", None) == 1


def _require_equal_rows(matrices: Sequence[Reals]) -> None:
    if len(counts := {len(rows) for rows in matrices}) > 1:
        raise InputError(
            f"Fused traits must have equally many rows, not {listed(sorted(counts))}: "
            "row i of each is one capture of one person."
        )
