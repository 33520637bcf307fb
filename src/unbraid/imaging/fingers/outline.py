"""The two edges of a finger that lies across a frame."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter, gaussian_filter1d, grey_opening

from unbraid.support.arrays import Indices, Reals, Singles
from unbraid.support.compiled import compiled

# Lengths are in rows of the frame. Thinner streaks than this are the holder's.
_THINNEST = 7
_NARROWEST = 12
# The upper edge lies above this share of the height, and the lower edge below its complement.
_REACH = 0.65
# No gradient counts for much more than this, so that a faint edge beats a short bright one.
_STRONG_GRADIENT = 0.12
_STEP_COST = 0.5
_BAND = np.arange(2, 9)


@dataclass(frozen=True, eq=False)
class Outline:
    """The row of each edge in each column, and how much the finger stands out from it there."""

    top: Reals
    bottom: Reals
    contrasts: Reals

    @property
    def widths(self) -> Reals:
        return self.bottom - self.top

    @property
    def contrast(self) -> float:
        """Of the weaker edge."""
        return float(np.median(self.contrasts, axis=1).min())


def find_outline(logs: Singles, dark: bool) -> Outline:
    """In the logarithm of a frame, whose finger is brighter than its background unless `dark`."""
    bright = -logs if dark else logs
    opened = grey_opening(gaussian_filter1d(bright, 1.5, axis=1), (_THINNEST, 1))
    rising = np.tanh(gaussian_filter(opened, 1.0, (1, 0), mode="nearest") / _STRONG_GRADIENT)
    rows = np.arange(len(logs))[:, None]
    upper = np.where(rows < _REACH * len(logs), rising, -1)
    lower = np.where(rows > (1 - _REACH) * len(logs), -rising, -1)
    (top, top_score), (bottom, bottom_score) = _best_path(upper), _best_path(lower)
    if np.median(bottom - top) < _NARROWEST:
        if top_score > bottom_score:
            bottom, _ = _best_path(np.where(rows > top + _NARROWEST, lower, -1))
        else:
            top, _ = _best_path(np.where(rows < bottom - _NARROWEST, upper, -1))
    contrasts = np.array([_step_at(bright, top), -_step_at(bright, bottom)])
    top, bottom = (gaussian_filter1d(path * 1.0, 4, mode="nearest") for path in (top, bottom))
    return Outline(top, np.maximum(bottom, top), contrasts)


def _step_at(values: Singles, path: Indices) -> Reals:
    columns = np.arange(len(path))
    below, above = (
        values[(path + side * _BAND[:, None]).clip(0, len(values) - 1), columns].mean(axis=0)
        for side in (1, -1)
    )
    steps: Reals = below - above
    return steps


@compiled()
def _best_path(gains: Singles) -> tuple[Indices, float]:
    """The row in each column that collects most, moving by at most one row at a time."""
    rows, columns = gains.shape
    totals, origins = np.zeros((columns + 1, rows)), np.empty((columns, rows), np.intp)
    for column in range(columns):
        before = totals[column]
        for row in range(rows):
            best, origin = before[row], row
            for other in (max(row - 1, 0), min(row + 1, rows - 1)):
                if before[other] - _STEP_COST > best:
                    best, origin = before[other] - _STEP_COST, other
            totals[column + 1, row], origins[column, row] = best + gains[row, column], origin
    path = np.empty(columns, np.intp)
    row = int(totals[columns].argmax())
    score = totals[columns, row]
    for column in range(columns - 1, -1, -1):
        path[column], row = row, origins[column, row]
    return path, score
