"""Array types, thinning rows, and scaling vectors."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Reals = NDArray[np.floating[Any]]
Singles = NDArray[np.float32]
Bytes = NDArray[np.uint8]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
NamedArrays = dict[str, NDArray[Any]]


def at_most(count: int, rows: NDArray[Any]) -> NDArray[Any]:
    """Every row, or every second, or every third, so that no more than `count` are left."""
    return rows[:: math.ceil(len(rows) / count)]


def with_length(vectors: Reals, length: float | Reals) -> Reals:
    """Scale along the last axis to a Euclidean length. A zero vector stays zero."""
    norms = np.linalg.norm(vectors, axis=-1, keepdims=True)
    scaled: Reals = vectors / np.maximum(norms, 1e-150) * length
    return scaled
