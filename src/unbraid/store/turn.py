"""One door's turn at the store: a transaction that no other overlaps, and the log that it keeps."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from unbraid.store.database import Database
from unbraid.store.sealing import derived
from unbraid.store.tables import VERSION, header, log, records, users
from unbraid.support.errors import InputError

# Anybody can cause entries without end, by unknown names or while locked. Only so many are kept.
_PASSING_ENTRIES, _PASSING_CHARACTERS = 1000, 64
_logger = logging.getLogger("unbraid.store")

Row = sa.Row[*tuple[Any, ...]]


@dataclass(frozen=True)
class LogEntry:
    """Who did what, when by the database's clock, and with what outcome."""

    time: datetime
    user: str
    action: str
    outcome: str
    detail: str


class Turn:
    """`now` is the database's time, and `scheme` the fingerprint of the scheme that enrols."""

    def __init__(self, connection: sa.Connection, database: Database) -> None:
        self.execute = connection.execute
        # SQLite has locked the whole file already. On a server, this row is the lock.
        first = self.execute(sa.select(header).with_for_update()).one()
        check_version(first.version, database)
        self.salt, self.device_check, self.scheme = first.salt, first.device_check, first.scheme
        self.now: float = self.execute(sa.select(database.clock)).scalar_one()
        self.noted: list[tuple[str, ...]] = []

    def tag(self, user: str) -> bytes:
        """A name's place in an order that nobody without the database can predict."""
        return derived(self.salt, b"name", user)[:16]

    def user(self, user: str) -> Row | None:
        return self.execute(users.select().where(users.c.tag == self.tag(user))).first()

    def add_user(self, user: str, key_check: bytes, recovery: bytes) -> None:
        row = {"tag": self.tag(user), "name": user, "key_check": key_check, "recovery": recovery}
        self.execute(users.insert().values(failures=0, failed_at=0, **row))

    def change_user(self, user: str, **values: object) -> None:
        self.execute(users.update().where(users.c.tag == self.tag(user)).values(values))

    def delete_user(self, user: str) -> int:
        """Returns how many there were: 1 or 0."""
        self.execute(records.delete().where(records.c.owner == user))
        return self.execute(users.delete().where(users.c.tag == self.tag(user))).rowcount

    def delete_record(self, user: str, name: str) -> int:
        """Returns how many there were: 1 or 0."""
        return self.execute(records.delete().filter_by(owner=user, name=name)).rowcount

    def records(self, user: str) -> Sequence[Row]:
        """The newest first, since it is the likeliest to open."""
        newest_first = records.select().order_by(records.c.id.desc())
        return self.execute(newest_first.where(records.c.owner == user)).all()

    def user_or_stand_in(self, user: str) -> str:
        """`user`, or for an unknown name, the real user whose records it is always tried on."""
        first = sa.select(users.c.name).order_by(users.c.tag).limit(1)
        following = self.execute(first.where(users.c.tag >= self.tag(user))).scalar()
        return following or self.execute(first).scalar() or user

    def note(
        self, user: str, action: str, outcome: str, detail: str = "", *, lasting: bool = True
    ) -> int:
        """Add an entry to the log, and return its number."""
        name = user if lasting else user[:_PASSING_CHARACTERS]
        entry = {"name": name, "action": action, "outcome": outcome, "detail": detail}
        self.noted.append(tuple(entry.values()))
        added = self.execute(log.insert(), {**entry, "time": self.now, "lasting": lasting})
        if not lasting:
            passing = sa.select(log.c.id).filter_by(lasting=False).order_by(log.c.id.desc())
            newest_surplus = passing.offset(_PASSING_ENTRIES).limit(1).scalar_subquery()
            self.execute(log.delete().filter_by(lasting=False).where(log.c.id <= newest_surplus))
        return int(added.inserted_primary_key[0])  # type: ignore[index]

    def conclude(self, number: int, user: str, outcome: str, detail: str = "") -> None:
        """Give an unlock's entry its outcome."""
        self.noted.append((user, "unlock", outcome, detail))
        self.execute(log.update().filter_by(id=number).values(outcome=outcome, detail=detail))

    def entries(self, user: str | None, last: int | None) -> list[LogEntry]:
        query = log.select().order_by(log.c.id.desc()).limit(last)
        rows = self.execute(query if user is None else query.filter_by(name=user)).all()
        return [
            LogEntry(datetime.fromtimestamp(x.time, UTC), x.name, x.action, x.outcome, x.detail)
            for x in reversed(rows)
        ]


@contextmanager
def take_turn(database: Database, device_check: bytes | None) -> Iterator[Turn]:
    """Refuse, before anything is written, a door whose device key is not the store's."""
    with database.transaction() as connection:
        turn = Turn(connection, database)
        if device_check not in (None, turn.device_check):
            raise InputError(
                f"{database.name} has another device key. If it was rotated, open it with the new "
                "one. If its key is lost, open it with none, to use recovery codes."
            )
        yield turn
    for entry in turn.noted:
        _logger.info("%r %s: %s %r", *entry)


def check_version(version: object, database: Database) -> None:
    if version is None:
        raise InputError(f"{database.name} was never created: that database holds no store.")
    if version != VERSION:
        raise InputError(
            f"{database.name} is of version {version}, and this unbraid reads up to version "
            f"{VERSION}. It is damaged, or needs a newer unbraid."
        )
