"""The bytes of a record. Its versions share one layout, and later ones fill more of it."""

import struct
from typing import Any

from unbraid.binding.formats.envelope import MAGIC, opened
from unbraid.binding.keys import DEVICE_CHECK_BYTES, MAX_OWN_KEY_BYTES, WRAP_OVERHEAD
from unbraid.binding.limits import MAX_WIDTH, MIN_WIDTH
from unbraid.support.errors import InputError

# The record's fields that the bits of the flags byte stand for, lowest first.
_FLAGS = ("has_passphrase", "has_device_key", "has_context")
# How many of those bits each version has.
_FLAG_BITS = {1: 1, 2: 3, 3: 3}

_HEADER = struct.Struct("<8sHBB32s32sHH")
_MAC_BYTES = 32
_MAX_WRAPPED = MAX_OWN_KEY_BYTES + WRAP_OVERHEAD
MAX_BYTES = _HEADER.size + MAX_WIDTH + _MAX_WRAPPED + DEVICE_CHECK_BYTES + _MAC_BYTES


def body(record: Any) -> bytes:
    """All that the MAC covers."""
    header = _HEADER.pack(
        MAGIC["record"],
        record.version,
        sum(getattr(record, flag) << bit for bit, flag in enumerate(_FLAGS)),
        record.enrolled_samples,
        record.fingerprint,
        record.salt,
        len(record.helper),
        len(record.wrapped_key),
    )
    return b"".join([header, record.helper, record.wrapped_key, record.device_check])


def fields(given: object, name: str) -> dict[str, Any]:
    """The fields of the record in the bytes `given`, which an error calls `name`."""
    data, version = opened(given, name, "record", _FLAG_BITS, MAX_BYTES)
    if len(data) < _HEADER.size:
        raise InputError(f"{name} is a record that was cut short.")
    _, _, bits, samples, fingerprint, salt, width, wrapped = _HEADER.unpack_from(data)
    if not (
        bits < 2 ** _FLAG_BITS[version]
        and samples > 0
        and MIN_WIDTH <= width <= MAX_WIDTH
        and (wrapped == 0 or WRAP_OVERHEAD < wrapped <= _MAX_WRAPPED)
    ):
        raise InputError(f"{name} is a damaged record: its header is impossible.")
    flags = {flag: bool(bits >> bit & 1) for bit, flag in enumerate(_FLAGS)}
    helper_end = _HEADER.size + width
    wrapped_end = helper_end + wrapped
    check_size = DEVICE_CHECK_BYTES if version >= 3 and flags["has_device_key"] else 0
    if len(data) != (size := wrapped_end + check_size + _MAC_BYTES):
        raise InputError(f"{name} is a damaged record: it has {len(data):,} bytes, not {size:,}.")
    return {
        "version": version,
        "fingerprint": fingerprint,
        "salt": salt,
        "enrolled_samples": samples,
        "helper": data[_HEADER.size : helper_end],
        "wrapped_key": data[helper_end:wrapped_end],
        "device_check": data[wrapped_end:-_MAC_BYTES],
        "mac": data[-_MAC_BYTES:],
        **flags,
    }
