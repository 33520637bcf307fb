"""A fuzzy commitment on sign bits (Juels and Wattenberg), to measure against. It enrols nothing."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import ndtr, ndtri

from unbraid.binding.codec import Codec
from unbraid.coding.modulation import CELLS, Modem
from unbraid.support.arrays import Bytes, Reals

_HALF = CELLS // 2
# A thief's sums over a coefficient of known sign run over this many of its quantiles.
_QUANTILES = 12


class SignModem(Modem):
    """The helper data is each coefficient's sign bit, exclusive-or its symbol."""

    def hide(self, coefficients: Reals, symbols: Bytes, order: int) -> Bytes:
        return (((coefficients < 0) ^ symbols) * _HALF).astype(np.uint8)

    def likelihoods(self, helper: Bytes, mean: Reals, variance: Reals, order: int) -> Reals:
        """Soft decisions, which serve the baseline better than the probe's own sign bits."""
        zero = ndtr(np.where(helper, -mean, mean) / np.sqrt(variance))
        return np.asarray(np.column_stack([zero, 1 - zero]) + 1e-5)


@cache
def sign_modem() -> SignModem:
    positive = ndtri(0.5 + (np.arange(_QUANTILES) + 0.5) / _QUANTILES / 2)
    values = np.repeat([positive, -positive], _HALF, axis=0)
    return SignModem(np.zeros(0), values, np.full(values.shape, 1 / _QUANTILES))


@dataclass(frozen=True, eq=False)
class SignCodec(Codec):
    @property
    def modem(self) -> Modem:
        return sign_modem()
