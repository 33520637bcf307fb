"""Labelled embeddings, for calibration and assessment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from unbraid.binding.front_ends.traits import UNNAMED, Trait, by_trait, require_equal_rows
from unbraid.binding.limits import MAX_TRAITS
from unbraid.calibration.row_digests import Digests, row_digests
from unbraid.data.templates import Templates, as_templates, encode
from unbraid.imaging.sets.image_set import ImageSet
from unbraid.support.arrays import Indices, Reals
from unbraid.support.errors import InputError, option

_MAX_NAME_LENGTH = 200


@dataclass(frozen=True, eq=False)
class LabelledEmbeddings:
    """The rows of each trait, by its name. The first trait's labels and groups stand for all."""

    traits: Mapping[str, Templates]

    @property
    def labelled(self) -> Templates:
        return next(iter(self.traits.values()))

    @property
    def digests(self) -> Digests:
        return row_digests(self.labelled.values)

    def take(self, rows: Indices) -> dict[str, Reals]:
        return {name: np.asarray(each.values[rows], float) for name, each in self.traits.items()}

    def name(self, row: int) -> str:
        return f"row {row + 1}"

    def notes(self, network: object) -> list[str]:
        return [note for each in self.traits.values() for note in each.notes]

    def ordered_as(self, traits: Sequence[Trait]) -> "LabelledEmbeddings":
        """With the traits and the columns of a scheme, in its order."""
        first, ordered = self.labelled, {}
        for trait, given in zip(traits, by_trait(traits, self.traits), strict=True):
            ordered[trait.name] = replace(
                given.in_order(trait.columns, "The scheme"),
                labels=first.labels,
                groups=first.groups,
                sessions=first.sessions,
                columns=first.columns,
            )
        return LabelledEmbeddings(ordered)


def labelled_traits(
    X: Any, labels: Any, groups: Any, sessions: Any, purpose: str
) -> dict[str, Templates]:
    """Each trait's checked rows."""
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
    return traits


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
