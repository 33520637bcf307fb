"""A column's kernel width, exact over all pairs of rows without listing them, and its support."""

import math

import numpy as np
from numpy.typing import NDArray

from unbraid.support.arrays import Reals
from unbraid.support.compiled import compiled

_SECANT_STEPS = 12
_CANDIDATE_SPACING, _FAR_OUT_WIDTHS = 0.03, 10


@compiled()
def summarise(ordered: Reals) -> tuple[float, Reals, Reals, int, float]:
    """The fields of a `Support`, for a sorted column."""
    values, before = distinct_values(ordered)
    width = median_width(values, before)
    points, counts, commonest = _thin(values, before, _CANDIDATE_SPACING * width)
    median, far = ordered[(len(ordered) - 1) // 2], 0.0
    for index in range(len(points)):
        if abs(points[index] - median) > _FAR_OUT_WIDTHS * width:
            far += counts[index]
    return width, points, counts, commonest, far / len(ordered)


@compiled()
def _thin(values: Reals, before: NDArray[np.int64], spacing: float) -> tuple[Reals, Reals, int]:
    """Keep a value every `spacing`, and both ends of each cluster."""
    points, counts = np.empty(len(values)), np.zeros(len(values))
    kept, commonest = 0, 0
    for index in range(len(values)):
        ends_cluster = index == len(values) - 1 or values[index + 1] - values[index] >= spacing
        if kept == 0 or ends_cluster or values[index] - points[kept - 1] >= spacing:
            points[kept] = values[index]
            kept += 1
        counts[kept - 1] += before[index + 1] - before[index]
        commonest = max(commonest, before[index + 1] - before[index])
    return points[:kept].copy(), counts[:kept].copy(), commonest


@compiled()
def distinct_values(ordered: Reals) -> tuple[Reals, NDArray[np.int64]]:
    """The distinct values of a sorted column, and how many rows lie before each and in all."""
    values = np.empty(len(ordered))
    before = np.empty(len(ordered) + 1, np.int64)
    found = 0
    for row in range(len(ordered)):
        if row == 0 or ordered[row] != ordered[row - 1]:
            values[found], before[found] = ordered[row], row
            found += 1
    before[found] = len(ordered)
    return values[:found], before[: found + 1]


@compiled()
def median_width(values: Reals, before: NDArray[np.int64]) -> float:
    """σ, where σ² is the median of the positive squared distances (see `distinct_values`)."""
    pairs = 0
    for index in range(len(values)):
        pairs += (before[index + 1] - before[index]) * before[index]
    rank = (pairs + 1) // 2
    low, high = 0.0, float(values[-1] - values[0])
    quarter = len(values) // 4
    trial = 0.7 * float(values[-1 - quarter] - values[quarter])
    last_trial, last_count = 0.0, 0
    high_count, beyond = pairs, high
    step = 0
    # The answer is a distance in [low, high]; each count moves one end onto a real distance.
    while low < high:
        count, below, above = _count_within(values, before, trial)
        if count >= rank:
            high, high_count, beyond = below, count, above
        else:
            low = above
        slope = (count - last_count) / (trial - last_trial) if trial != last_trial else 0.0
        last_trial, last_count = trial, count
        step += 1
        if slope > 0 and step < _SECANT_STEPS:
            trial += (rank - (0.0 if count < rank else 1.0) - count) / slope
        else:
            trial = math.sqrt(low) * math.sqrt(high) if low else high / 2
        trial = min(max(trial, low), np.nextafter(high, 0.0))
    upper = high if high_count > pairs // 2 else beyond
    return math.hypot(high, upper) / math.sqrt(2)


@compiled()
def _count_within(
    values: Reals, before: NDArray[np.int64], reach: float
) -> tuple[int, float, float]:
    """Pairs at a positive distance up to `reach`, and the nearest distances on either side."""
    count, first = 0, 0
    below, above = 0.0, np.inf
    for last in range(len(values)):
        while values[last] - values[first] > reach:
            first += 1
        count += (before[last + 1] - before[last]) * (before[last] - before[first])
        below = max(below, values[last] - values[first])
        if first:
            above = min(above, values[last] - values[first - 1])
    return count, below, above
