"""`unbraid store ...`. The package's names are imported on first use, so `--help` stays quick."""

import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Typer

import unbraid
from unbraid.cli.help import Command, Group
from unbraid.cli.options import factors
from unbraid.cli.options.common import Force, panel_flag, panel_option, with_shared_options
from unbraid.cli.options.images import Model
from unbraid.cli.options.keys import Captures, KeyOut, SchemeFile, read_secret, write_outputs
from unbraid.cli.options.reports import JsonReport
from unbraid.cli.outputs import STANDARD_OUTPUT, check_outputs
from unbraid.support.errors import InputError
from unbraid.support.screen import screen_width, wrapped
from unbraid.support.text import counted, printable

_HELP = """Keep users: attempts, recovery codes and key rotation.

Examples:
  unbraid store create users.db my.scheme --device-key device.key
  unbraid store enroll --help
"""
store = Typer(cls=Group, no_args_is_help=True, help=_HELP)

User = Annotated[str, Argument(metavar="USER", help="The user's name.")]
Name = Annotated[
    str | None, panel_option("The user", "TEXT", "The record's name, such as left-index.")
]
_KEY_IN = panel_option("Input", "FILE", "The user's key; - is standard input.")
CodeIn = Annotated[
    Path | None,
    panel_option("Input", "FILE", "The recovery code; - is standard input. Default: a prompt."),
]
CodeOut = Annotated[
    Path, panel_option("Output", "FILE", "Write the recovery code here; - is standard output.")
]
NewKey = Annotated[str, Argument(metavar="NEW_KEY", help="The new device key: a file or a URI.")]
Replace = Annotated[
    bool, panel_flag("The user", "--replace", "Replace an existing user of this name.")
]
Duplicate = Annotated[
    bool,
    panel_flag("The user", "--allow-duplicate", "Enrol even if the samples match another user."),
]
Models = Annotated[
    list[str] | None,
    panel_option("Images", "FILE", "A model that is not beside the store; repeatable."),
]


@dataclass(frozen=True, kw_only=True)
class Place(JsonReport):
    location: Annotated[str, Argument(metavar="STORE", help="A file, or a postgresql:// URL.")]

    def check(self, outputs: list[Path | None], inputs: list[Any], force: bool) -> None:
        inputs = [self.location, factors.device_key_place(None), *inputs]
        check_outputs(outputs, inputs, JsonReport(self.json), overwrite=force, pipes=True)

    def done(self, message: str, rows: Any = (), **figures: Any) -> None:
        for row in () if self.json_is_stdout else rows:
            cells = [printable(cell).replace("\n", r"\n") for cell in row]
            # A program gets each row on one line, with tabs.
            on_screen = wrapped("  ".join(cells), screen_width())
            print(on_screen if sys.stdout.isatty() else "\t".join(cells))
        self.conclude("store", message, **figures)


@dataclass(frozen=True, kw_only=True)
class Door(Place):
    device_key: factors.DeviceKeyPlace = None
    pin_file: factors.PinFile = None

    def key(self) -> "unbraid.DeviceKey":
        if (found := factors.find_device_key(self.device_key, self.pin_file)) is None:
            raise InputError(
                "Give the store's --device-key, or name it in UNBRAID_DEVICE_KEY. For a new store, "
                "`unbraid device-key FILE` makes one."
            )
        return found

    def open(self, extractor: Models = None) -> "unbraid.Store":
        return unbraid.Store.open(self.location, device_key=self.key(), extractor=extractor or None)


@dataclass(frozen=True, kw_only=True)
class Visit(Door):
    user: User
    extractor: Models = None

    @property
    def paths(self) -> list[Any]:
        return [self.device_key, self.pin_file, *(self.extractor or ())]


def create(door: Door, scheme_file: SchemeFile, extractor: Model = None) -> None:
    """Make a store that enrols under a scheme. None is ever replaced.

    Example:
      unbraid store create users.db my.scheme --device-key device.key
    """
    scheme = unbraid.Scheme.load(scheme_file, extractor=extractor)
    unbraid.Store.create(door.location, scheme, device_key=door.key()).close()
    door.done("Made the store. Enrol a user with `unbraid store enroll`.")


def enroll(
    visit: Visit,
    captures: Captures,
    key_out: KeyOut = None,
    code_out: CodeOut = STANDARD_OUTPUT,
    key_in: Annotated[Path | None, _KEY_IN] = None,
    name: Name = None,
    replace: Replace = False,
    allow_duplicate: Duplicate = False,
    force: Force = False,
) -> None:
    r"""Enrol a new user, and print the recovery code.

    Example:
      unbraid store enroll users.db alice alice.npy --device-key device.key \
        --code-out alice.code --key-out alice.key
    """
    if (printed := code_out == STANDARD_OUTPUT) and code_out in (key_out, visit.json):
        raise InputError("The recovery code cannot share standard output. Give --code-out.")
    inputs = [*visit.paths, *captures.paths, key_in]
    visit.check([key_out, None if printed else code_out], inputs, force)

    def deliver(key: bytes, code: str) -> None:
        write_outputs({key_out: key, code_out: f"{code}\n".encode()}, overwrite=force)

    options: dict[str, Any] = {"name": name, "replace": replace, "allow_duplicate": allow_duplicate}
    with visit.open(visit.extractor) as opened, captures.naming_files(scheme := opened.scheme):
        key, samples = read_secret(key_in) if key_in else None, captures.samples(scheme)
        opened.enroll(visit.user, samples, key=key, deliver=deliver, **options)
    visit.done(f"Enrolled {visit.user!r}. Keep the recovery code on paper: it is shown only once.")


