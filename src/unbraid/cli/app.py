"""The `unbraid` program: its commands, and how one is run."""

import io
import sys
import warnings
from functools import cache
from importlib import import_module
from typing import Annotated

import typer

from unbraid import __version__
from unbraid.cli.failures import FAILURES, explain, report_failure
from unbraid.cli.help import Command, Group
from unbraid.cli.options.common import Screen, tell, with_shared_options
from unbraid.cli.options.reports import JsonReport
from unbraid.cli.stopping import stoppable
from unbraid.support.errors import ResultWarning, naming_flags
from unbraid.support.screen import LINES

_PANELS = {
    "Start here": ("demo",),
    "Study features": ("audit", "decorrelate", "transform", "compare"),
    "Bind keys": ("calibrate", "assess", "device_key", "check", "enroll", "verify", "store"),
    "Work with images": ("train", "embed", "export", "reproduce"),
}
COMMANDS = {name: panel for panel, names in _PANELS.items() for name in names}

# Typer's own tracebacks can show local variables, and so secrets.
app = typer.Typer(
    cls=Group, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False
)


@cache
def add_command(name: str) -> None:
    """Import one of the `COMMANDS` into `app`: a function, or a group of them."""
    command = getattr(import_module(f"unbraid.cli.commands.{name}"), name)
    if isinstance(command, typer.Typer):
        app.add_typer(command, name=name, rich_help_panel=COMMANDS[name])
    else:
        add = app.command(name.replace("_", "-"), cls=Command, rich_help_panel=COMMANDS[name])
        add(with_shared_options(command))


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"unbraid {__version__}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Audit biometric features for dependence, reduce it, bind keys, and measure their strength.

    Examples:
      unbraid demo
      unbraid audit unbraid-demo/embeddings.npz
      unbraid audit --help
    """


def main(arguments: list[str] | None = None) -> None:
    """Run a command, and exit with the status that docs/reference.md gives."""
    words = sys.argv[1:] if arguments is None else arguments
    # Only help, and the hint at a mistyped name, need every command.
    named = [name for name in COMMANDS if words[:1] == [name.replace("_", "-")]]
    for name in named or COMMANDS:
        add_command(name)
    JsonReport.written, Screen.lines_left = False, LINES
    # Redirected output on Windows has a code page without α or −.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ResultWarning)
        warnings.showwarning = lambda message, *_, **__: tell(f"Warning: {message}")
        try:
            with stoppable(), naming_flags():
                app(arguments, prog_name="unbraid")
        except tuple(FAILURES) as error:
            sys.exit(explain(error, words))
        except SystemExit as end:
            # Typer has shown what is wrong with the arguments, and exits while handling that.
            if usage := getattr(end.__context__, "format_message", None):
                report_failure(words, {"code": "usage", "message": usage()})
            raise
