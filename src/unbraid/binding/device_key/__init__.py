"""A secret that is kept apart from the records, and makes stolen ones useless."""

import hmac
import os
import re
import secrets
import stat
from collections.abc import Callable
from functools import partial
from pathlib import Path

from unbraid.binding.device_key.uri import TokenUri, is_token_uri
from unbraid.support.errors import InputError, option, require_extra
from unbraid.support.files import PathLike, write_bytes

MIN_BYTES, MAX_BYTES = 32, 1024
# Hexadecimal, or 32 bytes or more in base 64, which has more capitals than a path.
_ENCODED_KEY = re.compile(r"[0-9a-f]{64,}\s*|(?=([^A-Z]*[A-Z]){6})[A-Za-z0-9+/_-]{40,}=*\s*")


class DeviceKey:
    """A key for `device_key=` in `Scheme.enroll` and `Scheme.verify`. Threads may share it.

    Make one with `from_bytes`, `open` or `create`. Any object with the method `mac` will do in
    its place, such as a client of a cloud key service.
    """

    def __init__(self, mac: Callable[[bytes], bytes]) -> None:
        self._mac = mac

    @classmethod
    def from_bytes(cls, secret: bytes) -> "DeviceKey":
        """The key whose `secret` is these 32 to 1,024 random bytes."""
        if not isinstance(secret, bytes | bytearray | memoryview):
            raise InputError(f"A device key is made from bytes, not from {type(secret).__name__}.")
        if not MIN_BYTES <= len(secret := bytes(secret)) <= MAX_BYTES:
            raise InputError(f"A device key must have {MIN_BYTES} to {MAX_BYTES:,} random bytes.")
        return cls(partial(hmac.digest, secret, digest="sha256"))

    @classmethod
    def open(cls, place: PathLike, *, pin: str | None = None) -> "DeviceKey":
        """The key at `place`: a file that only its owner can read, or a `pkcs11:` URI.

        `pin` is the token's. The URI may name a file that holds it instead, as `pin-source`. A
        token that has no PIN, or to which this process is logged in, needs none.
        """
        if is_token_uri(place):
            return cls._in_token(str(place), pin, create=False)
        _refuse_pin(pin)
        return cls._in_file(Path(place))

    @classmethod
    def create(cls, place: PathLike, *, pin: str | None = None) -> "DeviceKey":
        """A fresh key at `place`, with `pin` as in `open`. An existing key is never replaced.

        A token makes the key itself, and never gives it out.
        """
        if is_token_uri(place):
            return cls._in_token(str(place), pin, create=True)
        _refuse_pin(pin)
        if os.path.lexists(place):
            raise InputError(
                f"{place} already exists. Replacing a device key would lose every record that "
                "needs it, so choose another name."
            )
        write_bytes(place, secret := secrets.token_bytes(MIN_BYTES), private=True)
        return cls.from_bytes(secret)

    def mac(self, message: bytes) -> bytes:
        """HMAC-SHA256 of `message` under this key. Each enrolment and verification asks once."""
        return self._mac(message)

    def __repr__(self) -> str:
        return "<DeviceKey>"

    @classmethod
    def _in_file(cls, path: Path) -> "DeviceKey":
        try:
            # Not checked to be a plain file, so that a pipe can keep the key off the disk.
            with path.open("rb") as stream:
                mode, secret = os.fstat(stream.fileno()).st_mode, stream.read(MAX_BYTES + 1)
        except OSError as error:
            if _ENCODED_KEY.fullmatch(str(path)):
                raise InputError(
                    f"The device key cannot be read: {error.strerror}. Give its file's name, and "
                    "not the key itself. What was given is not shown, since it looks like a key."
                ) from None
            raise InputError(f"The device key {path} cannot be read: {error.strerror}.") from None
        if secret.startswith(b"UNBRAID"):
            raise InputError(f"{path} is a record or a scheme, not a device key.")
        if os.name == "posix" and stat.S_ISREG(mode) and mode & _forbidden_access(path):
            raise InputError(f"Others have access to the device key {path}. Run: chmod 600 {path}")
        return cls.from_bytes(secret)

    @classmethod
    def _in_token(cls, text: str, pin: str | None, *, create: bool) -> "DeviceKey":
        uri = TokenUri.parse(text)
        require_extra("pkcs11", "A device key in a token")
        from unbraid.binding.device_key.token import TokenKey

        if pin is not None and not isinstance(pin, str):
            raise InputError(f"pin must be text, not {type(pin).__name__}.")
        return cls(TokenKey(uri, uri.stored_pin() if pin is None else pin, create=create).mac)


def _forbidden_access(path: Path) -> int:
    """The permission bits that a key's file must not have."""
    others = stat.S_IRWXG | stat.S_IRWXO
    credentials = os.environ.get("CREDENTIALS_DIRECTORY")
    if credentials and path.resolve().is_relative_to(Path(credentials).resolve()):
        # systemd lets the service read by an access list, which the mode shows as the group's.
        return others & ~stat.S_IRGRP
    return others


def _refuse_pin(pin: str | None) -> None:
    if pin is not None:
        raise InputError(
            f"{option('pin', '--pin-file')} is for a pkcs11: URI; a device key in a file has none."
        )
