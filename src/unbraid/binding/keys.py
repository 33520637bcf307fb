"""The cryptography of a record: every key that comes from its secret. See docs/formats.md."""

import unicodedata
from dataclasses import dataclass
from functools import cached_property

from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.hmac import HMAC
from cryptography.hazmat.primitives.kdf.argon2 import Argon2id

from unbraid.support.errors import InputError

KEY_BYTES = 32
WRAP_OVERHEAD = 16
MAX_OWN_KEY_BYTES = 4096
MAX_PASSPHRASE_BYTES = 1024

# RFC 9106's second recommended setting. It is part of version 1 of the record format.
_ARGON2 = {"iterations": 3, "lanes": 4, "memory_cost": 64 * 1024}
# Each wrapping key is used once, so a fixed nonce is safe.
_NONCE = bytes(12)
_HASH = SHA256()


@dataclass(frozen=True, repr=False)
class KeySchedule:
    """What a record's salt and passphrase fix before its secret is known."""

    salt: bytes
    stretched: bytes

    @classmethod
    def start(cls, salt: bytes, passphrase: str | bytes | None) -> "KeySchedule":
        if passphrase is None:
            return cls(salt, b"")
        stretch = Argon2id(salt=salt, length=KEY_BYTES, **_ARGON2)  # type: ignore[arg-type]
        return cls(salt, stretch.derive(_encoded(passphrase)))

    @property
    def rotation_seed(self) -> bytes:
        return b"unbraid/1/rotation" + self.salt + self.stretched

    def mac(self, secret: bytes, body_digest: bytes) -> bytes:
        """HKDF's expansion is an HMAC of its label, so the label can carry the message."""
        return self._derive(secret, b"mac" + body_digest)

    def fresh_key(self, secret: bytes) -> bytes:
        return self._derive(secret, b"key")

    def wrap(self, secret: bytes, key: bytes) -> bytes:
        return ChaCha20Poly1305(self._derive(secret, b"wrap")).encrypt(_NONCE, key, None)

    def unwrap(self, secret: bytes, wrapped: bytes) -> bytes:
        return ChaCha20Poly1305(self._derive(secret, b"wrap")).decrypt(_NONCE, wrapped, None)

    def _derive(self, secret: bytes, label: bytes) -> bytes:
        """HKDF-SHA256 (RFC 5869) for one block, spelled out because it runs for every candidate."""
        extraction = self._extraction.copy()
        extraction.update(secret + self.stretched)
        expansion = HMAC(extraction.finalize(), _HASH)
        expansion.update(b"unbraid/1/" + label + b"\x01")
        return expansion.finalize()

    @cached_property
    def _extraction(self) -> HMAC:
        return HMAC(self.salt, _HASH)


def checked_key(key: object) -> bytes:
    """A user's own key, as bytes."""
    if not isinstance(key, bytes | bytearray | memoryview):
        raise InputError(f"key must be bytes, not {type(key).__name__}.")
    if not 0 < len(own := bytes(key)) <= MAX_OWN_KEY_BYTES:
        raise InputError(f"A key to wrap must have 1 to {MAX_OWN_KEY_BYTES:,} bytes.")
    return own


def _encoded(passphrase: object) -> bytes:
    if isinstance(passphrase, str):
        # Keyboards differ in how they compose accents.
        passphrase = unicodedata.normalize("NFC", passphrase).encode(errors="surrogatepass")
    if not isinstance(passphrase, bytes):
        raise InputError(f"passphrase must be text or bytes, not {type(passphrase).__name__}.")
    if not 0 < len(passphrase) <= MAX_PASSPHRASE_BYTES:
        raise InputError(f"A passphrase must have 1 to {MAX_PASSPHRASE_BYTES:,} bytes.")
    return passphrase
