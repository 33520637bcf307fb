"""Version 1 of the store: its tables. docs/formats.md specifies them."""

import unicodedata

import sqlalchemy as sa
from sqlalchemy import Column, Double, Integer, LargeBinary, Table

from unbraid.binding.factors import MAX_TEXT_BYTES
from unbraid.support.errors import InputError

VERSION = 1


def encoded(name: str) -> bytes:
    """A name's bytes. Python's lone surrogates, from file names that are not UTF-8, pass too."""
    return name.encode(errors="surrogatepass")


def checked_name(name: object) -> str:
    """The name of a user or a record, with its accents composed as a record's context has them."""
    if not isinstance(name, str):
        raise InputError(f"A name must be text, not {type(name).__name__}.")
    if not 0 < len(encoded(name := unicodedata.normalize("NFC", name))) <= MAX_TEXT_BYTES:
        raise InputError(f"A name must have 1 to {MAX_TEXT_BYTES:,} bytes.")
    return name


class _Name(sa.TypeDecorator[str]):
    """Text kept as bytes, so that no collation, encoding or ban on NUL can change a name."""

    impl, cache_ok = LargeBinary, True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> bytes:
        return encoded(value or "")

    def process_result_value(self, value: bytes | None, dialect: sa.Dialect) -> str:
        return bytes(value or b"").decode(errors="surrogatepass")


metadata = sa.MetaData()
# SQLite numbers rows by itself only in a column of the type INTEGER, which has 64 bits there.
_Serial = sa.BigInteger().with_variant(Integer, "sqlite")

header = Table(
    "unbraid_store",
    metadata,
    Column("version", Integer),
    Column("salt", LargeBinary),
    Column("device_check", LargeBinary),
    Column("scheme", LargeBinary),
)
schemes = Table(
    "unbraid_schemes",
    metadata,
    Column("fingerprint", LargeBinary, primary_key=True),
    Column("data", LargeBinary),
)
users = Table(
    "unbraid_users",
    metadata,
    Column("tag", LargeBinary, primary_key=True),
    Column("name", _Name),
    Column("key_check", LargeBinary),
    Column("recovery", LargeBinary),
    Column("failures", Integer),
    Column("failed_at", Double),
)
records = Table(
    "unbraid_records",
    metadata,
    Column("id", _Serial, primary_key=True),
    Column("owner", _Name),
    Column("name", _Name),
    Column("scheme", LargeBinary, index=True),
    Column("data", LargeBinary),
    Column("secret", LargeBinary),
    sa.UniqueConstraint("owner", "name"),
)
strangers = Table(
    "unbraid_strangers",
    metadata,
    Column("slot", Integer, primary_key=True, autoincrement=False),
    Column("tag", LargeBinary),
    Column("failures", Integer),
    Column("failed_at", Double),
)
log = Table(
    "unbraid_log",
    metadata,
    Column("id", _Serial, primary_key=True),
    Column("time", Double),
    Column("name", _Name),
    Column("action", sa.Text),
    Column("outcome", sa.Text),
    Column("detail", _Name),
    Column("lasting", sa.Boolean),
    sa.Index("unbraid_log_lasting", "lasting", "id"),
)
