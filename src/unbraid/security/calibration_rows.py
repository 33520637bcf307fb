"""Recognising the identities that a scheme was calibrated on, so that assessment can skip them.

A mark is a short hash of one of an identity's rows. It confirms a row that somebody already has,
and cannot be turned back into one.
"""

import hashlib

import numpy as np
from numpy.typing import NDArray

from unbraid.data.checks import row_chunks
from unbraid.data.identities import rows_by_code
from unbraid.support.arrays import Indices, Reals

MARK_BYTES = 8


def identity_marks(values: Reals, identities: Indices) -> bytes:
    """Each identity's least mark, which does not depend on the order of its rows."""
    marks = _row_marks(values)
    return (
        np.unique([marks[rows].min() for rows in rows_by_code(identities)]).astype("<u8").tobytes()
    )


def marked_rows(values: Reals, persons: Indices, marks: bytes) -> NDArray[np.bool_]:
    """All rows of the persons who have a row with one of these marks."""
    return np.isin(persons, persons[np.isin(_row_marks(values), np.frombuffer(marks, "<u8"))])


def _row_marks(values: Reals) -> NDArray[np.uint64]:
    digests = bytearray()
    for _, chunk in row_chunks(values):
        # Single precision, so that a copy saved either way is recognised.
        with np.errstate(over="ignore"):
            for row in np.ascontiguousarray(chunk, "<f4"):
                digests += hashlib.sha256(row).digest()[:MARK_BYTES]
    return np.frombuffer(digests, "<u8")
