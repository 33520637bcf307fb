"""`unbraid store ...`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from unbraid.cli.options.common import Force, tell, with_shared_options
from unbraid.cli.options.factors import (
    DeviceKeyPlace,
    PinFile,
    device_key_place,
    find_device_key,
    typed_secret,
)
from unbraid.cli.options.keys import Captures, KeyOut, SchemeFile, write_outputs
from unbraid.cli.options.reports import JsonReport
from unbraid.cli.outputs import STANDARD_OUTPUT, check_outputs
from unbraid.support.errors import InputError
from unbraid.support.files import secret_line
from unbraid.support.text import counted, printable

if TYPE_CHECKING:
    from unbraid.store.store import Store

store = Typer(no_args_is_help=True, help="Keep users: attempts, recovery codes and key rotation.")

Location = Annotated[str, Argument(metavar="STORE", help="A file, or a postgresql:// URL.")]
UserName = Annotated[str, Argument(metavar="USER", help="The user's name.")]
Model = Annotated[str | None, Option(metavar="FILE", help="The scheme's model, if not beside it.")]
Models = Annotated[
    list[str] | None,
    Option(metavar="FILE", help="A scheme's model, if not beside the store. Repeat for several."),
]
Name = Annotated[str | None, Option(metavar="TEXT", help="The record's name, such as left-index.")]
KeyIn = Annotated[Path | None, Option(metavar="FILE", help="Read the user's key from here.")]
Replace = Annotated[bool, Option("--replace", help="Give up what already has this name.")]
Duplicate = Annotated[
    bool, Option("--allow-duplicate", help="Go on even if another user has this finger.")
]


@dataclass(frozen=True, kw_only=True)
class Door:
    location: Location
    device_key: DeviceKeyPlace = None
    pin_file: PinFile = None

    @property
    def paths(self) -> list[Path | str | None]:
        return [self.location, device_key_place(self.device_key), self.pin_file]

    def key(self) -> Any:
        if (found := find_device_key(self.device_key, self.pin_file)) is None:
            raise InputError("Give --device-key. `unbraid device-key FILE` makes one.")
        return found

    def open(self, extractor: list[str] | None = None) -> "Store":
        return _open(self.location, device_key=self.key(), extractor=extractor or None)


def create(
    door: Door, scheme_file: SchemeFile, reports: JsonReport, extractor: Model = None
) -> None:
    """Make a store that enrols under a scheme. None is ever replaced."""
    from unbraid.binding.scheme import Scheme
    from unbraid.store.store import Store

    scheme = Scheme.load(scheme_file, extractor=extractor)
    Store.create(door.location, scheme, device_key=door.key()).close()
    _done(reports, "store", "Made the store. Enrol a user with `unbraid store enroll`.")


def enroll(
    door: Door,
    user: UserName,
    captures: Captures,
    reports: JsonReport,
    key_out: KeyOut = None,
    code_out: Annotated[
        Path, Option(metavar="FILE", help="Write the recovery code here; - is standard output.")
    ] = STANDARD_OUTPUT,
    key_in: KeyIn = None,
    name: Name = None,
    replace: Replace = False,
    allow_duplicate: Duplicate = False,
    extractor: Models = None,
    force: Force = False,
) -> None:
    """Enrol a new user, and print the recovery code."""
    printed = code_out == STANDARD_OUTPUT
    if printed and STANDARD_OUTPUT in (key_out, reports.json):
        raise InputError("The recovery code cannot share standard output. Give --code-out.")
    inputs = [*door.paths, *captures.paths, key_in, *(extractor or ())]
    outputs = [key_out, None if printed else code_out]
    check_outputs(outputs, inputs, reports, overwrite=force, pipes=True)
    with door.open(extractor) as opened, captures.naming_files(opened.scheme):
        key, code = opened.enroll(
            user,
            captures.samples(opened.scheme),
            name="1" if name is None else name,
            key=key_in and _key_in(key_in),
            replace=replace,
            allow_duplicate=allow_duplicate,
        )
        try:
            write_outputs({key_out: key, code_out: f"{code}\n".encode()}, overwrite=force)
        except BaseException:
            # The code cannot be shown again, and nobody is to be left without one.
            opened.remove(user)
            tell(f"The recovery code was not written, so {user!r} is not enrolled.")
            raise
    _done(
        reports,
        "store",
        f"Enrolled {user!r}. Keep the recovery code on paper: it is never shown again.",
    )


def add(
    door: Door,
    user: UserName,
    captures: Captures,
    reports: JsonReport,
    key_in: Annotated[Path, Option(metavar="FILE", help="The user's key; - is standard input.")],
    name: Name = None,
    replace: Replace = False,
    allow_duplicate: Duplicate = False,
    extractor: Models = None,
) -> None:
    """Bind a user's key to another finger, or to the same one again."""
    key = _key_in(key_in)
    with door.open(extractor) as opened, captures.naming_files(opened.scheme):
        samples = captures.samples(opened.scheme)
        name = opened.add(
            user, samples, key=key, name=name, replace=replace, allow_duplicate=allow_duplicate
        )
    _done(reports, "store", f"Added the record {name!r} to {user!r}.", name=name)


