"""How many directions of a ridge map can safely carry a key."""

from collections.abc import Sequence

import numpy as np

from unbraid.binding.front_ends.ridges import Ridges
from unbraid.calibration.settings import Settings
from unbraid.calibration.width import Split, Width, evenness
from unbraid.imaging.ridges.views import View
from unbraid.security.trials import make_trials
from unbraid.support.errors import InputError

_STEP, _NARROWEST = 64, 192
# A thief who knows the covariance then saves at most about a third of a 128-bit key.
_LEAST_EVENNESS = 0.68
# A few identities can neither teach nor test more directions.
_DIRECTIONS_AN_IDENTITY = 32


def ridge_width(
    without_fold: Sequence[Ridges], views: Sequence[View], split: Split, settings: Settings
) -> tuple[int, Width]:
    """The width to use. The safe one is the widest that the enrolments of strangers fill evenly."""
    most = min(front.model.width for front in without_fold) // _STEP * _STEP
    fronts = [without_fold[fold] for fold in split.folds]
    plan = split.plan(settings.enroll_samples, 1)
    trials = make_trials(fronts, views, split, plan, settings.random_state)
    if not len(rows := trials.records):
        raise InputError(f"Check how the images are grouped. {trials.refusal_note}")
    vectors = np.array([trials.enrolments[row].vector[:most] for row in rows])
    enrolled = split.take(np.isin(np.arange(len(split.folds)), rows))
    vectors = vectors[np.argsort(rows)]
    safe, limit = most, "no more directions are worth having"
    if (afforded := max(_DIRECTIONS_AN_IDENTITY * len(rows) // _STEP * _STEP, _NARROWEST)) < most:
        safe, limit = afforded, f"more would need more {without_fold[0].sensor.preset.part}s"
    # Each pair of strangers gives one noisy square, so only a clear shortfall narrows the scheme.
    pairs = sum(len(fold) * (len(fold) - 1) / 2 for fold in enrolled.fold_rows)
    least = _LEAST_EVENNESS / (1 + 2 * np.sqrt(2 / max(pairs, 1)))
    while safe - _STEP >= _NARROWEST and evenness(vectors[:, :safe], enrolled) < least:
        safe, limit = safe - _STEP, "more directions stay dependent after whitening"
    if (kept := settings.width or safe) > most:
        raise InputError(f"This sensor's ridge maps have {most} directions, not {kept}.")
    return kept, Width(safe, limit, evenness(vectors[:, :kept], enrolled))
