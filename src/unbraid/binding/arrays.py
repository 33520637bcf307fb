"""The array types of key binding, and small operations on them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Reals = NDArray[np.floating[Any]]
Bytes = NDArray[np.uint8]
Indices = NDArray[np.intp]


def with_length(vectors: Reals, length: float | Reals) -> Reals:
    """Scale along the last axis to a Euclidean length. A zero vector stays zero."""
    norms = np.linalg.norm(vectors, axis=-1, keepdims=True)
    scaled: Reals = vectors / np.maximum(norms, 1e-150) * length
    return scaled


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
