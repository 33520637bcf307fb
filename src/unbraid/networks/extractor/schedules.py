"""Learning rates as functions of progress and past losses, so a resumed run needs no state."""

import math
from collections.abc import Sequence

_RISE = 0.2
_START = 1 / 25
_PATIENCE = 10
_CUT = 0.1


def one_cycle(done: float) -> float:
    """The share of the peak rate when the share `done` of training is over."""
    if done < _RISE:
        return _START + (1 - _START) * (1 - math.cos(math.pi * done / _RISE)) / 2
    return (1 + math.cos(math.pi * (done - _RISE) / (1 - _RISE))) / 2


def after_plateaus(losses: Sequence[float]) -> float:
    """The share of the first rate: a tenth for each run of over ten epochs with no new best."""
    share, best, stalled = 1.0, math.inf, 0
    for loss in losses:
        best, stalled = (loss, 0) if loss < best else (best, stalled + 1)
        if stalled > _PATIENCE:
            share, stalled = share * _CUT, 0
    return share
