"""One capture as a ridge map, after the checks that it shows a finger."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from unbraid.imaging.fingers.presence import shows_finger
from unbraid.imaging.fingers.unwrapping import Surface, unwrapped
from unbraid.imaging.quality import fault_of
from unbraid.imaging.ridges.films import FilmGauge
from unbraid.imaging.ridges.geometry import Geometry
from unbraid.imaging.ridges.marks import LineLimits, unmarked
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
# Marks may hide this share of an enrolment. One hair across the whole picture hides about a third.
_MOST_HIDDEN = 0.45
# A probe may be a little dirtier than an enrolment, so that owners are not refused by chance. The
# limit is for empty frames behind a faint film, which match a record better than strangers do.
_PROBE_SOILING = 1.35


@dataclass(frozen=True, eq=False)
class MarkLimits:
    """Which `lines` are masked, and which `films` are refused."""

    lines: LineLimits
    films: FilmGauge


@dataclass(frozen=True, eq=False)
class View:
    """`ridges` are (row, column, direction), and `weights` say how far each point can be seen.

    `soiling` says how much dirt and how many marks it has. The median of an enrolment's captures
    may be up to 1.
    """

    ridges: Singles
    weights: Singles
    soiling: float = 0.0
    geometry: Geometry = field(default_factory=Geometry)

    def features(self, poses: Reals = STILL) -> Singles:
        """A row of features for each pose; by default one row, of the capture as it lies."""
        return sampled(self.ridges, poses, self.geometry)

    def centred(self, mean: Singles) -> "View":
        """Less the sensor's `mean` map. What cannot be seen is then zero, like the mean."""
        return replace(self, ridges=(self.ridges - mean) * self.weights[:, :, None])


def view_of(
    pixels: Singles,
    sensor: Sensor,
    pattern: Singles | None,
    marks: MarkLimits | None = None,
    index: int | None = None,
) -> View:
    """Of grey `pixels`, with what passes the limits for `marks` masked.

    Raises `BadCapture` for the capture `index`.
    """
    if fault := fault_of(pixels, index):
        raise fault
    if not _has_shape_of(sensor, pixels):
        raise BadCapture(
            f"At {pixels.shape[1]} × {len(pixels)} pixels, the image has another shape than this "
            "sensor's. Give it as the sensor does, neither cut nor turned.",
            index,
            code="wrong_shape",
        )
    surface = unwrapped(sensor.frame(pixels), sensor, pattern)
    _check_surface(surface, sensor, index)
    soiling = 0.0
    if marks is not None:
        logs, weights = unmarked(surface.logs, surface.weights, marks.lines)
        hidden = 1 - weights.sum() / surface.weights.sum()
        film = marks.films.share(logs, weights) / marks.films.limit
        soiling = max(film, float(hidden) / _MOST_HIDDEN)
        surface = replace(surface, logs=logs, weights=weights)

    ridges, contrasts = ridge_map(surface, sensor.geometry)
    _check_lines(surface, vein_contrast(contrasts), sensor, index)
    if soiling > _PROBE_SOILING or surface.weights.mean() < _LEAST_VISIBLE:
        raise _marked(sensor, index)
    weights = surface.weights[:, :: sensor.geometry.column_step].copy()
    return View(ridges, weights, soiling, sensor.geometry)


def check_clean(views: Sequence[View], sensor: Sensor) -> None:
    """Raise `BadCapture` if a record of these `views` might bind the window's dirt."""
    if np.median([view.soiling for view in views]) > 1:
        raise _marked(sensor, 0 if len(views) == 1 else None)


def _marked(sensor: Sensor, index: int | None) -> BadCapture:
    return BadCapture(
        f"The picture has dirt, streaks or other marks that are no {sensor.preset.part}'s. Clean "
        "the sensor's window, add no border or text, and try again. Another sensor needs a scheme "
        "of its own.",
        index,
        code="marked",
    )


def _has_shape_of(sensor: Sensor, pixels: Singles) -> bool:
    rows, columns = pixels.shape[:: -1 if sensor.upright else 1]
    stretched = np.clip(FRAME_ROWS * columns / rows, FRAME_ROWS // 4, MAX_FRAME_COLUMNS)
    ratio = float(stretched) / sensor.frame_columns
    return max(ratio, 1 / ratio) < (_OTHER_CROP_SHAPE if sensor.cropped else _OTHER_SHAPE)


def _check_surface(surface: Surface, sensor: Sensor, index: int | None) -> None:
    if not shows_finger(surface, sensor):
        raise BadCapture(
            "No finger was found. Lay it flat along the sensor, and try again.",
            index,
            code="no_finger",
        )
    if surface.weights.mean() < _LEAST_VISIBLE:
        raise BadCapture(
            f"Most of the {sensor.preset.part} is too bright or too dark. Adjust the light, and "
            "try again.",
            index,
            code="badly_lit",
        )


def _check_lines(surface: Surface, contrast: float, sensor: Sensor, index: int | None) -> None:
    part, lines = sensor.preset.part, sensor.preset.lines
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
