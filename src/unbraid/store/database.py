"""Transactions on SQLite and PostgreSQL. All that differs between the two is here."""

import os
import re
import sqlite3
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import sqlalchemy as sa

from unbraid.support.errors import InputError, UnbraidWarning, require_extra, require_file
from unbraid.support.files import PathLike

# A door outwaits the rotation of 100,000 users.
_WAIT_SECONDS = 90
# Whatever may hold a password is never taken for a path, which messages show.
_MAY_BE_URL = re.compile(r"^\s*[\w+]{2,}:(/|.*@)|password=")
# Without these, libpq waits for minutes on a server that has gone.
_PATIENCE = {"connect_timeout": "10", "keepalives_idle": "10", "tcp_user_timeout": "30000"}
# A truncated journal keeps no old rows, and syncing lets a counted attempt outlast a power cut.
# No commit may go unsynced: with a journal, a power cut could then damage the whole file.
_PRAGMAS = ("secure_delete = ON", "journal_mode = TRUNCATE", "synchronous = FULL", "fullfsync = ON")


class Database:
    """`name` is what messages call it. `path` is its file, or None for a server."""

    def __init__(self, location: PathLike) -> None:
        text, self._process = os.fspath(location).removeprefix("sqlite:///"), os.getpid()
        if _MAY_BE_URL.search(text):
            self.name, self.path, self._engine = "The PostgreSQL store", None, _server(text)
            self._clock = "extract(epoch FROM clock_timestamp())::float8"
            # The second limit frees the other doors from one that hangs in its turn.
            self._begin = (
                f"SET LOCAL lock_timeout = '{_WAIT_SECONDS}s'; "
                "SET LOCAL idle_in_transaction_session_timeout = '60s'"
            )
        else:
            self.name, self.path = f"The store {text}", (path := Path(text).absolute())
            self._clock, self._begin = "(julianday('now') - 2440587.5) * 86400", "BEGIN IMMEDIATE"
            # No connection outlives its transaction, so threads, forks and copies are all safe.
            self._engine = sa.create_engine(
                "sqlite://", creator=lambda: _connect(path), poolclass=sa.NullPool
            )
        self._engine.hide_parameters = True

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        """Commit at the end of the block, unless it raises."""
        if self._process != os.getpid():
            self.close()
        try:
            with self._engine.begin() as connection:
                connection.exec_driver_sql(self._begin)
                yield connection
        except sa.exc.SQLAlchemyError as error:
            # Past its first line, a driver's message may quote a row.
            cause = str(getattr(error, "orig", error)).partition("\n")[0].rstrip(".")
            raise InputError(f"{self.name} cannot be read or written: {cause}.") from None

    def now(self, connection: sa.Connection) -> float:
        return float(connection.exec_driver_sql(f"SELECT {self._clock}").scalar_one())

    def scrub(self) -> None:
        """Write a file anew: secure_delete misses the copies that rows leave when they move."""
        try:
            if self.path is not None:
                with closing(_connect(self.path)) as connection:
                    connection.execute("VACUUM")
        except sqlite3.Error as error:
            message = f"{self.name} was changed, but old records may have left traces: {error}."
            warnings.warn(message, UnbraidWarning, stacklevel=3)

    def close(self) -> None:
        """A forked child only forgets its parent's connections."""
        self._engine.dispose(close=self._process == os.getpid())
        self._process = os.getpid()


def _connect(path: Path) -> sqlite3.Connection:
    require_file(path)
    file = sqlite3.connect(f"{path.as_uri()}?mode=rw", _WAIT_SECONDS, uri=True)
    file.executescript("".join(f"PRAGMA {pragma};" for pragma in _PRAGMAS))
    return file


def _server(text: str) -> sa.Engine:
    url = None
    with suppress(sa.exc.ArgumentError, ValueError):
        url = sa.make_url(text)
    # After a bare @ in a password, its rest would be shown as the name of a host.
    if not url or not url.drivername.startswith("postgres") or re.search("(@|password=).*@", text):
        raise InputError(
            "Write the URL as postgresql://USER@HOST/DATABASE, and any other @ as %40."
        )
    require_extra("postgres", "A store in PostgreSQL")
    url = url.set(drivername="postgresql+psycopg", query={**_PATIENCE, **url.query})
    return sa.create_engine(url, isolation_level="READ COMMITTED", pool_pre_ping=True)
