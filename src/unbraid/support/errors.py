"""The exceptions and warnings that users meet."""

import math
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

_EXTRAS = {
    "deep": ("torch", "timm"),
    "cluster": ("distributed",),
    "onnx": ("onnxruntime",),
    "pkcs11": ("pkcs11",),
    "postgres": ("psycopg",),
}
# Python's names, where the command line has another word.
_FLAGS = {
    "random_state": "--seed",
    "n_components": "--width",
    "overwrite=True": "--force",
    "search=False": "--no-search",
}
_on_command_line = False


class InputError(ValueError):
    """Bad input. The message names the place and the cure, never a secret or biometric value."""


class PinNeeded(InputError):
    """A token wants its PIN, and none was given."""


class NoMatch(Exception):
    """The sample did not open the record, whatever the cause."""


class WrongFactors(NoMatch):
    """A passphrase, device key or context is missing or needless, as the record's header shows."""


class WrongDeviceKey(WrongFactors):
    """The record names another device key, or was altered. No sample was tried."""


class Locked(Exception):
    """A store's user failed too often, so nothing was tried. `retry_after` is in seconds."""

    def __init__(self, retry_after: float) -> None:
        super().__init__(retry_after)
        self.retry_after = retry_after

    def __str__(self) -> str:
        return (
            f"Too many failed attempts. Try again in {math.ceil(self.retry_after):,} seconds, or "
            "use the recovery code."
        )


class BadCapture(InputError):
    """A capture that must not be used.

    `index` counts the captures from 0, or is None if no single one is at fault. `reason` can be
    shown to the person at the sensor, and says what to do. `code` names the fault for a program,
    and keeps its meaning from one release to the next; docs/reference.md lists them.
    """

    def __init__(self, reason: str, index: int | None = None, *, code: str = "unusable") -> None:
        super().__init__(reason, index)
        self.reason, self.index, self.code = reason, index, code
        # The command line knows what the user calls the capture.
        self.file: str | None = None

    def at(self, index: int | None) -> "BadCapture":
        """The same fault, of the capture `index`."""
        return BadCapture(self.reason, index, code=self.code)

    def __str__(self) -> str:
        if self.index is None:
            return self.reason
        return f"Capture {self.index + 1}{f', {self.file}' if self.file else ''}: {self.reason}"


class UnbraidWarning(UserWarning):
    """The work went on, but its result needs care."""


class ResultWarning(UnbraidWarning):
    """A warning that the result also keeps, so the command line need not print it twice."""


class MissingExtra(ImportError):
    """An optional dependency is not installed."""


def option(argument: str, flag: str | None = None) -> str:
    """What the caller calls an option: `argument` in Python, and `flag` on the command line.

    By default the flag is the argument's own name, as --key-bits is key_bits.
    """
    if not _on_command_line:
        return argument
    usual = f"--{argument.replace('_', '-')}" if argument.isidentifier() else argument
    return flag or _FLAGS.get(argument, usual)


@contextmanager
def naming_flags() -> Iterator[None]:
    """Within the block, on every thread, messages speak to a user of the command line."""
    global _on_command_line
    _on_command_line = True
    try:
        yield
    finally:
        _on_command_line = False


def warn(message: str, stacklevel: int = 2) -> None:
    """An `UnbraidWarning`, by default on behalf of whoever called the caller."""
    warnings.warn(message, UnbraidWarning, stacklevel=stacklevel + 1)


def warn_of(messages: Iterable[str]) -> tuple[str, ...]:
    """Raise each message as a warning, and return them for a result's `warnings`."""
    kept = tuple(messages)
    for message in kept:
        warnings.warn(message, ResultWarning, stacklevel=3)
    return kept


@contextmanager
def kept_warnings() -> Iterator[list[str]]:
    """Yield a list that receives the block's own warnings, for a result to keep."""
    messages: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UnbraidWarning)
        yield messages
    for warning in caught:
        if not issubclass(warning.category, UnbraidWarning):
            warnings.warn_explicit(
                warning.message, warning.category, warning.filename, warning.lineno
            )
        elif str(warning.message) not in messages:
            messages.append(str(warning.message))


def require_torch(purpose: str) -> None:
    """For work that needs nothing else of the `deep` extra."""
    require_extra("deep", purpose, "torch")


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Say how to install `extra`, unless it is there, or at least these `modules` of it."""
    missing = [module for module in modules or _EXTRAS[extra] if find_spec(module) is None]
    if missing:
        raise MissingExtra(
            f"{purpose} needs {' and '.join(missing)}. Install the '{extra}' extra: "
            f'run pip install ".[{extra}]" in a clone of unbraid.'
        )


def require_file(path: Path) -> None:
    """Refuse a path that is missing, or is not a plain file."""
    if not path.is_file():
        raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}.")
