"""Choosing the modulation, the code and the decoder's attempts for a key length."""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.optimize import brentq

from unbraid.binding.codec import MOST_CORRELATION, Codec
from unbraid.binding.front_ends.base import FrontEnd
from unbraid.binding.limits import MAX_FINEST_BITS
from unbraid.calibration.settings import Settings
from unbraid.coding.construction import design_code
from unbraid.coding.information import gaussian_information
from unbraid.coding.modulation import modem
from unbraid.support.arrays import Reals

MAX_LIST_SIZE = 256

# A coefficient gets one more symbol bit above each of these capacities.
_BIT_STEPS = (0.1, 1.4, 2.4)
# Capacities, over the key length, for which the code is built and at which decoding gives out.
_DESIGN_MARGIN, _EDGE_MARGIN = 1.05, 1.25


# The codec of each key length, or None where the symbols cannot hold the key.
Design = Callable[[int], Codec | None]


def design_for(front: FrontEnd, settings: Settings) -> Design:
    correlations = front.model.correlations(settings.enroll_samples, settings.probe_samples)

    def design(key_bits: int) -> Codec | None:
        if key_bits < front.demands.key_lengths[0]:
            return None
        gamma, rotate, symbol_bits = settings.gamma, settings.rotate, front.demands.symbol_bits
        return design_codec(correlations, key_bits, gamma, rotate, symbol_bits)

    return cache(design)


def design_codec(
    correlations: Reals, key_bits: int, gamma: float, rotate: bool, symbol_bits: int | None = None
) -> Codec | None:
    """The codec for directions of these correlations; None if the symbols cannot hold the key.

    A search that fixes the `symbol_bits` tries every value of the finest level, so that level then
    holds no more than its least.
    """
    typical = float(np.sqrt(np.mean(correlations**2)))
    strengths = np.ones(len(correlations)) if rotate else np.maximum(correlations / typical, 1e-3)
    design = _correlation_for(_DESIGN_MARGIN * key_bits, strengths)
    edge = _correlation_for(_EDGE_MARGIN * key_bits, strengths)
    capacities = gaussian_information(np.minimum(edge * strengths, MOST_CORRELATION))
    # With two symbols, z gives away enough of a coefficient to link rotated records.
    bits = np.maximum(1 + np.searchsorted(_BIT_STEPS, capacities), 1 + rotate).astype(np.uint8)
    room = int(bits.sum())
    if symbol_bits:
        bits[:], room = symbol_bits, (symbol_bits - 1) * len(bits)
    if key_bits > 0.9 * room:
        return None
    code = design_code(
        bits,
        np.minimum(design * strengths, MOST_CORRELATION),
        modem(gamma),
        key_bits,
        # A finest level without secret bits would halve the number of symbols.
        finest_bits=min(MAX_FINEST_BITS, key_bits // 4) if rotate else 0,
        exactly=symbol_bits is not None,
    )
    # A list must stay a small part of all secrets, or it would open records by chance.
    longest = min(MAX_LIST_SIZE, 2 ** (key_bits // 3))
    attempts = ((max(min(typical, MOST_CORRELATION), edge), min(8, longest)), (edge, longest))
    return Codec(gamma, rotate, code, strengths, attempts)


def _correlation_for(bits: float, strengths: Reals) -> float:
    """The accuracy of a probe that shares this many bits with the enrolment."""

    def surplus(correlation: float) -> float:
        known = np.minimum(correlation * strengths, MOST_CORRELATION)
        return float(gaussian_information(known).sum()) - bits

    if surplus(MOST_CORRELATION) <= 0:
        return MOST_CORRELATION
    return float(brentq(surplus, 0, MOST_CORRELATION))
