"""Version 1 of the record."""

import struct
from typing import Any

from unbraid.binding.formats.envelope import MAGIC
from unbraid.binding.keys import MAX_OWN_KEY_BYTES, WRAP_OVERHEAD
from unbraid.binding.limits import MAX_WIDTH, MIN_WIDTH
from unbraid.support.errors import InputError

# The record's fields that the bits of the flags byte stand for, lowest first.
FLAGS: tuple[str, ...] = ("has_passphrase",)

_HEADER = struct.Struct("<8sHBB32s32sHH")
_MAC_BYTES = 32
_MAX_WRAPPED = MAX_OWN_KEY_BYTES + WRAP_OVERHEAD
MAX_BYTES = _HEADER.size + MAX_WIDTH + _MAX_WRAPPED + _MAC_BYTES


def body(record: Any, flags: tuple[str, ...] = FLAGS) -> bytes:
    """All that the MAC covers."""
    header = _HEADER.pack(
        MAGIC["record"],
        record.version,
        sum(getattr(record, flag) << bit for bit, flag in enumerate(flags)),
        record.enrolled_samples,
        record.fingerprint,
        record.salt,
        len(record.helper),
        len(record.wrapped_key),
    )
    return b"".join([header, record.helper, record.wrapped_key])


def fields(data: bytes, name: str, flags: tuple[str, ...] = FLAGS) -> dict[str, Any]:
    """The fields of the record in `data`, which an error calls `name`."""
    if len(data) < _HEADER.size:
        raise InputError(f"{name} is a record that was cut short.")
    _, version, bits, samples, fingerprint, salt, width, wrapped = _HEADER.unpack_from(data)
    if not (
        bits < 2 ** len(flags)
        and samples > 0
        and MIN_WIDTH <= width <= MAX_WIDTH
        and (wrapped == 0 or WRAP_OVERHEAD < wrapped <= _MAX_WRAPPED)
    ):
        raise InputError(f"{name} is a damaged record: its header is impossible.")
    helper_end = _HEADER.size + width
    if len(data) != (size := helper_end + wrapped + _MAC_BYTES):
        raise InputError(f"{name} is a damaged record: it has {len(data):,} bytes, not {size:,}.")
    return {
        "version": version,
        "fingerprint": fingerprint,
        "salt": salt,
        "enrolled_samples": samples,
        "helper": data[_HEADER.size : helper_end],
        "wrapped_key": data[helper_end:-_MAC_BYTES],
        "mac": data[-_MAC_BYTES:],
        **{flag: bool(bits >> bit & 1) for bit, flag in enumerate(flags)},
    }
