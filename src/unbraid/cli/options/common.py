"""Options that several commands share, so that they are spelled and behave alike."""

import dataclasses
import functools
import inspect
import sys
from collections.abc import Callable
from typing import Annotated, Any

from typer import Exit, Option

from unbraid.support.text import printable

BAD_INPUT = 2
REJECTED = 3
LOCKED = 4

Force = Annotated[bool, Option("--force", help="Replace output files that already exist.")]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, help="Seed for all but secrets.")]
Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Run on this Dask scheduler; the data travels to its workers."),
]


def panel_option(panel: str, metavar: str, text: str) -> Any:
    return Option(metavar=metavar, help=text, rich_help_panel=panel)


def tell(message: str) -> None:
    """Say something on standard error, as plain text."""
    print(printable(message), file=sys.stderr, flush=True)


def close_gate(failures: list[str]) -> None:
    """Exit with status 3 if any condition of a gate failed."""
    for failure in failures:
        tell(f"Gate failed: {failure}")
    if failures:
        raise Exit(REJECTED)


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