def add(
    visit: Visit,
    captures: Captures,
    key_in: Annotated[Path, _KEY_IN],
    name: Name = None,
    duplicate: Duplicate = False,
) -> None:
    r"""Bind a user's key to another finger, or to the same one again.

    Example:
      unbraid store add users.db alice alice.npy --device-key device.key \
        --key-in alice.key
    """
    with visit.open(visit.extractor) as opened, captures.naming_files(scheme := opened.scheme):
        key, samples = read_secret(key_in), captures.samples(scheme)
        opened.add(visit.user, samples, key=key, name=name, allow_duplicate=duplicate)
    visit.done(f"Added a record to {visit.user!r}.")


def unlock(visit: Visit, captures: Captures, key_out: KeyOut = None, force: Force = False) -> None:
    """Get a user's key back. The exit status is 3 for no match, and 4 while the user is locked.

    Example:
      unbraid store unlock users.db alice probe.npy --device-key device.key
    """
    visit.check([key_out], [*visit.paths, *captures.paths], force)
    with visit.open(visit.extractor) as opened:
        scheme = _scheme_for(captures.files[0], opened)
        with captures.naming_files(scheme):
            key = opened.unlock(visit.user, captures.samples(scheme))
    write_outputs({key_out: key}, overwrite=force)
    visit.done("Match.", match=True)


def recover(
    place: Place, user: User, code_file: CodeIn = None, key_out: KeyOut = None, force: Force = False
) -> None:
    """Get a user's key back with the recovery code, and end any delay. It needs no device key.

    Example:
      unbraid store recover users.db alice --code-file alice.code --key-out key.bin
    """
    place.check([key_out], [code_file], force)
    with unbraid.Store.open(place.location) as opened:
        if code_file is None:
            code = factors.typed_secret("code", confirm=False)
        else:
            code = read_secret(code_file).decode(errors="replace")
        key = opened.recover(user, code)
    write_outputs({key_out: key}, overwrite=force)
    place.done("The code is right, and any delay has ended.", match=True)


def remove(door: Door, user: User, name: Name = None) -> None:
    """Remove a user, or with --name only one record.

    Example:
      unbraid store remove users.db alice --device-key device.key
    """
    with door.open() as opened:
        opened.remove(user, name)
    door.done(f"Removed {user!r}." if name is None else f"Removed {name!r} of {user!r}.")


def users(place: Place) -> None:
    """List the users: name, records, failed attempts, and who has yet to enrol again.

    Example:
      unbraid store users users.db
    """
    with unbraid.Store.open(place.location) as opened:
        found = opened.users()
    rows = []
    for name, user in found.items():
        rows.append([name, ", ".join(user.records), f"{user.failures} failed"])
        if user.must_enroll_again:
            rows[-1].append("enrol again")
    place.done(f"{counted(len(found), 'user')}.", rows, users=found)


def log(place: Place) -> None:
    """Show who did what, when, and with what outcome.

    Example:
      unbraid store log users.db
    """
    with unbraid.Store.open(place.location) as opened:
        found = [x._asdict() | {"time": x.time.isoformat("T", "seconds")} for x in opened.log()]
    place.done(f"{counted(len(found), 'event')}.", map(dict.values, found), entries=found)


def rotate(door: Door, new_key: NewKey, new_pin_file: factors.PinFile = None) -> None:
    """Move every user to a new device key, with nobody present.

    Example:
      unbraid store rotate users.db new.key --device-key device.key
    """
    with door.open() as opened:
        opened.rotate(factors.with_pin(unbraid.DeviceKey.open, new_key, new_pin_file, "new PIN"))
    door.done("Rotated. Give every door the new key, back the store up, and destroy the old key.")


def adopt(door: Door, scheme_file: SchemeFile, extractor: Model = None) -> None:
    """Enrol under a newer scheme from now on. Old records go on opening.

    Example:
      unbraid store adopt users.db newer.scheme --device-key device.key
    """
    with door.open() as opened:
        opened.adopt(unbraid.Scheme.load(scheme_file, extractor=extractor))
    door.done("Adopted. `unbraid store users` shows who has yet to enrol again.")


for _command in (create, enroll, add, unlock, recover, remove, users, log, rotate, adopt):
    store.command(cls=Command)(with_shared_options(_command))


def _scheme_for(file: str, opened: "unbraid.Store") -> "unbraid.Scheme":
    """One that takes this kind of file, since an older one may take embeddings or pictures."""
    from unbraid.imaging.sets.finding import holds_images

    for fingerprint in opened._shelf.in_use():
        with suppress(InputError):
            scheme = opened._shelf[fingerprint]
            if bool(scheme.extractor) == (file == "-" or holds_images(Path(file))):
                return scheme
    return opened.scheme
