"""Enrolling users, and giving them their keys back."""

import hmac
import os
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple, Self

import sqlalchemy as sa

from unbraid.binding.device_key import DeviceKey
from unbraid.binding.factors import MacKey
from unbraid.binding.front_ends.base import Probe
from unbraid.binding.keys import KEY_BYTES, checked_key
from unbraid.binding.record import Record
from unbraid.binding.scheme import Scheme
from unbraid.store import attempts, sealing, tables
from unbraid.store.database import Database
from unbraid.store.sealing import Wrapper, derived
from unbraid.store.shelf import Shelf
from unbraid.store.tables import checked_name, header, records
from unbraid.store.turn import Row, Turn
from unbraid.support.errors import BadCapture, InputError, Locked, NoMatch, option
from unbraid.support.files import PathLike, write_bytes
from unbraid.support.progress import track

# Each attempt tries all of a user's records, so each one is a further chance for a stranger.
_MOST_RECORDS = 20
_COMPARED_RECORDS = 20
_LEAST_KEY_BYTES = 16
# Small enough that a server does not take a door with a slow token for one that hangs.
_ROTATION_BATCH = 50

_Admit = Callable[[Turn], str]


@dataclass
class User:
    """`records` are names, and those of a scheme that was replaced are also `outdated`."""

    failures: int
    retry_after: float
    must_enroll_again: bool = True
    records: list[str] = field(default_factory=list)
    outdated: list[str] = field(default_factory=list)


class LogEntry(NamedTuple):
    time: datetime
    user: str
    action: str
    outcome: str
    detail: str


