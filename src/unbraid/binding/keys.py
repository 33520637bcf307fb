"""The cryptography of a record: every key that comes from its secret. See docs/formats.md."""

import hashlib
import hmac
import struct
from dataclasses import dataclass
from functools import cached_property

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.hmac import HMAC

from unbraid.binding.factors import Factors, MacKey
from unbraid.support.errors import InputError

KEY_BYTES = 32
WRAP_OVERHEAD = 16
MAX_OWN_KEY_BYTES = 4096
DEVICE_CHECK_BYTES = 16

# RFC 9106's second recommended setting. It is part of the record format.
_ARGON2 = {"iterations": 3, "lanes": 4, "memory_cost": 64 * 1024}
# Each wrapping key is used once, so a fixed nonce is safe.
_NONCE = bytes(12)
_HASH = SHA256()


@dataclass(frozen=True, repr=False)
class KeySchedule:
    """What a record's salt and factors fix before its secret is known."""

    prefix: bytes
    salt: bytes
    stretched: bytes
    device_check: bytes = b""

    @classmethod
    def start(
        cls, version: int, fingerprint: bytes, salt: bytes, factors: Factors
    ) -> "KeySchedule":
        """For a record of this `version`. A device key is asked once."""
        prefix, device_key = b"unbraid/%d/" % version, factors.device_key
        hardened = _argon2id(factors.passphrase, salt) if factors.passphrase else b""
        message = prefix + b"stretch" + fingerprint + salt
        for field in (factors.context, hardened):
            message += struct.pack("<H", len(field)) + field
        if device_key is None:
            return cls(prefix, salt, hardened if version == 1 else hashlib.sha256(message).digest())
        if version < 3:
            return cls(prefix, salt, device_answer(device_key, message))
        # The question is public and the check comes from its answer alone, so neither a token's
        # log nor the record can test a passphrase.
        question = hashlib.sha256(prefix + b"device" + fingerprint + salt).digest()
        answer = device_answer(device_key, question)
        check = hmac.digest(answer, prefix + b"check", "sha256")[:DEVICE_CHECK_BYTES]
        return cls(prefix, salt, hmac.digest(answer, message, "sha256"), check)

    @property
    def rotation_seed(self) -> bytes:
        return self.prefix + b"rotation" + self.salt + self.stretched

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
        expansion.update(self.prefix + label + b"\x01")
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


def _argon2id(passphrase: bytes, salt: bytes) -> bytes:
    try:
        from cryptography.hazmat.primitives.kdf.argon2 import Argon2id

        stretch = Argon2id(salt=salt, length=KEY_BYTES, **_ARGON2)  # type: ignore[arg-type]
    except (ImportError, UnsupportedAlgorithm) as error:
        raise InputError(
            "A passphrase needs Argon2id, which this build of cryptography lacks. Install "
            "version 44 or later from PyPI, or one built on OpenSSL 3.2 or later."
        ) from error
    return stretch.derive(passphrase)


def device_answer(device_key: MacKey, message: bytes) -> bytes:
    """Its MAC of `message`, checked, since any object may stand for a device key."""
    digest: object = device_key.mac(message)
    if not isinstance(digest, bytes | bytearray) or len(digest) != KEY_BYTES:
        raise InputError("A device key's mac(message) must return the 32 bytes of HMAC-SHA256.")
    return bytes(digest)
