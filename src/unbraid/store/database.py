"""Transactions on SQLite and PostgreSQL. All that differs between the two is here."""

import os
import re
import sqlite3
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import sqlalchemy as sa

from unbraid.support.errors import InputError, UnbraidWarning, require_extra, require_file
from unbraid.support.files import PathLike, write_bytes

# A door outwaits the rotation of 100,000 users.
_WAIT_SECONDS = 90
# Whatever may hold a password is never taken for a path, which messages show.
_MAY_BE_URL = re.compile(r"^\s*[\w+]{2,}:(/|.*@)|password=")
# Without these, libpq waits for minutes on a server that has gone.
_PATIENCE = {"connect_timeout": "10", "keepalives_idle": "10", "tcp_user_timeout": "30000"}


class Database:
    """`name` is what messages call it, and `folder` is where models are looked for."""

    name: str
    folder: Path
    clock: sa.ColumnElement[float]
    _engine: sa.Engine
    _begin: str

    @staticmethod
    def at(location: PathLike) -> "Database":
        if not isinstance(location, str | os.PathLike | sa.URL):
            raise InputError(f"A store is at a path or a URL, not at {type(location).__name__}.")
        text = location.render_as_string(False) if isinstance(location, sa.URL) else str(location)
        if text.startswith("sqlite:///"):
            return _Sqlite(Path(text.removeprefix("sqlite:///")))
        return _Postgres(text) if _MAY_BE_URL.search(text) else _Sqlite(Path(text))

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        """Commit at the end of the block, unless it raises."""
        try:
            with self._engine.begin() as connection:
                connection.exec_driver_sql(self._begin)
                yield connection
        except sa.exc.SQLAlchemyError as error:
            # Past its first line, a driver's message may quote a row.
            cause = str(getattr(error, "orig", error)).partition("\n")[0].rstrip(".")
            raise InputError(f"{self.name} cannot be read or written: {cause}.") from None

    @contextmanager
    def creating(self) -> Iterator[None]:
        """Within the block there is a database to make tables in."""
        yield

    def scrub(self) -> None:
        """Clear away what deleted rows left behind. A server does that in its own time."""

    def close(self) -> None:
        self._engine.dispose()


class _Sqlite(Database):
    clock = sa.literal_column("(julianday('now') - 2440587.5) * 86400", sa.Double)
    _begin = "BEGIN IMMEDIATE"

    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        self.name, self.folder = f"The store {path}", self._path.parent
        # No connection outlives its transaction, so threads, forks and copies are all safe.
        self._engine = sa.create_engine(
            "sqlite://", creator=self._connect, poolclass=sa.NullPool, hide_parameters=True
        )

    def _connect(self) -> sqlite3.Connection:
        require_file(self._path)
        uri = f"{self._path.as_uri()}?mode=rw"
        connection = sqlite3.connect(uri, _WAIT_SECONDS, isolation_level=None, uri=True)
        # A truncated journal keeps no old rows, and a counted attempt outlasts a power cut.
        connection.executescript(
            "PRAGMA secure_delete = ON; PRAGMA journal_mode = TRUNCATE; "
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON"
        )
        return connection

    @contextmanager
    def creating(self) -> Iterator[None]:
        if os.path.lexists(self._path):
            raise InputError(f"{self._path} already exists, and a store replaces no file.")
        write_bytes(self._path, b"", private=True)
        try:
            yield
        except BaseException:
            self._path.unlink()
            Path(f"{self._path}-journal").unlink(missing_ok=True)
            raise

    def scrub(self) -> None:
        # secure_delete misses the copies that a row leaves when it moves between pages.
        try:
            with closing(self._connect()) as connection:
                connection.execute("VACUUM")
        except sqlite3.Error as error:
            message = (
                f"{self.name} was changed, but may hold traces of old records until the next "
                f"removal or rotation: {error}."
            )
            warnings.warn(message, UnbraidWarning, stacklevel=3)


class _Postgres(Database):
    name, folder = "The PostgreSQL store", Path()
    clock = sa.literal_column("extract(epoch FROM clock_timestamp())::float8", sa.Double)
    # The second limit frees the others from a door that hangs in its turn.
    _begin = (
        f"SET LOCAL lock_timeout = '{_WAIT_SECONDS}s'; "
        "SET LOCAL idle_in_transaction_session_timeout = '60s'"
    )

    def __init__(self, text: str) -> None:
        try:
            url: sa.URL | None = sa.make_url(text)
        except (sa.exc.ArgumentError, ValueError):
            url = None
        # After a bare @ in a password, its rest would be shown as the name of a host.
        if (
            not url
            or url.get_backend_name() not in ("postgresql", "postgres")
            or text.count("@") > 1
        ):
            raise InputError(
                "A store's URL must be postgresql://USER@HOST:PORT/DATABASE. Write any other @ in "
                "it as %40."
            )
        require_extra("postgres", "A store in PostgreSQL")
        url = url.set(drivername="postgresql+psycopg", query={**_PATIENCE, **url.query})
        self._engine = sa.create_engine(
            url, isolation_level="READ COMMITTED", pool_pre_ping=True, hide_parameters=True
        )
        self._process = os.getpid()

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        self._leave_parents_connections()
        with super().transaction() as connection:
            yield connection

    def close(self) -> None:
        self._leave_parents_connections()
        super().close()

    def _leave_parents_connections(self) -> None:
        if self._process != os.getpid():
            self._engine.dispose(close=False)
            self._process = os.getpid()
