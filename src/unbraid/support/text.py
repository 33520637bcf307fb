"""Small pieces of wording that messages and reports share."""

import re
from collections.abc import Sequence
from typing import Any

# Surrogates come from file names that are not UTF-8, and XML forbids the last two.
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_PASSWORD = re.compile(r"(\w:/+[^:/@\s]*:).*(?=@)|(password=)\S+")
_FORMULA = re.compile(r"'*[-=+@\t\r]")
_RECOVERY_CODE = re.compile(r"\b(?:[0-9a-z]{4}-){5}[0-9a-z]{6}\b", re.IGNORECASE)


def printable(text: str) -> str:
    """Spell out control characters, so that a name from a file cannot steer the terminal."""
    return _CONTROL.sub(lambda match: ascii(match.group())[1:-1], text)


def without_passwords(text: str) -> str:
    """For a message that may repeat a URL or a recovery code that was given in the wrong place."""
    return _RECOVERY_CODE.sub("***", _PASSWORD.sub(r"\1\2***", text))


def listed(items: Sequence[object], most: int = 8) -> str:
    """The first few items, and how many more there are."""
    shown = ", ".join(str(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """`1 row`, `1,200 rows`."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def natural_key(name: str) -> list[Any]:
    """Text and numbers in turn: a key by which day2 sorts before day10, and 01 equals 1."""
    parts = re.split(r"(\d+)", name)
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]


def inert(cell: object) -> object:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def restored(cell: str) -> str:
    """Undo `inert`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
