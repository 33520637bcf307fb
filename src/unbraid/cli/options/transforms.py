"""What `decorrelate`, `transform` and `compare` share."""

from typing import Annotated

from typer import Option

Width = Annotated[
    int | None, Option(min=1, metavar="N", help="Output features; by default, chosen.")
]
Frr = Annotated[float, Option(help="The false-rejection rate at which key length is measured.")]
EnrollSamples = Annotated[int, Option(min=1, help="Enrolment samples, for the key length.")]


def method_names(text: str | None) -> list[str] | None:
    """Split a list of methods at its commas."""
    return None if text is None else text.lower().replace(",", " ").split()
