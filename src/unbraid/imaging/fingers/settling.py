"""Finding out from a sensor's images how they show the finger."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import gaussian_filter, label, median_filter

from unbraid.imaging.depth import FULL_DEPTH
from unbraid.imaging.fingers.outline import Outline
from unbraid.imaging.fingers.unwrapping import HALF_ARC, Surface, unwrapped
from unbraid.imaging.pictures import Picture, depth_of, grey
from unbraid.imaging.quality import fault_of
from unbraid.imaging.ridges.geometry import Geometry
from unbraid.imaging.ridges.presets import FINGER, Preset
from unbraid.imaging.ridges.ridge_map import ridge_map, vein_contrast
from unbraid.imaging.ridges.sensor import (
    FRAME_ROWS,
    MAX_FRAME_COLUMNS,
    MAX_MAP_COLUMNS,
    MIN_MAP_COLUMNS,
    Sensor,
    logarithm,
    resized,
)
from unbraid.support.arrays import Singles
from unbraid.support.errors import InputError, option

_SETTLING_IMAGES, _LARGEST_SIDE = 48, 1024

# Each choice sets fields of a `Sensor`.
_CHOICES = {
    "lying": {"upright": False},
    "upright": {"upright": True},
    "raw": {"cropped": False},
    "cropped": {"cropped": True, "dark": False},
    "bright": {"cropped": False, "dark": False},
    "dark": {"cropped": False, "dark": True},
}
# Weaker edges are veins in a cropped image. A long image is likelier to be one.
_EDGE, _EDGE_WHEN_LONG, _LONG = 0.16, 0.35, 1.7
_MARGIN = 0.04
# About the largest step in the logarithm of brightness across the shared real fingers.
_USUAL_STEP = 0.1
_NEARLY_SQUARE = 1.2
# The span ends where the finger narrows, or its edges fade, to these shares of the usual.
_TIP, _FADED = 0.72, 0.2


@dataclass(frozen=True)
class SensorHints:
    """What the user says of the sensor: its `preset`, and some of a `Sensor`'s fields."""

    fields: dict[str, bool]
    span: tuple[float, float] | None
    preset: Preset

    @classmethod
    def parse(cls, text: object, preset: Preset = FINGER) -> "SensorHints":
        """From words such as "upright, dark, 0.1-0.8"; None says nothing."""
        usage = (
            f"{option('sensor')} takes any of: lying or upright; raw or cropped; bright or dark; "
            "and the span of the frame's length to use, such as 0.1-0.8."
        )
        if not isinstance(text, str | None):
            raise InputError(usage)
        if text is not None and not preset.takes_raw_frames:
            raise InputError(
                f"{option('sensor')} is for the extractor {FINGER.name}. "
                f"Images of a {preset.part} are always cropped, and are taken as they lie."
            )
        fields: dict[str, bool] = {}
        span = None
        for word in (text or "").lower().replace(",", " ").split():
            if word in _CHOICES:
                if any(fields.setdefault(name, x) != x for name, x in _CHOICES[word].items()):
                    raise InputError(f"{word!r} contradicts another word. {usage}")
                continue
            try:
                start, stop = map(float, word.split("-"))
            except ValueError:
                raise InputError(f"{word!r} is not known. {usage}") from None
            if not (start >= 0 and start + 0.2 <= stop <= 1):
                raise InputError(f"A span lies within 0-1 and is at least 0.2 long. {usage}")
            span = start, stop
        return cls(fields, span, preset)

    def allow(self, sensor: Sensor) -> bool:
        return all(getattr(sensor, name) == value for name, value in self.fields.items())


def settle_on(pictures: Sequence[Picture], hints: SensorHints) -> Sensor:
    """The sensor of these `pictures`, from a sample of those that show something."""
    count = min(len(pictures), _SETTLING_IMAGES)
    depth = depth_of(pictures) or FULL_DEPTH
    images, faults = [], []
    for index in np.linspace(0, len(pictures) - 1, count).astype(int).tolist():
        if fault := fault_of(image := grey(pictures[index], depth), index):
            faults.append(fault)
        elif (excess := max(image.shape) / _LARGEST_SIDE) > 1:
            images.append(resized(image, *(max(round(side / excess), 1) for side in image.shape)))
        else:
            images.append(image)
    if not images:
        raise faults[0]
    return replace(settle(images, hints), depth=depth)


def settle(images: Sequence[Singles], hints: SensorHints) -> Sensor:
    """The sensor of these grey `images`, as far as `hints` leave it open."""
    aspect = float(np.median([image.shape[1] / len(image) for image in images]))
    if (preset := hints.preset).takes_raw_frames:
        sensor = _finger_sensor(images, aspect, hints)
    else:
        sensor = Sensor(
            upright=False,
            cropped=True,
            dark=False,
            frame_columns=_frame_columns(aspect, False),
            map_columns=preset.geometry.rows,
            geometry=preset.geometry,
            extractor=preset.name,
        )
    contrasts = [
        vein_contrast(ridge_map(unwrapped(sensor.frame(image), sensor), sensor.geometry)[1])
        for image in images
    ]
    return replace(sensor, vein_contrast=float(np.median(contrasts)))


