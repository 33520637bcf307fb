"""Binding keys to biometric samples, and getting them back."""

import hashlib
import hmac
import secrets
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from cryptography.exceptions import InvalidTag

from unbraid.binding.formats import scheme_v1
from unbraid.binding.formats.envelope import read_limited
from unbraid.binding.keys import KeySchedule, checked_key
from unbraid.binding.record import SALT_BYTES, Record, body_of
from unbraid.binding.rotation import normals
from unbraid.binding.traits import captures, fused
from unbraid.support.arrays import Reals
from unbraid.support.errors import InputError, NoMatch, UnbraidWarning, warn_of
from unbraid.support.files import PathLike, write_bytes

# In units of a calibration sample's whitened length.
_STRANGE_SAMPLE, _FARTHEST_SAMPLE = 3.0, 30.0


class Scheme:
    """A calibrated cryptosystem. It is public, holds no samples, and serves any number of people.

    Make one with `Scheme.fit`, `Scheme.load` or `Scheme.from_bytes`.
    """

    def __init__(self, data: bytes, name: str = "The data") -> None:
        self._parts = scheme_v1.unpack(data, name)
        self._data = bytes(data)

    @classmethod
    def fit(
        cls,
        X: Any,
        labels: Any = None,
        *,
        key_bits: int | None,
        groups: Any = None,
        transform: Any = None,
        **options: Any,
    ) -> "Scheme":
        """Calibrate on labelled samples of people that the embedding network did not train on.

        `X` has one row a sample, or maps each trait's name to such rows to fuse them. `labels`
        name each row's identity, and `groups` its person.
        `key_bits` is the length of the secret; None takes the longest within `max_frr`. Above
        `max_frr` false rejections there is a warning, and above one half an `InputError`.
        `transform` is "auto", a method's name, or a transform, fitted or not; the scheme keeps it.

        The other `options` are those of `unbraid calibrate`. `enroll_samples` is how many captures
        an enrolment will have. `gamma` is the raised cosine's roll-off: more hides more and carries
        less. `rotate=False, whiten=False` is the paper's plain scheme. `width` overrides the safe
        number of whitened directions. `hold_out` is a share of persons kept back for `assess`.
        `random_state` seeds the calibration.
        """
        from unbraid.studies.calibration import calibration

        result = calibration(X, labels, groups, transform, key_bits=key_bits, **options)
        warn_of(result.warnings)
        return cls(result.scheme.to_bytes())

    def enroll(
        self, samples: Any, *, key: bytes | None = None, passphrase: str | bytes | None = None
    ) -> tuple[bytes, Record]:
        """Bind a key to one vector, or to rows of repeat captures. Return the key and its record.

        Without `key`, the key is 32 fresh bytes. Either way it is worth at most `key_bits`,
        plus whatever the passphrase adds.
        """
        return self._enroll(samples, key, passphrase, secrets.token_bytes)

    def verify(
        self, record: Record, samples: Any, *, passphrase: str | bytes | None = None
    ) -> bytes:
        """The enrolled key, or `NoMatch`. Several captures match more often than one."""
        model, codec = self._parts.model, self._parts.codec
        self._check_record(record)
        coordinates = model.coordinates(self._whitened(captures(self._parts.traits, samples)))
        keys = KeySchedule.start(record.salt, passphrase)
        predicted = model.predicted(
            coordinates.mean(axis=0), len(coordinates), record.enrolled_samples
        )
        helper = np.frombuffer(record.helper, np.uint8).copy()
        digest = hashlib.sha256(body_of(record)).digest()
        for candidates in codec.candidates(helper, codec.rotated(predicted, keys.rotation_seed)):
            for secret in map(np.ndarray.tobytes, candidates):
                if hmac.compare_digest(keys.mac(secret, digest), record.mac):
                    return _key_of(record, keys, secret)
        raise NoMatch("The sample does not open this record.")

    def to_bytes(self) -> bytes:
        return self._data

    @classmethod
    def from_bytes(cls, data: bytes) -> "Scheme":
        return cls(data)

    def save(self, path: PathLike, overwrite: bool = False) -> None:
        """Write the scheme. Keep the file: no record opens without it."""
        write_bytes(path, self._data, overwrite=overwrite)

    @classmethod
    def load(cls, path: PathLike) -> "Scheme":
        return cls(read_limited(path, scheme_v1.MAX_BYTES), str(path))

    @property
    def key_bits(self) -> int:
        """The length of the secret behind each key. `assess` tells what it really protects."""
        return self._parts.codec.code.secret_bits

    @property
    def width(self) -> int:
        """How many coefficients a record binds."""
        return self._parts.model.width

    @property
    def gamma(self) -> float:
        return self._parts.codec.gamma

    @property
    def enroll_samples(self) -> int:
        """How many captures an enrolment should have."""
        return self._parts.enroll_samples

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
        return self._data[-scheme_v1.DIGEST_BYTES :]

    def __repr__(self) -> str:
        return f"<Scheme {self.fingerprint.hex()[:12]}: {self.key_bits} bits, width {self.width}>"

    def _enroll(
        self,
        samples: Any,
        key: bytes | None,
        passphrase: str | bytes | None,
        random_bytes: Callable[[int], bytes],
    ) -> tuple[bytes, Record]:
        """`enroll`, with a source of randomness that test vectors can fix."""
        codec = self._parts.codec
        own = None if key is None else checked_key(key)
        if passphrase is not None and not codec.rotate:
            raise InputError(
                "A passphrase needs a scheme with the rotation; without it, a record would let "
                "the two factors be attacked one at a time."
            )
        enrolled, count = self._enrolled(samples, random_bytes(32))
        keys = KeySchedule.start(random_bytes(SALT_BYTES), passphrase)
        drawn = np.frombuffer(random_bytes(-(-self.key_bits // 8)), np.uint8)
        bits = np.unpackbits(drawn, count=self.key_bits)
        secret = np.packbits(bits).tobytes()
        record = Record(
            fingerprint=self.fingerprint,
            salt=keys.salt,
            enrolled_samples=count,
            has_passphrase=passphrase is not None,
            helper=codec.hide(enrolled, codec.code.encode(bits), keys.rotation_seed).tobytes(),
            wrapped_key=b"" if own is None else keys.wrap(secret, own),
            mac=b"",
        )
        record = replace(record, mac=keys.mac(secret, hashlib.sha256(body_of(record)).digest()))
        return own or keys.fresh_key(secret), record

    def _enrolled(self, samples: Any, seed: bytes) -> tuple[Reals, int]:
        model = self._parts.model
        matrices = captures(self._parts.traits, samples)
        whitened = self._whitened(matrices)
        # Anybody could present what a failed extractor returns.
        if any(rows.shape[1] > 1 and (rows == rows[:, :1]).all(axis=1).any() for rows in matrices):
            raise InputError("A sample's features are all equal, so its extraction has failed.")
        if (distance := np.sqrt((whitened**2).mean(axis=1)).max()) > _FARTHEST_SAMPLE:
            raise InputError(
                "A sample lies far outside the calibration data. Use the same network and "
                "scaling for both."
            )
        if distance > _STRANGE_SAMPLE:
            warnings.warn(
                "A sample lies outside the calibration data, so this record may open for other "
                "people, or with no sample. Use the same sensor, network and scaling for both.",
                UnbraidWarning,
                stacklevel=4,
            )
        if (count := len(whitened)) < self.enroll_samples:
            warnings.warn(
                f"The scheme was calibrated for {self.enroll_samples} enrolment samples; with "
                f"{count}, more genuine probes will be rejected.",
                UnbraidWarning,
                stacklevel=4,
            )
        noise = normals(seed, (count + 1) * self.width).reshape(count + 1, -1)
        coordinates = model.coordinates(whitened, noise[1:])
        return model.enrolled(coordinates.mean(axis=0), count, noise[0]), count

    def _whitened(self, matrices: list[Reals]) -> Reals:
        whitened = self._parts.model.whitened(fused(self._parts.traits, matrices))
        if not (np.abs(whitened) < 1e150).all():
            raise InputError("A sample's values are too large for this scheme.")
        return whitened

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


def _key_of(record: Record, keys: KeySchedule, secret: bytes) -> bytes:
    if not record.wrapped_key:
        return keys.fresh_key(secret)
    try:
        return keys.unwrap(secret, record.wrapped_key)
    except InvalidTag:
        raise NoMatch("The sample does not open this record.") from None
