"""How far down a thief's list the true secret lies, where no decoder's list reaches."""

import numpy as np
from scipy.special import erfcx

from unbraid.support.arrays import Bytes, Reals

_NEWTON_STEPS = 10
_MOST_TILT = 50.0


def log2_rank(likelihoods: Reals, symbols: Bytes, secret_bits: int) -> Reals:
    """log₂ of the true secret's expected place when all secrets are ordered by likelihood.

    `likelihoods` are (..., coefficient, symbol), and zero for symbols that cannot occur. Other
    codewords are taken to be random; the chance that one scores higher is a saddle-point estimate.
    """
    possible = likelihoods > 0
    logs = np.log(np.where(possible, likelihoods, 1e-300))
    logs = np.where(possible, logs - logs.max(axis=-1, keepdims=True), 0)
    score = logs[..., np.arange(len(symbols)), symbols].sum(axis=-1)
    tilt = np.zeros(score.shape)
    for step in range(_NEWTON_STEPS + 1):
        weights = np.exp(tilt[..., None, None] * logs) * possible
        totals = weights.sum(axis=-1)
        means = (weights * logs).sum(axis=-1) / totals
        variance = ((weights * logs**2).sum(axis=-1) / totals - means**2).sum(axis=-1) + 1e-30
        gap = score - means.sum(axis=-1)
        if step < _NEWTON_STEPS:
            tilt = np.clip(tilt + gap / variance, 0, _MOST_TILT / np.sqrt(variance))
    cumulant = np.log(totals / possible.sum(axis=-1)).sum(axis=-1)
    # Chernoff's bound, times the Gaussian tail of the tilted sum.
    sharpening = np.log(erfcx(tilt * np.sqrt(variance / 2)) / 2)
    higher = np.minimum(cumulant - tilt * score + sharpening, 0) / np.log(2)
    ranks: Reals = np.logaddexp2(0, secret_bits + higher)
    return ranks
