"""Writing files so that a failure loses nothing and leaves nothing half done."""

import errno
import os
import secrets
import stat
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeVar

from unbraid.support.errors import InputError, option

PathLike = str | os.PathLike[str]
_Name = TypeVar("_Name", bound=PathLike)

_OPEN_FILES = Path("/proc/self/fd")
_LOCK_SECONDS = 20.0
_SECRET_CHARACTERS = 2048


def check_target(path: PathLike, *, overwrite: bool) -> None:
    """Refuse, before long work, a `path` that cannot be written or exists without `overwrite`."""
    target = Path(path)
    try:
        # Only trying tells: permissions say nothing of read-only mounts, quotas or a full disk.
        with _draft(target, overwrite, private=True) as draft:
            draft.stream.write(b"\0")
            draft.stream.flush()
    except OSError as error:
        raise InputError(
            f"{target} cannot be written: {error.strerror}. Choose another place."
        ) from error


def check_folder(place: PathLike | None, *patterns: str, overwrite: bool) -> None:
    """Refuse a folder that cannot be made or written, or that holds such files already."""
    if place is None:
        return
    if (folder := Path(place)).exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; give the name of a folder.")
    check_target(
        folder / ".unbraid"
        if folder.exists()
        else next(p for p in (folder, *folder.parents) if p.parent.exists()),
        overwrite=True,
    )
    for pattern in patterns:
        for path in folder.rglob(pattern):
            check_target(path, overwrite=overwrite)


@contextmanager
def atomic_file(
    path: PathLike, *, overwrite: bool = False, private: bool = False
) -> Iterator[BinaryIO]:
    """Yield a stream whose bytes appear at `path` whole or not at all; `private` is mode 0600.

    Without `overwrite`, exactly one of several writers that race for the name succeeds.
    """
    with _draft(Path(path), overwrite, private) as draft:
        yield draft.stream
        draft.finish()
        draft.publish(overwrite)


def write_bytes(
    path: PathLike, data: bytes, *, overwrite: bool = False, private: bool = False
) -> None:
    """Write `data` to `path`, with `overwrite` and `private` as in `atomic_file`."""
    with atomic_file(path, overwrite=overwrite, private=private) as stream:
        stream.write(data)


def write_together(
    contents: Mapping[_Name, bytes],
    *,
    overwrite: bool = False,
    private: bool = False,
    when_ready: Callable[[], None] | None = None,
) -> None:
    """Write all of `contents`, path to bytes, or none: after a failure the old files are back.

    Concurrent calls take turns, so the files always come from one call. `overwrite` and `private`
    are as in `atomic_file`. `when_ready` is called once all is on the disk and before any name
    changes; if it fails, none does.
    """
    places = {Path(path).parent.resolve() / Path(path).name: path for path in contents}
    if len(places) < len(contents):
        raise InputError("One file is named twice; give each output a file of its own.")
    with ExitStack() as stack:
        drafts = []
        # With one order for all, a race is lost at its first name, before anything is published.
        for _, path in sorted(places.items()):
            drafts.append(stack.enter_context(_draft(Path(path), overwrite, private)))
            drafts[-1].stream.write(contents[path])
            drafts[-1].finish()
        if when_ready is not None:
            when_ready()
        if len(drafts) == 1:
            drafts[0].publish(overwrite)
        else:
            with _locked((place.parent for place in places), required=overwrite):
                _publish_all(drafts, overwrite)


def secret_line(path: Path, what: str) -> str:
    """The one line of text at `path`, which may be a pipe. `what` names it in errors."""
    try:
        with path.open(encoding="utf-8-sig") as stream:
            text = stream.read(_SECRET_CHARACTERS).strip("\n")
    except UnicodeDecodeError:
        raise InputError(f"{path} must be UTF-8 text.") from None
    except OSError as error:
        raise InputError(f"The {what} cannot be read from {path}: {error.strerror}.") from None
    if "\n" in text:
        raise InputError(f"{path} must hold the {what} alone, on one line.")
    return text


