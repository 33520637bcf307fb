"""What n²·HSIC_b would be for independent features, as gamma distributions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce

import numpy as np
from scipy.special import gammaincc, gammainccinv

from unbraid.independence.hsic.design import Design
from unbraid.independence.hsic.moments import Moments
from unbraid.support.arrays import Reals

_LOG_SHAPES = np.linspace(-1.0, 10.0, 2201)
# A sum of squared Gaussians is never more skewed than one of them.
_SHAPE_RANGE = (0.5, 1e4)
_LEAST_RELATIVE_DEVIATION = 0.05


@dataclass(frozen=True)
class Gamma:
    """One shifted gamma distribution for each pair."""

    mean: Reals
    variance: Reals
    shape: Reals

    def p_values(self, statistic: Reals) -> Reals:
        standard = self.shape + (statistic - self.mean) * np.sqrt(self.shape / self.variance)
        return np.asarray(gammaincc(self.shape, np.maximum(standard, 0)))

    def thresholds(self, alpha: float) -> Reals:
        """δ of equation 5, to about seven digits; the quantiles come from a table, for speed."""
        position = (np.log(self.shape) - _LOG_SHAPES[0]) / (_LOG_SHAPES[1] - _LOG_SHAPES[0])
        below = np.clip(position, 0, len(_LOG_SHAPES) - 2).astype(np.intp)
        table = _quantile_table(alpha)
        deviations = table[below] + (position - below) * (table[below + 1] - table[below])
        outside = (position < 0) | (position > len(_LOG_SHAPES) - 1)
        deviations[outside] = _standard_quantiles(self.shape[outside], alpha)
        return np.asarray(self.mean + deviations * np.sqrt(self.variance))


def gamma_null(rows: int, traces: Reals, off_diagonal: Reals) -> Gamma:
    """The paper's null (Gretton et al., 2007), which takes the rows to be independent.

    `traces` is tr(HKH)·tr(HLH), and `off_diagonal` the sum of (HKH ∘ HLH)² off the diagonal.
    """
    n = float(rows)
    mean = n * traces / (n - 1) ** 2
    factor = 2 * n**2 * (n - 4) * (n - 5) / ((n - 1) ** 2 * (n - 2) * (n - 3))
    variance = factor * off_diagonal
    return Gamma(mean, variance, mean**2 / variance)


class GroupedNull:
    """The null for rows that share identities; docs/method.md derives it."""

    def __init__(self, design: Design) -> None:
        self._design = design
        self._second = np.kron(design.coupling, design.coupling)
        self._third = reduce(np.kron, [design.coupling] * 3)
        pairs, triples = design.distinct_unit_shares()
        self._second[-1, -1] *= pairs
        self._third[-1, -1] *= triples

    def expected(self, left: Reals, right: Reals) -> Reals:
        """The mean part of the statistic that coordinates with these component traces give."""
        return np.asarray(left @ self._design.coupling @ right.T)

    def __call__(self, left: Sequence[Moments], right: Sequence[Moments], within: Reals) -> Gamma:
        """`within` is the part of each pair's statistic that rows of one unit give together."""
        (traces, second, third), others = _gather(left), _gather(right)
        mean = within + traces @ self._design.coupling_between_units @ others[0].T
        least = _LEAST_RELATIVE_DEVIATION * np.maximum(self.expected(traces, others[0]), mean)
        variance = np.maximum(2 * second @ self._second @ others[1].T, least**2)
        skewness = 8 * third @ self._third @ others[2].T / variance**1.5
        return Gamma(mean, variance, np.clip(4 / np.maximum(skewness, 1e-3) ** 2, *_SHAPE_RANGE))


def _gather(moments: Sequence[Moments]) -> tuple[Reals, Reals, Reals]:
    return (
        np.array([own.diagonals.sum(axis=1) for own in moments]),
        np.array([own.second for own in moments]),
        np.array([own.third for own in moments]),
    )


@lru_cache(maxsize=8)
def _quantile_table(alpha: float) -> Reals:
    return _standard_quantiles(np.exp(_LOG_SHAPES), alpha)


def _standard_quantiles(shape: Reals, alpha: float) -> Reals:
    return np.asarray((gammainccinv(shape, alpha) - shape) / np.sqrt(shape))
