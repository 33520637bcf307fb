"""From a user's labelled traits to the parts of a scheme."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from unbraid.binding.front_ends.embeddings import Embeddings
from unbraid.binding.front_ends.traits import Trait
from unbraid.binding.parts import Parts
from unbraid.calibration.learners.embeddings.profiles import fit_profile
from unbraid.calibration.learners.embeddings.scaling import Scaling, common_scale
from unbraid.calibration.row_digests import Digests, identity_digests, row_digests
from unbraid.calibration.search import calibrate
from unbraid.calibration.selection import Selection, reserved_rows
from unbraid.calibration.settings import Settings
from unbraid.calibration.traits import fit_trait
from unbraid.calibration.width import Split
from unbraid.data.protocols import Protocol
from unbraid.data.templates import Templates
from unbraid.support.arrays import Reals

# Samples of an identity that differ by less than this share of the variance are hardly captures.
_TOO_ALIKE = 0.01


@dataclass(frozen=True, eq=False)
class Prepared:
    """The rows that calibration uses, and their features: transformed, scaled and side by side."""

    selection: Selection
    split: Split
    traits: tuple[Trait, ...]
    values: Reals
    scaling: Scaling


def prepare(
    given: Mapping[str, Templates],
    transforms: Mapping[str, Any],
    protocol: Protocol,
    settings: Settings,
) -> Prepared:
    first, seed = next(iter(given.values())), settings.random_state
    features = sum(templates.values.shape[1] for templates in given.values())
    rows = np.flatnonzero(~reserved_rows(first, protocol, settings))
    selection = Selection.of(first, protocol, rows, features, seed, "Calibration")
    selection = selection.distinct_in(list(given.values()))
    split = selection.split(features, seed)
    fitting = {name: templates.take(selection.rows) for name, templates in given.items()}
    traits = tuple(fit_trait(name, fitting[name], transforms.get(name), seed) for name in fitting)
    inputs = [templates.values for templates in fitting.values()]
    return Prepared(selection, split, traits, *common_scale(traits, inputs, settings))


def fit_parts(
    given: Mapping[str, Templates],
    transforms: Mapping[str, Any],
    protocol: Protocol,
    settings: Settings,
    digests: Digests | None = None,
) -> Parts:
    """`digests` stand for the rows' own, where those came from pictures."""
    first, data = next(iter(given.values())), prepare(given, transforms, protocol, settings)
    model, codec, findings = calibrate(data.values, data.split, settings)
    rows = data.selection.rows
    notes = [note for templates in given.values() for note in templates.notes]
    notes += [*findings.warnings, *_transform_notes(transforms), *data.selection.notes]
    if np.mean(model.within / (model.between + model.within)) < _TOO_ALIKE:
        notes.append(
            "An identity's samples hardly differ. If they are copies of one capture, with added "
            "noise or from one video, no real probe will open a record."
        )
    reserved = int(reserved_rows(first, protocol, settings).sum())
    findings = replace(findings, n_reserved_samples=reserved, warnings=tuple(dict.fromkeys(notes)))
    traits = tuple(
        replace(trait, profile=fit_profile(trait.normalised(templates.values[rows]), data.split))
        for trait, templates in zip(data.traits, given.values(), strict=True)
    )
    digests = row_digests(first.values[rows]) if digests is None else digests[rows]
    return Parts(
        front=Embeddings(traits, data.scaling.before(model)),
        codec=codec,
        enroll_samples=settings.enroll_samples,
        probe_samples=settings.probe_samples,
        findings=asdict(findings),
        row_digests=identity_digests(digests, data.split.identities),
    )


def _transform_notes(transforms: Mapping[str, Any]) -> list[str]:
    if not (used := [each for each in transforms.values() if each is not None]):
        return []
    fitted_here = not all(hasattr(each, "n_features_in_") for each in used)
    return [
        f"{'Since' if fitted_here else 'If'} the transform was fitted on these identities, the "
        "expected rates are optimistic. Assess the scheme on identities that neither has seen."
    ]
