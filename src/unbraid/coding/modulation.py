"""Quantisation index modulation of PSK symbols on unit Gaussian coefficients.

Angles are counted in cells of 2π/256, so helper data is one byte a coefficient: floats would
leak the symbol through their rounding. With P symbols, symbol q stands for 256 q / P cells.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from unbraid.coding import raised_cosine
from unbraid.support.arrays import Bytes, Reals
from unbraid.support.compiled import compiled

CELLS = 256

# No symbol is ever ruled out, so one wild coefficient cannot sink a decoding.
_LIKELIHOOD_FLOOR = 1e-5


@dataclass(frozen=True, eq=False)
class Modem:
    """The cells of t(f) over [−2π, 2π).

    Each phase is reached from two cells, 2π apart. `values[phase]` are the Gaussian coefficients
    at their middles and `weights[phase]` their probabilities given the phase.
    """

    edges: Reals
    values: Reals
    weights: Reals

    def hide(self, coefficients: Reals, symbols: Bytes, order: int) -> Bytes:
        """The helper data z = (t(f) − q) mod 2π, for `order`-PSK."""
        cells = np.searchsorted(self.edges, coefficients, side="right") - 1
        return ((cells - symbols.astype(np.intp) * (CELLS // order)) % CELLS).astype(np.uint8)

    def likelihoods(self, helper: Bytes, mean: Reals, variance: Reals, order: int) -> Reals:
        """P(q | z) for each coefficient and symbol, if f is Gaussian with this mean and variance.

        It is proportional to Σₖ p(t(f) = z + q + 2πk).
        """
        found: Reals = _likelihoods(helper, mean, variance, order, self.values, self.weights)
        return found

    def candidates(self, helper: Bytes, order: int) -> tuple[Reals, Reals]:
        """What each coefficient may be given z, and with what weight: (coefficient, q, wrap)."""
        phases = (helper[..., None] + np.arange(order) * (CELLS // order)) % CELLS
        return self.values[phases], self.weights[phases]

    def expected(self, helper: Bytes, possible: NDArray[np.bool_]) -> Reals:
        """E[f | z], if each coefficient's `possible` symbols are equally likely."""
        values, weights = self.candidates(helper, possible.shape[1])
        means: Reals = ((values * weights).sum(axis=2) * possible).sum(axis=1) / possible.sum(
            axis=1
        )
        return means


@lru_cache(maxsize=32)
def modem(gamma: float) -> Modem:
    """The modem for the roll-off γ."""
    below = raised_cosine.cdf(np.arange(-CELLS, CELLS + 1) * (2 * np.pi / CELLS), gamma)
    # Rounding must not give a sliver of probability to cells outside the support.
    below = np.where(below < 1e-12, 0.0, np.where(below > 1 - 1e-12, 1.0, below))
    middles = ndtri(np.clip((below[1:] + below[:-1]) / 2, 1e-12, 1 - 1e-12))
    return Modem(
        edges=ndtri(below),
        values=middles.reshape(2, CELLS).T.copy(),
        weights=(CELLS * np.diff(below)).reshape(2, CELLS).T.copy(),
    )


@compiled(error_model="numpy")
def _likelihoods(
    helper: Bytes, mean: Reals, variance: Reals, order: int, values: Reals, weights: Reals
) -> Reals:
    found = np.zeros((len(helper), order))
    for index in range(len(helper)):
        total = 1e-300
        for symbol in range(order):
            phase = (int(helper[index]) + symbol * (CELLS // order)) % CELLS
            for wrap in range(2):
                if weights[phase, wrap] > 0:
                    value = values[phase, wrap]
                    exponent = value**2 - (value - mean[index]) ** 2 / variance[index]
                    found[index, symbol] += weights[phase, wrap] * np.exp(0.5 * exponent)
            total += found[index, symbol]
        for symbol in range(order):
            found[index, symbol] = found[index, symbol] / total + _LIKELIHOOD_FLOOR
    return found
