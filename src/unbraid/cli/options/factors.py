"""What a record needs beside a sample. No secret stands on the command line."""

import getpass
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from unbraid.cli.options.common import panel_flag, panel_option
from unbraid.support.errors import InputError, PinNeeded
from unbraid.support.files import secret_line

if TYPE_CHECKING:
    from unbraid.binding.device_key import DeviceKey

KEY_VARIABLE = "UNBRAID_DEVICE_KEY"
KEY_CREDENTIAL = "unbraid-device-key"

_PANEL = "Further factors"
PinFile = Annotated[
    Path | None, panel_option(_PANEL, "FILE", "Read the token's PIN from here, not from a prompt.")
]
DeviceKeyPlace = Annotated[
    str | None,
    panel_option(
        _PANEL,
        "FILE|URI",
        f"A key that `unbraid device-key` made. By default, the one that {KEY_VARIABLE} names, or "
        f"the systemd credential {KEY_CREDENTIAL}.",
    ),
]


@dataclass(frozen=True)
class Factors:
    ask_passphrase: Annotated[
        bool, panel_flag(_PANEL, "--ask-passphrase", "Prompt for a passphrase.")
    ] = False
    passphrase_file: Annotated[
        Path | None, panel_option(_PANEL, "FILE", "Read the passphrase from this one-line file.")
    ] = None
    device_key: DeviceKeyPlace = None
    no_device_key: Annotated[
        bool,
        panel_flag(
            _PANEL, "--no-device-key", "Knowingly use no device key, even if one can be found."
        ),
    ] = False
    pin_file: PinFile = None
    context: Annotated[
        str | None, panel_option(_PANEL, "TEXT", "Binds the record to its owner's name.")
    ] = None

    @property
    def paths(self) -> list[Path | str | None]:
        """The files that no output may replace."""
        return [self.passphrase_file, device_key_place(self.device_key), self.pin_file]

    def read(self, *, confirm: bool = False, needs_passphrase: bool = False) -> dict[str, Any]:
        """The keyword arguments of `enroll` and `verify`."""
        if self.ask_passphrase and self.passphrase_file:
            raise InputError("Give --ask-passphrase or --passphrase-file, not both.")
        if self.no_device_key and (self.device_key is not None or self.pin_file):
            raise InputError("--no-device-key goes with neither --device-key nor --pin-file.")
        device = False if self.no_device_key else find_device_key(self.device_key, self.pin_file)
        passphrase = None
        if self.passphrase_file is not None:
            passphrase = secret_line(self.passphrase_file, "passphrase")
        elif self.ask_passphrase or needs_passphrase:
            passphrase = typed_secret("passphrase", confirm=confirm)
        return {"passphrase": passphrase, "device_key": device, "context": self.context}


def device_key_place(given: str | None) -> str | None:
    """Where the device key is: as `given`, as the environment says, or among the credentials."""
    if given is not None:
        return given
    if named := os.environ.get(KEY_VARIABLE):
        return named
    if folder := os.environ.get("CREDENTIALS_DIRECTORY"):
        # Only its absence means that there is no key. One that cannot be read is an error.
        with suppress(FileNotFoundError):
            (credential := Path(folder, KEY_CREDENTIAL)).lstat()
            return str(credential)
    return None


def find_device_key(given: str | None, pin_file: Path | None) -> "DeviceKey | None":
    """The key at `device_key_place(given)`, opened. None is ever created."""
    from unbraid.binding.device_key import DeviceKey

    if (place := device_key_place(given)) is not None:
        return with_pin(DeviceKey.open, place, pin_file)
    if pin_file is not None:
        raise InputError("--pin-file is for a --device-key in a token.")
    return None


def with_pin(
    action: Callable[..., "DeviceKey"], place: str, pin_file: Path | None, what: str = "PIN"
) -> "DeviceKey":
    """`DeviceKey.open` or `create` at `place`, with a prompt only if a token wants its PIN."""
    if pin_file is not None:
        return action(place, pin=secret_line(pin_file, "PIN"))
    with suppress(PinNeeded):
        return action(place)
    return action(place, pin=typed_secret(what, confirm=False))


def typed_secret(what: str, *, confirm: bool) -> str:
    """Prompt for it, without echo."""
    if not sys.stdin.isatty():
        flag = f"--{what.lower().replace(' ', '-')}-file"
        raise InputError(f"A {what} is needed and there is no terminal; give {flag}.")
    try:
        typed = getpass.getpass(f"{what[0].upper()}{what[1:]}: ")
        if confirm and getpass.getpass("The same again: ") != typed:
            raise InputError(f"The two {what}s differ.")
    except EOFError:
        raise InputError(f"No {what} was typed.") from None
    return typed
