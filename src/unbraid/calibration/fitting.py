"""From a user's labelled traits to the parts of a scheme."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from unbraid.binding.formats.scheme_v1 import Parts
from unbraid.binding.traits import UNNAMED, Trait, fit_trait, labelled_traits
from unbraid.calibration.scaling import common_scale
from unbraid.calibration.search import calibrate
from unbraid.calibration.settings import MIN_PERSONS, Settings
from unbraid.calibration.width import Split
from unbraid.data.identities import rows_by_code
from unbraid.data.splits import person_folds, split_by_person
from unbraid.data.templates import Templates, encode
from unbraid.security.calibration_rows import identity_marks
from unbraid.support.arrays import Indices
from unbraid.support.errors import InputError

_FOLDS, _FOLDS_WHEN_LARGE, _LARGE_CELLS = 10, 5, 2**21
_MOST_ROWS, _MOST_CELLS, _MOST_ROWS_AN_IDENTITY = 40_000, 2**25, 50


def fit_parts(X: Any, labels: Any, groups: Any, transform: Any, settings: Settings) -> Parts:
    given = labelled_traits(X, labels, groups, "Calibration")
    transforms = transforms_by_trait(transform, given)
    first = next(iter(given.values()))
    reserved = reserved_rows(first, settings)
    features = sum(templates.values.shape[1] for templates in given.values())
    rows = affordable_rows(first, np.flatnonzero(~reserved), features, settings.random_state)
    fitting = {name: templates.take(rows) for name, templates in given.items()}
    split = split_of(next(iter(fitting.values())), features, settings.random_state)
    traits = tuple(
        fit_trait(name, fitting[name], transforms.get(name), settings.random_state)
        for name in fitting
    )
    values, scaling = common_scale(traits, [each.values for each in fitting.values()], settings)
    model, codec, findings = calibrate(values, split, settings)
    notes = [
        *(note for templates in given.values() for note in templates.notes),
        *findings.warnings,
        *_transform_notes(traits, transforms),
    ]
    if len(rows) < (available := (~reserved).sum()):
        notes.append(f"Calibration used {len(rows):,} rows of {available:,}, which is ample.")
    return Parts(
        traits=traits,
        model=scaling.before(model),
        codec=codec,
        enroll_samples=settings.enroll_samples,
        findings=replace(
            findings, n_reserved_samples=int(reserved.sum()), warnings=tuple(dict.fromkeys(notes))
        ),
        marks=identity_marks(fitting[traits[0].name].values, split.identities),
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


def transforms_by_trait(transform: Any, traits: Mapping[str, Templates]) -> dict[str, Any]:
    """The transform of each trait that has one. A lone trait's needs no name."""
    if transform is None:
        return {}
    given = dict(transform) if isinstance(transform, Mapping) else {UNNAMED: transform}
    if len(traits) == 1 and list(given) == [UNNAMED]:
        return dict.fromkeys(traits, given[UNNAMED])
    if not set(given) <= set(traits):
        raise InputError(
            "A transform must name its trait, and only fused traits have names: --transform "
            "NAME=FILE (a mapping in Python)."
        )
    return given


def reserved_rows(templates: Templates, settings: Settings) -> Any:
    """Marks the rows that `hold_out` keeps back."""
    if not settings.hold_out:
        return np.zeros(len(templates.values), bool)
    share, seed = 1 - settings.hold_out, settings.random_state
    return ~split_by_person(persons_of(templates), fit_share=share, random_state=seed)


def _transform_notes(traits: Sequence[Trait], given: Mapping[str, Any]) -> list[str]:
    transformed = [trait for trait in traits if trait.transform is not None]
    if not transformed:
        return []
    fitted_here = any(trait.transform is not given[trait.name] for trait in transformed)
    return [
        f"{'Since' if fitted_here else 'If'} the transform was fitted on these identities, the "
        "expected rates are optimistic. Assess the scheme on identities that neither has seen."
    ]
