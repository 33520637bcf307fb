"""Version 2 of the scheme: version 1 with a profile for each trait, or with a finger sensor."""

import hashlib
import json
from dataclasses import asdict, astuple, replace
from typing import Any

import numpy as np

from unbraid.binding import limits
from unbraid.binding.formats import envelope, scheme_v1
from unbraid.binding.formats.scheme_v1 import require
from unbraid.binding.front_ends.embeddings import Embeddings
from unbraid.binding.front_ends.profile import Profile, Ranges, band_starts
from unbraid.binding.front_ends.ridges import Ridges
from unbraid.binding.front_ends.traits import Trait
from unbraid.binding.parts import ROW_DIGEST_BYTES, Parts
from unbraid.imaging.models.extractor import FINGER_VEIN
from unbraid.imaging.ridges import sensor as sensors
from unbraid.imaging.ridges.poses import TERMS, Placements
from unbraid.support.arrays import Reals, Singles
from unbraid.support.checks import real_number, whole_number
from unbraid.support.errors import InputError

# The version of the arithmetic from a picture to its features. See docs/formats.md.
_FINGER_ARITHMETIC = 1
_LARGEST_SINGLE = 1e6


def pack(parts: Parts) -> bytes:
    codec, front = parts.codec, parts.front
    own, blocks = _of_fingers(front) if isinstance(front, Ridges) else _of_embeddings(front)
    header = {
        "attempts": codec.attempts,
        "calibration": parts.findings,
        "enroll_samples": parts.enroll_samples,
        "gamma": codec.gamma,
        "marks": len(parts.row_digests) // ROW_DIGEST_BYTES,
        "probe_samples": parts.probe_samples,
        "rotate": bool(codec.rotate),
        "width": front.model.width,
        **own,
    }
    text = json.dumps(header, sort_keys=True, allow_nan=False).encode()
    body = b"".join(
        [
            scheme_v1.START.pack(envelope.MAGIC["scheme"], 2, len(text)),
            text,
            *blocks,
            _bytes("<f8", codec.strengths),
            _bytes("u1", codec.code.bits, codec.code.free),
            parts.row_digests,
        ]
    )
    return body + hashlib.sha256(body).digest()


def _bytes(kind: str, *arrays: Any) -> bytes:
    return b"".join(array.astype(kind).tobytes() for array in arrays if array is not None)


def _of_embeddings(front: Embeddings) -> tuple[dict[str, Any], list[bytes]]:
    entries, blocks, model = [], [], front.model
    for trait in front.traits:
        transform, profile = trait.transform.data if trait.transform else b"", trait.profile
        assert profile is not None
        assert profile.ranges is not None
        entries.append(
            {
                "axes": profile.axes.shape[1],
                "columns": trait.columns,
                "features": trait.n_features,
                "length": trait.length,
                "name": trait.name,
                "transform": len(transform),
            }
        )
        blocks += [
            transform,
            _bytes("<f8", profile.mean, profile.axes, profile.centres, profile.margins),
            _bytes("<f8", *map(np.asarray, astuple(profile.ranges))),
        ]
    blocks += [
        _bytes("<f8", model.mean, model.projection, model.knots, model.between, model.within)
    ]
    return {"extractor": front.extractor, "traits": entries}, blocks


def _of_fingers(front: Ridges) -> tuple[dict[str, Any], list[bytes]]:
    extractor = {
        "kind": FINGER_VEIN,
        "matching_score": front.matching_score,
        "sensor": asdict(front.sensor),
        "texture_limits": front.texture_limits,
        "version": _FINGER_ARITHMETIC,
    }
    return {"extractor": extractor}, [
        _bytes("<f4", front.pattern, front.mean, front.profiles),
        _bytes("u1", front.frequencies),
        _bytes("<f8", front.correlations, front.placements.spread, front.placements.sharpness),
    ]


class Reader(scheme_v1.Reader):
    def parts(self) -> Parts:
        parts = replace(super().parts(), probe_samples=self._samples("probe_samples"))
        if isinstance(parts.front, Ridges):
            codec, code = parts.codec, parts.codec.code
            searchable = (code.bits == 2).all() and 0 < code.level_bits[0] <= limits.MAX_FINEST_BITS
            require(searchable and code.secret_bits >= limits.MIN_FINGER_KEY_BITS, "the code")
            require(codec.rotate and len(codec.attempts) == 2, "the decoder")
        return parts

    def _front(self, width: int) -> Embeddings | Ridges:
        if (extractor := self._header["extractor"]) is None:
            return self._embeddings(width)
        if extractor["kind"] == FINGER_VEIN:
            return self._fingers(extractor, width)
        front = replace(self._embeddings(width), extractor=extractor)
        named = all(isinstance(extractor[key], str) for key in ("kind", "file", "sha256"))
        require(named and len(front.traits) == 1, "its extractor")
        return front

    def _trait(self, entry: dict[str, Any]) -> Trait:
        trait, columns = super()._trait(entry), entry["columns"]
        named = isinstance(columns, list) and all(isinstance(name, str) for name in columns)
        require(named and len(set(columns)) == len(columns) in (0, trait.n_features), "a column")
        count = whole_number("axes", entry["axes"], 1, trait.n_features)
        mean, axes = self._reals(trait.n_features), self._reals(trait.n_features, count)
        require(np.abs(axes).max() <= 1.001, "a profile")
        bands = len(band_starts(count)) + 1
        centres, margins = self._reals(bands), self._scales(bands)
        low, high = self._reals(2, trait.n_features)
        profile = Profile(mean, axes, centres, margins, Ranges(low, high, self._scales(1).item()))
        return replace(trait, columns=tuple(columns), profile=profile)

    def _fingers(self, extractor: dict[str, Any], width: int) -> Ridges:
        if extractor["version"] != _FINGER_ARITHMETIC:
            raise InputError("its extractor has an unknown version. It may need a newer unbraid.")
        sensor = sensors.Sensor.stored(extractor["sensor"])
        pattern = (
            None if sensor.cropped else self._singles(sensors.FRAME_ROWS, sensor.frame_columns)
        )
        mean = self._singles(*sensor.map_shape)
        profiles = self._singles(width, sensor.geometry.profile_size)
        frequencies = np.frombuffer(self._take(width), np.uint8).astype(np.intp)
        require(frequencies.max() < sensor.grid_columns, "a frequency")
        correlations = self._scales(width)
        require(correlations.max() < 1, "a correlation")
        placements = Placements(self._covariance(), self._covariance())
        score = real_number("matching_score", extractor["matching_score"], 0, width)
        return Ridges(
            sensor,
            pattern,
            mean,
            frequencies,
            profiles,
            correlations,
            placements,
            score,
            tuple(real_number("a limit", extractor["texture_limits"][n], 0) for n in (0, 1)),
        )

    def _singles(self, *shape: int) -> Singles:
        array = np.frombuffer(self._take(4 * int(np.prod(shape))), "<f4")
        require((np.abs(array) <= _LARGEST_SINGLE).all(), "a stored number")
        return array.astype(np.float32).reshape(shape)

    def _covariance(self) -> Reals:
        matrix = self._reals(len(TERMS), len(TERMS))
        variances = np.linalg.eigvalsh(matrix)
        require(
            np.allclose(matrix, matrix.T) and 1e-7 < min(variances) <= max(variances) < 1e5,
            "a pose",
        )
        return matrix
