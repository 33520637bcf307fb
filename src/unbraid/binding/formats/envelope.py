"""What every version of a record or a scheme starts with: a magic word and the version."""

from collections.abc import Collection
from pathlib import Path

from unbraid.support.errors import InputError, require_file
from unbraid.support.files import PathLike

MAGIC = {"record": b"UNBRAIDR", "scheme": b"UNBRAIDS"}


def read_limited(path: PathLike, limit: int) -> bytes:
    """The file's bytes, but at most one past the limit: enough to refuse it."""
    require_file(Path(path))
    with Path(path).open("rb") as stream:
        return stream.read(min(limit, Path(path).stat().st_size) + 1)


def opened(
    given: object, name: str, kind: str, versions: Collection[int], limit: int
) -> tuple[bytes, int]:
    """The bytes and their version, if they are of this kind, a known version, and not too long."""
    if not isinstance(given, bytes | bytearray | memoryview):
        raise InputError(f"A {kind} is read from bytes, not from {type(given).__name__}.")
    data = bytes(given)
    if data[:8] != MAGIC[kind]:
        other = "".join(f", but a {other}" for other in MAGIC if data[:8] == MAGIC[other])
        raise InputError(f"{name} is not an unbraid {kind}{other}.")
    if len(data) < 10:
        raise InputError(f"{name} is a {kind} that was cut short.")
    if (version := int.from_bytes(data[8:10], "little")) not in versions:
        raise InputError(
            f"{name} is a {kind} of version {version}, and this unbraid reads up to version "
            f"{max(versions)}. It is damaged, or needs a newer unbraid."
        )
    if len(data) > limit:
        raise InputError(f"{name} is too large for a {kind}, which has at most {limit:,} bytes.")
    return data, version
