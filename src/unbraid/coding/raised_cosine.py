"""The raised-cosine distribution of roll-off γ, which wraps to uniform modulo 2π."""

import numpy as np

from unbraid.support.arrays import Reals

_TABLE_POINTS = 4097


def cdf(x: Reals, gamma: float) -> Reals:
    """The integral of the density 1/2π up to π(1−γ), (1 − sin((|x|−π)/2γ))/4π up to π(1+γ)."""
    size = np.abs(x)
    flat_end = np.pi * (1 - gamma)
    half = np.minimum(size, flat_end) / (2 * np.pi)
    if gamma > 0:
        into = np.clip(size - flat_end, 0, 2 * np.pi * gamma)
        half = half + (into + 2 * gamma * np.sin(into / (2 * gamma))) / (4 * np.pi)
    probabilities: Reals = np.clip(0.5 + np.sign(x) * half, 0, 1)
    return probabilities


def quantile(probabilities: Reals, gamma: float) -> Reals:
    """The inverse of `cdf`, which has no closed form."""
    points = np.linspace(-1, 1, _TABLE_POINTS) * np.pi * (1 + gamma)
    values: Reals = np.interp(probabilities, cdf(points, gamma), points)
    return values
