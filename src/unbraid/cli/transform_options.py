"""What `decorrelate`, `transform` and `compare` share."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from typer import Option

from unbraid.cli.options import JsonReport, Source
from unbraid.support.errors import InputError
from unbraid.support.files import check_target

Width = Annotated[
    int | None, Option(min=1, metavar="N", help="Output features; by default, chosen.")
]
Frr = Annotated[float, Option(help="The false-rejection rate at which key length is measured.")]
EnrollSamples = Annotated[int, Option(min=1, help="Enrolment samples, for the key length.")]


def method_names(text: str | None) -> list[str] | None:
    """Split a list of methods at its commas."""
    return None if text is None else text.lower().replace(",", " ").split()


def check_outputs(
    outputs: Iterable[Path], source: Source, reports: JsonReport, *, overwrite: bool
) -> None:
    """Refuse an output that cannot be written, or that is also an input or another output."""
    others = (source.file, source.labels, source.groups, *vars(reports).values())
    taken = {path.resolve() for path in others if path is not None}
    for output in outputs:
        if output.resolve() in taken:
            raise InputError(f"{output} is named twice; give each output a file of its own.")
        taken.add(output.resolve())
        check_target(output, overwrite=overwrite)
