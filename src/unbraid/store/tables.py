"""Version 1 of the store: its tables. docs/formats.md specifies them."""

import unicodedata
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Double, Integer
from sqlalchemy import LargeBinary as Bytes

from unbraid.binding.factors import MAX_TEXT_BYTES
from unbraid.support.errors import InputError

VERSION = 1
metadata = sa.MetaData()


def encoded(name: str) -> bytes:
    return name.encode(errors="surrogatepass")


def checked_name(name: object) -> str:
    """The name of a user or a record, with its accents composed as in a record's context."""
    composed = unicodedata.normalize("NFC", name) if isinstance(name, str) else ""
    if not 0 < len(encoded(composed)) <= MAX_TEXT_BYTES:
        raise InputError(f"A name must be text of 1 to {MAX_TEXT_BYTES:,} bytes.")
    return composed


class Name(sa.TypeDecorator[str]):
    """Text kept as bytes, so that no collation, encoding or ban on NUL can change it."""

    impl, cache_ok = Bytes, True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> bytes:
        return encoded(value)

    def process_result_value(self, value: Any, dialect: sa.Dialect) -> str:
        return bytes(value).decode(errors="surrogatepass")


def _table(title: str, key: str | None, **kinds: Any) -> sa.Table:
    columns = [sa.Column(x, kinds[x], primary_key=x == key, autoincrement=x == "id") for x in kinds]
    return sa.Table(f"unbraid_{title}", metadata, *columns)


# SQLite numbers rows by itself only in a column of the type INTEGER, which has 64 bits there.
_Id = sa.BigInteger().with_variant(Integer, "sqlite")
_COUNT = {"failures": Integer, "failed_at": Double}
_EVENT = {"action": sa.Text, "outcome": sa.Text, "detail": Name}

header = _table("store", None, version=Integer, salt=Bytes, device_check=Bytes, scheme=Bytes)
schemes = _table("schemes", "fingerprint", fingerprint=Bytes, data=Bytes)
users = _table("users", "tag", tag=Bytes, name=Name, key_check=Bytes, recovery=Bytes, **_COUNT)
records = _table(
    "records", "id", id=_Id, owner=Name, name=Name, scheme=Bytes, data=Bytes, secret=Bytes
)
strangers = _table("strangers", "slot", slot=Integer, tag=Bytes, **_COUNT)
log = _table("log", "id", id=_Id, time=Double, name=Name, **_EVENT, lasting=sa.Boolean)
sa.Index(None, records.c.owner, records.c.name, unique=True)
sa.Index(None, records.c.scheme)
sa.Index(None, log.c.lasting, log.c.id)
