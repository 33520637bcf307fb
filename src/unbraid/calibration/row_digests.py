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
from unbraid.support.arrays import Indices, Mask, Reals, Singles

Digests = NDArray[np.uint64]


def identity_digests(digests: Digests, identities: Indices) -> bytes:
    """Each identity's least digest, which does not depend on the order of its rows."""
    least = [digests[rows].min() for rows in rows_by_code(identities)]
    return np.unique(least).astype("<u8").tobytes()


def seen_rows(digests: Digests, persons: Indices, stored: bytes) -> Mask:
    """All rows of the persons who have a row with one of the `stored` digests."""
    return np.isin(persons, persons[np.isin(digests, np.frombuffer(stored, "<u8"))])


def picture_digest(pixels: Singles) -> int:
    """Of grey `pixels`, so that no change of format or of extractor hides a picture."""
    levels = np.ascontiguousarray(np.rint(65535 * pixels), "<u2")
    return int.from_bytes(hashlib.sha256(levels.data).digest()[:ROW_DIGEST_BYTES], "little")


def row_digests(values: Reals) -> Digests:
    found = bytearray()
    for _, chunk in row_chunks(values):
        # Single precision, so that a copy saved either way is recognised.
        with np.errstate(over="ignore"):
            for row in np.ascontiguousarray(chunk, "<f4"):
                found += hashlib.sha256(row).digest()[:ROW_DIGEST_BYTES]
    return np.frombuffer(found, "<u8")
