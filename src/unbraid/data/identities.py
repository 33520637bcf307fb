"""Rows that come in identities."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from unbraid.support.arrays import Indices, Reals


def identity_centres(values: NDArray[Any], codes: Indices) -> NDArray[np.float64]:
    """One row an identity, for `codes` that count from 0 with no gap."""
    summing = csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))
    centres: NDArray[np.float64] = summing @ values / np.bincount(codes)[:, None]
    return centres


def rows_by_code(codes: Indices) -> list[Indices]:
    """The rows that bear each code 0, 1, ..., in their own order."""
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])


def run_means(values: Reals, identities: Indices, length: int) -> Reals:
    """For each row, the mean of it and its identity's next rows, `length` in all, cyclically."""
    means = np.zeros_like(values)
    for rows in rows_by_code(identities):
        steps = np.arange(min(length, len(rows)))
        if len(rows):
            means[rows] = values[rows[(np.arange(len(rows))[:, None] + steps) % len(rows)]].mean(1)
    return means
