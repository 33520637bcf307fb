"""Low-rank maps whose inner products are one feature's kernel.

A Gaussian kernel on a line has low numerical rank, so a few pivots carry it to seven digits. The
pivots come from the sorted values, which makes a map independent of the order of the rows.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unbraid.independence.hsic.bandwidth import summarise
from unbraid.support.arrays import Reals
from unbraid.support.compiled import compiled

MAX_RANK = 384
_RESIDUAL = 1e-7
# The squared kernel only sets a variance, which a threshold follows by its root.
_SQUARED_RESIDUAL = 1e-6
_SMALLEST_PIVOT = 1e-10
_EXP_SERIES = tuple((-1 / 64) ** order / math.factorial(order) for order in range(12, -1, -1))


@dataclass(frozen=True)
class Support:
    """A column's kernel width, and a few of its values that stand for `counts` rows each."""

    width: float
    points: Reals
    counts: Reals
    commonest: int
    # The share of rows that lie far out in the tails.
    far_share: float

    @classmethod
    def of(cls, column: Reals) -> "Support":
        return cls(*summarise(np.sort(column)))


@dataclass(frozen=True)
class GaussianMap:
    """φ(x) = weights · k(pivots, x) − centre, for the kernel exp(−d²/width²)."""

    pivots: Reals
    width: float
    weights: Reals
    centre: Reals

    @classmethod
    def spanning(cls, support: Support) -> "GaussianMap":
        """The uncentred map, in Cholesky coordinates."""
        # A sparse feature's variation lies in its few other rows, so they set the tolerance.
        tolerance = _RESIDUAL * (support.counts.sum() - support.commonest)
        chosen, weights = _pivot(support.points[:, None], support.width, support.counts, tolerance)
        return cls(support.points[chosen], support.width, weights, np.zeros(len(chosen)))

    def __call__(self, column: NDArray[Any]) -> Reals:
        """The coordinates, one in each line, of the values in `column`."""
        bumps = gaussians(np.ascontiguousarray(column, np.float64), self.pivots, self.width)
        mapped: Reals = self.weights @ bumps
        mapped -= self.centre[:, None]
        return mapped

    def on_axes(self, axes: Reals, mean: Reals) -> "GaussianMap":
        """The map with `mean` taken off, along the rows of `axes`."""
        return GaussianMap(self.pivots, self.width, axes @ self.weights, axes @ mean)


@dataclass(frozen=True)
class SquaredMap:
    """A map for the elementwise square of another map's kernel, as the gamma null needs."""

    pivots: Reals
    weights: Reals

    @classmethod
    def spanning(cls, base: GaussianMap, support: Support) -> "SquaredMap":
        mapped = np.ascontiguousarray(base(support.points).T)
        tolerance = _SQUARED_RESIDUAL * support.counts @ np.sum(mapped**2, axis=1) ** 2
        chosen, weights = _pivot(mapped, 0.0, support.counts, tolerance)
        return cls(mapped[chosen], weights)

    def __call__(self, mapped: Reals) -> Reals:
        """The coordinates, given those of the base map."""
        return self.weights @ np.square(self.pivots @ mapped)


def principal_axes(scatter: Reals) -> tuple[Reals, Reals]:
    """Descending eigenvalues, and their axes as rows."""
    spectrum, axes = np.linalg.eigh(scatter)
    return np.maximum(spectrum[::-1], 0.0), axes.T[::-1].copy()


@compiled(fastmath={"contract"})
def gaussians(column: Reals, pivots: Reals, width: float) -> Reals:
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
    points: Reals, width: float, counts: Reals, tolerance: float
) -> tuple[NDArray[np.int64], Reals]:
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
