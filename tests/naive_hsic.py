"""The plain definition for all pairs, and the gamma test written out on n × n matrices."""

import numpy as np
from scipy.stats import gamma

from unbraid.independence.hsic.definition import centred, kernel


def statistics(values):
    """HSIC_b of every pair of columns."""
    flat = np.array([centred(kernel(column)).ravel() for column in values.T])
    return flat @ flat.T / len(values) ** 2


def gamma_test(values, alpha):
    """HSIC_b, its threshold and its p-value for every pair, after Gretton et al. (2007)."""
    n = len(values)
    off_diagonal = ~np.eye(n, dtype=bool)
    kernels = [kernel(column) for column in values.T]
    spreads = np.array([1 - own[off_diagonal].mean() for own in kernels])
    squares = np.array([centred(own)[off_diagonal] ** 2 for own in kernels])
    mean = np.outer(spreads, spreads) / n
    factor = 2 * (n - 4) * (n - 5) / (n * (n - 1) * (n - 2) * (n - 3))
    variance = factor * squares @ squares.T / off_diagonal.sum()
    null = gamma(mean**2 / variance, scale=variance / mean)
    statistic = statistics(values)
    return statistic, null.isf(alpha), null.sf(statistic)
