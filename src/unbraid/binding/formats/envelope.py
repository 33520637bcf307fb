"""The first checks on a stored record or scheme."""

from pathlib import Path

from unbraid.support.errors import InputError, require_file
from unbraid.support.files import PathLike

_KINDS = {b"UNBRAIDR": "record", b"UNBRAIDS": "scheme"}


def read_limited(path: PathLike, limit: int) -> bytes:
    """The file's bytes, but at most one past the limit: enough to refuse it."""
    require_file(Path(path))
    with Path(path).open("rb") as stream:
        return stream.read(min(limit, Path(path).stat().st_size) + 1)


def checked_version(
    given: object, name: str, kind: str, magic: bytes, version: int, limit: int
) -> bytes:
    """The bytes, if they start with this magic and version, and are within the limit."""
    if not isinstance(given, bytes | bytearray | memoryview):
        raise InputError(f"A {kind} is read from bytes, not from {type(given).__name__}.")
    data = bytes(given)
    if not data.startswith(magic):
        other = _KINDS.get(data[: len(magic)])
        raise InputError(f"{name} is not an unbraid {kind}{f', but a {other}' if other else ''}.")
    if len(data) < len(magic) + 2:
        raise InputError(f"{name} is a {kind} that was cut short.")
    if (found := int.from_bytes(data[len(magic) : len(magic) + 2], "little")) != version:
        raise InputError(
            f"{name} is a {kind} of version {found}, and this unbraid reads version {version}. "
            "It is damaged, or needs a newer unbraid."
        )
    if len(data) > limit:
        raise InputError(f"{name} is too large for a {kind}, which has at most {limit:,} bytes.")
    return data
