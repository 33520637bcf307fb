"""Recognising the identities that a scheme was calibrated on, so that assessment can skip them.

A digest is a short hash of one of an identity's rows. It confirms a row that somebody already has,
and cannot be turned back into one.
"""

import hashlib

import numpy as np
from numpy.typing import NDArray

from unbraid.binding.parts import ROW_DIGEST_BYTES
from unbraid.data.checks import row_chunks
from unbraid.data.identities import rows_by_code
from unbraid.support.arrays import Indices, Reals


def identity_digests(values: Reals, identities: Indices) -> bytes:
    """Each identity's least digest, which does not depend on the order of its rows."""
    digests = _row_digests(values)
    return (
        np.unique([digests[rows].min() for rows in rows_by_code(identities)])
        .astype("<u8")
        .tobytes()
    )


def seen_rows(values: Reals, persons: Indices, digests: bytes) -> NDArray[np.bool_]:
    """All rows of the persons who have a row with one of these digests."""
    return np.isin(persons, persons[np.isin(_row_digests(values), np.frombuffer(digests, "<u8"))])


def _row_digests(values: Reals) -> NDArray[np.uint64]:
    found = bytearray()
    for _, chunk in row_chunks(values):
        # Single precision, so that a copy saved either way is recognised.
        with np.errstate(over="ignore"):
            for row in np.ascontiguousarray(chunk, "<f4"):
                found += hashlib.sha256(row).digest()[:ROW_DIGEST_BYTES]
    return np.frombuffer(found, "<u8")
