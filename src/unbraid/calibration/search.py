"""Calibrating on embeddings: the feature model, its key length, and a check of its safety."""

from dataclasses import replace
from functools import partial

import numpy as np

from unbraid.binding.codec import Codec
from unbraid.binding.features import Directions, FeatureModel
from unbraid.binding.limits import MIN_WIDTH
from unbraid.calibration.code_design import design_codec
from unbraid.calibration.findings import Findings, findings_of
from unbraid.calibration.learners.embeddings.rehearsal import rehearse
from unbraid.calibration.learners.embeddings.whitening import (
    FittedFeatures,
    fit_features,
    safe_directions_of,
)
from unbraid.calibration.lengths import Design, KeyLengths
from unbraid.calibration.settings import Settings
from unbraid.calibration.width import FEW_PERSONS, Split
from unbraid.data.splits import person_folds
from unbraid.security.trials import Owners, Trials, make_trials
from unbraid.support.arrays import Reals
from unbraid.support.errors import InputError
from unbraid.support.progress import track

_NARROWING = 0.75
# With few persons: how many splits are pooled, and into how many folds. One split's width can be
# off by half, so that takes more of them.
_SPLITS, _WIDTH_SPLITS, _FOLDS = 7, 35, 4


def calibrate(
    values: Reals, split: Split, settings: Settings
) -> tuple[FeatureModel, Codec, Findings]:
    """Fit, and narrow an automatic width until no record opens without a sample."""
    splits = _splits(split, settings)
    safe = _cautious_width(values, splits, settings) if len(splits) > 1 else None
    splits = splits[:_SPLITS]
    while True:
        rng = np.random.default_rng(settings.random_state)
        fitted = fit_features(values, splits[0], settings, rng, safe)
        trials = _pooled_trials(values, fitted, splits, settings, rng)
        lengths = KeyLengths(
            design_for(fitted.model, settings), trials, settings, probes=600 * min(len(splits), 3)
        )
        automatic = settings.whiten and not settings.width
        codec = lengths.chosen(fitted.width.limit if automatic else None)
        check = rehearse(values, splits, settings, fitted.width.safe, codec.code.secret_bits)
        if check.passed or not automatic:
            findings = findings_of(lengths, codec, fitted.width, check, split, settings)
            return fitted.model, codec, findings
        if (narrowed := int(_NARROWING * fitted.width.safe)) < MIN_WIDTH:
            raise InputError("Records of this data open without a sample, at every width.")
        safe = narrowed, "wider records gave themselves away without a sample"


def design_for(model: Directions, settings: Settings, *, for_poses: bool = False) -> Design:
    """The codec of each key length."""
    correlations = model.correlations(settings.enroll_samples, settings.probe_samples)
    gamma, rotate = settings.gamma, settings.rotate
    return partial(design_codec, correlations, gamma=gamma, rotate=rotate, for_poses=for_poses)


def _splits(split: Split, settings: Settings) -> list[Split]:
    if split.persons.max() + 1 >= FEW_PERSONS or not settings.whiten:
        return [split]
    seeds = (
        np.random.default_rng(settings.random_state).integers(2**32, size=_WIDTH_SPLITS).tolist()
    )
    folds = min(_FOLDS, int(split.folds.max()) + 1)
    return [
        replace(split, folds=person_folds(split.persons, folds=folds, random_state=s))
        for s in seeds
    ]


def _cautious_width(values: Reals, splits: list[Split], settings: Settings) -> tuple[int, str]:
    """The lower quartile of the splits' safe widths, with what limits it."""
    if len(values) < values.shape[1]:
        # The same rows in fewer coordinates.
        values = values @ np.linalg.qr(values.T).Q
    widths = sorted(
        safe_directions_of(values, split, settings.enroll_samples)
        for split in track(splits, "Choosing the width")
    )
    return widths[len(widths) // 4]


def _pooled_trials(
    values: Reals,
    fitted: FittedFeatures,
    splits: list[Split],
    settings: Settings,
    rng: np.random.Generator,
) -> Trials:
    """Each identity once for every split, under a model that never saw its person."""
    first, same_width = (
        splits[0],
        replace(settings, width=fitted.model.width) if settings.whiten else settings,
    )
    others = [fit_features(values, split, same_width, rng).held_out for split in splits[1:]]
    held_out, count = np.concatenate([fitted.held_out, *others]), int(first.identities.max()) + 1
    owners = Owners(
        np.concatenate([first.identities + count * copy for copy in range(len(splits))]),
        np.tile(first.persons, len(splits)),
        None if first.later is None else np.tile(first.later, len(splits)),
    )
    plan = owners.plan(settings.enroll_samples, settings.probe_samples)
    return make_trials(fitted.model, held_out, held_out, owners, plan, rng)
