"""Low-rank maps whose inner products are one feature's kernel.

A Gaussian kernel on a line has low numerical rank, so a few pivots carry it to seven digits. The
pivots come from the sorted values, which makes a map independent of the order of the rows.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unbraid.independence.hsic.bandwidth import distinct_values, median_width
from unbraid.support.compiled import compiled

Floats = NDArray[np.float64]

MAX_RANK = 384
_RESIDUAL = 1e-7
# The squared kernel only sets a variance, which a threshold follows by its root.
_SQUARED_RESIDUAL = 1e-6
_SMALLEST_PIVOT = 1e-10
_CANDIDATE_SPACING, _FAR_OUT_WIDTHS = 0.03, 10
_EXP_SERIES = tuple((-1 / 64) ** order / math.factorial(order) for order in range(12, -1, -1))


@dataclass(frozen=True)
class Support:
    """A column's kernel width, and a few of its values that stand for `counts` rows each."""

    width: float
    points: Floats
    counts: Floats
    commonest: int
    # The share of rows that lie far out in the tails.
    far_share: float

    @classmethod
    def of(cls, column: Floats) -> "Support":
        return cls(*_support(np.sort(column)))


@dataclass(frozen=True)
class GaussianMap:
    """φ(x) = weights · k(pivots, x) − centre, for the kernel exp(−d²/width²)."""

    pivots: Floats
    width: float
    weights: Floats
    centre: Floats

    @classmethod
    def spanning(cls, support: Support) -> "GaussianMap":
        """The uncentred map, in Cholesky coordinates."""
        # A sparse feature's variation lies in its few other rows, so they set the tolerance.
        tolerance = _RESIDUAL * (support.counts.sum() - support.commonest)
        chosen, weights = _pivot(support.points[:, None], support.width, support.counts, tolerance)
        return cls(support.points[chosen], support.width, weights, np.zeros(len(chosen)))

    def __call__(self, column: NDArray[Any]) -> Floats:
        """The coordinates, one in each line, of the values in `column`."""
        bumps = gaussians(np.ascontiguousarray(column, np.float64), self.pivots, self.width)
        mapped: Floats = self.weights @ bumps
        mapped -= self.centre[:, None]
        return mapped

    def on_axes(self, axes: Floats, mean: Floats) -> "GaussianMap":
        """The map with `mean` taken off, along the rows of `axes`."""
        return GaussianMap(self.pivots, self.width, axes @ self.weights, axes @ mean)


@dataclass(frozen=True)
class SquaredMap:
    """A map for the elementwise square of another map's kernel, as the gamma null needs."""

    pivots: Floats
    weights: Floats

    @classmethod
    def spanning(cls, base: GaussianMap, support: Support) -> "SquaredMap":
        mapped = np.ascontiguousarray(base(support.points).T)
        tolerance = _SQUARED_RESIDUAL * support.counts @ np.sum(mapped**2, axis=1) ** 2
        chosen, weights = _pivot(mapped, 0.0, support.counts, tolerance)
        return cls(mapped[chosen], weights)

    def __call__(self, mapped: Floats) -> Floats:
        """The coordinates, given those of the base map."""
        return self.weights @ np.square(self.pivots @ mapped)


def principal_axes(scatter: Floats) -> tuple[Floats, Floats]:
    """Descending eigenvalues, and their axes as rows."""
    spectrum, axes = np.linalg.eigh(scatter)
    return np.maximum(spectrum[::-1], 0.0), axes.T[::-1].copy()


@compiled()
def _support(ordered: Floats) -> tuple[float, Floats, Floats, int, float]:
    values, before = distinct_values(ordered)
    width = median_width(values, before)
    points, counts, commonest = _thin(values, before, _CANDIDATE_SPACING * width)
    median, far = ordered[(len(ordered) - 1) // 2], 0.0
    for index in range(len(points)):
        if abs(points[index] - median) > _FAR_OUT_WIDTHS * width:
            far += counts[index]
    return width, points, counts, commonest, far / len(ordered)


@compiled()
def _thin(values: Floats, before: NDArray[np.int64], spacing: float) -> tuple[Floats, Floats, int]:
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


@compiled(fastmath={"contract"})
def gaussians(column: Floats, pivots: Floats, width: float) -> Floats:
    bumps = np.empty((len(pivots), len(column)))
    scale = 1 / width
    for pivot in range(len(pivots)):
        centre = pivots[pivot]
        for row in range(len(column)):
            squared = ((column[row] - centre) * scale) ** 2
            squared = squared if squared < 40.0 else 40.0
            # exp(−s) = exp(−s/64)⁶⁴ by its series: unlike a call to exp, this vectorises.
            value = 0.0
            for coefficient in _EXP_SERIES:
                value = value * squared + coefficient
            for _ in range(6):
                value *= value
            bumps[pivot, row] = value
    return bumps


@compiled()
def _pivot(
    points: Floats, width: float, counts: Floats, tolerance: float
) -> tuple[NDArray[np.int64], Floats]:
    """Pivoted Cholesky: the pivots, and the inverse of the factor of their kernel matrix.

    The kernel is Gaussian on the first coordinate, or with no `width` the squared inner product.
    """
    size = len(points)
    first = points[:, 0].copy()
    residual = np.ones(size) if width else np.sum(points * points, axis=1) ** 2
    floor = _SMALLEST_PIVOT * residual
    factor = np.empty((min(size, MAX_RANK), size))
    chosen = np.empty(len(factor), np.int64)
    rank = 0
    while rank < len(factor):
        best, most, left = -1, 0.0, 0.0
        for index in range(size):
            weighted = counts[index] * residual[index]
            left += weighted
            if weighted > most and residual[index] > floor[index]:
                best, most = index, weighted
        if best < 0 or left <= tolerance:
            break
        if width:
            column = gaussians(first, first[best : best + 1], width)[0]
        else:
            column = (points @ points[best]) ** 2
        for earlier in range(rank):
            overlap = factor[earlier, best]
            for index in range(size):
                column[index] -= overlap * factor[earlier, index]
        scale = 1 / math.sqrt(residual[best])
        for index in range(size):
            factor[rank, index] = column[index] * scale
            residual[index] -= factor[rank, index] ** 2
        chosen[rank] = best
        rank += 1
    inverse = np.zeros((rank, rank))
    for row in range(rank):
        inverse[row, row] = 1.0
        for earlier in range(row):
            for index in range(earlier + 1):
                inverse[row, index] -= factor[earlier, chosen[row]] * inverse[earlier, index]
        for index in range(row + 1):
            inverse[row, index] /= factor[row, chosen[row]]
    return chosen[:rank], inverse
