"""What enrolment stores, and its bytes. docs/formats.md specifies them."""

from dataclasses import dataclass, field

from unbraid.binding.formats import envelope, records
from unbraid.support.files import PathLike, write_bytes

SALT_BYTES = 32
# The only version that is written.
VERSION = 3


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
    version: int
    has_device_key: bool
    has_context: bool
    device_check: bytes = field(repr=False)

    def to_bytes(self) -> bytes:
        """The record as it is stored."""
        return records.body(self) + self.mac

    @classmethod
    def from_bytes(cls, data: bytes) -> "Record":
        """The record in `data`. Only verification can tell whether it was altered."""
        return cls(**records.fields(data, "The data"))

    def save(self, path: PathLike, overwrite: bool = False) -> None:
        """Write to `path`, readable by its owner alone. `overwrite` replaces an existing file."""
        write_bytes(path, self.to_bytes(), overwrite=overwrite, private=True)

    @classmethod
    def load(cls, path: PathLike) -> "Record":
        """The record in the file at `path`."""
        return cls(**records.fields(envelope.read_limited(path, records.MAX_BYTES), str(path)))
