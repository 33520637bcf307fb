"""PKCS#11 URIs (RFC 7512). A message never repeats one whole, since it might hold a PIN."""

import os
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, unquote_to_bytes, urlsplit

from unbraid.support.errors import InputError, option
from unbraid.support.files import secret_line

MODULE_VARIABLE = "PKCS11_MODULE"

_TOKEN = ("token", "manufacturer", "serial", "model")
_SLOT = ("slot-id", "slot-description", "slot-manufacturer")
# The module is named by its path, so what a URI says of the library adds nothing.
_LIBRARY = ("library-manufacturer", "library-description", "library-version", "module-name")
_KNOWN = (*_TOKEN, *_SLOT, *_LIBRARY, "object", "id", "type", "module-path", "pin-source")


def is_token_uri(place: object) -> bool:
    if not isinstance(place, str | os.PathLike):
        raise InputError(
            f"A device key's place is a path or a pkcs11: URI, not {type(place).__name__}."
        )
    return str(place).lower().startswith("pkcs11:")


@dataclass(frozen=True)
class TokenUri:
    """`token` holds the attributes that choose the token; `label` and `id` choose its key."""

    module: str
    token: dict[str, str]
    label: str | None
    id: bytes | None
    pin_source: str | None

    @classmethod
    def parse(cls, text: str) -> "TokenUri":
        given = _attributes(text)
        words = {name: unquote(value) for name, value in given.items()}
        if words.get("type", "secret-key") != "secret-key":
            raise InputError("A device key is a secret key, so the URI's type is secret-key.")
        if not (words.get("object") or given.get("id")):
            raise InputError("The URI must name its key, as in pkcs11:token=NAME;object=LABEL.")
        if not (module := words.get("module-path") or os.environ.get(MODULE_VARIABLE)):
            raise InputError(
                "Name the token's library: end the URI with ?module-path=/PATH/TO/MODULE.so, or "
                f"set {MODULE_VARIABLE}."
            )
        if not Path(module).is_absolute():
            raise InputError(
                f"The token's library, in module-path or {MODULE_VARIABLE}, must be an absolute "
                "path. A relative one would run whatever code lies in the current folder."
            )
        return cls(
            module=module,
            token={name: words[name] for name in (*_TOKEN, *_SLOT) if name in words},
            label=words.get("object") or None,
            id=unquote_to_bytes(given.get("id", "")) or None,
            pin_source=given.get("pin-source"),
        )

    @property
    def key_name(self) -> str:
        return repr(self.label) if self.label else f"with the id {(self.id or b'').hex()}"

    def stored_pin(self) -> str | None:
        """The PIN in the file that `pin-source` names."""
        if self.pin_source is None:
            return None
        source = urlsplit(self.pin_source)
        if source.scheme not in ("", "file") or source.path.startswith("|"):
            raise InputError("The URI's pin-source must name a file.")
        return secret_line(Path(unquote(source.path)), "PIN")


def _attributes(text: str) -> dict[str, str]:
    if "pin-value" in text.lower():
        raise InputError(
            "A PIN in a URI ends up in logs and process lists. Take pin-value out, and give "
            f"{option('pin', '--pin-file')} or pin-source."
        )
    path, _, query = text.partition(":")[2].partition("?")
    found: dict[str, str] = {}
    for attribute in filter(None, [*path.split(";"), *query.split("&")]):
        name, equals, value = attribute.partition("=")
        if not equals or (name := name.strip().lower()) not in _KNOWN or name in found:
            raise InputError(
                "The URI has an attribute that is unknown, repeated or without a value. It may "
                f"have {', '.join(_KNOWN)}."
            )
        found[name] = value
    return found
