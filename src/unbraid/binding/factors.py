"""What a record needs beside a sample, and which of them an enrolment or a record accepts."""

import unicodedata
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from unbraid.support.errors import InputError, WrongFactors, option

MAX_TEXT_BYTES = 1024

# For each of a record's flags: its factor in words, in Python and on the command line.
_NAMES = {
    "has_passphrase": ("a passphrase", "passphrase", "--passphrase-file"),
    "has_device_key": ("a device key", "device_key", "--device-key"),
    "has_context": ("a context", "context", "--context"),
}
_CURE_IN_PYTHON = """
    device = unbraid.DeviceKey.create("device.key")
    key, record = scheme.enroll(samples, device_key=device)
"""
_CURE_ON_COMMAND_LINE = """
    unbraid device-key device.key
    unbraid enroll ... --device-key device.key
"""


class MacKey(Protocol):
    """What `device_key=` takes: a `DeviceKey`, or anything else with this method."""

    def mac(self, message: bytes, /) -> bytes:
        """HMAC-SHA256 of `message` under a secret key."""


# False declines a device key knowingly. None only gives none.
DeviceKeyChoice = MacKey | Literal[False] | None


@dataclass(frozen=True, repr=False)
class Factors:
    """Text is in its stored form, and absent text is empty."""

    passphrase: bytes = b""
    device_key: MacKey | None = None
    context: bytes = b""
    declined_device_key: bool = False

    @classmethod
    def of(cls, passphrase: object, device_key: DeviceKeyChoice, context: object) -> "Factors":
        """From the arguments of `enroll` and `verify`."""
        key = None if device_key is False else device_key
        if key is not None and not callable(getattr(key, "mac", None)):
            raise InputError(
                "device_key must be a DeviceKey, or have its method mac(message); see "
                f"DeviceKey.from_bytes and DeviceKey.open. It is {type(key).__name__}."
            )
        return cls(
            passphrase=_encoded("passphrase", passphrase),
            device_key=key,
            context=_encoded("context", context),
            declined_device_key=device_key is False,
        )

    @property
    def flags(self) -> dict[str, Any]:
        """As a record's fields."""
        return {
            "has_passphrase": bool(self.passphrase),
            "has_device_key": self.device_key is not None,
            "has_context": bool(self.context),
        }

    def check_for_enrolment(self, *, rotated: bool) -> None:
        """Require a second factor or its knowing refusal. A context is public, and is neither."""
        protected = bool(self.passphrase) or self.device_key is not None
        if not rotated and (protected or not self.declined_device_key):
            raise InputError(
                "A scheme without the rotation takes no second factor, since a record would let "
                "the factors be attacked one at a time. To write a record that a thief can attack "
                f"offline, give {_declining()} and no factor."
            )
        if not (protected or self.declined_device_key):
            raise InputError(
                "A record needs a second factor. Without one, a thief can attack it offline, link "
                "it to its owner's other records, and open several with no sample. Make a device "
                f"key once, and enrol with it:{option(_CURE_IN_PYTHON, _CURE_ON_COMMAND_LINE)}"
                f"Or give {option('a passphrase', '--ask-passphrase or --passphrase-file')}. To go "
                f"without either, knowingly, give {_declining()}."
            )

    def check_against(self, record: object) -> None:
        """Say which factor is missing or needless. The record's header shows it to anybody.

        A needless one is never dropped: anybody can enrol their own finger without it, and put
        that record in the owner's place.
        """
        for flag, given in self.flags.items():
            what, *names = _NAMES[flag]
            if getattr(record, flag) and not given:
                raise WrongFactors(f"This record was enrolled with {what}; give {option(*names)}.")
            if given and not getattr(record, flag):
                cure = f" If you trust it, give {_declining()}." if flag == "has_device_key" else ""
                raise WrongFactors(
                    f"This record was enrolled without {what}, so none can match.{cure}"
                )


def _declining() -> str:
    return option("device_key=False", "--no-device-key")


def _encoded(name: str, text: object) -> bytes:
    if text is None:
        return b""
    if isinstance(text, str):
        # Keyboards differ in how they compose accents.
        text = unicodedata.normalize("NFC", text).encode(errors="surrogatepass")
    if not isinstance(text, bytes):
        raise InputError(f"{name} must be text or bytes, not {type(text).__name__}.")
    if not 0 < len(text) <= MAX_TEXT_BYTES:
        raise InputError(f"A {name} must have 1 to {MAX_TEXT_BYTES:,} bytes.")
    return text
