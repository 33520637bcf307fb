"""Enrolling users, and giving them their keys back."""

import hmac
import secrets
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from typing import Any, Self

import sqlalchemy as sa

from unbraid.binding.device_key import DeviceKey
from unbraid.binding.factors import MacKey
from unbraid.binding.front_ends.base import Probe
from unbraid.binding.keys import KEY_BYTES, checked_key
from unbraid.binding.record import Record
from unbraid.binding.scheme import Scheme
from unbraid.store import attempts, sealing, tables
from unbraid.store.database import Database
from unbraid.store.rotation import rotate
from unbraid.store.sealing import Wrapper
from unbraid.store.shelf import Shelf, check_scheme, fingerprints_in_use
from unbraid.store.tables import checked_name, header, records
from unbraid.store.turn import LogEntry, Row, Turn, check_version, take_turn
from unbraid.support.errors import BadCapture, InputError, Locked, NoMatch, UnbraidWarning, option
from unbraid.support.files import PathLike

# Each attempt tries all of a user's records, so each one is a further chance for a stranger.
_MOST_RECORDS = 20
_COMPARED_RECORDS = 20
_LEAST_KEY_BYTES = 16


@dataclass(frozen=True)
class User:
    """`records` and `outdated` are names. An outdated record is of a scheme that was replaced."""

    records: tuple[str, ...]
    outdated: tuple[str, ...]
    must_enroll_again: bool
    failures: int
    retry_after: float


