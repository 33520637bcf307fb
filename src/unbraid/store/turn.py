"""One door's turn at the store: a transaction that no other overlaps, and the log that it keeps."""

import logging
from collections.abc import Sequence
from typing import Any, NoReturn, TypeAlias

import sqlalchemy as sa

from unbraid.store.database import Database
from unbraid.store.sealing import derived
from unbraid.store.tables import VERSION, header, log, records, users
from unbraid.support.errors import InputError

# Anybody can cause entries without end, by unknown names or while locked. Only so many are kept.
_PASSING_ENTRIES, _PASSING_CHARACTERS = 1000, 64

Row: TypeAlias = Any


class Turn:
    """`now` is the database's time, and `scheme` the fingerprint of the scheme that enrols."""

    def __init__(self, connection: sa.Connection, database: Database, user: str, action: str):
        self._connection, self.execute = connection, connection.execute
        # SQLite has locked the whole file already. On a server, this row is the lock.
        first = self.execute(sa.select(sa.text("*")).select_from(header).with_for_update()).one()
        if first.version != VERSION:
            raise InputError(
                f"{database.name} is of version {first.version}, and this unbraid reads up to "
                f"version {VERSION}. It is damaged, or needs a newer unbraid."
            )
        self.salt, self.device_check, self.scheme = first.salt, first.device_check, first.scheme
        self.now, self._name, self._action = database.now(connection), user, action
        # The name's place in an order that nobody without the database can predict.
        self.tag = derived(self.salt, b"name", user)[:16]

    def user(self) -> Row | None:
        return self.execute(users.select().filter_by(tag=self.tag)).first()

    def reset_count(self) -> None:
        self.execute(users.update().filter_by(tag=self.tag).values(failures=0))

    def delete_user(self) -> bool:
        """Whether there was one."""
        self.execute(records.delete().filter_by(owner=self._name))
        return bool(self.execute(users.delete().filter_by(tag=self.tag)).rowcount)

    def records(self, owner: str | None) -> Sequence[Row]:
        """The newest first, since it is the likeliest to open."""
        query = records.select().filter_by(owner=owner or "")
        return self.execute(query.order_by(records.c.id.desc())).all()

    def user_or_stand_in(self) -> str | None:
        """The name itself, or if it is unknown, the real user whose records it is tried on."""
        first = sa.select(users.c.name).order_by(users.c.tag).limit(1)
        following: str | None = self.execute(first.where(users.c.tag >= self.tag)).scalar()
        return following or self.execute(first).scalar()

    def finish(self, outcome: str, detail: str = "", lasting: bool = True, entry: int = 0) -> int:
        """Log the outcome, in a new entry or in the earlier `entry`, and commit. Returns which."""
        values = {"action": self._action, "outcome": outcome, "detail": detail}
        name = self._name if lasting else self._name[:_PASSING_CHARACTERS]
        if entry:
            self.execute(log.update().filter_by(id=entry), values)
        else:
            new = {**values, "time": self.now, "name": name, "lasting": lasting}
            entry = self.execute(log.insert(), new).inserted_primary_key[0]  # type: ignore[index]
        if not lasting:
            passing = sa.select(log.c.id).filter_by(lasting=False).order_by(log.c.id.desc())
            newest_surplus = passing.offset(_PASSING_ENTRIES).limit(1).scalar_subquery()
            self.execute(log.delete().filter_by(lasting=False).where(log.c.id <= newest_surplus))
        self._connection.commit()
        logging.getLogger("unbraid.store").info("%r %s: %s %r", name, *values.values())
        return entry

    def refuse(self, error: Exception, outcome: str, detail: str = "") -> NoReturn:
        self.finish(outcome, detail, lasting=False)
        raise error