def _finger_sensor(images: Sequence[Singles], aspect: float, hints: SensorHints) -> Sensor:
    least = _EDGE_WHEN_LONG if max(aspect, 1 / aspect) > _LONG else _EDGE
    readings = [
        _Reading.of(images, sensor)
        for upright in (False, True)
        for dark in (False, True)
        if hints.allow(sensor := Sensor(upright, False, dark, _frame_columns(aspect, upright)))
    ]
    raw = [reading for reading in readings if reading.sensor.edge_contrast > least]
    if raw or hints.fields.get("cropped") is False:
        best = max(raw or readings, key=lambda reading: reading.clarity)
        return _with_span(best.sensor, best.outlines, hints.span)
    upright = hints.fields.get("upright", _is_upright_crop(images, aspect))
    columns = _frame_columns(aspect, upright)
    sensor = Sensor(upright, True, False, columns)
    return replace(sensor, map_columns=_columns(columns / FRAME_ROWS, sensor.geometry))


def _frame_columns(aspect: float, upright: bool) -> int:
    columns = round(FRAME_ROWS * (1 / aspect if upright else aspect))
    return min(max(columns, FRAME_ROWS // 4), MAX_FRAME_COLUMNS)


def _columns(aspect: float, geometry: Geometry) -> int:
    columns = geometry.grid_step * round(geometry.rows * aspect / geometry.grid_step)
    return min(max(columns, MIN_MAP_COLUMNS), MAX_MAP_COLUMNS)


@dataclass(frozen=True, eq=False)
class _Reading:
    """What the images show if they are taken as raw frames of this `sensor`."""

    sensor: Sensor
    outlines: list[Outline]
    clarity: float

    @classmethod
    def of(cls, images: Sequence[Singles], sensor: Sensor) -> "_Reading":
        surfaces = [unwrapped(sensor.frame(image), sensor) for image in images]
        outlines = [surface.outline for surface in surfaces if surface.outline]
        # A crop's own bright rim is no edge: a finger has background on both sides.
        margins = [min(np.median(o.top), FRAME_ROWS - 1 - np.median(o.bottom)) for o in outlines]
        contrasts = np.array([outline.edge_contrasts.min() for outline in outlines])
        contrast = np.median(contrasts * (np.array(margins) > _MARGIN * FRAME_ROWS))
        sensor = replace(sensor, edge_contrast=max(float(contrast), 0.0))
        return cls(sensor, outlines, float(np.median(list(map(_clarity, surfaces, outlines)))))


def _clarity(surface: Surface, outline: Outline) -> float:
    """How far the edges stand out from the steps between them. A housing holds other edges."""
    rim = len(surface.logs) // 8
    inner = surface.logs[rim:-rim]
    steps = np.median(np.abs(inner[3:] - inner[:-3]).max(axis=0))
    return float(outline.edge_contrasts.mean() / (steps + _USUAL_STEP))


def _with_span(sensor: Sensor, outlines: list[Outline], span: tuple[float, float] | None) -> Sensor:
    widths = np.median([outline.widths for outline in outlines], axis=0)
    if span is None:
        edges = np.median([outline.contrasts.mean(axis=0) for outline in outlines], axis=0)
        edges = median_filter(edges, 2 * (len(edges) // 10) + 1, mode="reflect")
        runs, count = label(
            (widths > _TIP * np.median(widths)) & (edges > _FADED * np.quantile(edges, 0.75))
        )
        span = 0.0, 1.0
        if count and (runs > 0).mean() > 0.3:
            longest = np.flatnonzero(runs == np.bincount(runs)[1:].argmax() + 1) / (len(runs) - 1)
            span = float(longest[0]), float(longest[-1])
    first, last = (round(share * (len(widths) - 1)) for share in span)
    width = max(float(np.median(widths[first : last + 1])), 1.0)
    columns = _columns((last - first) / (HALF_ARC * width), sensor.geometry)
    return replace(sensor, span=span, map_columns=columns, finger_width=width)


def _is_upright_crop(images: Sequence[Singles], aspect: float) -> bool:
    if max(aspect, 1 / aspect) > _NEARLY_SQUARE:
        return aspect < 1
    # Veins run mostly along the finger.
    squares = np.array([logarithm(resized(image, 96, 96)) for image in images])
    down, across = (
        np.abs(gaussian_filter(squares, 1.8, order, axes=(1, 2), mode="nearest")).mean()
        for order in ((2, 0), (0, 2))
    )
    return bool(across > down)
