"""Version 1 of the scheme. It is only read: calibration writes the latest version."""

import io
import json
import struct
from typing import Any

import numpy as np

from unbraid.binding import limits
from unbraid.binding.codec import Codec
from unbraid.binding.features import KNOT_TARGETS, FeatureModel
from unbraid.binding.front_ends.base import FrontEnd
from unbraid.binding.front_ends.embeddings import Embeddings
from unbraid.binding.front_ends.traits import Trait
from unbraid.binding.parts import ROW_DIGEST_BYTES, Parts
from unbraid.coding.polar import MAX_SYMBOL_BITS, PolarCode
from unbraid.support.arrays import Reals, Singles
from unbraid.support.checks import real_number, whole_number
from unbraid.support.errors import InputError
from unbraid.transforms.stored import StoredTransform

MAX_BYTES = 2**30
START = struct.Struct("<8sHI")

_MAX_HEADER_BYTES = 2**23
_MAX_ATTEMPTS, _MAX_LIST_SIZE = 8, 4096
_LARGEST, _LARGEST_SINGLE = 1e100, 1e6


def require(condition: Any, what: str) -> None:
    if not condition:
        raise InputError(f"{what} is impossible.")


def packed(kind: str, *arrays: Any) -> bytes:
    """Those of `arrays` that are not None, as numbers of NumPy's type `kind`."""
    return b"".join(array.astype(kind).tobytes() for array in arrays if array is not None)


class Reader:
    """Reads a scheme's bytes up to its digest, and trusts none of them."""

    _retired: str | None = (
        "It has version 1, which cannot tell samples of another scale, offset or network"
    )

    def __init__(self, body: bytes) -> None:
        self._stream = io.BytesIO(body)
        header_bytes = START.unpack(self.take(START.size))[2]
        require(header_bytes <= _MAX_HEADER_BYTES, "the header's size")
        self._header = json.loads(self.take(header_bytes))

    def parts(self) -> Parts:
        header = self._header
        width = whole_number("width", header["width"], limits.MIN_WIDTH, limits.MAX_WIDTH)
        parts = Parts(
            front=self._front(width),
            codec=self._codec(width),
            enroll_samples=self._samples("enroll_samples"),
            findings=header["calibration"],
            row_digests=self.take(
                ROW_DIGEST_BYTES * whole_number("marks", header["marks"], 0, MAX_BYTES)
            ),
            retired=self._retired,
        )
        require(not self._stream.read(1), "its length")
        require(parts.codec.code.secret_bits in parts.expected_frr, "its key length")
        require(all(0 <= frr <= 1 for frr in parts.expected_frr.values()), "a rate")
        return parts

    def _samples(self, key: str) -> int:
        return whole_number(key, self._header[key], 1, limits.MAX_SAMPLES)

    def _front(self, width: int) -> FrontEnd:
        return self._embeddings(width)

    def _embeddings(self, width: int) -> Embeddings:
        require(0 < len(self._header["traits"]) <= limits.MAX_TRAITS, "the number of traits")
        traits = tuple(self._trait(entry) for entry in self._header["traits"])
        require(len({trait.name for trait in traits}) == len(traits), "a repeated trait")
        return Embeddings(traits, self._model(sum(trait.n_outputs for trait in traits), width))

    def _trait(self, entry: dict[str, Any]) -> Trait:
        features = whole_number("features", entry["features"], 1, limits.MAX_FEATURES)
        transform = None
        if stored := self.take(entry["transform"]):
            transform = StoredTransform(stored, "What it holds")
            require(transform.n_features == features, "its transform's input")
        require(isinstance(entry["name"], str), "a trait's name")
        length = real_number("length", entry["length"], 0, _LARGEST)
        return Trait(
            entry["name"], features, length, transform, transform.columns if transform else ()
        )

    def _model(self, features: int, width: int) -> FeatureModel:
        mean, projection = self.reals(features), self.reals(features, width)
        knots = self.reals(width, len(KNOT_TARGETS))
        require((np.diff(knots) > 0).all(), "a feature's distribution")
        return FeatureModel(self.scales(width), self.scales(width), mean, projection, knots)

    def _codec(self, width: int) -> Codec:
        strengths = self.scales(width)
        bits = np.frombuffer(self.take(width), np.uint8).copy()
        require(bits.min() >= 1 and bits.max() <= MAX_SYMBOL_BITS, "the bit allocation")
        free = np.frombuffer(self.take(int(bits.sum())), np.uint8)
        require(free.max() == 1, "the code")
        whole_number("key_bits", free.sum(), limits.MIN_KEY_BITS, limits.MAX_KEY_BITS)
        attempts = tuple(
            (real_number("correlation", level, 0, 1), whole_number("list", size, 1, _MAX_LIST_SIZE))
            for level, size in self._header["attempts"]
        )
        require(0 < len(attempts) <= _MAX_ATTEMPTS, "the number of attempts")
        require(isinstance(self._header["rotate"], bool), "rotate")
        gamma = real_number("gamma", self._header["gamma"], 0, 1)
        return Codec(gamma, self._header["rotate"], PolarCode(bits, free == 1), strengths, attempts)

    def take(self, count: Any) -> bytes:
        taken = self._stream.read(whole_number("a size", count, 0, MAX_BYTES))
        require(len(taken) == count, "its length")
        return taken

    def reals(self, *shape: int) -> Reals:
        array = np.frombuffer(self.take(8 * int(np.prod(shape))), "<f8").astype(np.float64)
        require((np.abs(array) <= _LARGEST).all(), "a stored number")
        return array.reshape(shape)

    def singles(self, *shape: int) -> Singles:
        array = np.frombuffer(self.take(4 * int(np.prod(shape))), "<f4")
        require((np.abs(array) <= _LARGEST_SINGLE).all(), "a stored number")
        return array.astype(np.float32).reshape(shape)

    def scales(self, count: int) -> Reals:
        scales = self.reals(count)
        require(((scales > 1e-30) & (scales < 1e30)).all(), "a stored variance")
        return scales
