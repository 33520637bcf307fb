"""Binding keys to biometric samples, and getting them back."""

import secrets
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from unbraid.binding.factors import DeviceKeyChoice, Factors
from unbraid.binding.formats import schemes
from unbraid.binding.formats.blocks import MAX_BYTES
from unbraid.binding.formats.envelope import read_limited
from unbraid.binding.front_ends.base import Probe, all_of, usable_of
from unbraid.binding.keys import KeySchedule, checked_key
from unbraid.binding.record import Record
from unbraid.binding.recovery import make_record, opens, recovered_key
from unbraid.support.errors import BadCapture, InputError, warn, warn_of
from unbraid.support.files import PathLike, write_bytes
from unbraid.support.text import counted


class Scheme:
    """A calibrated cryptosystem. It is public, holds no samples, and serves any number of people.

    Make one with `Scheme.fit`, `Scheme.load` or `Scheme.from_bytes`. Threads may share it.
    """

    def __init__(
        self, data: bytes, name: str = "The data", extractor: Any = None, folder: Path = Path()
    ) -> None:
        parts = schemes.unpack(data, name)
        self._parts = replace(parts, front=parts.front.with_extractor(extractor, folder))
        self._data = bytes(data)

    @classmethod
    def fit(
        cls,
        X: Any,
        labels: Any = None,
        *,
        key_bits: int | None,
        groups: Any = None,
        sessions: Any = None,
        enroll_session: Any = None,
        split: Any = None,
        transform: Any = None,
        extractor: Any = None,
        max_frr: float = 0.1,
        enroll_samples: int = 3,
        probe_samples: int = 1,
        hold_out: float = 0.0,
        gamma: float = 0.2,
        width: int | None = None,
        rotate: bool = True,
        whiten: bool = True,
        sensor: str | None = None,
        allow_weak: bool = False,
        random_state: int = 0,
    ) -> "Scheme":
        """Calibrate on labelled samples of people that the embedding network did not train on.

        Args:
            X: One row a sample, or each trait's name with such rows to fuse them. With an
                `extractor`, these and all later samples are pictures.
            labels: Each sample's identity.
            key_bits: The length of the secret; None takes the longest within `max_frr`.
            groups: Each sample's person, where one has several identities.
            sessions: Each sample's sitting. Rates are then measured across sittings.
            enroll_session: The session to enrol in; by default each identity's first.
            split: Says of each sample whether it is for "train" or for "test", as in `audit`.
            transform: "auto", a method's name, or a transform, fitted or not. The scheme keeps it.
            extractor: "finger-vein", "palm", a model's path, what `load_extractor` returned, or an
                object of your own with `name` and `embed(pictures)`.
            max_frr: Above this share of false rejections there is a warning. Above one half there
                is an `InputError`.
            enroll_samples: How many captures an enrolment will have.
            probe_samples: How many captures a verification will have.
            hold_out: A share of the persons to keep back for `assess`.
            gamma: The raised cosine's roll-off: more hides more and carries less.
            width: Overrides the safe number of whitened directions.
            rotate: Whether each record has a rotation of its own.
            whiten: Whether features are whitened. Without either, it is the paper's plain scheme.
            sensor: Overrides what "finger-vein" settles, in words such as "upright,dark".
            allow_weak: Go on even if under a quarter of the key's bits are protected.
            random_state: Seeds the calibration.
        """
        # Every keyword goes on as it is. They are spelled out above so that editors show them.
        options = {name: x for name, x in locals().items() if name not in ("cls", "X", "labels")}
        from unbraid.studies.calibration import calibration

        result = calibration(X, labels, **options)
        warn_of(result.warnings)
        return cls(result.scheme.to_bytes(), extractor=result.scheme._parts.front.network)

    def check(self, picture: Any) -> None:
        """Raise `BadCapture` if enrolment would refuse this one capture. It needs no record.

        Whether several captures agree is left to `enroll`. A scheme of embeddings takes one sample.
        """
        front = self._parts.front
        if len(captures := front.read(picture)) != 1:
            raise InputError(f"Check one capture at a time, not {len(captures):,}.")
        # The seed only gives noise to a vector that is thrown away.
        front.enrolment(all_of(captures), seed=bytes(32))

    def enroll(
        self,
        samples: Any,
        *,
        key: bytes | None = None,
        passphrase: str | bytes | None = None,
        device_key: DeviceKeyChoice = None,
        context: str | bytes | None = None,
    ) -> tuple[bytes, Record]:
        """Bind a key to `samples`: one vector, rows of repeat captures, or pictures.

        Returns the key and its record, or raises `BadCapture`. Without `key`, the key is 32 fresh
        bytes. Either way it is worth at most `key_bits`, plus whatever a `passphrase` adds.
        A record needs a `device_key`, without which it is of no use, or a `passphrase`;
        `device_key=False` knowingly goes without. `context`, such as the user's name, must be given
        again to verify, so that records cannot be exchanged.
        """
        return self._enroll(samples, key, passphrase, secrets.token_bytes, device_key, context)

    def verify(
        self,
        record: Record,
        samples: Any,
        *,
        passphrase: str | bytes | None = None,
        device_key: DeviceKeyChoice = None,
        context: str | bytes | None = None,
    ) -> bytes:
        """The key of `record`, or `NoMatch`. Several captures in `samples` match more often.

        `passphrase`, `device_key` and `context` are those of the enrolment. A picture that shows
        nothing raises `BadCapture`, before the device key is used.
        """
        self._check_record(record)
        probe = self._probe(samples)
        return self._open(
            record, probe, passphrase=passphrase, device_key=device_key, context=context
        )

    def to_bytes(self) -> bytes:
        """The scheme as it is stored."""
        return self._data

    @classmethod
    def from_bytes(cls, data: bytes, *, extractor: Any = None) -> "Scheme":
        """The scheme in `data`, with `extractor` as in `load`."""
        return cls(data, extractor=extractor)

    def save(self, path: PathLike, overwrite: bool = False) -> None:
        """Write to `path`, replacing a file only with `overwrite`. No record opens without it."""
        write_bytes(path, self._data, overwrite=overwrite)

    @classmethod
    def load(cls, path: PathLike, *, extractor: Any = None) -> "Scheme":
        """The scheme in the file at `path`.

        A model that it was calibrated with is looked for beside it, unless `extractor` gives the
        model or its path. Any other model is refused.
        """
        data = read_limited(path, MAX_BYTES)
        return cls(data, str(path), extractor, Path(path).absolute().parent)

    @property
    def key_bits(self) -> int:
        """The length of the secret behind each key. `assess` tells what it really protects."""
        return self._parts.codec.code.secret_bits

    @property
    def width(self) -> int:
        """How many coefficients a record binds."""
        return self._parts.front.model.width

    @property
    def gamma(self) -> float:
        """The raised cosine's roll-off."""
        return self._parts.codec.gamma

    @property
    def enroll_samples(self) -> int:
        """How many captures an enrolment should have."""
        return self._parts.enroll_samples

    @property
    def probe_samples(self) -> int:
        """How many captures a verification should have."""
        return self._parts.probe_samples

    @property
    def extractor(self) -> str | None:
        """If the scheme takes pictures, "finger-vein", "palm" or the name of its model."""
        return self._parts.front.extractor

    @property
    def traits(self) -> tuple[str, ...]:
        """The names of the fused traits; empty if the scheme was fitted on one bare array."""
        return tuple(trait.name for trait in self._parts.front.traits if trait.name)

    @property
    def expected_frr(self) -> dict[int, float]:
        """Calibration's false-rejection rate at this key length and some others."""
        return self._parts.expected_frr

    @property
    def fingerprint(self) -> bytes:
        """The SHA-256 that ends the scheme's file, and that each of its records names."""
        return self._data[-schemes.DIGEST_BYTES :]

    def __repr__(self) -> str:
        return f"<Scheme {self.fingerprint.hex()[:12]}: {self.key_bits} bits, width {self.width}>"

    def _enroll(
        self,
        samples: Any,
        key: bytes | None,
        passphrase: str | bytes | None,
        random_bytes: Callable[[int], bytes],
        device_key: DeviceKeyChoice = None,
        context: str | bytes | None = None,
    ) -> tuple[bytes, Record]:
        """`enroll`, with a source of randomness that test vectors can fix."""
        self._check_can_enrol()
        front, codec = self._parts.front, self._parts.codec
        factors = Factors.of(passphrase, device_key, context)
        factors.check_for_enrolment(rotated=codec.rotate)
        own_key = None if key is None else checked_key(key)

        captures = all_of(front.read(samples))
        enrolment = front.enrolment(captures, seed=random_bytes(32))
        key, record, keys = make_record(
            codec, self.fingerprint, enrolment, own_key, factors, random_bytes
        )
        opens_record = partial(opens, codec, record, keys)
        weak = enrolment.try_own_captures(codec, opens_record, singly=self.probe_samples == 1)
        lacking = _too_few(enrolment.count, self.enroll_samples, "enrolment")
        _warn([*enrolment.warnings, *weak, *lacking])
        return key, record

    def _check_can_enrol(self) -> None:
        reason, sensor = self._parts.retired, self._parts.front.sensor
        if reason is None and sensor is not None and sensor.follows_old_outline:
            reason = "Its model was trained on the old outline, which can follow a sensor's housing"
        if reason is not None:
            raise InputError(
                f"This scheme no longer enrols, since strangers could open its records. {reason}. "
                "Calibrate a new scheme. The records of this one still open."
            )

    def _probe(self, samples: Any) -> Probe:
        """Read and check the captures of one attempt. No factor is used yet."""
        front = self._parts.front
        captures = front.read(samples)
        faults = [each for each in captures if isinstance(each, BadCapture)]
        if len(faults) == len(captures):
            raise faults[0]
        probe = front.probe(usable_of(captures))
        left_out = [f"{fault} It was left out." for fault in faults]
        _warn([*left_out, *_too_few(probe.count, self.probe_samples, "probe")])
        return probe

    def _open(
        self,
        record: Record,
        probe: Probe,
        *,
        passphrase: str | bytes | None = None,
        device_key: DeviceKeyChoice = None,
        context: str | bytes | None = None,
    ) -> bytes:
        """The rest of `verify`. One probe may meet several records."""
        self._check_record(record)
        factors = Factors.of(passphrase, device_key, context)
        factors.check_against(record)
        keys = KeySchedule.start(record.version, self.fingerprint, record.salt, factors)
        return recovered_key(self._parts.codec, record, keys, probe.search(record.enrolled_samples))

    def _check_record(self, record: object) -> None:
        if not isinstance(record, Record):
            raise InputError(
                f"record must be a Record, not {type(record).__name__}; see Record.from_bytes."
            )
        if record.fingerprint != self.fingerprint or len(record.helper) != self.width:
            raise InputError(
                "This record was made with another scheme, or is damaged: it names "
                f"{record.fingerprint.hex()[:12]}, and this is {self.fingerprint.hex()[:12]}."
            )


def _too_few(count: int, wanted: int, purpose: str) -> list[str]:
    if count >= wanted:
        return []
    return [
        f"The scheme was calibrated for {counted(wanted, f'{purpose} sample')}; with {count}, more "
        "genuine probes will be rejected."
    ]


def _warn(messages: Iterable[str]) -> None:
    """On behalf of the caller of `enroll` or `verify`."""
    for message in messages:
        warn(message, stacklevel=4)