class Store:
    """Users, their records and their attempts. Threads and forked processes may share it."""

    def __init__(self, location: PathLike, extractor: Any = None) -> None:
        self._database = Database(location)
        self._shelf = Shelf(self._database, extractor)
        self._wrapper: Wrapper | None = None

    @classmethod
    def create(cls, location: PathLike, scheme: Scheme, *, device_key: MacKey) -> Self:
        """A new store in a new file, or in the database at a PostgreSQL URL. It keeps `scheme`."""
        store, salt = cls(location), secrets.token_bytes(sealing.SALT_BYTES)
        database, store._wrapper = store._database, Wrapper(device_key, salt)
        taken = InputError(f"{database.name} already exists, and is never replaced.")
        with ExitStack() as on_failure:
            if database.path is not None:
                if os.path.lexists(database.path):
                    raise taken
                write_bytes(database.path, b"", private=True)
                for file in (database.path, Path(f"{database.path}-journal")):
                    on_failure.callback(file.unlink, missing_ok=True)
            with database.transaction() as connection:
                if sa.inspect(connection).has_table(header.name):
                    raise taken
                tables.metadata.create_all(connection, checkfirst=False)
                first = (tables.VERSION, salt, store._wrapper.check, b"")
                connection.execute(header.insert().values(first))
                attempts.make_slots(connection)
                store._shelf.put(Turn(connection, database, "", "create"), scheme)
            on_failure.pop_all()
        return store

    @classmethod
    def open(
        cls, location: PathLike, *, device_key: MacKey | None = None, extractor: Any = None
    ) -> Self:
        """The store at `location`. With no `device_key` it can only recover keys, and be read.

        `extractor` is as in `Scheme.load`, or a list of them if the store's schemes need several.
        """
        store = cls(location, extractor)
        with store._database.transaction() as connection:
            if not sa.inspect(connection).has_table(header.name):
                raise InputError(f"{store._database.name} was never created in that database.")
            turn = Turn(connection, store._database, "", "")
        if device_key is not None:
            store._wrapper = Wrapper(device_key, turn.salt)
            store._check_key(store._wrapper, turn)
        if extractor is not None:
            store._shelf[turn.scheme]  # The wrong one is refused at once.
        return store

    @property
    def scheme(self) -> Scheme:
        """The scheme under which users now enrol."""
        return self._shelf[self._shelf.in_use()[0]]

    def enroll(
        self,
        user: str,
        captures: Any,
        *,
        name: str | None = None,
        key: bytes | None = None,
        replace: bool = False,
        allow_duplicate: bool = False,
        deliver: Callable[[bytes, str], object] | None = None,
    ) -> tuple[bytes, str]:
        """Enrol a new user. Returns the key, and a recovery code that is never shown again.

        `key` brings a random key from elsewhere. An existing user goes only with `replace`.
        `deliver` gets the key and the code just before the commit, which it prevents by raising.
        """
        user = checked_name(user)
        key = secrets.token_bytes(KEY_BYTES) if key is None else checked_key(key)
        if len(key) < _LEAST_KEY_BYTES:
            raise InputError(f"A user's key must have at least {_LEAST_KEY_BYTES} random bytes.")
        code, recovery = sealing.new_recovery(key, user)

        def admit(turn: Turn) -> str:
            if turn.user() and not replace:
                raise InputError(
                    f"The user {user!r} exists. Add a record, or give up that user's key and "
                    f"recovery code with {option('replace=True', '--replace')}."
                )
            return _free_name([], name)

        with self._binding("enroll", user, captures, key, admit, allow_duplicate) as turn:
            replaced = turn.delete_user()
            row = (turn.tag, user, derived(key, b"key", user), recovery, 0, 0)
            turn.execute(tables.users.insert().values(row))
            if deliver is not None:
                deliver(key, code)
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
        allow_duplicate: bool = False,
    ) -> None:
        """Bind the user's `key` to another finger, or to the same one again.

        Here and in `enroll`, the record's `name` is by default the lowest free number. Captures
        that open one of other users' latest records raise `BadCapture`, unless `allow_duplicate`.
        """
        user, key = checked_name(user), checked_key(key)

        def admit(turn: Turn) -> str:
            row = turn.user()
            if not (row and hmac.compare_digest(row.key_check, derived(key, b"key", user))):
                turn.refuse(InputError(f"There is no user {user!r} with that key."), "wrong key")
            return _free_name(turn.records(user), name)

        with self._binding("add", user, captures, key, admit, allow_duplicate):
            pass

    def unlock(self, user: str, probe: Any) -> bytes:
        """The user's key; or `NoMatch`; or, after too many of those, `Locked`.

        `BadCapture` costs no attempt. An unknown user gets the answers of a wrong finger.
        """
        user, wrapper = checked_name(user), self._required_wrapper()
        with self._turn(wrapper, user) as turn:
            # A stand-in's records take as long as the user's would, and the wrong name shuts them.
            rows = turn.records(owner := turn.user_or_stand_in())
        try:
            probes = self._shelf.read_attempt([row.scheme for row in rows], _kept(probe))
        except BadCapture as fault:
            with self._turn(wrapper, user, "unlock") as turn:
                turn.refuse(fault, "bad capture", fault.code)

        # Committed before the device key is used, so a crash costs an attempt and grants none.
        with self._turn(wrapper, user, "unlock") as turn:
            if wait := attempts.count_attempt(turn):
                turn.refuse(Locked(wait), "locked")
            entry = turn.finish("started", lasting=owner == user)
        row, key = self._first_opened(wrapper, rows, probes, user)
        if not probes:
            # With no record to try, a token that has gone would pass for a wrong finger.
            wrapper.confirm()

        with self._turn(wrapper, user, "unlock") as turn:
            # The record may have been removed meanwhile, and the name given to somebody else.
            if row and row.data in [each.data for each in turn.records(user)]:
                turn.change_user({"failures": 0})
                turn.finish("opened", row.name, entry=entry)
                return key
            turn.finish("no match" if owner == user else "unknown user", entry=entry)
        raise NoMatch("The sample does not open this user's key.")

    def recover(self, user: str, recovery_code: str) -> bytes:
        """The user's key, or `NoMatch`. It needs no device key, and ends any delay."""
        opener = sealing.recovery_key(recovery_code, user := checked_name(user))
        with self._turn(self._wrapper, user, "recover") as turn:
            row = turn.user()
            if not (key := sealing.unsealed(opener, row.recovery if row else b"")):
                refusal = NoMatch("The code does not open this user's key.")
                turn.refuse(refusal, "no match" if row else "unknown user")
            turn.change_user({"failures": 0})
            turn.finish("opened")
        return key

    def remove(self, user: str, name: str | None = None) -> None:
        """Remove the user's record of this `name`, or with none, the user and the recovery code."""
        with self._turn(self._required_wrapper(), user := checked_name(user), "remove") as turn:
            if name is not None:
                deletion = records.delete().filter_by(owner=user, name=checked_name(name))
                if not turn.execute(deletion).rowcount:
                    raise InputError(f"The user {user!r} has no record {name!r}.")
            elif not turn.delete_user():
                raise InputError(f"There is no user {user!r}.")
            turn.finish("done", name or "")
        self._database.scrub()

    def users(self) -> dict[str, User]:
        """Everybody, by name."""
        listing = sa.select(records.c.owner, records.c.name, records.c.scheme).order_by("id")
        with self._turn(self._wrapper) as turn:
            rows = turn.execute(tables.users.select().order_by("name"))
            found = {x.name: User(x.failures, attempts.seconds_to_wait(x, turn.now)) for x in rows}
            for owner, name, scheme in turn.execute(listing):
                found.setdefault(owner, User(0, 0.0)).records.append(name)
                if scheme == turn.scheme:
                    found[owner].must_enroll_again = False
                else:
                    found[owner].outdated.append(name)
        return found

    def log(self) -> list[LogEntry]:
        """Who did what, when and with what outcome, oldest first."""
        with self._turn(self._wrapper) as turn:
            rows = turn.execute(tables.log.select().order_by("id")).all()
        return [LogEntry(datetime.fromtimestamp(row.time, UTC), *row[2:6]) for row in rows]

    def rotate(self, new_device_key: MacKey) -> None:
        """Move every record to `new_device_key`, or none. Other doors must then open it anew."""
        update = records.update().where(records.c.id == sa.bindparam("number"))
        with self._turn(old := self._required_wrapper(), "", "rotate") as turn:
            if (new := Wrapper(new_device_key, turn.salt)).check == old.check:
                raise InputError("That is the store's device key already. Make a new one.")
            numbers = turn.execute(sa.select(records.c.id).order_by("id")).scalars().all()
            for first in track(range(0, len(numbers), _ROTATION_BATCH), "Rotating"):
                batch = numbers[first : first + _ROTATION_BATCH]
                rows = turn.execute(records.select().where(records.c.id.in_(batch))).all()
                turn.execute(
                    update, [{"number": x.id, "secret": _moved(x, old, new)} for x in rows]
                )
                new.confirm()
            turn.execute(header.update().values(device_check=new.check))
            turn.finish("done")
        self._wrapper = new
        self._database.scrub()

    def adopt(self, new_scheme: Scheme) -> None:
        """Enrol under `new_scheme` from now on. Old records go on opening under their own."""
        with self._turn(self._required_wrapper(), "", "adopt") as turn:
            self._shelf.put(turn, new_scheme)

    def close(self) -> None:
        """End the connections to a server. `with` does the same."""
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _turn(self, wrapper: Wrapper | None, user: str = "", action: str = "") -> Iterator[Turn]:
        """A call keeps one `wrapper` throughout, since another thread may rotate meanwhile."""
        with self._database.transaction() as connection:
            self._check_key(wrapper, turn := Turn(connection, self._database, user, action))
            yield turn
            # What is to last, `finish` has committed. To commit a bare lock, a server would sync.
            connection.rollback()

    def _check_key(self, wrapper: Wrapper | None, turn: Turn) -> None:
        if wrapper is not None and wrapper.check != turn.device_check:
            raise InputError(
                f"{self._database.name} has another device key. If it was rotated, open it with "
                "the new one. If its key is lost, only recovery codes work, with no key given."
            )

    def _required_wrapper(self) -> Wrapper:
        if self._wrapper is None:
            raise InputError("Without its device key, a store only recovers keys. Give device_key.")
        return self._wrapper

    def _first_opened(
        self, wrapper: Wrapper, rows: Sequence[Row], probes: dict[bytes, Probe], user: str | None
    ) -> tuple[Row | None, bytes]:
        """A record that opens for `user`, or with None for its own owner, and its key."""
        for row in rows:
            if row.scheme in probes and (secret := wrapper.unwrap(row.secret, row.owner, row.data)):
                record, probe = Record.from_bytes(row.data), probes[row.scheme]
                factors = _factors(secret, user or row.owner)
                with suppress(NoMatch):
                    return row, self._shelf[row.scheme]._open(record, probe, **factors)
        return None, b""

    @contextmanager
    def _binding(
        self, action: str, user: str, captures: Any, key: bytes, admit: _Admit, unchecked: bool
    ) -> Iterator[Turn]:
        """Make a record, and store it at the end of the block, unless it is a duplicate.

        `admit` gives the record's name, or refuses it. It comes before any comparison, or a call
        that is sure to be refused would try a finger on others' records and leave no trace.
        """
        wrapper, scheme, captures = self._required_wrapper(), self.scheme, _kept(captures)
        secret = secrets.token_bytes(KEY_BYTES)
        data = scheme.enroll(captures, key=key, **_factors(secret, user))[1].to_bytes()
        row = {"owner": user, "scheme": scheme.fingerprint, "data": data}
        row["secret"] = wrapper.wrap(secret, user, data)
        wrapper.confirm()

        others = records.select().where(records.c.owner != user).order_by(records.c.id.desc())
        latest, tried = others.limit(0 if unchecked else _COMPARED_RECORDS), set[bytes]()
        twin = None
        # Comparing is slow, so it happens between turns, until no other door has added a record.
        while True:
            with self._turn(wrapper, user, action) as turn:
                row["name"] = name = admit(turn)
                if twin:
                    turn.finish("duplicate", twin.owner)
                    raise BadCapture(
                        "The captures open another user's record. If that cannot be, clean the "
                        "sensor and take them again. A second account needs "
                        f"{option('allow_duplicate=True', '--allow-duplicate')}.",
                        code="duplicate",
                    )
                if not (untried := [x for x in turn.execute(latest) if x.data not in tried]):
                    yield turn
                    turn.execute(records.insert(), row)
                    turn.finish("done", name)
                    return
            tried.update(x.data for x in untried)
            probes, _ = self._shelf.read([x.scheme for x in untried], captures)
            twin, _ = self._first_opened(wrapper, untried, probes, None)


def _factors(secret: bytes, user: str) -> dict[str, Any]:
    """A record's device key is a secret of its own, which the real one only wraps."""
    return {"device_key": DeviceKey.from_bytes(secret), "context": user}


def _moved(row: Row, old: Wrapper, new: Wrapper) -> bytes:
    if (secret := old.unwrap(row.secret, row.owner, row.data)) is None:
        raise InputError(f"The record {row.name!r} of {row.owner!r} is damaged. Remove it first.")
    return new.wrap(secret, row.owner, row.data)


def _free_name(rows: Sequence[Row], wanted: str | None) -> str:
    taken = {row.name for row in rows}
    if len(taken) >= _MOST_RECORDS:
        raise InputError(f"A user has at most {_MOST_RECORDS} records. Remove one first.")
    if wanted is None:
        return next(str(number) for number in count(1) if str(number) not in taken)
    if (wanted := checked_name(wanted)) in taken:
        raise InputError(f"The user has a record {wanted!r}. Choose another name, or remove it.")
    return wanted


def _kept(captures: Any) -> Any:
    """Captures are read more than once, which an iterator does not allow."""
    return list(captures) if isinstance(captures, Iterator) else captures
