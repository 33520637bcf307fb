"""A device key that never leaves its PKCS#11 token.

No session or handle is kept between calls. A token that restarts hands out the same numbers again,
so a kept one could come to mean another key, or another token.
"""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

import pkcs11
from pkcs11 import Attribute, KeyType, Mechanism, MechanismFlag, ObjectClass, TokenFlag

from unbraid.binding.device_key import modules
from unbraid.binding.device_key.uri import TokenUri
from unbraid.support.errors import InputError, PinNeeded, option

_WRONG_PIN = "The token's PIN is wrong."
_GONE = "The token was removed or restarted during the call. Try again."
_NO_HMAC = "The token cannot do HMAC-SHA256 with this key."
_FAULTS = {
    pkcs11.PinIncorrect: _WRONG_PIN,
    pkcs11.PinInvalid: _WRONG_PIN,
    pkcs11.PinLenRange: _WRONG_PIN,
    pkcs11.PinLocked: "The token's PIN is locked. Its security officer can set a new one.",
    pkcs11.PinExpired: "The token's PIN has expired. Set a new one.",
    pkcs11.UserPinNotInitialized: "The token has no PIN. Give none, or set one first.",
    pkcs11.TokenWriteProtected: "The token is write-protected, so no key can be made in it.",
    pkcs11.DeviceMemory: "The token is full.",
    pkcs11.DeviceRemoved: _GONE,
    pkcs11.TokenNotPresent: _GONE,
    pkcs11.SessionClosed: _GONE,
    pkcs11.SessionHandleInvalid: _GONE,
    pkcs11.MechanismInvalid: _NO_HMAC,
    pkcs11.KeyTypeInconsistent: _NO_HMAC,
    pkcs11.KeySizeRange: _NO_HMAC,
}
_PIN_FLAGS = TokenFlag.LOGIN_REQUIRED | TokenFlag.USER_PIN_INITIALIZED


