"""A device key that never leaves its PKCS#11 token."""

import hmac
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import pkcs11
from pkcs11 import Attribute, KeyType, Mechanism, MechanismFlag, ObjectClass

from unbraid.binding.device_key.uri import TokenUri
from unbraid.support.errors import InputError, option

# python-pkcs11 starts a module without its locking, so one call runs at a time.
_lock = threading.RLock()
# A login belongs to the whole process, so all keys of a token share one session and its PIN.
_sessions: dict[tuple[str, int], tuple[Any, str]] = {}
# The process that started each module. A forked child must start it again.
_starters: dict[str, int] = {}

_PIN_FAULTS = {
    pkcs11.PinIncorrect: "The token's PIN is wrong.",
    pkcs11.PinInvalid: "The token's PIN is wrong.",
    pkcs11.PinLenRange: "The token's PIN is wrong.",
    pkcs11.PinLocked: "The token's PIN is locked. Its security officer can set a new one.",
    pkcs11.PinExpired: "The token's PIN has expired. Set a new one.",
}

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


class TokenKey:
    """The secret key that `uri` names. With `create`, the token makes it first."""

    def __init__(self, uri: TokenUri, pin: str | None, *, create: bool) -> None:
        self._uri, self._pin = uri, pin
        with _lock, _explained():
            if create:
                self._generate()
            self._connect()

    def mac(self, message: bytes) -> bytes:
        with _lock, _explained():
            if self._process == os.getpid():
                with suppress(pkcs11.PKCS11Error):
                    return self._sign(message)
            # A token that was pulled and put back, or a fork, needs a new session.
            self._connect()
            return self._sign(message)

    def _sign(self, message: bytes) -> bytes:
        if not hasattr(self._key, "sign"):
            raise InputError(f"The token's key {self._uri.key_name} is not allowed to sign.")
        return bytes(self._key.sign(message, mechanism=Mechanism.SHA256_HMAC))

    def _connect(self) -> None:
        keys = self._matching(self._session())
        if len(keys) != 1:
            raise InputError(
                f"The token has several secret keys {self._uri.key_name}. Add id= to the URI."
                if keys
                else f"The token has no secret key {self._uri.key_name}. Check the URI, or make "
                f"one with {option('DeviceKey.create', '`unbraid device-key`')}."
            )
        self._key, self._process = keys[0], os.getpid()

    def _generate(self) -> None:
        session = self._session()
        if self._matching(session):
            raise InputError(
                f"The token already has a key {self._uri.key_name}. Replacing a device key would "
                "lose every record that needs it, so choose another name."
            )
        session.generate_key(
            KeyType.GENERIC_SECRET,
            256,
            id=self._uri.id,
            label=self._uri.label,
            store=True,
            capabilities=MechanismFlag.SIGN,
            mechanism=Mechanism.GENERIC_SECRET_KEY_GEN,
            template={Attribute.SENSITIVE: True, Attribute.EXTRACTABLE: False},
        )

    def _matching(self, session: Any) -> list[Any]:
        names = {Attribute.LABEL: self._uri.label, Attribute.ID: self._uri.id}
        wanted = {attribute: name for attribute, name in names.items() if name}
        return list(session.get_objects({Attribute.CLASS: ObjectClass.SECRET_KEY, **wanted}))

    def _session(self) -> Any:
        token = _token(self._uri)
        if self._pin is None:
            raise InputError(f"The token needs its PIN; give {option('pin', '--pin-file')}.")
        place = self._uri.module, token.slot.slot_id
        if place in _sessions and _is_alive(_sessions[place][0]):
            session, pin = _sessions[place]
            if not hmac.compare_digest(pin.encode(), self._pin.encode()):
                raise pkcs11.PinIncorrect
            return session
        if place in _sessions:
            with suppress(pkcs11.PKCS11Error):
                _sessions.pop(place)[0].close()
        writable = not token.flags & pkcs11.TokenFlag.WRITE_PROTECTED
        try:
            session = token.open(rw=writable, user_pin=self._pin)
        except tuple(_PIN_FAULTS):
            # Forgotten, so that retries cannot lock the token.
            self._pin = None
            raise
        _sessions[place] = session, self._pin
        return session


def _is_alive(session: Any) -> bool:
    """Whether it is still logged in: only then does it see private objects."""
    with suppress(pkcs11.PKCS11Error):
        return bool(list(session.get_objects({Attribute.PRIVATE: True})))
    return False


def _token(uri: TokenUri) -> Any:
    try:
        library = pkcs11.lib(uri.module)
    except (pkcs11.PKCS11Error, RuntimeError, OSError) as error:
        raise InputError(f"The PKCS#11 module {uri.module} cannot be started.") from error
    if _starters.setdefault(uri.module, os.getpid()) != os.getpid():
        library.reinitialize()
        _starters[uri.module] = os.getpid()
        for place in [place for place in _sessions if place[0] == uri.module]:
            del _sessions[place]
    present = library.get_tokens(token_flags=pkcs11.TokenFlag.TOKEN_INITIALIZED)
    tokens = [token for token in present if uri.token.items() <= _described(token).items()]
    if len(tokens) != 1:
        named = ", ".join(f"{name}={value}" for name, value in uri.token.items()) or "the URI"
        raise InputError(
            f"Several tokens match {named}. Add token= or serial= to the URI."
            if tokens
            else f"No token that matches {named} is present. Plug it in, or check the URI."
        )
    return tokens[0]


def _described(token: Any) -> dict[str, str]:
    """In the words of a URI."""
    return {
        "token": token.label,
        "manufacturer": token.manufacturer_id,
        "serial": token.serial.decode(errors="replace").strip(),
        "model": token.model,
        "slot-id": str(token.slot.slot_id),
        "slot-description": token.slot.slot_description,
        "slot-manufacturer": token.slot.manufacturer_id,
    }


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except pkcs11.PKCS11Error as error:
        usual = f"The token failed with {type(error).__name__}. It must do HMAC-SHA256."
        raise InputError(_PIN_FAULTS.get(type(error), usual)) from None
