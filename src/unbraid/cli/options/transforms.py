"""What `decorrelate`, `transform` and `compare` share."""

from typing import Annotated

from unbraid.cli.options.common import panel_option

Width = Annotated[
    int | None, panel_option("Methods", "N", "Output features; by default, chosen.", min=1)
]
Frr = Annotated[
    float,
    panel_option("Measuring", "RATE", "The false-rejection rate at which key length is measured."),
]
EnrollSamples = Annotated[
    int, panel_option("Measuring", "N", "Enrolment samples, for the key length.", min=1)
]


def method_names(text: str | None) -> list[str] | None:
    """Split a list of methods at its commas."""
    return None if text is None else text.lower().replace(",", " ").split()