def unlock(
    door: Door,
    user: UserName,
    captures: Captures,
    reports: JsonReport,
    key_out: KeyOut = None,
    extractor: Models = None,
    force: Force = False,
) -> None:
    """Get a user's key back. The exit status is 3 for no match, and 4 while the user is locked."""
    inputs = [*door.paths, *captures.paths, *(extractor or ())]
    check_outputs([key_out], inputs, reports, overwrite=force, pipes=True)
    with door.open(extractor) as opened:
        scheme = opened._scheme_for(pictures=_are_pictures(captures))
        with captures.naming_files(scheme):
            key = opened.unlock(user, captures.samples(scheme))
    write_outputs({key_out: key}, overwrite=force)
    _done(reports, "verification", "Match.", match=True)


def recover(
    location: Location,
    user: UserName,
    reports: JsonReport,
    code_file: Annotated[
        Path | None, Option(metavar="FILE", help="Read the code from here, not from a prompt.")
    ] = None,
    key_out: KeyOut = None,
    force: Force = False,
) -> None:
    """Get a user's key back with the recovery code, and end any delay. It needs no device key."""
    inputs = [location, code_file, device_key_place(None)]
    check_outputs([key_out], inputs, reports, overwrite=force, pipes=True)
    with _open(location) as opened:
        code = secret_line(code_file, "code") if code_file else typed_secret("code", confirm=False)
        key = opened.recover(user, code)
    write_outputs({key_out: key}, overwrite=force)
    _done(reports, "verification", "The code is right.", match=True)


def remove(door: Door, user: UserName, reports: JsonReport, name: Name = None) -> None:
    """Remove a user, or with --name only one record."""
    with door.open() as opened:
        opened.remove(user, name)
    _done(
        reports,
        "store",
        f"Removed {user!r}." if name is None else f"Removed the record {name!r} of {user!r}.",
    )


def users(location: Location, reports: JsonReport) -> None:
    """List the users: name, records, failed attempts, and who has yet to enrol again."""
    with _open(location) as opened:
        found = opened.users()
    _done(reports, "users", f"{counted(len(found), 'user')}.", users=found)
    for name, user in () if reports.json_is_stdout else found.items():
        states = ["locked"] * bool(user.retry_after) + ["enrol again"] * user.must_enroll_again
        _print_row(name, ", ".join(user.records), f"{user.failures} failed", *states)


def log(
    location: Location,
    reports: JsonReport,
    user: Annotated[str | None, Option(metavar="NAME", help="Only this user's entries.")] = None,
    last: Annotated[int | None, Option(min=0, metavar="N", help="Only the latest.")] = None,
) -> None:
    """Show who did what, when, and with what outcome."""
    with _open(location) as opened:
        found = opened.log(user, last=last)
    entries = [asdict(x) | {"time": x.time.isoformat(timespec="seconds")} for x in found]
    _done(reports, "log", f"{counted(len(entries), 'entry', 'entries')}.", entries=entries)
    for entry in () if reports.json_is_stdout else entries:
        _print_row(*entry.values())


def rotate(
    door: Door,
    new_key: Annotated[str, Argument(metavar="FILE|URI", help="The new device key.")],
    reports: JsonReport,
    new_pin_file: PinFile = None,
) -> None:
    """Move every user to a new device key, with nobody present."""
    with door.open() as opened:
        new: Any = find_device_key(new_key, new_pin_file)
        opened.rotate(new)
    _done(
        reports,
        "store",
        "Rotated. Give every door the new device key, back the store up, and destroy the old key.",
    )


def adopt(
    door: Door, scheme_file: SchemeFile, reports: JsonReport, extractor: Model = None
) -> None:
    """Enrol under a newer scheme from now on. Old records go on opening."""
    from unbraid.binding.scheme import Scheme

    with door.open() as opened:
        opened.adopt(Scheme.load(scheme_file, extractor=extractor))
    _done(reports, "store", "Adopted. `unbraid store users` shows who has yet to enrol again.")


for _command in (create, enroll, add, unlock, recover, remove, users, log, rotate, adopt):
    store.command()(with_shared_options(_command))


def _open(location: str, **options: Any) -> "Store":
    from unbraid.store.store import Store

    return Store.open(location, **options)


def _are_pictures(captures: Captures) -> bool:
    from unbraid.imaging.sets.finding import holds_images

    return captures.files[0] == "-" or holds_images(Path(captures.files[0]))


def _key_in(path: Path) -> bytes:
    from unbraid.binding.keys import MAX_OWN_KEY_BYTES

    with Path("/dev/stdin" if str(path) == "-" else path).open("rb") as stream:
        return stream.read(MAX_OWN_KEY_BYTES + 1)


def _done(reports: JsonReport, kind: str, message: str, **figures: Any) -> None:
    from unbraid.report.json import document

    if reports.json is not None:
        reports.write_json(document(kind, figures))
    tell(message)


def _print_row(*cells: str) -> None:
    print(*(printable(cell).replace("\n", r"\n") for cell in cells), sep="\t")