class Store:
    """Users, their records and their attempts, in SQLite or PostgreSQL.

    Make one with `Store.create` or `Store.open`. Threads and processes may share it.
    """

    def __init__(self, database: Database, wrapper: Wrapper | None, extractor: Any) -> None:
        self._database, self._wrapper, self._shelf = database, wrapper, Shelf(database, extractor)

    @classmethod
    def create(cls, location: PathLike, scheme: Scheme, *, device_key: MacKey) -> Self:
        """A new store in a new file, or in the database at a PostgreSQL URL. It keeps `scheme`."""
        check_scheme(scheme)
        database, salt = Database.at(location), secrets.token_bytes(sealing.SALT_BYTES)
        wrapper = Wrapper(device_key, salt)
        with database.creating(), database.transaction() as connection:
            if sa.inspect(connection).has_table(header.name):
                raise InputError(f"{database.name} already exists, and is never replaced.")
            tables.metadata.create_all(connection, checkfirst=False)
            first = {"version": tables.VERSION, "salt": salt, "device_check": wrapper.check}
            connection.execute(header.insert(), first)
            attempts.make_slots(connection)
            _put_scheme(Turn(connection, database), scheme, "create")
        store = cls(database, wrapper, None)
        store._shelf.known[scheme.fingerprint] = scheme
        return store

    @classmethod
    def open(
        cls, location: PathLike, *, device_key: MacKey | None = None, extractor: Any = None
    ) -> Self:
        """The store at `location`. With no `device_key` it can only recover keys, and be read.

        `extractor` is as in `Scheme.load`, or a list of them if the store's schemes need several.
        """
        database = Database.at(location)
        with database.transaction() as connection:
            exists = sa.inspect(connection).has_table(header.name)
            check_version(
                connection.scalar(sa.select(header.c.version)) if exists else None, database
            )
            salt = Turn(connection, database).salt
        store = cls(database, None if device_key is None else Wrapper(device_key, salt), extractor)
        with store._turn(store._wrapper) as turn:
            pass
        if extractor is not None:
            store._shelf[turn.scheme]  # The wrong one is refused at once.
        return store

    @property
    def scheme(self) -> Scheme:
        """The scheme under which users now enrol."""
        with self._turn(self._wrapper) as turn:
            pass
        return self._shelf[turn.scheme]

    def enroll(
        self,
        user: str,
        captures: Any,
        *,
        name: str = "1",
        key: bytes | None = None,
        replace: bool = False,
        allow_duplicate: bool = False,
    ) -> tuple[bytes, str]:
        """Enrol a new user. Returns the key, and a recovery code that is never shown again.

        `name` is the record's. `key` brings a random key from elsewhere. An existing user goes
        only with `replace`. Captures that open one of the latest records of other users raise
        `BadCapture`, unless `allow_duplicate`.
        """
        user, name, wrapper = checked_name(user), checked_name(name), self._required_wrapper()
        key = secrets.token_bytes(KEY_BYTES) if key is None else checked_key(key)
        if len(key) < _LEAST_KEY_BYTES:
            raise InputError(f"A user's key must have at least {_LEAST_KEY_BYTES} random bytes.")
        code, recovery = sealing.new_recovery(key, user)
        with self._turn(wrapper) as turn:
            _check_new_user(turn, user, replace)
        with self._binding("enroll", wrapper, user, captures, key, allow_duplicate) as (turn, row):
            _check_new_user(turn, user, replace)
            replaced = turn.delete_user(user)
            turn.add_user(user, sealing.derived(key, b"key", user), recovery)
            turn.execute(records.insert().values(name=name, **row))
            turn.note(user, "enroll", "replaced" if replaced else "done", name)
        if replaced:
            self._database.scrub()
        return key, code

    def add(
        self,
        user: str,
        captures: Any,
        *,
        key: bytes,
        name: str | None = None,
        replace: bool = False,
        allow_duplicate: bool = False,
    ) -> str:
        """Bind the user's `key` to another finger, or to the same one again.

        Returns the record's `name`, which by default is the lowest free number. `replace` and
        `allow_duplicate` are as in `enroll`, but `replace` drops only the record of that name.
        """
        user, key, wrapper = checked_name(user), checked_key(key), self._required_wrapper()
        wanted = None if name is None else checked_name(name)
        with self._turn(wrapper) as turn:
            if not (is_owner := _is_owner(turn, user, key)):
                turn.note(user, "add", "wrong key", lasting=False)
        if not is_owner:
            raise _not_the_key(user)
        with self._binding("add", wrapper, user, captures, key, allow_duplicate) as (turn, row):
            if not _is_owner(turn, user, key):
                raise _not_the_key(user)
            name = _free_name(turn, user, wanted, replace)
            replaced = turn.delete_record(user, name)
            turn.execute(records.insert().values(name=name, **row))
            turn.note(user, "add", "replaced" if replaced else "done", name)
        if replaced:
            self._database.scrub()
        return name

    def unlock(self, user: str, probe: Any) -> bytes:
        """The user's key; or `NoMatch`; or, after too many of those, `Locked`.

        `BadCapture` costs no attempt. An unknown user gets the answers of a wrong finger.
        """
        user, wrapper = checked_name(user), self._required_wrapper()
        with self._turn(wrapper) as turn:
            # A stand-in's records take as long as the user's would, and the wrong name shuts them.
            rows = turn.records(owner := turn.user_or_stand_in(user))
        try:
            probes = self._probes([row.scheme for row in rows], _kept(probe))
        except BadCapture as fault:
            with self._turn(wrapper) as turn:
                turn.note(user, "unlock", "bad capture", fault.code, lasting=False)
            raise

        # Committed before the device key is used, so a crash costs an attempt and grants none.
        with self._turn(wrapper) as turn:
            wait = attempts.count_attempt(turn, user)
            outcome = "locked" if wait else "started"
            entry = turn.note(
                user, "unlock", outcome, lasting=owner == user and bool(rows) and not wait
            )
        if wait:
            raise Locked(wait)
        row, key = self._first_opened(wrapper, rows, probes, user)

        with self._turn(wrapper) as turn:
            # The record may have been removed meanwhile, and the name given to somebody else.
            if row and row.data in [each.data for each in turn.records(user)]:
                turn.change_user(user, failures=0)
                turn.conclude(entry, user, "opened", row.name)
                return key
            turn.conclude(entry, user, "no match" if turn.user(user) else "unknown user")
        raise NoMatch("The sample does not open this user's key.")

    def recover(self, user: str, recovery_code: str) -> bytes:
        """The user's key, or `NoMatch`. It needs no device key, and ends any delay."""
        user, code = checked_name(user), sealing.read_code(recovery_code)
        with self._turn(self._wrapper) as turn:
            row = turn.user(user)
            if key := sealing.recovered(code, user, row.recovery if row else bytes(48)):
                turn.change_user(user, failures=0)
                turn.note(user, "recover", "opened")
                return key
            turn.note(user, "recover", "no match" if row else "unknown user", lasting=False)
        raise NoMatch("The code does not open this user's key.")

    def remove(self, user: str, name: str | None = None) -> None:
        """Remove the user's record of this `name`, or with none, the user and the recovery code."""
        user, name = checked_name(user), None if name is None else checked_name(name)
        with self._turn(self._required_wrapper()) as turn:
            if not turn.user(user):
                raise InputError(f"There is no user {user!r}.")
            if not (turn.delete_user(user) if name is None else turn.delete_record(user, name)):
                raise InputError(f"The user {user!r} has no record {name!r}.")
            turn.note(user, "remove", "done", name or "")
        self._database.scrub()

    def users(self) -> dict[str, User]:
        """Everybody, by name."""
        listing = sa.select(records.c.owner, records.c.name, records.c.scheme).order_by("id")
        with self._turn(self._wrapper) as turn:
            rows, listed = turn.execute(tables.users.select()).all(), turn.execute(listing).all()
        names, outdated = defaultdict(list), defaultdict(list)
        for owner, name, scheme in listed:
            names[owner].append(name)
            if scheme != turn.scheme:
                outdated[owner].append(name)
        return {
            row.name: User(
                records=tuple(names[row.name]),
                outdated=tuple(outdated[row.name]),
                must_enroll_again=names[row.name] == outdated[row.name],
                failures=row.failures,
                retry_after=attempts.seconds_to_wait(row, turn.now),
            )
            for row in sorted(rows, key=lambda row: row.name)
        }

    def log(self, user: str | None = None, *, last: int | None = None) -> list[LogEntry]:
        """What happened, oldest first: to everybody or to `user`, and all of it or the `last`."""
        with self._turn(self._wrapper) as turn:
            return turn.entries(None if user is None else checked_name(user), last)

    def rotate(self, new_device_key: MacKey) -> None:
        """Move every record to `new_device_key`, or none. Other doors must then open it anew."""
        old = self._required_wrapper()
        with self._turn(old) as turn:
            if (new := Wrapper(new_device_key, turn.salt)).check == old.check:
                raise InputError("That is the store's device key already. Make a new one.")
            rotate(turn, old, new)
        self._wrapper = new
        self._database.scrub()

    def adopt(self, new_scheme: Scheme) -> None:
        """Enrol under `new_scheme` from now on. Old records go on opening under their own."""
        check_scheme(new_scheme)
        with self._turn(self._required_wrapper()) as turn:
            _put_scheme(turn, new_scheme, "adopt")
        self._shelf.known[new_scheme.fingerprint] = new_scheme

    def close(self) -> None:
        """End the connections to a server. `with` does the same."""
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _turn(self, wrapper: Wrapper | None) -> AbstractContextManager[Turn]:
        """A call keeps one `wrapper` throughout, since another thread may rotate meanwhile."""
        return take_turn(self._database, wrapper and wrapper.check)

    def _required_wrapper(self) -> Wrapper:
        if self._wrapper is None:
            raise InputError(
                f"Without its device key, a store only recovers keys. Give {option('device_key')}."
            )
        return self._wrapper

    def _fingerprints_in_use(self) -> list[bytes]:
        with self._turn(self._wrapper) as turn:
            return fingerprints_in_use(turn)

    def _scheme_for(self, *, pictures: bool) -> Scheme:
        """One in use that takes this kind of input, by which the command line reads its files."""
        for fingerprint in self._fingerprints_in_use():
            with suppress(InputError):
                if (self._shelf[fingerprint].extractor is not None) == pictures:
                    return self._shelf[fingerprint]
        return self.scheme

    def _probes(self, fingerprints: list[bytes], captures: Any) -> dict[bytes, Probe]:
        """The captures as the schemes with these `fingerprints` read them."""
        own = self._shelf.read(fingerprints, captures)
        if own.faults and not own.probes:
            raise own.faults[0]
        if not own.probes:
            # Whether captures are refused must not tell which scheme a name has, or if it has one.
            every = self._shelf.read(self._fingerprints_in_use(), captures)
            if not every.probes:
                raise every.refusal
        _warn_of_untried(own.faults)
        return own.probes

    def _first_opened(
        self, wrapper: Wrapper, rows: Sequence[Row], probes: dict[bytes, Probe], user: str | None
    ) -> tuple[Row | None, bytes]:
        """A record that opens for `user`, or with None for its own owner, and its key."""
        for row in rows:
            if row.scheme in probes and (secret := wrapper.unwrap(row.secret, row.owner, row.data)):
                with suppress(NoMatch):
                    return row, self._shelf[row.scheme]._open(
                        Record.from_bytes(row.data),
                        probes[row.scheme],
                        device_key=DeviceKey.from_bytes(secret),
                        context=user or row.owner,
                    )
        return None, b""

    @contextmanager
    def _binding(
        self, action: str, wrapper: Wrapper, user: str, captures: Any, key: bytes, unchecked: bool
    ) -> Iterator[tuple[Turn, dict[str, Any]]]:
        """Make a record, and yield its row in a turn at which it is known to be no duplicate."""
        scheme, captures, secret = self.scheme, _kept(captures), secrets.token_bytes(KEY_BYTES)
        factors: dict[str, Any] = {"device_key": DeviceKey.from_bytes(secret), "context": user}
        data = scheme.enroll(captures, key=key, **factors)[1].to_bytes()
        wrapped = wrapper.wrap(secret, user, data)
        wrapper.confirm()
        row = {"owner": user, "scheme": scheme.fingerprint, "data": data, "secret": wrapped}

        others = records.select().where(records.c.owner != user).order_by(records.c.id.desc())
        latest, tried = others.limit(0 if unchecked else _COMPARED_RECORDS), set[bytes]()
        # Comparing is slow, so it happens between turns, until no other door has added a record.
        while True:
            with self._turn(wrapper) as turn:
                if not (untried := [x for x in turn.execute(latest) if x.data not in tried]):
                    yield turn, row
                    return
            tried.update(x.data for x in untried)
            reading = self._shelf.read([x.scheme for x in untried], captures)
            _warn_of_untried(reading.faults)
            if twin := self._first_opened(wrapper, untried, reading.probes, None)[0]:
                with self._turn(wrapper) as turn:
                    turn.note(user, action, "duplicate", twin.owner)
                raise BadCapture(
                    "The captures open another user's record. If the finger is new, clean the "
                    "sensor and take them again. A second account needs "
                    f"{option('allow_duplicate=True', '--allow-duplicate')}.",
                    code="duplicate",
                )


