"""One capture as a ridge map, after the checks that it shows a finger."""

from dataclasses import dataclass, field, replace

import numpy as np

from unbraid.imaging.fingers.presence import shows_finger
from unbraid.imaging.fingers.unwrapping import Surface, unwrapped
from unbraid.imaging.quality import check_picture
from unbraid.imaging.ridges.geometry import Geometry
from unbraid.imaging.ridges.poses import STILL, sampled
from unbraid.imaging.ridges.ridge_map import ridge_map, vein_contrast
from unbraid.imaging.ridges.sensor import FRAME_ROWS, MAX_FRAME_COLUMNS, Sensor
from unbraid.support.arrays import Reals, Singles
from unbraid.support.errors import BadCapture

# Each limit is a ratio to the sensor's typical capture.
_OTHER_SHAPE, _OTHER_CROP_SHAPE = 1.15, 1.7
_FAINT_VEINS, _HARSH_VEINS = 0.25, 6.0
_LEAST_VISIBLE = 0.4
# White noise alone makes neighbouring rows differ this many times more than the veins' contrast.
_NOISE_ALONE = 6.0


@dataclass(frozen=True, eq=False)
class View:
    """`ridges` are (row, column, direction), and `weights` say how far each point can be seen.

    Veins run mostly along the finger, and dirt or noise every way. `texture` is the contrast
    across the finger: over that along it, and by itself.
    """

    ridges: Singles
    weights: Singles
    texture: tuple[float, float] = (0.0, 0.0)
    geometry: Geometry = field(default_factory=Geometry)

    def features(self, poses: Reals = STILL) -> Singles:
        """A row of features for each pose; by default one row, of the capture as it lies."""
        return sampled(self.ridges, poses, self.geometry)

    def centred(self, mean: Singles) -> "View":
        """Less the sensor's `mean` map. What cannot be seen is then zero, like the mean."""
        return replace(self, ridges=(self.ridges - mean) * self.weights[:, :, None])


def view_of(
    pixels: Singles, sensor: Sensor, pattern: Singles | None, index: int | None = None
) -> View:
    """Of grey `pixels`; or `BadCapture` for the capture `index`."""
    check_picture(pixels, index)
    if not _has_shape_of(sensor, pixels):
        raise BadCapture(
            f"At {pixels.shape[1]} × {len(pixels)} pixels, the image has another shape than this "
            "sensor's. Give it as the sensor does, neither cut nor turned.",
            index,
            code="wrong_shape",
        )
    surface = unwrapped(sensor.frame(pixels), sensor, pattern)
    ridges, contrasts = ridge_map(surface, sensor.geometry)
    _check_surface(surface, vein_contrast(contrasts), sensor, index)
    along, across = contrasts[:2].tolist()
    texture = across / (along + 1e-9), across
    weights = surface.weights[:, :: sensor.geometry.column_step].copy()
    return View(ridges, weights, texture, sensor.geometry)


def _has_shape_of(sensor: Sensor, pixels: Singles) -> bool:
    rows, columns = pixels.shape[:: -1 if sensor.upright else 1]
    stretched = np.clip(FRAME_ROWS * columns / rows, FRAME_ROWS // 4, MAX_FRAME_COLUMNS)
    ratio = float(stretched) / sensor.frame_columns
    return max(ratio, 1 / ratio) < (_OTHER_CROP_SHAPE if sensor.cropped else _OTHER_SHAPE)


def _check_surface(surface: Surface, contrast: float, sensor: Sensor, index: int | None) -> None:
    part, lines = sensor.preset.part, sensor.preset.lines
    if not shows_finger(surface, sensor):
        raise BadCapture(
            "No finger was found. Lay it flat along the sensor, and try again.",
            index,
            code="no_finger",
        )
    if surface.weights.mean() < _LEAST_VISIBLE:
        raise BadCapture(
            f"Most of the {part} is too bright or too dark. Adjust the light, and try again.",
            index,
            code="badly_lit",
        )
    noise = np.median(np.abs(np.diff(surface.logs, 2, axis=1)))
    if (
        not _FAINT_VEINS * sensor.vein_contrast < contrast < _HARSH_VEINS * sensor.vein_contrast
        or noise > _NOISE_ALONE * contrast
    ):
        raise BadCapture(
            f"No {lines} can be seen. Check that a {part} is in view and lit, and try again.",
            index,
            code="no_lines",
        )
