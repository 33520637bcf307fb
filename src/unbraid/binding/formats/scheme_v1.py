"""Version 1 of the scheme."""

import hashlib
import io
import json
import struct
from typing import Any

import numpy as np

from unbraid.binding import limits
from unbraid.binding.codec import Codec
from unbraid.binding.features import KNOT_TARGETS, FeatureModel
from unbraid.binding.formats import envelope
from unbraid.binding.parts import ROW_DIGEST_BYTES, Parts
from unbraid.binding.traits import Trait
from unbraid.coding.polar import MAX_SYMBOL_BITS, PolarCode
from unbraid.support.arrays import Reals
from unbraid.support.checks import real_number, whole_number
from unbraid.support.errors import InputError
from unbraid.transforms.stored import StoredTransform

MAX_BYTES = 2**30
DIGEST_BYTES = 32

_START = struct.Struct("<8sHI")
_MAX_HEADER_BYTES = 2**20
_MAX_ATTEMPTS, _MAX_LIST_SIZE = 8, 4096
_LARGEST = 1e100


def pack(parts: Parts) -> bytes:
    model, codec = parts.model, parts.codec
    transforms = [trait.transform.data if trait.transform else b"" for trait in parts.traits]
    header = {
        "attempts": codec.attempts,
        "calibration": parts.findings,
        "enroll_samples": parts.enroll_samples,
        "gamma": codec.gamma,
        "marks": len(parts.row_digests) // ROW_DIGEST_BYTES,
        "rotate": bool(codec.rotate),
        "traits": [
            {"name": t.name, "features": t.n_features, "length": t.length, "transform": len(stored)}
            for t, stored in zip(parts.traits, transforms, strict=True)
        ],
        "width": model.width,
    }
    text = json.dumps(header, sort_keys=True, allow_nan=False).encode()
    reals = (
        model.mean,
        model.projection,
        model.knots,
        model.between,
        model.within,
        codec.strengths,
    )
    body = b"".join(
        [
            _START.pack(envelope.MAGIC["scheme"], 1, len(text)),
            text,
            *transforms,
            *(array.astype("<f8").tobytes() for array in reals),
            codec.code.bits.tobytes(),
            codec.code.free.astype(np.uint8).tobytes(),
            parts.row_digests,
        ]
    )
    return body + hashlib.sha256(body).digest()


def unpack(given: object, name: str) -> Parts:
    """Undo `pack`, trusting nothing: the digest finds damage, but anybody can recompute it."""
    data, _ = envelope.opened(given, name, "scheme", [1], MAX_BYTES)
    body = data[:-DIGEST_BYTES]
    if len(body) < _START.size or hashlib.sha256(body).digest() != data[-DIGEST_BYTES:]:
        raise InputError(
            f"{name} is a scheme that was cut short or altered. Restore it from a copy."
        )
    try:
        return _Reader(body).parts()
    except InputError as error:
        raise InputError(f"{name} is a damaged scheme: {error}") from None
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
        raise InputError(f"{name} is a damaged scheme: its header is malformed.") from None


def _require(condition: Any, what: str) -> None:
    if not condition:
        raise InputError(f"{what} is impossible.")


class _Reader:
    def __init__(self, body: bytes) -> None:
        self._stream = io.BytesIO(body)
        header_bytes = _START.unpack(self._take(_START.size))[2]
        _require(header_bytes <= _MAX_HEADER_BYTES, "the header's size")
        self._header = json.loads(self._take(header_bytes))

    def parts(self) -> Parts:
        header = self._header
        _require(0 < len(header["traits"]) <= limits.MAX_TRAITS, "the number of traits")
        traits = tuple(self._trait(entry) for entry in header["traits"])
        _require(len({trait.name for trait in traits}) == len(traits), "a repeated trait")
        width = whole_number("width", header["width"], limits.MIN_WIDTH, limits.MAX_WIDTH)
        parts = Parts(
            traits=traits,
            model=self._model(sum(trait.n_outputs for trait in traits), width),
            codec=self._codec(width),
            enroll_samples=whole_number(
                "enroll_samples", header["enroll_samples"], 1, limits.MAX_SAMPLES
            ),
            findings=header["calibration"],
            row_digests=self._take(
                ROW_DIGEST_BYTES * whole_number("marks", header["marks"], 0, MAX_BYTES)
            ),
        )
        _require(not self._stream.read(1), "its length")
        _require(parts.codec.code.secret_bits in parts.expected_frr, "its key length")
        _require(all(0 <= frr <= 1 for frr in parts.expected_frr.values()), "a rate")
        return parts

    def _trait(self, entry: dict[str, Any]) -> Trait:
        features = whole_number("features", entry["features"], 1, limits.MAX_FEATURES)
        transform = None
        if stored := self._take(entry["transform"]):
            transform = StoredTransform(stored, "What it holds")
            _require(transform.n_features == features, "its transform's input")
        _require(isinstance(entry["name"], str), "a trait's name")
        length = real_number("length", entry["length"], 0, _LARGEST)
        return Trait(entry["name"], features, length, transform)

    def _model(self, features: int, width: int) -> FeatureModel:
        mean, projection = self._reals(features), self._reals(features, width)
        knots = self._reals(width, len(KNOT_TARGETS))
        _require((np.diff(knots) > 0).all(), "a feature's distribution")
        return FeatureModel(mean, projection, knots, self._scales(width), self._scales(width))

    def _codec(self, width: int) -> Codec:
        strengths = self._scales(width)
        bits = np.frombuffer(self._take(width), np.uint8).copy()
        _require(bits.min() >= 1 and bits.max() <= MAX_SYMBOL_BITS, "the bit allocation")
        free = np.frombuffer(self._take(int(bits.sum())), np.uint8)
        _require(free.max() == 1, "the code")
        whole_number("key_bits", free.sum(), limits.MIN_KEY_BITS, limits.MAX_KEY_BITS)
        attempts = tuple(
            (real_number("correlation", level, 0, 1), whole_number("list", size, 1, _MAX_LIST_SIZE))
            for level, size in self._header["attempts"]
        )
        _require(0 < len(attempts) <= _MAX_ATTEMPTS, "the number of attempts")
        _require(isinstance(self._header["rotate"], bool), "rotate")
        gamma = real_number("gamma", self._header["gamma"], 0, 1)
        return Codec(gamma, self._header["rotate"], PolarCode(bits, free == 1), strengths, attempts)

    def _take(self, count: Any) -> bytes:
        taken = self._stream.read(whole_number("a size", count, 0, MAX_BYTES))
        _require(len(taken) == count, "its length")
        return taken

    def _reals(self, *shape: int) -> Reals:
        array = np.frombuffer(self._take(8 * int(np.prod(shape))), "<f8").astype(np.float64)
        _require((np.abs(array) <= _LARGEST).all(), "a stored number")
        return array.reshape(shape)

    def _scales(self, count: int) -> Reals:
        scales = self._reals(count)
        _require(((scales > 1e-30) & (scales < 1e30)).all(), "a stored variance")
        return scales
