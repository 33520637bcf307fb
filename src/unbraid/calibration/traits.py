"""From a user's labelled data to the traits of a scheme."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from unbraid.binding.front_ends.traits import UNNAMED, Trait, as_doubles, require_equal_rows
from unbraid.binding.limits import MAX_FEATURES, MAX_TRAITS
from unbraid.data.templates import Templates, as_templates, encode
from unbraid.imaging.sets.image_set import ImageSet
from unbraid.support.errors import InputError, option
from unbraid.transforms.stored import StoredTransform

_MAX_NAME_LENGTH = 200
_LENGTH_TOLERANCE = 0.01


def labelled_traits(
    X: Any, labels: Any, groups: Any, sessions: Any, purpose: str
) -> dict[str, Templates]:
    """Each trait's checked rows. The first trait's labels and groups stand for all."""
    if isinstance(X, ImageSet):
        raise InputError(
            f"These are pictures, and {purpose.lower()} was given no {option('extractor')}."
        )
    given = X if isinstance(X, Mapping) else {UNNAMED: X}
    if not 0 < len(given) <= MAX_TRAITS:
        raise InputError(f"A scheme fuses 1 to {MAX_TRAITS} traits, not {len(given)}.")
    if not all(isinstance(name, str) and len(name) <= _MAX_NAME_LENGTH for name in given):
        raise InputError(f"Traits must be named by text of up to {_MAX_NAME_LENGTH} characters.")
    traits = {
        name: as_templates(values, labels, groups, sessions=sessions)
        for name, values in given.items()
    }
    require_equal_rows([trait.values for trait in traits.values()])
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
    lengths = np.linalg.norm(as_doubles(templates.values), axis=1)
    length = float(np.median(lengths))
    normalised = np.abs(lengths - length).max() <= _LENGTH_TOLERANCE * length
    if transform is not None:
        from unbraid.transforms.base import transform_to_bytes
        from unbraid.transforms.fitting import fitted_transform

        transform = StoredTransform(
            transform_to_bytes(fitted_transform(transform, templates, seed))
        )
    features = templates.values.shape[1]
    return Trait(name, features, length if normalised else 0.0, transform, templates.column_names)


def in_order_of(transform: Any, templates: Templates) -> Templates:
    """With the columns in the order that `transform` was fitted with, if it was."""
    return templates.in_order(getattr(transform, "feature_names_in_", ()))


def transforms_by_trait(transform: Any, traits: Mapping[str, Templates]) -> dict[str, Any]:
    """The transform of each trait that has one. A lone trait's needs no name."""
    if transform is None:
        return {}
    given = dict(transform) if isinstance(transform, Mapping) else {UNNAMED: transform}
    if len(traits) == 1 and list(given) == [UNNAMED]:
        return dict.fromkeys(traits, given[UNNAMED])
    if not set(given) <= set(traits):
        raise InputError(
            "A transform must name its trait, and only fused traits have names: "
            f"{option('give transform as a mapping', '--transform NAME=FILE')}."
        )
    return given
