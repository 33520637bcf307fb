"""How many directions of a ridge map can safely carry a key."""

import numpy as np

from unbraid.calibration.settings import Settings
from unbraid.calibration.width import Split, Width, evenness
from unbraid.security.finger_trials import Captures
from unbraid.support.arrays import Singles
from unbraid.support.errors import InputError

_STEP, _NARROWEST = 64, 192
# A thief who knows the covariance then saves at most about a third of a 128-bit key.
_LEAST_EVENNESS = 0.68


def finger_width(
    captures: Captures, features: dict[int, Singles], split: Split, samples: int, settings: Settings
) -> tuple[int, Width]:
    """The width to use. The safe one is the widest that the enrolments of strangers fill evenly."""
    most = min(front.model.width for front in captures.fronts) // _STEP * _STEP
    rows = sorted(features)
    vectors = np.array(
        [
            (front := captures.front(row)).model.enrolled(
                features[row] @ front.aligner.projection, samples, np.ones(1)
            )[:most]
            for row in rows
        ]
    )
    enrolled = split.take(np.isin(np.arange(len(split.folds)), rows))
    safe, limit = most, "no more directions are worth having"
    while safe - _STEP >= _NARROWEST and evenness(vectors[:, :safe], enrolled) < _LEAST_EVENNESS:
        safe, limit = safe - _STEP, "more directions stay dependent after whitening"
    if (kept := settings.width or safe) > most:
        raise InputError(f"This sensor's ridge maps have {most} directions, not {kept}.")
    return kept, Width(safe, limit, evenness(vectors[:, :kept], enrolled))
