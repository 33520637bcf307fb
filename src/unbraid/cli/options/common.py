"""Options that several commands share, so that they are spelled and behave alike."""

import dataclasses
import functools
import inspect
import os
import sys
from collections.abc import Callable
from typing import Annotated, Any

from typer import Option

from unbraid.support.screen import LINES, height, screen_width, wrapped
from unbraid.support.text import printable

BAD_INPUT = 2
REJECTED = 3
LOCKED = 4

GATE = "Gate (exit status 3 if it fails)"


def panel_option(panel: str, metavar: str, text: str, *flags: str, **limits: Any) -> Any:
    """An option that takes a value, in the group `panel` of the help."""
    return Option(*flags, metavar=metavar, help=text, rich_help_panel=panel, **limits)


def panel_flag(panel: str, flag: str, text: str) -> Any:
    """An option that takes no value."""
    return Option(flag, help=text, rich_help_panel=panel)


def output_option(metavar: str, text: str) -> Any:
    return panel_option("Output", metavar, text, "--output", "-o")


Force = Annotated[bool, panel_flag("Output", "--force", "Replace output files that already exist.")]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, help="The seed for all but secrets.")]
Scheduler = Annotated[
    str | None,
    panel_option("Computing", "ADDRESS", "Run on this Dask scheduler, which is sent the data."),
]


class Screen:
    """How many lines the running command may still print."""

    lines_left = LINES


def tell(message: str) -> None:
    """Say something on standard error, as plain text. A log gets it on one line."""
    Screen.lines_left -= height(message)
    has_edge = sys.stderr.isatty() or "COLUMNS" in os.environ
    text = wrapped(message, screen_width()) if has_edge else printable(message)
    print(text, file=sys.stderr, flush=True)


def with_shared_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each dataclass parameter of `command` as the options that its fields declare."""
    bundles: dict[str, Any] = {}
    parameters: list[inspect.Parameter] = []
    for parameter in inspect.signature(command).parameters.values():
        if dataclasses.is_dataclass(parameter.annotation):
            bundles[parameter.name] = parameter.annotation
            parameters += inspect.signature(bundles[parameter.name]).parameters.values()
        else:
            parameters.append(parameter)

    @functools.wraps(command)
    def run(**given: Any) -> None:
        for name, bundle in bundles.items():
            given[name] = bundle(**{f.name: given.pop(f.name) for f in dataclasses.fields(bundle)})
        command(**given)

    flat = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    vars(run)["__signature__"] = inspect.Signature(flat)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run
