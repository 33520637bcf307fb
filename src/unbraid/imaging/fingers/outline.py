"""The two edges of a finger that lies across a frame: the innermost edges that are sharp.

The strongest edges may be the housing's, since at high gain it is as bright as the finger. But the
finger hides whatever lies behind it, and flesh blurs its veins, so it holds no sharp edge itself.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter, gaussian_filter1d, maximum_filter1d

from unbraid.support.arrays import Indices, Reals, Singles
from unbraid.support.compiled import compiled

# Lengths are in rows of the frame. The constants down to `_STEP_COST` were chosen on the hardest
# frames of SDUMLA-HMT, so check a change on that set.
# Gaussian scales, down and along the frame, of an edge and of shading.
_SHARP, _BROAD = (0.8, 2), (3, 2)
# No gradient counts for much more than this, so that a faint edge beats a short bright one.
_STRONG_GRADIENT = 0.05
# An edge costs the rows that lie this far outside it or more, unless it is as faint as a vein.
_RIM, _VEIN, _OUTSIDE_COST = 6, 0.3, 1.2
# The frame's border counts as a faint edge, since the finger may leave the frame.
_BORDER = 0.25
# Shares of the height: rows that may lie inside the finger, and the width of a narrow finger.
_MIDDLES, _NARROW, _NARROW_COST = (0.5, 0.38, 0.62), 0.3, 10
_STEP_COST = 0.3

# The rest was chosen on the frames of benchmarks/outlines.py, and leaves most frames as they were.
# A strong gradient is well above vivid veins, and in a blurred frame below its strongest edge.
_OVER_VEINS, _OF_STRONGEST = 4, 0.4
# A border counts for more where it has this share of the finger's contrast with the background.
_LIKE_FINGER, _BRIGHT_BORDER = 0.6, 0.45
# A row is the housing's if this share of it is an edge outside the finger.
_HOUSING = 0.35
# In a logarithm, a blurred edge is steepest a little to its dark side.
_TO_BRIGHT_SIDE = 0.25
# Rows from an edge over which brightness is averaged: for a step, and for a thin rim.
_STEP_BAND, _RIM_BAND = np.arange(2, 9), np.arange(1, 3)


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
    def edge_contrasts(self) -> Reals:
        """Of the upper and of the lower edge."""
        return np.asarray(np.median(self.contrasts, axis=1))


def find_outline(logs: Singles, dark: bool) -> Outline:
    """In the logarithm of a frame whose finger, or its rim, is bright; or dark if `dark`."""
    bright, height = -logs if dark else logs, len(logs)
    downwards, upwards = _sharp_rises(bright)
    upper_border, lower_border = _border_gains(bright)
    candidates = []
    for share in _MIDDLES:
        middle = int(share * height)
        top, top_score = _innermost_edge(downwards[:middle], upper_border)
        from_below, bottom_score = _innermost_edge(upwards[middle:][::-1], lower_border)
        bottom = height - 1 - from_below
        too_narrow = max(_NARROW - np.median(bottom - top) / height, 0)
        candidates.append((top_score + bottom_score - _NARROW_COST * too_narrow, top, bottom))
    _, top, bottom = max(candidates, key=lambda candidate: candidate[0])
    contrasts = [_contrast_at(bright, top, inwards=1), _contrast_at(bright, bottom, inwards=-1)]
    inwards = -_TO_BRIGHT_SIDE if dark else _TO_BRIGHT_SIDE
    return Outline(smoothed(top) + inwards, smoothed(bottom) - inwards, np.array(contrasts))


def _sharp_rises(values: Singles) -> Singles:
    """From 0 to 1, how surely `values` rise faster than shading does: downwards, and upwards."""
    sharp, broad = (
        gaussian_filter(values, scale, (1, 0), mode="nearest") for scale in (_SHARP, _BROAD)
    )
    rises = np.array(
        [np.maximum(sign * sharp - np.maximum(sign * broad, 0), 0) for sign in (1, -1)]
    )
    either = rises.max(axis=0)
    veins = np.quantile(either[int(0.35 * len(values)) : int(0.65 * len(values))], 0.75)
    strongest = np.median(either.max(axis=0))
    strong = min(max(_STRONG_GRADIENT, _OVER_VEINS * veins), _OF_STRONGEST * strongest)
    return np.asarray(np.tanh(rises / (strong + 1e-9)), np.float32)


def _border_gains(bright: Singles) -> Reals:
    """What the first and the last row are worth as an edge, in each column."""
    background, finger = np.quantile(bright[::2, ::2], [0.1, 0.9])
    like_finger = bright[[0, -1]] > background + _LIKE_FINGER * (finger - background)
    return np.where(like_finger, _BRIGHT_BORDER, _BORDER)


def _innermost_edge(rises: Singles, border: Reals) -> tuple[Indices, float]:
    """Its rows and its score per column. `rises` go from the frame's `border` into the finger."""
    # An edge that goes on along the finger counts, and a speck does not.
    lasting = gaussian_filter1d(maximum_filter1d(rises, 3, axis=0), 3, axis=1)
    further_in = np.maximum.accumulate(lasting[::-1], axis=0)[::-1][_RIM:]
    outside = np.zeros_like(rises)
    outside[:-_RIM] = np.maximum(further_in - _VEIN, 0) / (1 - _VEIN)
    # A housing's edge is level, so it is known also in columns where the finger's edge fades.
    housing = maximum_filter1d((rises * outside).mean(axis=1), 3) > _HOUSING
    gains = rises * ~housing[:, None]
    gains[0] = border
    path, total = best_path(gains - _OUTSIDE_COST * outside, _STEP_COST)
    return path, total / len(path)


def _contrast_at(bright: Singles, path: Indices, inwards: int) -> Reals:
    step, rim = (rise_at(bright, path, inwards * band) for band in (_STEP_BAND, _RIM_BAND))
    return np.asarray(np.maximum(step, rim))


def rise_at(values: Singles, path: Indices, band: Indices) -> Reals:
    """The mean of `values` at the offsets `band` from `path`, less that on its other side."""
    columns = np.arange(len(path))
    inside, outside = (
        values[(path + side * band[:, None]).clip(0, len(values) - 1), columns].mean(axis=0)
        for side in (1, -1)
    )
    rises: Reals = inside - outside
    return rises


def smoothed(path: Indices) -> Reals:
    return np.asarray(gaussian_filter1d(path * 1.0, 4, mode="nearest"))


@compiled()
def best_path(gains: Singles, step_cost: float) -> tuple[Indices, float]:
    """The row in each column that collects most, moving by at most one row at a time."""
    rows, columns = gains.shape
    totals, origins = np.zeros((columns + 1, rows)), np.empty((columns, rows), np.intp)
    for column in range(columns):
        before = totals[column]
        for row in range(rows):
            best, origin = before[row], row
            for other in (max(row - 1, 0), min(row + 1, rows - 1)):
                if before[other] - step_cost > best:
                    best, origin = before[other] - step_cost, other
            totals[column + 1, row], origins[column, row] = best + gains[row, column], origin
    path = np.empty(columns, np.intp)
    row = int(totals[columns].argmax())
    score = totals[columns, row]
    for column in range(columns - 1, -1, -1):
        path[column], row = row, origins[column, row]
    return path, score
