"""How a failure becomes a message, an exit status and, with `--json`, a report."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

from unbraid.cli.options.common import BAD_INPUT, LOCKED, REJECTED, tell
from unbraid.cli.options.reports import JsonReport
from unbraid.support.errors import (
    BadCapture,
    InputError,
    Locked,
    MissingExtra,
    NoMatch,
    WrongDeviceKey,
    WrongFactors,
)
from unbraid.support.text import without_passwords

# Each kind's exit status, and its `code` in JSON. A subclass stands before its parent.
FAILURES: dict[type[Exception], tuple[int, str]] = {
    WrongDeviceKey: (REJECTED, "wrong_device_key"),
    WrongFactors: (REJECTED, "wrong_factors"),
    NoMatch: (REJECTED, "no_match"),
    Locked: (LOCKED, "locked"),
    InputError: (BAD_INPUT, "bad_input"),
    MissingExtra: (BAD_INPUT, "missing_extra"),
    OSError: (BAD_INPUT, "system"),
    MemoryError: (BAD_INPUT, "out_of_memory"),
}
_PIPED_OUTPUTS = ("--key-out", "--code-out", "--output", "-o")


def explain(error: Exception, arguments: Sequence[str]) -> int:
    """Tell of one of the `FAILURES` in the command with these `arguments`; give its status."""
    status, code = next(entry for kind, entry in FAILURES.items() if isinstance(error, kind))
    message = without_passwords(_message(error))
    tell(f"Error: {message}" if status == BAD_INPUT else message)
    figures: dict[str, Any] = {"code": code, "message": message}
    if isinstance(error, BadCapture):
        figures |= {key: getattr(error, key) for key in ("code", "reason", "index", "file")}
    if isinstance(error, Locked):
        figures["retry_after"] = error.retry_after
    if isinstance(error, NoMatch):
        report_failure(arguments, {"match": False, **figures}, kind="verification")
    else:
        report_failure(arguments, figures)
    return status


def report_failure(arguments: Sequence[str], figures: dict[str, Any], kind: str = "error") -> None:
    """Write the failure where `--json` says, unless the command's own report is there."""
    if (target := _json_target(arguments)) is None or JsonReport.written:
        return
    from unbraid.report.json import document

    # The place itself may be the fault, and standard error has told of that.
    with suppress(InputError, OSError):
        JsonReport(Path(target)).write_json(document(kind, figures))


def _message(error: Exception) -> str:
    if isinstance(error, NoMatch) and not isinstance(error, WrongDeviceKey):
        return f"No match. {error}" if isinstance(error, WrongFactors) else "No match."
    if isinstance(error, OSError):
        place = f"{error.filename}: " if error.filename else ""
        return f"{place}{error.strerror or error}"
    if isinstance(error, MemoryError):
        return "out of memory. Use fewer rows or features."
    return str(error)


def _json_target(arguments: Sequence[str]) -> str | None:
    """Read from the raw `arguments`, since the failure may be that they cannot be parsed."""
    words = [part for word in arguments for part in _flag_and_value(word)]
    targets = [value for flag, value in pairwise(words) if flag == "--json"]
    if not targets:
        return None
    target = targets[-1]
    # A place that is named twice is meant for something else: a pipe would take JSON for the key.
    if target == "-":
        # An input called - is standard input, and no rival.
        rivals = [value for flag, value in pairwise(words) if flag in _PIPED_OUTPUTS]
    else:
        rivals = [value for flag, value in pairwise(words) if flag != "--json"]
    return None if Path(target).resolve() in [Path(each).resolve() for each in rivals] else target


def _flag_and_value(word: str) -> list[str]:
    return word.split("=", 1) if word.startswith("--") else [word]
