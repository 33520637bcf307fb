"""From a user's labelled traits to the parts of a scheme."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from unbraid.binding.arrays import Indices, Reals, rows_by_code
from unbraid.binding.calibration import calibrate
from unbraid.binding.scheme_file import Parts
from unbraid.binding.settings import MAX_WIDTH, MIN_PERSONS, MIN_WIDTH, Settings
from unbraid.binding.traits import UNNAMED, Trait, as_doubles, digest_of, fit_trait, labelled_traits
from unbraid.binding.width import Split
from unbraid.data.checks import constant_columns
from unbraid.data.splits import person_folds, split_by_person
from unbraid.data.templates import Templates, encode
from unbraid.support.errors import InputError
from unbraid.support.text import counted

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
    traits = tuple(fit_trait(name, fitting[name], transforms.get(name)) for name in fitting)
    outputs = [trait.features(fitting[trait.name].values) for trait in traits]
    _check_widths(outputs, settings)
    metrics = [
        _metric(trait, fitting[trait.name].values, output, settings.whiten)
        for trait, output in zip(traits, outputs, strict=True)
    ]
    means = [output.mean(axis=0) for output in outputs]
    values = np.hstack([_apply(o - c, m) for o, c, m in zip(outputs, means, metrics, strict=True)])
    del outputs
    model, lock, findings = calibrate(values, split, settings)
    model = replace(model, **_composed(means, metrics, model.mean, model.projection))
    notes = [*first.notes, *findings.warnings, *_input_notes(traits, len(rows), (~reserved).sum())]
    return Parts(
        traits=traits,
        model=model,
        lock=lock,
        enroll_samples=settings.enroll_samples,
        findings=replace(findings, warnings=tuple(notes)),
        data_digest=digest_of(given),
        reserved_rows=np.packbits(reserved).tobytes() if reserved.any() else b"",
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
    return rows[np.sort(chosen[:most])]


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


def _check_widths(outputs: list[Reals], settings: Settings) -> None:
    varying = [output.shape[1] - len(constant_columns(output)) for output in outputs]
    if sum(varying) < MIN_WIDTH or not all(varying):
        raise InputError(
            f"A key needs at least {MIN_WIDTH} features that vary, and some in every trait; "
            f"the data has {' + '.join(map(str, varying))}."
        )
    total = sum(output.shape[1] for output in outputs)
    if settings.width and settings.width > total:
        raise InputError(f"The width {settings.width} is more than the data's {total} features.")
    if not settings.whiten and sum(varying) > MAX_WIDTH:
        raise InputError(f"Without whitening, a scheme takes up to {MAX_WIDTH:,} features.")


def _metric(trait: Trait, inputs: Reals, outputs: Reals, whiten: bool) -> Reals:
    """A matrix, or the diagonal of one, that puts a trait's features on a scale common to all.

    A transform's output looks white on the identities that it was fitted on, which would hide
    from cross-fitting which of its directions are faint. So it gets its input's geometry back.
    """
    centred = outputs - outputs.mean(axis=0)
    metric: Reals = np.ones(outputs.shape[1])
    if trait.transform is not None and whiten:
        loadings = np.linalg.lstsq(centred, as_doubles(inputs), rcond=1e-8)[0]
        squares, axes = np.linalg.eigh(loadings @ loadings.T)
        metric = axes * np.sqrt(np.maximum(squares, 1e-12 * squares[-1]))
    sample = _apply(centred[:: -(-len(centred) // 1000)], metric)
    gram = sample @ sample.T
    # The eigenvalue that is typical by variance, so that a low-rank trait does not drown another.
    return metric / float(np.sqrt((gram**2).sum() / np.trace(gram) / len(sample)) or 1)


def _apply(rows: Reals, metric: Reals) -> Reals:
    return rows * metric if metric.ndim == 1 else rows @ metric


def _composed(
    means: list[Reals], metrics: list[Reals], mean: Reals, projection: Reals
) -> dict[str, Any]:
    """One mean and one projection for the traits' scaling followed by the model's own."""
    bounds = np.cumsum([len(metric) for metric in metrics])[:-1]
    offsets, blocks = [], []
    for metric, offset, block in zip(
        metrics, np.split(mean, bounds), np.split(projection, bounds), strict=True
    ):
        diagonal = metric.ndim == 1
        offsets.append(offset / metric if diagonal else np.linalg.solve(metric.T, offset))
        blocks.append(metric[:, None] * block if diagonal else metric @ block)
    return {
        "mean": np.concatenate(means) + np.concatenate(offsets),
        "projection": np.vstack(blocks),
    }


def _input_notes(traits: tuple[Trait, ...], used: int, available: int) -> list[str]:
    notes = []
    if any(trait.transform is not None for trait in traits):
        notes.append(
            "If the transform was fitted on these identities, the expected rates are optimistic. "
            "Assess the scheme on identities that neither has seen."
        )
    if used < available:
        notes.append(f"Calibration used {counted(used, 'row')} of {available:,}, which is ample.")
    return notes
