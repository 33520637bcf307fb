"""Binding keys to biometric samples, and getting them back."""

import secrets
import warnings
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from unbraid.binding.factors import DeviceKeyChoice, Factors
from unbraid.binding.formats import schemes
from unbraid.binding.formats.envelope import read_limited
from unbraid.binding.front_ends.embeddings import Embeddings
from unbraid.binding.keys import KeySchedule, checked_key
from unbraid.binding.record import Record
from unbraid.binding.recovery import make_record, recovered_key, try_own_captures
from unbraid.imaging.models.extractor import FINGER_VEIN, ModelExtractor
from unbraid.imaging.pictures import is_pictures
from unbraid.support.errors import InputError, UnbraidWarning, option, warn_of
from unbraid.support.files import PathLike, write_bytes
from unbraid.support.text import counted


class Scheme:
    """A calibrated cryptosystem. It is public, holds no samples, and serves any number of people.

    Make one with `Scheme.fit`, `Scheme.load` or `Scheme.from_bytes`. Threads may share it.
    """

    def __init__(self, data: bytes, name: str = "The data", extractor: Any = None) -> None:
        self._parts, self._version = schemes.unpack(data, name)
        self._data, self._given_extractor, self._folder = bytes(data), extractor, Path()
        if extractor is not None:
            self._model_extractor  # noqa: B018  The wrong one is refused at once.

    @classmethod
    def fit(
        cls,
        X: Any,
        labels: Any = None,
        *,
        key_bits: int | None,
        groups: Any = None,
        transform: Any = None,
        extractor: Any = None,
        **options: Any,
    ) -> "Scheme":
        """Calibrate on labelled samples of people that the embedding network did not train on.

        `X` has one row a sample, or maps each trait's name to such rows to fuse them. `labels`
        name each row's identity, and `groups` its person.
        `key_bits` is the length of the secret; None takes the longest within `max_frr`. Above
        `max_frr` false rejections there is a warning, and above one half an `InputError`.
        `transform` is "auto", a method's name, or a transform, fitted or not; the scheme keeps it.
        With `extractor`, `X` and all later samples are pictures. It is "finger-vein", a model's
        path, or what `load_extractor` returned.

        The other `options` are those of `unbraid calibrate`. `enroll_samples` is how many captures
        an enrolment will have, and `probe_samples` a verification. `sensor` overrides what
        "finger-vein" settles. `sessions`, `enroll_session` and `split` are as in `audit`.
        `gamma` is the raised cosine's roll-off: more hides more and carries
        less. `rotate=False, whiten=False` is the paper's plain scheme. `width` overrides the safe
        number of whitened directions. `hold_out` is a share of persons kept back for `assess`.
        `random_state` seeds the calibration.
        """
        from unbraid.studies.calibration import calibration

        result = calibration(X, labels, groups, transform, extractor, key_bits=key_bits, **options)
        warn_of(result.warnings)
        return cls(result.scheme.to_bytes(), extractor=result.scheme._given_extractor)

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
        factors = Factors.of(passphrase, device_key, context)
        probe = self._parts.front.probe(
            self._inputs(samples, probing=True), record.enrolled_samples
        )
        factors.check_against(record)
        _warn([*probe.doubts, *_too_few(probe.count, self.probe_samples, "probe")], 3)
        keys = KeySchedule.start(record.version, self.fingerprint, record.salt, factors)
        return recovered_key(self._parts.codec, record, keys, probe.search)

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
        scheme = cls(read_limited(path, schemes.MAX_BYTES), str(path), extractor)
        scheme._folder = Path(path).absolute().parent
        return scheme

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
        """If the scheme takes pictures, "finger-vein" or the name of its model's file."""
        return self._parts.extractor

    @property
    def traits(self) -> tuple[str, ...]:
        """The names of the fused traits; empty if the scheme was fitted on one bare array."""
        return tuple(trait.name for trait in self._parts.traits if trait.name)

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
        codec, factors = self._parts.codec, Factors.of(passphrase, device_key, context)
        own = None if key is None else checked_key(key)
        factors.check_for_enrolment(rotated=codec.rotate)
        enrolment = self._parts.front.enrolment(self._inputs(samples), random_bytes(32), codec)
        key, record, keys = make_record(
            codec, self.fingerprint, enrolment, own, factors, random_bytes
        )
        failed = try_own_captures(codec, record, keys, enrolment, singly=self.probe_samples == 1)
        lacking = _too_few(enrolment.count, self.enroll_samples, "enrolment")
        _warn([*enrolment.doubts, *failed, *lacking], 4)
        return key, record

    def _inputs(self, samples: Any, *, probing: bool = False) -> Any:
        """What the front end takes."""
        if self.extractor is None and is_pictures(samples) and not _may_be_rows(samples):
            raise InputError(
                "This scheme takes embeddings, not pictures. For pictures, calibrate one with "
                f"{option('extractor')}."
            )
        model = self._model_extractor
        return samples if model is None else model.embed_captures(samples, probing=probing)

    @cached_property
    def _model_extractor(self) -> ModelExtractor | None:
        front, given = self._parts.front, self._given_extractor
        if isinstance(front, Embeddings) and front.extractor is not None:
            from unbraid.imaging.models.opening import reopen

            return reopen(front.extractor, given, self._folder)
        if given is not None and (self.extractor, getattr(given, "name", given)) != 2 * (
            FINGER_VEIN,
        ):
            raise InputError(
                f"This scheme was calibrated with {self.extractor or 'no extractor'}, and takes no "
                "other."
            )
        return None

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


def _may_be_rows(samples: Any) -> bool:
    """Arrays of any shape, which the front end explains better."""
    first = samples[0] if isinstance(samples, list | tuple) else samples
    return hasattr(first, "dtype") and getattr(first.dtype, "kind", "f") != "O"


def _too_few(count: int, wanted: int, purpose: str) -> list[str]:
    if count >= wanted:
        return []
    return [
        f"The scheme was calibrated for {counted(wanted, f'{purpose} sample')}; with {count}, more "
        "genuine probes will be rejected."
    ]


def _warn(doubts: Iterable[str], stacklevel: int) -> None:
    for doubt in doubts:
        warnings.warn(doubt, UnbraidWarning, stacklevel=stacklevel)
