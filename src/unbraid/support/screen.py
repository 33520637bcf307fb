"""Fitting text to the screen. Lines end between words, so a long path stays whole."""

import shutil
import textwrap
from collections.abc import Sequence

from unbraid.support.text import counted, printable

COLUMNS, LINES = 80, 24


def screen_width() -> int:
    """What the variable COLUMNS says, or the terminal; in a pipe, 80."""
    return shutil.get_terminal_size((COLUMNS, LINES)).columns


def wrapped(text: str, width: int) -> str:
    """With control characters spelled out."""
    wrapper = textwrap.TextWrapper(max(width, 1), break_long_words=False, break_on_hyphens=False)
    return "\n".join(map(wrapper.fill, printable(text).split("\n")))


def height(*texts: str) -> int:
    """How many lines of a standard screen the `texts` take."""
    lines = (line for text in texts for line in wrapped(text, COLUMNS).splitlines())
    return sum(1 + max(len(line) - 1, 0) // COLUMNS for line in lines)


def labelled(warnings: Sequence[str]) -> list[str]:
    return [f"Warning: {warning}" for warning in warnings]


def fitting_warnings(warnings: Sequence[str], lines: int) -> list[str]:
    """The first of the `warnings`, as far as they fit in so many `lines`, and how many are left."""
    shown = list(warnings)
    rest: list[str] = []
    while shown and height(*shown, *rest) > lines:
        shown.pop()
        noun = "more warning" if shown else "warning"
        rest = [f"--verbose shows {counted(len(warnings) - len(shown), noun)}."]
    return shown + rest
