"""Writing files so that a failure loses nothing and leaves nothing half done."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from unbraid.support.errors import InputError, option

PathLike = str | os.PathLike[str]


def check_target(path: PathLike, *, overwrite: bool) -> None:
    """Refuse a path that cannot be written. Call it before long work as well."""
    target = Path(path)
    if target.exists() and not target.is_file():
        raise InputError(f"{target} is a folder or a device; give the name of a file.")
    if not target.parent.is_dir():
        raise InputError(f"The folder {target.parent} does not exist; create it first.")
    if not overwrite and os.path.lexists(target):
        raise InputError(
            f"{target} already exists. Choose another name, or replace it with "
            f"{option('overwrite=True')}."
        )


@contextmanager
def atomic_file(
    path: PathLike, *, overwrite: bool = False, private: bool = False
) -> Iterator[BinaryIO]:
    """Yield a stream whose bytes appear at `path` whole or not at all; `private` is mode 0600."""
    target = Path(path)
    check_target(target, overwrite=overwrite)
    draft = target.with_name(f".unbraid-{secrets.token_hex(6)}.part")
    mode = 0o600 if private else 0o666
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        # Writing can take a while, and another run may have claimed the name meanwhile.
        check_target(target, overwrite=overwrite)
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(target)) from error
    finally:
        draft.unlink(missing_ok=True)


def write_bytes(
    path: PathLike, data: bytes, *, overwrite: bool = False, private: bool = False
) -> None:
    """Write `data` through `atomic_file`."""
    with atomic_file(path, overwrite=overwrite, private=private) as stream:
        stream.write(data)
