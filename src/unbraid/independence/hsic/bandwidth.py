"""The median heuristic, exact over all pairs of rows without listing them."""

import math

import numpy as np
from numpy.typing import NDArray

from unbraid.support.compiled import compiled

_SECANT_STEPS = 12


@compiled()
def distinct_values(ordered: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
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
def median_width(values: NDArray[np.float64], before: NDArray[np.int64]) -> float:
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
    values: NDArray[np.float64], before: NDArray[np.int64], reach: float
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
