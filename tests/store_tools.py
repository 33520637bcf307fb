"""What the tests of the store share."""

import sqlalchemy as sa

from unbraid import BadCapture, DeviceKey, Locked, NoMatch
from unbraid.store import tables
from unbraid.store.database import Database

OLD_KEY, NEW_KEY = DeviceKey.from_bytes(bytes(range(32))), DeviceKey.from_bytes(bytes(32))


class Token:
    """A device key that calls `before` at each question, and then answers as `key`."""

    def __init__(self, key=OLD_KEY):
        self.key, self.calls, self.before = key, 0, lambda: None

    def mac(self, message):
        self.calls += 1
        self.before()
        return self.key.mac(message)


def answer(store, user, probe):
    """The key, or the name of the refusal."""
    try:
        return store.unlock(user, probe)
    except (NoMatch, Locked, BadCapture) as refusal:
        return type(refusal).__name__


def sql(location, statement):
    """Go behind the store's back."""
    database = Database(location)
    with database.transaction() as connection:
        result = connection.execute(sa.text(statement) if isinstance(statement, str) else statement)
        rows = result.all() if result.returns_rows else None
    database.close()
    return rows


def contents(location):
    """Every row, but for the slots that no name has taken."""
    queries = {table.name: table.select() for table in tables.metadata.sorted_tables}
    queries[tables.strangers.name] = tables.strangers.select().where(
        tables.strangers.c.failures > 0
    )
    return {name: set(map(tuple, sql(location, query))) for name, query in queries.items()}
