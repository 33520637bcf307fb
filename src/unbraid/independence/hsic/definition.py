"""HSIC as the paper defines it (equation 3): two n × n matrices for each pair of features.

The audit never calls this, since it takes hours. The fast path in `pairwise` is tested against it.
"""

import numpy as np

from unbraid.support.arrays import Reals


def kernel(column: Reals) -> Reals:
    """Gaussian, as wide as the median distance between different values."""
    squared = np.subtract.outer(column, column).astype(np.float64) ** 2
    return np.asarray(np.exp(-squared / np.median(squared[squared > 0])))


def centred(matrix: Reals) -> Reals:
    """H·matrix·H, with H = I − 1/n."""
    return np.asarray(
        matrix - matrix.mean(axis=0) - matrix.mean(axis=1, keepdims=True) + matrix.mean()
    )


def hsic(first: Reals, second: Reals) -> float:
    """HSIC_b = tr(KHLH) / n²."""
    return float(np.vdot(kernel(first), centred(kernel(second)))) / len(first) ** 2
