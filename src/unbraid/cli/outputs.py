"""Checking a command's output files before its work begins."""

import sys
from collections.abc import Sequence
from pathlib import Path

from unbraid.cli.options.reports import JsonReport
from unbraid.support.errors import InputError
from unbraid.support.files import check_target

STANDARD_OUTPUT = Path("-")


def check_outputs(
    outputs: Sequence[Path | None],
    inputs: Sequence[Path | str | None],
    reports: JsonReport,
    *,
    overwrite: bool,
    pipes: bool = False,
) -> None:
    """Refuse an output that cannot be written, or that is also an input or another output.

    With `pipes`, an output may be standard output. An input called - is standard input.
    """
    taken = {Path(path).resolve() for path in inputs if path is not None and str(path) != "-"}
    for path in filter(None, (*outputs, *reports.targets)):
        if path.resolve() in taken:
            raise InputError(f"{path} is named twice; give each output a file of its own.")
        taken.add(path.resolve())
    for path in filter(None, outputs):
        if path != STANDARD_OUTPUT:
            check_target(path, overwrite=overwrite)
        elif not pipes:
            raise InputError("This output goes to a file, not to standard output. Name one.")
        elif sys.stdout is None:
            raise InputError("Standard output is closed. Name a file, or use a pipe.")
        elif sys.stdout.isatty():
            raise InputError("Bytes are not printed on a terminal. Name a file, or use a pipe.")
