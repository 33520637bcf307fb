"""One door's turn at the store: a transaction that no other overlaps, and the log that it keeps."""

import logging
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NoReturn, TypeAlias

import sqlalchemy as sa

from unbraid.store.database import Database
from unbraid.store.sealing import derived
from unbraid.store.tables import VERSION, header, log, records, users
from unbraid.support.errors import InputError

# Anybody can cause entries without end, by unknown names or while locked. Only so many are kept.
_PASSING_ENTRIES, _PASSING_CHARACTERS = 1000, 64

Row: TypeAlias = Any

# Building a statement takes longer than running it, so those of every unlock are built once.
_WHICH: sa.BindParameter[Any] = sa.bindparam("which")
_HEADER = header.select().with_for_update()
_USER, _CHANGE_USER = users.select().filter_by(tag=_WHICH), users.update().filter_by(tag=_WHICH)
_NEXT_USER = sa.select(users.c.name).where(users.c.tag >= _WHICH).order_by(users.c.tag).limit(1)
_RECORDS = records.select().filter_by(owner=_WHICH).order_by(records.c.id.desc())
_ADD_ENTRY, _CHANGE_ENTRY = log.insert(), log.update().filter_by(id=_WHICH)
_PASSING = sa.select(log.c.id).filter_by(lasting=False).order_by(log.c.id.desc())
_FIRST_SURPLUS = _PASSING.offset(_WHICH).limit(1).scalar_subquery()
_DROP_SURPLUS = log.delete().filter_by(lasting=False).where(log.c.id <= _FIRST_SURPLUS)


class Turn:
    """For one `user` and `action`. `scheme` is the fingerprint of the scheme that enrols."""

    def __init__(self, connection: sa.Connection, database: Database, user: str, action: str):
        self._connection, self.execute = connection, connection.execute
        # SQLite has locked the whole file already. On a server, this row is the lock.
        first = self.execute(_HEADER).one()
        if first.version != VERSION:
            raise InputError(
                f"{database.name} is of version {first.version}, and this unbraid reads up to "
                f"version {VERSION}. It is damaged, or needs a newer unbraid."
            )
        self.salt, self.device_check, self.scheme = first.salt, first.device_check, first.scheme
        self._database, self._name, self._action = database, user, action
        # The name's place in an order that nobody without the database can predict.
        self.tag = derived(self.salt, b"name", user)[:16]

    @cached_property
    def now(self) -> float:
        return self._database.now(self._connection)

    def user(self) -> Row | None:
        return self.execute(_USER, {"which": self.tag}).first()

    def change_user(self, values: dict[str, Any]) -> None:
        self.execute(_CHANGE_USER, {"which": self.tag, **values})

    def delete_user(self) -> bool:
        """Whether there was one."""
        self.execute(records.delete().filter_by(owner=self._name))
        return bool(self.execute(users.delete().filter_by(tag=self.tag)).rowcount)

    def records(self, owner: str | None) -> Sequence[Row]:
        """The newest first, since it is the likeliest to open."""
        return self.execute(_RECORDS, {"which": owner or ""}).all()

    def user_or_stand_in(self) -> str | None:
        """The name itself, or if it is unknown, the real user whose records it is tried on."""
        following: str | None = self.execute(_NEXT_USER, {"which": self.tag}).scalar()
        return following or self.execute(_NEXT_USER, {"which": b""}).scalar()

    def finish(self, outcome: str, detail: str = "", lasting: bool = True, entry: int = 0) -> int:
        """Log the outcome, in a new entry or in the earlier `entry`, and commit. Returns which."""
        values = {"action": self._action, "outcome": outcome, "detail": detail}
        name = self._name if lasting else self._name[:_PASSING_CHARACTERS]
        if entry:
            self.execute(_CHANGE_ENTRY, {"which": entry, **values})
        else:
            new = {**values, "time": self.now, "name": name, "lasting": lasting}
            entry = self.execute(_ADD_ENTRY, new).inserted_primary_key[0]  # type: ignore[index]
        if not lasting:
            self.execute(_DROP_SURPLUS, {"which": _PASSING_ENTRIES})
        self._connection.commit()
        logging.getLogger("unbraid.store").info("%r %s: %s %r", name, *values.values())
        return entry

    def refuse(self, error: Exception, outcome: str, detail: str = "") -> NoReturn:
        self.finish(outcome, detail, lasting=False)
        raise error
