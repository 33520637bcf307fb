"""The part of a scheme's file that holds the ridges front end."""

from dataclasses import asdict
from itertools import pairwise
from typing import Any

import numpy as np

from unbraid.binding import limits
from unbraid.binding.codec import Codec
from unbraid.binding.formats.blocks import Blocks, packed, require
from unbraid.binding.front_ends.ridges import Ridges
from unbraid.imaging.ridges import sensor as sensors
from unbraid.imaging.ridges.films import LAYER_WIDTHS, FilmGauge
from unbraid.imaging.ridges.marks import SCALES, LineLimits
from unbraid.imaging.ridges.poses import Placements
from unbraid.imaging.ridges.presets import PRESETS
from unbraid.imaging.ridges.views import MarkLimits
from unbraid.support.arrays import Reals
from unbraid.support.checks import real_number, whole_number
from unbraid.support.errors import InputError

# The version of the arithmetic from a picture to its features. Schemes of version 2 have 1.
_ARITHMETIC = 2
_MOST_NETWORKS = 16


def is_described_by(extractor: dict[str, Any] | None) -> bool:
    return extractor is not None and extractor["kind"] in PRESETS


def why_retired(extractor: dict[str, Any]) -> str | None:
    if extractor["version"] == _ARITHMETIC:
        return None
    return "It has version 2, which can bind a sensor's housing or a mark on its window"


def written(front: Ridges) -> tuple[dict[str, Any], list[bytes]]:
    assert front.marks is not None, "only a scheme that was just calibrated is written"
    lines, films = front.marks.lines, front.marks.films
    extractor = {
        "film_limit": films.limit,
        "film_networks": len(films.layers[0]),
        "kind": front.extractor,
        "matching_score": front.matching_score,
        "sensor": asdict(front.sensor),
        "version": _ARITHMETIC,
    }
    return {"extractor": extractor}, [
        packed("<f4", front.pattern, front.mean, front.profiles),
        packed("u1", front.frequencies),
        packed("<f8", front.correlations, front.placements.covariance, front.placements.sharpness),
        packed("<f4", lines.levels, lines.masses, *films.layers),
    ]


def read(blocks: Blocks, extractor: dict[str, Any], width: int) -> Ridges:
    if extractor["version"] not in (1, _ARITHMETIC):
        raise InputError("its extractor has an unknown version. It may need a newer unbraid.")
    sensor = sensors.Sensor.stored(extractor["sensor"])
    pattern = None if sensor.cropped else blocks.singles(sensors.FRAME_ROWS, sensor.frame_columns)
    mean = blocks.singles(*sensor.map_shape)
    profiles = blocks.singles(width, sensor.geometry.profile_size)
    frequencies = blocks.octets(width).astype(np.intp)
    require(frequencies.max() < sensor.grid_columns, "a frequency")
    correlations = blocks.scales(width)
    require(correlations.max() < 1, "a correlation")
    terms = sensor.geometry.pose_terms
    placements = Placements(_covariance(blocks, terms), _covariance(blocks, terms))
    score = real_number("matching_score", extractor["matching_score"], 0, width)
    marks = None if extractor["version"] == 1 else _marks(blocks, extractor)
    return Ridges(
        sensor, pattern, marks, mean, frequencies, profiles, correlations, placements, score
    )


def check_codec(codec: Codec) -> None:
    """The pose search can use no other."""
    code = codec.code
    searchable = (code.bits == 2).all() and 0 < code.level_bits[0] <= limits.MAX_FINEST_BITS
    require(searchable and code.secret_bits >= limits.MIN_RIDGE_KEY_BITS, "the code")
    require(codec.rotate and len(codec.attempts) == 2, "the decoder")


def _marks(blocks: Blocks, extractor: dict[str, Any]) -> MarkLimits:
    levels, masses = blocks.singles(2, len(SCALES))
    require(levels.min() > 1e-9 and masses.min() >= 0, "a limit for marks")
    count = whole_number("film_networks", extractor["film_networks"], 1, _MOST_NETWORKS)
    layers = [blocks.singles(count, before + 1, after) for before, after in pairwise(LAYER_WIDTHS)]
    limit = real_number("film_limit", extractor["film_limit"], 0.01, 1)
    return MarkLimits(LineLimits(levels, masses), FilmGauge(tuple(layers), limit))


def _covariance(blocks: Blocks, terms: int) -> Reals:
    matrix = blocks.reals(terms, terms)
    variances = np.linalg.eigvalsh(matrix)
    symmetric = np.allclose(matrix, matrix.T)
    require(symmetric and 1e-7 < min(variances) <= max(variances) < 1e5, "a pose")
    return matrix
