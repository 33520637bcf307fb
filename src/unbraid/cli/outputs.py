"""Checking a command's output files before its work begins."""

from collections.abc import Sequence
from pathlib import Path

from unbraid.cli.options import JsonReport
from unbraid.support.errors import InputError
from unbraid.support.files import check_target


def check_outputs(
    outputs: Sequence[Path | None],
    inputs: Sequence[Path | str | None],
    reports: JsonReport,
    *,
    overwrite: bool,
) -> None:
    """Refuse an output that cannot be written, or that is also an input or another output."""
    taken = {Path(path).resolve() for path in inputs if path is not None}
    for path in filter(None, (*outputs, *vars(reports).values())):
        if path.resolve() in taken:
            raise InputError(f"{path} is named twice; give each output a file of its own.")
        taken.add(path.resolve())
    for path in filter(None, outputs):
        check_target(path, overwrite=overwrite)