class _Draft:
    """A file on its way to `target`. On Linux it has no name, so even SIGKILL leaves nothing."""

    def __init__(self, target: Path, name: Path, mode: int) -> None:
        self.target, self.name, self.unnamed = target, name, False
        if hasattr(os, "O_TMPFILE") and _OPEN_FILES.is_dir():
            # Not every file system has them.
            with suppress(OSError):
                descriptor = os.open(target.parent, os.O_TMPFILE | os.O_WRONLY, mode)
                self.unnamed = True
        if not self.unnamed:
            flags = os.O_CREAT | os.O_EXCL | os.O_WRONLY | getattr(os, "O_BINARY", 0)
            descriptor = os.open(name, flags, mode)
        self.stream = os.fdopen(descriptor, "wb")
        self.identity = os.fstat(descriptor)

    def finish(self) -> None:
        self.stream.flush()
        os.fsync(self.stream.fileno())
        if not self.unnamed:
            # Windows renames no open file.
            self.stream.close()

    def publish(self, overwrite: bool) -> None:
        with _blaming(self.target):
            self._take_name(overwrite)
            _sync_folder(self.target.parent)

    def withdraw(self) -> None:
        with suppress(FileNotFoundError):
            if os.path.samestat(self.target.lstat(), self.identity):
                self.target.unlink()

    def _take_name(self, overwrite: bool) -> None:
        try:
            # Unlike a rename, a link fails if the name is taken.
            self._link(self.target)
            return
        except FileExistsError:
            if not overwrite:
                raise _taken(self.target) from None
        except OSError:
            if self.unnamed:
                raise
            if not overwrite:
                self._claim()
        if self.unnamed:
            self._link(self.name)
        self.name.replace(self.target)

    def _link(self, name: Path) -> None:
        if self.unnamed:
            # Python follows the link in /proc only if it is given a descriptor, here unused.
            descriptor = self.stream.fileno()
            os.link(_OPEN_FILES / str(descriptor), name, src_dir_fd=descriptor)
        else:
            os.link(self.name, name)

    def _claim(self) -> None:
        """Take the name with an empty file, where there are no hard links, as on FAT."""
        try:
            self.target.touch(exist_ok=False)
        except FileExistsError:
            raise _taken(self.target) from None


@contextmanager
def _draft(target: Path, overwrite: bool, private: bool) -> Iterator[_Draft]:
    name = _hidden_beside(target, "part")
    with _blaming(target):
        _check_name(target, overwrite)
        try:
            draft = _Draft(target, name, 0o600 if private else 0o666)
            with draft.stream:
                yield draft
        finally:
            if os.path.lexists(name):
                name.unlink()


def _sync_folder(folder: Path) -> None:
    """A file's name is part of its folder, and a power cut can lose it until that is synced."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        # A folder that may only be written cannot be opened, and some file systems sync none.
        if error.errno not in (errno.EACCES, errno.EINVAL, errno.ENOTSUP):
            raise


def _check_name(target: Path, overwrite: bool) -> None:
    # One look, since a rival writer may be moving the file.
    with suppress(FileNotFoundError, NotADirectoryError):
        if not stat.S_ISREG(target.stat().st_mode):
            raise InputError(f"{target} is a folder or a device; give the name of a file.")
    if not target.parent.is_dir():
        raise InputError(f"The folder {target.parent} does not exist; create it first.")
    with suppress(FileNotFoundError):
        owner, folder = target.lstat().st_uid, target.parent.stat()
        if not overwrite:
            raise _taken(target)
        # In a folder such as /tmp, anybody may create a file but not replace another's.
        if folder.st_mode & stat.S_ISVTX and os.geteuid() not in (0, owner, folder.st_uid):
            raise InputError(f"{target} belongs to another user. Choose another name.")


def _publish_all(drafts: Sequence[_Draft], overwrite: bool) -> None:
    # The old files step aside first, so not even a crash leaves an old one beside a new one.
    kept = {draft.target: _hidden_beside(draft.target, "old") for draft in drafts if overwrite}
    try:
        for target, old in kept.items():
            with suppress(FileNotFoundError), _blaming(target):
                target.rename(old)
        for draft in drafts:
            draft.publish(overwrite)
    except BaseException:
        for draft in drafts:
            draft.withdraw()
        for target, old in kept.items():
            with suppress(FileNotFoundError):
                old.replace(target)
        raise
    with ExitStack() as removals:
        for old in kept.values():
            removals.callback(old.unlink, missing_ok=True)


@contextmanager
def _locked(folders: Iterable[Path], *, required: bool) -> Iterator[None]:
    """Lock the folders themselves, which leaves no lock file and ends with the process."""
    # One order for all rules out deadlock, and a folder that is mounted twice counts once.
    distinct = {(folder.stat().st_dev, folder.stat().st_ino): folder for folder in folders}
    with ExitStack() as stack:
        for _, folder in sorted(distinct.items()) if os.name == "posix" else ():
            try:
                descriptor = os.open(folder, os.O_RDONLY)
                stack.callback(os.close, descriptor)
                _lock(descriptor)
            except OSError as error:
                if required:
                    raise InputError(
                        f"{folder} cannot be locked ({error.strerror}), so its files cannot be "
                        f"replaced together. Write new ones, without {option('overwrite=True')}."
                    ) from error
        yield


def _lock(descriptor: int) -> None:
    import fcntl

    # Any program may hold the lock, so the wait has an end.
    deadline = time.monotonic() + _LOCK_SECONDS
    while True:
        try:
            return fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.005)


@contextmanager
def _blaming(target: Path) -> Iterator[None]:
    """Name the user's file in an error, in place of a draft or of none."""
    try:
        yield
    except OSError as error:
        if isinstance(error.__cause__, OSError):
            raise
        raise OSError(error.errno, error.strerror or str(error), str(target)) from error


def _hidden_beside(target: Path, suffix: str) -> Path:
    return target.parent / f".unbraid-{secrets.token_hex(6)}.{suffix}"


def _taken(target: Path) -> InputError:
    return InputError(
        f"{target} already exists. Choose another name, or replace it with "
        f"{option('overwrite=True')}."
    )