class TokenKey:
    """The secret key that `uri` names. With `create`, the token makes it first."""

    def __init__(self, uri: TokenUri, pin: str | None, *, create: bool) -> None:
        self._uri, self._pin, self._wanted_token = uri, pin, uri.token
        self._login_fault: str | None = None
        with self._session(writable=create) as session:
            if create:
                self._generate(session)
            self._key(session)
            # Another token of the same name may take its place, and has other keys.
            self._wanted_token = uri.token | {"serial": _described(session.token)["serial"]}

    def mac(self, message: bytes) -> bytes:
        with self._session() as session:
            return bytes(self._key(session).sign(message, mechanism=Mechanism.SHA256_HMAC))

    def _key(self, session: Any) -> Any:
        keys, name = self._matching(session), self._uri.key_name
        if not keys:
            if self._lacks_login(session):
                raise pkcs11.UserNotLoggedIn
            raise InputError(
                f"The token has no secret key {name}. Check the URI, or make one with "
                f"{option('DeviceKey.create', '`unbraid device-key`')}."
            )
        if len(keys) > 1:
            raise InputError(f"The token has several secret keys {name}. Add id= to the URI.")
        if keys[0][Attribute.EXTRACTABLE]:
            raise InputError(
                f"The token's key {name} is extractable, so it can be copied. Set its "
                "CKA_EXTRACTABLE to false, or make another."
            )
        if not hasattr(keys[0], "sign"):
            raise InputError(f"The token's key {name} is not allowed to sign.")
        return keys[0]

    def _generate(self, session: Any) -> None:
        if self._matching(session):
            raise InputError(
                f"The token already has a key {self._uri.key_name}. Replacing a device key would "
                "lose every record that needs it, so choose another name."
            )
        mechanisms = session.token.slot.get_mechanisms()
        if Mechanism.SHA256_HMAC not in mechanisms:
            raise InputError("The token cannot do HMAC-SHA256, which a device key needs.")
        if Mechanism.GENERIC_SECRET_KEY_GEN not in mechanisms:
            raise _cannot_generate("it lacks CKM_GENERIC_SECRET_KEY_GEN")
        try:
            session.generate_key(
                KeyType.GENERIC_SECRET,
                256,
                id=self._uri.id,
                label=self._uri.label,
                store=True,
                capabilities=MechanismFlag.SIGN,
                mechanism=Mechanism.GENERIC_SECRET_KEY_GEN,
                template={
                    Attribute.SENSITIVE: True,
                    Attribute.EXTRACTABLE: False,
                    # Only a login shows a private object.
                    Attribute.PRIVATE: _requires_pin(session.token) or self._logs_in(session.token),
                },
            )
        except pkcs11.PKCS11Error as error:
            if self._lacks_login(session):
                raise pkcs11.UserNotLoggedIn from None
            raise _cannot_generate(f"it answered {type(error).__name__}") from None

    def _matching(self, session: Any) -> list[Any]:
        names = {Attribute.LABEL: self._uri.label, Attribute.ID: self._uri.id}
        wanted = {attribute: name for attribute, name in names.items() if name}
        return list(session.get_objects({Attribute.CLASS: ObjectClass.SECRET_KEY, **wanted}))

    @contextmanager
    def _session(self, *, writable: bool = False) -> Iterator[Any]:
        """A login is the whole process's, so the host's is used and left, and ours is undone."""
        try:
            with modules.lock, ExitStack() as stack:
                token = _token(self._uri.module, self._wanted_token)
                session = stack.enter_context(token.open(rw=writable))
                if self._logs_in(token) and not _is_logged_in(session):
                    self._log_in(token, stack)
                yield session
        except pkcs11.UserNotLoggedIn:
            raise PinNeeded(
                f"The token needs its PIN; give {option('pin', '--pin-file')}."
            ) from None
        except pkcs11.PKCS11Error as error:
            raise InputError(_explained(error)) from None

    def _lacks_login(self, session: Any) -> bool:
        """Whether a PIN might have helped."""
        token = session.token
        has_pin = TokenFlag.USER_PIN_INITIALIZED in token.flags
        return has_pin and not self._logs_in(token) and not _is_logged_in(session)

    def _logs_in(self, token: Any) -> bool:
        if self._pin is None:
            return bool(token.flags & TokenFlag.PROTECTED_AUTHENTICATION_PATH)
        return bool(token.flags & _PIN_FLAGS)

    def _log_in(self, token: Any, until: ExitStack) -> None:
        """A few failures lock a token, so none is repeated and its last try is never spent."""
        if self._login_fault is not None:
            raise InputError(
                f"{self._login_fault} So that the token does not lock, the login is not tried "
                "again until the device key is opened anew."
            )
        if token.flags & TokenFlag.USER_PIN_FINAL_TRY:
            raise InputError(
                "One more wrong PIN would lock the token. Log in once with its own tool first."
            )
        pin = pkcs11.PROTECTED_AUTH if self._pin is None else self._pin
        try:
            until.enter_context(token.open(user_pin=pin))
        except pkcs11.UserAlreadyLoggedIn:
            pass
        except pkcs11.PKCS11Error as error:
            # Tokens do not all call a wrong PIN by its name, so any refusal may have been counted.
            if _explained(error) != _GONE:
                self._login_fault = _explained(error)
            raise


def _requires_pin(token: Any) -> bool:
    return bool(token.flags & _PIN_FLAGS == _PIN_FLAGS)


def _is_logged_in(session: Any) -> bool:
    """Only then does it see private objects. One is enough, and a token may hold thousands."""
    with closing(session.get_objects({Attribute.PRIVATE: True})) as private:
        return next(private, None) is not None


def _token(module: str, wanted: dict[str, str]) -> Any:
    present = modules.started(module).get_tokens(token_flags=TokenFlag.TOKEN_INITIALIZED)
    tokens = [token for token in present if wanted.items() <= _described(token).items()]
    if len(tokens) != 1:
        named = ", ".join(f"{name}={value}" for name, value in wanted.items()) or "the URI"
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


def _explained(error: Exception) -> str:
    # A module may never find a token again that it has lost, as SoftHSM does not.
    cure = "Check that it is present, and then start the program again."
    return _FAULTS.get(type(error), f"The token failed with {type(error).__name__}. {cure}")


def _cannot_generate(why: str) -> InputError:
    return InputError(
        f"The token cannot generate a generic secret key: {why}. With its own tool, make or import "
        "a key for HMAC-SHA256 that is not extractable, and name that in the URI."
    )
