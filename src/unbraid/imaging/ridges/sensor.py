"""What belongs to a sensor, and is settled once for all of its images."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from unbraid.imaging.depth import FULL_DEPTH, OLD_READING, checked_depth
from unbraid.imaging.ridges.geometry import Geometry
from unbraid.imaging.ridges.marks import mended
from unbraid.imaging.ridges.presets import FINGER, PRESETS, Preset
from unbraid.support.arrays import Singles
from unbraid.support.checks import real_number, whole_number
from unbraid.support.errors import InputError

FRAME_ROWS, MAX_FRAME_COLUMNS = 160, 960
MIN_MAP_COLUMNS, MAX_MAP_COLUMNS = 64, 192
NEWEST_OUTLINE = 2


@dataclass(frozen=True)
class Sensor:
    """An `upright` finger is laid down first. A `cropped` image is all finger; in a raw frame the
    finger is brighter than its background unless `dark`.

    A frame is resized to `FRAME_ROWS` by `frame_columns`, and the `span` of its length is unwrapped
    onto `map_columns`. The next three are a typical capture's: the finger's width in rows of the
    frame, and the contrast of its edges and of its veins, in the logarithm of brightness.
    `outline` is the version of the method that mends a frame and finds the finger's edges.
    `extractor` names its preset. A palm is treated as a cropped, lying finger.
    `depth` is how many bits it fills in a 16-bit picture.
    """

    upright: bool
    cropped: bool
    dark: bool
    frame_columns: int
    span: tuple[float, float] = (0.0, 1.0)
    map_columns: int = 160
    finger_width: float = 0.0
    edge_contrast: float = 0.0
    vein_contrast: float = 0.0
    outline: int = NEWEST_OUTLINE
    geometry: Geometry = field(default_factory=Geometry)
    extractor: str = FINGER.name
    depth: int = FULL_DEPTH

    @classmethod
    def stored(cls, given: Mapping[str, Any]) -> "Sensor":
        """From its fields as JSON, none of which is trusted."""
        # Files that name no geometry are of fingers.
        geometry = Geometry.stored(given.get("geometry", {}))
        given = {**given, "depth": checked_depth(given.get("depth", OLD_READING), stored=True)}
        sensor = cls(**{"outline": 1, **given, "span": tuple(given["span"]), "geometry": geometry})
        whole_number("outline", sensor.outline, 1, NEWEST_OUTLINE)
        start, stop = (real_number("span", end, 0, 1) for end in sensor.span)
        whole_number("frame_columns", sensor.frame_columns, 16, MAX_FRAME_COLUMNS)
        columns = whole_number(
            "map_columns", given["map_columns"], MIN_MAP_COLUMNS, MAX_MAP_COLUMNS
        )
        for key in ("finger_width", "edge_contrast", "vein_contrast"):
            real_number(key, given[key], 0, FRAME_ROWS)
        flags = all(isinstance(given[key], bool) for key in ("upright", "cropped", "dark"))
        if not flags or stop < start + 0.01 or columns % geometry.grid_step:
            raise InputError("its sensor is impossible.")
        if sensor.extractor not in PRESETS:
            raise InputError("its extractor is unknown. It may need a newer unbraid.")
        return sensor

    @property
    def preset(self) -> Preset:
        return PRESETS[self.extractor]

    @property
    def map_shape(self) -> tuple[int, int, int]:
        """The rows, columns and directions of a ridge map."""
        geometry = self.geometry
        return geometry.rows, self.map_columns // geometry.column_step, geometry.directions

    @property
    def grid_columns(self) -> int:
        return self.map_columns // self.geometry.grid_step

    @property
    def follows_old_outline(self) -> bool:
        return not self.cropped and self.outline != NEWEST_OUTLINE

    def frame(self, pixels: Singles) -> Singles:
        """Grey `pixels` at the working size, with the finger lying."""
        if self.outline > 1:
            pixels = mended(pixels)
        lying = pixels.T if self.upright else pixels
        if self.cropped:
            return resized(lying, self.geometry.rows, self.map_columns)
        return resized(lying, FRAME_ROWS, self.frame_columns)


def resized(pixels: Singles, rows: int, columns: int) -> Singles:
    """By a triangular filter, widened when shrinking."""
    return _weights(rows, len(pixels)) @ pixels @ _weights(columns, pixels.shape[1]).T


def _weights(count: int, given: int) -> Singles:
    step = given / count
    centres = (np.arange(count, dtype=np.float32)[:, None] + 0.5) * step - 0.5
    weights = np.maximum(1 - np.abs(np.arange(given, dtype=np.float32) - centres) / max(step, 1), 0)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


def logarithm(frame: Singles) -> Singles:
    """Of the brightness, over the frame's own bright level, so that exposure does not matter."""
    bright = np.quantile(frame[::2, ::2], 0.9) + 1e-6
    return np.asarray(np.log(frame / bright + 0.05), np.float32)
