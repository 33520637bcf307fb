"""From a user's labelled traits to the parts of a scheme."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from unbraid.binding.parts import Parts
from unbraid.binding.traits import Trait
from unbraid.calibration.row_digests import identity_digests
from unbraid.calibration.scaling import Scaling, common_scale
from unbraid.calibration.search import calibrate
from unbraid.calibration.settings import Settings
from unbraid.calibration.traits import fit_trait
from unbraid.calibration.width import Split
from unbraid.data.identities import rows_by_code
from unbraid.data.splits import person_folds, split_by_person
from unbraid.data.templates import Templates, encode
from unbraid.support.arrays import Indices, Reals
from unbraid.support.errors import InputError

MIN_PERSONS = 10

_FOLDS, _FOLDS_WHEN_LARGE, _LARGE_CELLS = 10, 5, 2**21
_MOST_ROWS, _MOST_CELLS, _MOST_ROWS_AN_IDENTITY = 40_000, 2**25, 50


@dataclass(frozen=True, eq=False)
class Prepared:
    """The rows that calibration uses, and their features: transformed, scaled and side by side."""

    rows: Indices
    split: Split
    traits: tuple[Trait, ...]
    values: Reals
    scaling: Scaling


def prepare(
    given: Mapping[str, Templates], transforms: Mapping[str, Any], settings: Settings
) -> Prepared:
    first, seed = next(iter(given.values())), settings.random_state
    features = sum(templates.values.shape[1] for templates in given.values())
    rows = affordable_rows(first, np.flatnonzero(~reserved_rows(first, settings)), features, seed)
    fitting = {name: templates.take(rows) for name, templates in given.items()}
    split = split_of(next(iter(fitting.values())), features, seed)
    traits = tuple(fit_trait(name, fitting[name], transforms.get(name), seed) for name in fitting)
    inputs = [templates.values for templates in fitting.values()]
    return Prepared(rows, split, traits, *common_scale(traits, inputs, settings))


def fit_parts(
    given: Mapping[str, Templates], transforms: Mapping[str, Any], settings: Settings
) -> Parts:
    first, data = next(iter(given.values())), prepare(given, transforms, settings)
    model, codec, findings = calibrate(data.values, data.split, settings)
    reserved = int(reserved_rows(first, settings).sum())
    notes = [note for templates in given.values() for note in templates.notes]
    notes += [*findings.warnings, *_transform_notes(transforms)]
    if len(data.rows) < (available := len(first.values) - reserved):
        notes.append(f"Calibration used {len(data.rows):,} rows of {available:,}, which is ample.")
    findings = replace(findings, n_reserved_samples=reserved, warnings=tuple(dict.fromkeys(notes)))
    return Parts(
        traits=data.traits,
        model=data.scaling.before(model),
        codec=codec,
        enroll_samples=settings.enroll_samples,
        findings=asdict(findings),
        row_digests=identity_digests(first.values[data.rows], data.split.identities),
    )


def persons_of(templates: Templates) -> Indices:
    labels = templates.require_labels("Key binding")
    return encode(labels if templates.groups is None else templates.groups)


def affordable_rows(templates: Templates, rows: Indices, features: int, seed: int) -> Indices:
    """`rows`, or of a very large set the first samples of as many random identities as fit."""
    most = min(_MOST_ROWS, _MOST_CELLS // features)
    if len(rows) <= most:
        return rows
    members = rows_by_code(encode(templates.require_labels("Key binding")[rows]))
    order = np.random.default_rng(seed).permutation(len(members))
    order = order[np.argsort([len(members[index]) < 2 for index in order], kind="stable")]
    each = int(np.clip(most // len(members), 6, _MOST_ROWS_AN_IDENTITY))
    chosen = np.concatenate([members[index][:each] for index in order[:most]])
    return rows.take(np.sort(chosen[:most]))


def split_of(templates: Templates, features: int, seed: int) -> Split:
    """Folds of persons for cross-fitting, if there are enough persons."""
    identities, persons = encode(templates.require_labels("Calibration")), persons_of(templates)
    repeated = len(np.unique(persons[np.bincount(identities)[identities] > 1]))
    if repeated < MIN_PERSONS:
        raise InputError(
            f"Calibration needs at least {MIN_PERSONS} persons with two or more samples of an "
            f"identity, and better hundreds; it has {repeated}."
        )
    folds = _FOLDS if len(persons) * features <= _LARGE_CELLS else _FOLDS_WHEN_LARGE
    # Each fold needs several persons, whose likeness shows the dependence that is left.
    folds = min(folds, max((int(persons.max()) + 1) // 4, 3))
    return Split(identities, persons, person_folds(persons, folds=folds, random_state=seed))


def reserved_rows(templates: Templates, settings: Settings) -> Any:
    """Marks the rows that `hold_out` keeps back."""
    if not settings.hold_out:
        return np.zeros(len(templates.values), bool)
    share, seed = 1 - settings.hold_out, settings.random_state
    return ~split_by_person(persons_of(templates), fit_share=share, random_state=seed)


def _transform_notes(transforms: Mapping[str, Any]) -> list[str]:
    if not (used := [each for each in transforms.values() if each is not None]):
        return []
    fitted_here = not all(hasattr(each, "n_features_in_") for each in used)
    return [
        f"{'Since' if fitted_here else 'If'} the transform was fitted on these identities, the "
        "expected rates are optimistic. Assess the scheme on identities that neither has seen."
    ]
