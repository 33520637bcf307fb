"""What enrolment stores, and its bytes. docs/formats.md specifies them."""

import struct
from dataclasses import dataclass, field

from unbraid.binding.formats.envelope import checked_version, read_limited
from unbraid.binding.keys import MAX_OWN_KEY_BYTES, WRAP_OVERHEAD
from unbraid.binding.limits import MAX_WIDTH, MIN_WIDTH
from unbraid.support.errors import InputError
from unbraid.support.files import PathLike, write_bytes

MAGIC = b"UNBRAIDR"
VERSION = 1
SALT_BYTES = MAC_BYTES = 32

_HEADER = struct.Struct("<8sHBB32s32sHH")
_HAS_PASSPHRASE = 1
_MAX_WRAPPED = MAX_OWN_KEY_BYTES + WRAP_OVERHEAD
_MAX_BYTES = _HEADER.size + MAX_WIDTH + _MAX_WRAPPED + MAC_BYTES


@dataclass(frozen=True)
class Record:
    """The helper data of one enrolment. With its scheme and a fresh sample it gives the key."""

    fingerprint: bytes = field(repr=False)
    salt: bytes = field(repr=False)
    enrolled_samples: int
    has_passphrase: bool
    helper: bytes = field(repr=False)
    wrapped_key: bytes = field(repr=False)
    mac: bytes = field(repr=False)

    def to_bytes(self) -> bytes:
        return body_of(self) + self.mac

    @classmethod
    def from_bytes(cls, data: bytes) -> "Record":
        """Undo `to_bytes`. Only verification can tell whether the content was altered."""
        return _parse(data, "The data")

    def save(self, path: PathLike, overwrite: bool = False) -> None:
        """Write the record, readable by its owner alone."""
        write_bytes(path, self.to_bytes(), overwrite=overwrite, private=True)

    @classmethod
    def load(cls, path: PathLike) -> "Record":
        return _parse(read_limited(path, _MAX_BYTES), str(path))


def body_of(record: Record) -> bytes:
    """All that the MAC covers."""
    header = _HEADER.pack(
        MAGIC,
        VERSION,
        _HAS_PASSPHRASE * record.has_passphrase,
        record.enrolled_samples,
        record.fingerprint,
        record.salt,
        len(record.helper),
        len(record.wrapped_key),
    )
    return header + record.helper + record.wrapped_key


def _parse(given: object, name: str) -> Record:
    data = checked_version(given, name, "record", MAGIC, VERSION, _MAX_BYTES)
    if len(data) < _HEADER.size:
        raise InputError(f"{name} is a record that was cut short.")
    _, _, flags, samples, fingerprint, salt, width, wrapped = _HEADER.unpack_from(data)
    if not (
        flags <= _HAS_PASSPHRASE
        and samples > 0
        and MIN_WIDTH <= width <= MAX_WIDTH
        and (wrapped == 0 or WRAP_OVERHEAD < wrapped <= _MAX_WRAPPED)
    ):
        raise InputError(f"{name} is a damaged record: its header is impossible.")
    helper_end = _HEADER.size + width
    if len(data) != (size := helper_end + wrapped + MAC_BYTES):
        raise InputError(f"{name} is a damaged record: it has {len(data):,} bytes, not {size:,}.")
    helper, wrapped_key = data[_HEADER.size : helper_end], data[helper_end:-MAC_BYTES]
    return Record(fingerprint, salt, samples, bool(flags), helper, wrapped_key, data[-MAC_BYTES:])
