"""The `unbraid` program: its commands, and how failures become exit statuses."""

import io
import sys
import warnings
from importlib import import_module
from typing import Annotated

import typer

from unbraid import __version__
from unbraid.cli.options.common import BAD_INPUT, REJECTED, tell, with_shared_options
from unbraid.cli.stopping import stoppable
from unbraid.support.errors import (
    InputError,
    MissingExtra,
    NoMatch,
    ResultWarning,
    WrongDeviceKey,
    WrongFactors,
    naming_flags,
)

COMMANDS = (
    "demo",
    "audit",
    "decorrelate",
    "transform",
    "compare",
    "calibrate",
    "enroll",
    "verify",
    "assess",
    "device_key",
    "train",
    "embed",
    "export",
    "reproduce",
)

# Typer's own tracebacks can show local variables, and so secrets.
app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

for _name in COMMANDS:
    _command = getattr(import_module(f"unbraid.cli.commands.{_name}"), _name)
    app.command(_name.replace("_", "-"))(with_shared_options(_command))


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
    """Audit biometric features for dependence, reduce it, bind keys, and measure their strength."""


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Status: 0 done, 2 bad input, 3 no match or a failed gate, 130 interrupted."""
    # Redirected output on Windows has a code page without α or −.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ResultWarning)
        warnings.showwarning = lambda message, *_, **__: tell(f"Warning: {message}")
        try:
            with stoppable(), naming_flags():
                app(arguments, prog_name="unbraid")
        except WrongDeviceKey as error:
            _fail(str(error), REJECTED)
        except WrongFactors as error:
            _fail(f"No match. {error}", REJECTED)
        except NoMatch:
            _fail("No match.", REJECTED)
        except (InputError, MissingExtra) as error:
            _fail(f"Error: {error}", BAD_INPUT)
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            _fail(f"Error: {place}{error.strerror or error}", BAD_INPUT)
        except MemoryError:
            _fail("Error: out of memory. Use fewer rows or features.", BAD_INPUT)


def _fail(message: str, status: int) -> None:
    tell(message)
    sys.exit(status)
