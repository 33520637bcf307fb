"""A uniformly random rotation that a seed fixes for ever, whatever NumPy's generators do."""

import hashlib
from functools import cache

import numpy as np
from scipy.special import ndtri

from unbraid.support.arrays import Reals, Singles
from unbraid.support.compiled import compiled

# Reflections that are applied as one. Larger blocks cost more to make than they save.
_BLOCK = 32


@cache
def _normal_table() -> Reals:
    table: Reals = ndtri((np.arange(2**16) + 0.5) / 2**16)
    return table


def normals(seed: bytes, count: int) -> Reals:
    """Standard normal numbers, each from two bytes of SHAKE-256(seed)."""
    words = np.frombuffer(hashlib.shake_256(seed).digest(2 * count), "<u2")
    return np.asarray(_normal_table()[words])


class Rotation:
    """Stewart's product of Householder reflections of growing size, Haar distributed."""

    def __init__(self, seed: bytes, width: int) -> None:
        self._normals = normals(seed, width * (width + 1) // 2)

    def apply(self, vectors: Reals, *, inverse: bool = False) -> Reals:
        """Rotate one vector, or each row."""
        rotated = np.array(vectors, dtype=np.float64, order="C")
        _reflect(self._normals, rotated.reshape(-1, rotated.shape[-1]), inverse)
        return rotated


class BlockRotation:
    """`Rotation` in single precision, by matrix products. It is several times faster on many rows.

    The reflections in the rows of V, taken in turn, are I − VᵀTV. The inverse of T is the upper
    triangle of VVᵀ with its diagonal halved (Puglisi, 1992).
    """

    def __init__(self, seed: bytes, width: int) -> None:
        stream = normals(seed, width * (width + 1) // 2)
        # No reflection touches a coordinate before its own, so all signs can be changed first.
        self._flips = np.empty(width, np.float32)
        self._blocks = []
        for start in range(0, width, _BLOCK):
            stop = min(start + _BLOCK, width)
            filled = np.tri(stop - start, stop, start, bool)
            block = np.zeros(filled.shape, np.float32)
            block[filled] = stream[start * (start + 1) // 2 : stop * (stop + 1) // 2]
            signs = np.sign(block.diagonal(start))
            block[:, start:] += np.diag(signs * np.sqrt(np.vecdot(block, block)))
            self._flips[start:stop] = -signs
            products = block @ block.T
            triangle = np.triu(products) - np.diag(products.diagonal() / 2)
            self._blocks.append((block, np.linalg.inv(triangle)))

    def apply(self, rows: Reals) -> Singles:
        # In the products' own order, since subtracting across orders takes three times as long.
        rotated: Singles = rows.astype(np.float32, order="C") * self._flips
        for block, triangle in self._blocks:
            touched = rotated[:, : block.shape[1]]
            touched -= touched @ block.T @ triangle @ block
        return rotated

    def undo(self, rows: Reals) -> Singles:
        rotated = rows.astype(np.float32, order="C")
        for block, triangle in reversed(self._blocks):
            touched = rotated[:, : block.shape[1]]
            touched -= touched @ block.T @ triangle.T @ block
        rotated *= self._flips
        return rotated


@compiled(fastmath=True, error_model="numpy")
def _reflect(stream: Reals, rows: Reals, inverse: bool) -> None:
    width = rows.shape[1]
    for step in range(width):
        # Step `size` turns the axis size − 1 to the direction of its `size` numbers.
        size = width - step if inverse else step + 1
        last = size - 1
        drawn = stream[size * last // 2 : size * (size + 1) // 2]
        squares = 0.0
        for index in range(size):
            squares += drawn[index] * drawn[index]
        sign = 1.0 if drawn[last] > 0 else -1.0
        shift = sign * np.sqrt(squares)
        scale = 1 / (squares + shift * drawn[last])
        for number in range(len(rows)):
            row = rows[number]
            row[last] *= 1.0 if inverse else -sign
            along = shift * row[last]
            for index in range(size):
                along += drawn[index] * row[index]
            along *= scale
            for index in range(size):
                row[index] -= along * drawn[index]
            row[last] -= along * shift
            row[last] *= -sign if inverse else 1.0
