"""The blocks of numbers that follow a scheme's header."""

import io
from typing import Any

import numpy as np

from unbraid.support.arrays import Bytes, Reals, Singles
from unbraid.support.checks import whole_number
from unbraid.support.errors import InputError

MAX_BYTES = 2**30
LARGEST, _LARGEST_SINGLE = 1e100, 1e6


def require(condition: Any, what: str) -> None:
    if not condition:
        raise InputError(f"{what} is impossible.")


def packed(kind: str, *arrays: Any) -> bytes:
    """Those of `arrays` that are not None, as numbers of NumPy's type `kind`."""
    return b"".join(array.astype(kind).tobytes() for array in arrays if array is not None)


class Blocks(io.BytesIO):
    """Reads them in turn, and trusts none."""

    def take(self, count: Any) -> bytes:
        taken = self.read(whole_number("a size", count, 0, MAX_BYTES))
        require(len(taken) == count, "its length")
        return taken

    def octets(self, count: int) -> Bytes:
        return np.frombuffer(self.take(count), np.uint8).copy()

    def reals(self, *shape: int) -> Reals:
        array = np.frombuffer(self.take(8 * int(np.prod(shape))), "<f8").astype(np.float64)
        require((np.abs(array) <= LARGEST).all(), "a stored number")
        return array.reshape(shape)

    def singles(self, *shape: int) -> Singles:
        array = np.frombuffer(self.take(4 * int(np.prod(shape))), "<f4")
        require((np.abs(array) <= _LARGEST_SINGLE).all(), "a stored number")
        return array.astype(np.float32).reshape(shape)

    def scales(self, count: int) -> Reals:
        scales = self.reals(count)
        require(((scales > 1e-30) & (scales < 1e30)).all(), "a stored variance")
        return scales
