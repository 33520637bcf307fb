"""Hiding a secret in a white Gaussian vector, and listing the secrets that a probe suggests."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq

from unbraid.binding.arrays import Bytes, Reals
from unbraid.binding.capacity import gaussian_information
from unbraid.binding.construction import design_code
from unbraid.binding.modulation import Modem, modem
from unbraid.binding.polar import PolarCode
from unbraid.binding.rotation import Rotation

MAX_LIST_SIZE = 256

# A coefficient gets one more symbol bit above each of these capacities.
_BIT_STEPS = (0.1, 1.4, 2.4)
# Capacities, over the key length, for which the code is built and at which decoding gives out.
_DESIGN_MARGIN, _EDGE_MARGIN = 1.05, 1.25
_MOST_CORRELATION = 0.995
_MOST_FINEST_BITS = 6


@dataclass(frozen=True, eq=False)
class Lock:
    """All of a scheme that lies between the feature model and the hash check.

    `strengths` are the coefficients' relative reliabilities, with a mean square of 1. Each of
    `attempts` is a correlation that the decoder assumes of the probe, and a list size.
    """

    gamma: float
    rotate: bool
    code: PolarCode
    strengths: Reals
    attempts: tuple[tuple[float, int], ...]

    @property
    def modem(self) -> Modem:
        return modem(self.gamma)

    def turned(self, vectors: Reals, seed: bytes, *, inverse: bool = False) -> Reals:
        """The vectors in the coordinates of the record with this seed."""
        if not self.rotate:
            return vectors
        return Rotation(seed, len(self.strengths)).apply(vectors, inverse=inverse)

    def hide(self, enrolled: Reals, symbols: Bytes, seed: bytes) -> Bytes:
        return self.modem.hide(self.turned(enrolled, seed), symbols, self.code.order)

    def likelihoods(self, helper: Bytes, prediction: Reals, correlation: float) -> Reals:
        """Of each symbol, given a turned prediction of length √width that is this accurate."""
        known = np.minimum(correlation * self.strengths, _MOST_CORRELATION)
        mean = prediction * (known / self.strengths)
        return self.modem.likelihoods(helper, mean, 1 - known**2, self.code.order)

    def candidates(self, helper: Bytes, prediction: Reals) -> Iterator[Bytes]:
        """One list of packed secrets for each attempt, decoded only when asked for."""
        for correlation, list_size in self.attempts:
            yield self.code.decode(self.likelihoods(helper, prediction, correlation), list_size)


def design_lock(correlations: Reals, key_bits: int, gamma: float, rotate: bool) -> Lock | None:
    """The lock for directions of these correlations; None if the symbols cannot hold the key."""
    typical = float(np.sqrt(np.mean(correlations**2)))
    strengths = np.ones(len(correlations)) if rotate else np.maximum(correlations / typical, 1e-3)
    design = _correlation_for(_DESIGN_MARGIN * key_bits, strengths)
    edge = _correlation_for(_EDGE_MARGIN * key_bits, strengths)
    capacities = gaussian_information(np.minimum(edge * strengths, _MOST_CORRELATION))
    # With two symbols, z gives away enough of a coefficient to link rotated records.
    bits = np.maximum(1 + np.searchsorted(_BIT_STEPS, capacities), 1 + rotate).astype(np.uint8)
    if key_bits > 0.9 * bits.sum():
        return None
    code = design_code(
        bits,
        np.minimum(design * strengths, _MOST_CORRELATION),
        gamma,
        key_bits,
        # A finest level without secret bits would halve the number of symbols.
        finest_bits=min(_MOST_FINEST_BITS, key_bits // 4) if rotate else 0,
    )
    # A list must stay a small part of all secrets, or it would open records by chance.
    longest = min(MAX_LIST_SIZE, 2 ** (key_bits // 3))
    attempts = ((max(min(typical, _MOST_CORRELATION), edge), min(8, longest)), (edge, longest))
    return Lock(gamma, rotate, code, strengths, attempts)


def _correlation_for(bits: float, strengths: Reals) -> float:
    """The accuracy of a probe that shares this many bits with the enrolment."""

    def surplus(correlation: float) -> float:
        known = np.minimum(correlation * strengths, _MOST_CORRELATION)
        return float(gaussian_information(known).sum()) - bits

    if surplus(_MOST_CORRELATION) <= 0:
        return _MOST_CORRELATION
    return float(brentq(surplus, 0, _MOST_CORRELATION))
