"""What a record needs beside a sample. No secret stands on the command line."""

import getpass
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from unbraid.cli.options.common import panel_option
from unbraid.support.errors import InputError
from unbraid.support.files import secret_line

_PANEL = "Further factors"
PinFile = Annotated[
    Path | None, panel_option(_PANEL, "FILE", "Read the token's PIN from here, not from a prompt.")
]


@dataclass(frozen=True)
class Factors:
    ask_passphrase: Annotated[
        bool, Option("--ask-passphrase", help="Prompt for a passphrase.", rich_help_panel=_PANEL)
    ] = False
    passphrase_file: Annotated[
        Path | None, panel_option(_PANEL, "FILE", "Read the passphrase from this one-line file.")
    ] = None
    device_key: Annotated[
        str | None, panel_option(_PANEL, "FILE|URI", "A key that `unbraid device-key` made.")
    ] = None
    pin_file: PinFile = None
    context: Annotated[
        str | None, panel_option(_PANEL, "TEXT", "Binds the record to its owner's name.")
    ] = None

    @property
    def paths(self) -> list[Path | str | None]:
        return [self.passphrase_file, self.device_key, self.pin_file]

    def read(self, *, confirm: bool = False, needs_passphrase: bool = False) -> dict[str, Any]:
        """The keyword arguments of `enroll` and `verify`."""
        from unbraid.binding.device_key import DeviceKey

        if self.ask_passphrase and self.passphrase_file:
            raise InputError("Give --ask-passphrase or --passphrase-file, not both.")
        if self.pin_file and self.device_key is None:
            raise InputError("--pin-file is for a --device-key in a token.")
        device = passphrase = None
        if self.device_key is not None:
            device = DeviceKey.open(self.device_key, pin=pin_for(self.device_key, self.pin_file))
        if self.passphrase_file is not None:
            passphrase = secret_line(self.passphrase_file, "passphrase")
        elif self.ask_passphrase or needs_passphrase:
            passphrase = _prompt("passphrase", confirm=confirm)
        return {"passphrase": passphrase, "device_key": device, "context": self.context}


def pin_for(place: str, pin_file: Path | None) -> str | None:
    """The PIN of the token at `place`, unless its URI says where that is."""
    from unbraid.binding.device_key.uri import TokenUri, is_token_uri

    if pin_file is not None:
        return secret_line(pin_file, "PIN")
    if is_token_uri(place) and TokenUri.parse(place).pin_source is None:
        return _prompt("PIN", confirm=False)
    return None


def _prompt(what: str, *, confirm: bool) -> str:
    if not sys.stdin.isatty():
        raise InputError(
            f"A {what} is needed and there is no terminal; give --{what.lower()}-file."
        )
    try:
        typed = getpass.getpass(f"{what[0].upper()}{what[1:]}: ")
        if confirm and getpass.getpass("The same again: ") != typed:
            raise InputError(f"The two {what}s differ.")
    except EOFError:
        raise InputError(f"No {what} was typed.") from None
    return typed
