"""Passes over a matrix that never hold more than a few megabytes of it."""

import hashlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

_CHUNK_CELLS = 2**20
# Sums of larger values overflow. They are what numpy.nan_to_num makes of infinity.
_LARGEST = 1e300


def chunk_rows(columns: int) -> int:
    """How many rows of this width to handle at once."""
    return max(1, _CHUNK_CELLS // max(columns, 1))


def row_chunks(values: NDArray[Any]) -> Iterator[tuple[int, NDArray[Any]]]:
    """Yield runs of rows, each with the index of its first."""
    step = chunk_rows(values.shape[1])
    for start in range(0, len(values), step):
        yield start, np.asarray(values[start : start + step])


def constant_columns(values: NDArray[Any]) -> NDArray[np.intp]:
    """The indices of the columns that hold a single value."""
    constant = np.ones(values.shape[1], dtype=bool)
    for _, chunk in row_chunks(values):
        # The work is in float64, where integers past 2⁵³ that differ can be equal.
        constant &= np.equal(chunk, values[0], signature="dd->?").all(axis=0)
        if not constant.any():
            break
    return np.flatnonzero(constant)


def duplicate_rows(values: NDArray[Any]) -> NDArray[np.intp]:
    """The indices of the rows that equal an earlier row."""
    digests = np.empty(len(values), dtype="S16")
    for start, chunk in row_chunks(values):
        # Adding zero turns −0.0 into 0.0, which is equal but has other bytes.
        plain = np.add(chunk, 0, order="C", dtype=np.float64 if chunk.itemsize > 8 else None)
        digests[start : start + len(chunk)] = [hashlib.sha256(row).digest() for row in plain]
    repeated = np.ones(len(values), dtype=bool)
    repeated[np.unique(digests, return_index=True)[1]] = False
    return np.flatnonzero(repeated)


def first_non_finite(values: NDArray[Any]) -> tuple[int, int] | None:
    """The row and column of the first NaN, infinity or value nearly as large."""
    if values.dtype.kind != "f":
        return None
    for start, chunk in row_chunks(values):
        finite = np.isfinite(chunk) if chunk.itemsize < 8 else np.abs(chunk) < _LARGEST
        if not finite.all():
            row, column = divmod(int(finite.argmin()), chunk.shape[1])
            return start + row, column
    return None