def _put_scheme(turn: Turn, scheme: Scheme, action: str) -> None:
    fingerprint = scheme.fingerprint
    turn.execute(tables.schemes.delete().filter_by(fingerprint=fingerprint))
    turn.execute(tables.schemes.insert().values(fingerprint=fingerprint, data=scheme.to_bytes()))
    turn.execute(header.update().values(scheme=fingerprint))
    turn.note("", action, "done", fingerprint.hex())


def _check_new_user(turn: Turn, user: str, replace: bool) -> None:
    if turn.user(user) and not replace:
        raise InputError(
            f"The user {user!r} exists. Add a finger, or give up that user's key and recovery "
            f"code with {option('replace=True', '--replace')}."
        )


def _is_owner(turn: Turn, user: str, key: bytes) -> bool:
    row = turn.user(user)
    return hmac.compare_digest(row.key_check if row else b"", sealing.derived(key, b"key", user))


def _not_the_key(user: str) -> InputError:
    return InputError(f"There is no user {user!r} with that key. Unlock or recover it first.")


def _free_name(turn: Turn, user: str, wanted: str | None, replace: bool) -> str:
    taken = {row.name for row in turn.records(user)}
    name = wanted or next(str(number) for number in count(1) if str(number) not in taken)
    if name in taken and not replace:
        raise InputError(
            f"The user {user!r} has a record {name!r}. Choose another name, or give "
            f"{option('replace=True', '--replace')}."
        )
    if len(taken - {name}) >= _MOST_RECORDS:
        raise InputError(f"A user has at most {_MOST_RECORDS} records. Remove one first.")
    return name


def _kept(captures: Any) -> Any:
    """Captures are read more than once, which an iterator does not allow."""
    return list(captures) if isinstance(captures, Iterator) else captures


def _warn_of_untried(faults: list[InputError]) -> None:
    for fault in faults:
        warnings.warn(f"Some records were not tried. {fault}", UnbraidWarning, stacklevel=4)
