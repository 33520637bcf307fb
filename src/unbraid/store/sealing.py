"""The cryptography of a store: wrapped secrets and recovery codes. See docs/formats.md."""

import base64
import hmac
import re
import secrets

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

from unbraid.binding.factors import Factors, MacKey
from unbraid.binding.keys import device_answer
from unbraid.store.tables import encoded
from unbraid.support.errors import InputError, WrongFactors

SALT_BYTES, _CODE_BYTES = 32, 16
# Crockford's base 32, which has no letters that handwriting confuses with digits.
_ALPHABET = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
_FROM_BASE_32 = str.maketrans("ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", _ALPHABET, "=")
_MISREADINGS = str.maketrans("OILU", "011V")
# Each wrapping key is used once, so a fixed nonce is safe.
_NONCE = bytes(12)


def derived(key: bytes, label: bytes, user: str) -> bytes:
    """32 bytes that belong to this key, purpose and user."""
    return hmac.digest(key, b"unbraid/store/1/" + label + b"/" + encoded(user), "sha256")


class Wrapper:
    """A device key, as one store uses it. `check` tells it from any other, and is public."""

    def __init__(self, device_key: MacKey, store_salt: bytes) -> None:
        if Factors.of(None, device_key, None).device_key is None:
            raise InputError("A store needs a device key. See DeviceKey.create.")
        self._device_key, self._store_salt = device_key, store_salt
        self.check = self._ask(store_salt, b"check", "")

    def wrap(self, secret: bytes, user: str, record: bytes) -> bytes:
        salt = secrets.token_bytes(SALT_BYTES)
        key = self._ask(salt, b"wrap", user)
        # One wrong answer would lose the record for good, so the question is put twice.
        self._require_same(key, self._ask(salt, b"wrap", user))
        return salt + ChaCha20Poly1305(key).encrypt(_NONCE, secret, record)

    def unwrap(self, wrapped: bytes, user: str, record: bytes) -> bytes | None:
        """The secret, or None if the row was altered or is another user's."""
        key = self._ask(wrapped[:SALT_BYTES], b"wrap", user)
        if (secret := unsealed(key, wrapped[SALT_BYTES:], record)) is None:
            # The row takes the blame only once the device key is cleared of it.
            self._require_same(key, self._ask(wrapped[:SALT_BYTES], b"wrap", user))
            self.confirm()
        return secret

    def confirm(self) -> None:
        """Refuse a token or a service that has come to answer as another key."""
        self._require_same(self.check, self._ask(self._store_salt, b"check", ""))

    def _ask(self, salt: bytes, label: bytes, user: str) -> bytes:
        return device_answer(self._device_key, derived(salt, label, user))

    @staticmethod
    def _require_same(first: bytes, second: bytes) -> None:
        if not hmac.compare_digest(first, second):
            raise InputError("The device key has changed its answers. Check its token or service.")


def new_recovery(key: bytes, user: str) -> tuple[str, bytes]:
    """A fresh code, as it is written down, and `key` wrapped under it."""
    code = base64.b32encode(secrets.token_bytes(_CODE_BYTES)).decode().translate(_FROM_BASE_32)
    cipher = ChaCha20Poly1305(recovery_key(code, user))
    return "-".join(re.findall(".{4,6}$|.{4}", code)), cipher.encrypt(_NONCE, key, None)


def recovery_key(code: str, user: str) -> bytes:
    """Case, spaces, dashes, and letters that were taken for digits do not matter."""
    plain = re.sub(r"\W", "", code).upper().translate(_MISREADINGS) if isinstance(code, str) else ""
    if not re.fullmatch(f"[{_ALPHABET}]{{26}}", plain):
        raise WrongFactors("A recovery code is text of 26 letters and digits.")
    return derived(plain.encode(), b"recovery", user)


def unsealed(key: bytes, sealed: bytes, record: bytes = b"") -> bytes | None:
    try:
        return ChaCha20Poly1305(key).decrypt(_NONCE, sealed, record)
    except InvalidTag:
        return None
