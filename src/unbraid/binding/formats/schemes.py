"""Reading a scheme of any version."""

import hashlib

from unbraid.binding.formats import envelope, scheme_v1, scheme_v2
from unbraid.binding.parts import Parts
from unbraid.support.errors import InputError

MAX_BYTES = scheme_v1.MAX_BYTES
DIGEST_BYTES = 32

_READERS = {1: scheme_v1.Reader, 2: scheme_v2.Reader, 3: scheme_v2.Reader}


def unpack(given: object, name: str) -> Parts:
    """The digest finds damage, but anybody can recompute it."""
    data, version = envelope.opened(given, name, "scheme", _READERS, MAX_BYTES)
    body = data[:-DIGEST_BYTES]
    if len(body) < scheme_v1.START.size or hashlib.sha256(body).digest() != data[-DIGEST_BYTES:]:
        raise InputError(
            f"{name} is a scheme that was cut short or altered. Restore it from a copy."
        )
    try:
        return _READERS[version](body).parts()
    except InputError as error:
        raise InputError(f"{name} is a damaged scheme: {error}") from None
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError):
        raise InputError(f"{name} is a damaged scheme: its header is malformed.") from None
