"""What enrolment stores, and its bytes. docs/formats.md specifies them."""

from dataclasses import dataclass, field

from unbraid.binding.formats import envelope, record_v1, record_v2
from unbraid.support.files import PathLike, write_bytes

SALT_BYTES = 32

_FORMATS = {1: record_v1, 2: record_v2}
_MAX_BYTES = max(each.MAX_BYTES for each in _FORMATS.values())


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
    version: int = 1
    has_device_key: bool = False
    has_context: bool = False

    def to_bytes(self) -> bytes:
        """The record as it is stored."""
        return body_of(self) + self.mac

    @classmethod
    def from_bytes(cls, data: bytes) -> "Record":
        """The record in `data`. Only verification can tell whether it was altered."""
        return _parse(data, "The data")

    def save(self, path: PathLike, overwrite: bool = False) -> None:
        """Write to `path`, readable by its owner alone. `overwrite` replaces an existing file."""
        write_bytes(path, self.to_bytes(), overwrite=overwrite, private=True)

    @classmethod
    def load(cls, path: PathLike) -> "Record":
        """The record in the file at `path`."""
        return _parse(envelope.read_limited(path, _MAX_BYTES), str(path))


def body_of(record: Record) -> bytes:
    """All that the MAC covers."""
    body: bytes = _FORMATS[record.version].body(record)
    return body


def _parse(given: object, name: str) -> Record:
    data, version = envelope.opened(given, name, "record", _FORMATS, _MAX_BYTES)
    return Record(**_FORMATS[version].fields(data, name))
