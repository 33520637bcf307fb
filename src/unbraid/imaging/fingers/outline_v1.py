"""Version 1 of the outline: the strongest edges, which may be the housing's.

Stored schemes and models were made with it, so its results must never change.
"""

import numpy as np
from scipy.ndimage import gaussian_filter, gaussian_filter1d, grey_opening

from unbraid.imaging.fingers.outline import Outline, best_path, rise_at, smoothed
from unbraid.support.arrays import Indices, Singles

# Lengths are in rows of the frame. Thinner streaks than this are the holder's.
_THINNEST = 7
_NARROWEST = 12
# The upper edge lies above this share of the height, and the lower edge below its complement.
_REACH = 0.65
# No gradient counts for much more than this, so that a faint edge beats a short bright one.
_STRONG_GRADIENT = 0.12
_STEP_COST = 0.5
_BAND = np.arange(2, 9)


def find_outline_v1(logs: Singles, dark: bool) -> Outline:
    """In the logarithm of a frame, whose finger is brighter than its background unless `dark`."""
    bright = -logs if dark else logs
    opened = grey_opening(gaussian_filter1d(bright, 1.5, axis=1), (_THINNEST, 1))
    rising = np.tanh(gaussian_filter(opened, 1.0, (1, 0), mode="nearest") / _STRONG_GRADIENT)
    rows = np.arange(len(logs))[:, None]
    upper = np.where(rows < _REACH * len(logs), rising, -1)
    lower = np.where(rows > (1 - _REACH) * len(logs), -rising, -1)
    (top, top_score), (bottom, bottom_score) = _path(upper), _path(lower)
    if np.median(bottom - top) < _NARROWEST:
        if top_score > bottom_score:
            bottom, _ = _path(np.where(rows > top + _NARROWEST, lower, -1))
        else:
            top, _ = _path(np.where(rows < bottom - _NARROWEST, upper, -1))
    contrasts = np.array([rise_at(bright, top, _BAND), rise_at(bright, bottom, -_BAND)])
    return Outline(smoothed(top), np.maximum(smoothed(bottom), smoothed(top)), contrasts)


def _path(gains: Singles) -> tuple[Indices, float]:
    return best_path(gains, _STEP_COST)
