"""From a frame to the finger's unrolled surface, on which rolling it is a shift."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter, map_coordinates, maximum_filter

from unbraid.imaging.fingers.outline import Outline, find_outline
from unbraid.imaging.fingers.outline_v1 import find_outline_v1
from unbraid.imaging.quality import SATURATED
from unbraid.imaging.ridges.sensor import Sensor, logarithm
from unbraid.support.arrays import Reals, Singles

# Radians around the finger, to either side of its middle.
HALF_ARC = 1.15

# Shares of the finger's median width, and of its median brightness.
_TIP, _DARK = 0.6, 0.08
# White, over the frame's bright level.
_BRIGHTEST = 1.5


@dataclass(frozen=True, eq=False)
class Surface:
    """`logs` of the brightness, and `weights` that fall from 1 to 0 where it is saturated, dark or
    out of view. A cropped image has no `outline`.
    """

    logs: Singles
    weights: Singles
    outline: Outline | None


def unwrapped(frame: Singles, sensor: Sensor, pattern: Singles | None = None) -> Surface:
    """The finger in a `frame` of `sensor`, less the `pattern` that it leaves in every frame."""
    logs, outline = logarithm(frame), None
    visible = np.ones(frame.shape, bool)
    if not sensor.cropped:
        outline = (find_outline_v1 if sensor.outline == 1 else find_outline)(logs, sensor.dark)
        places, visible = _places(outline, sensor, frame.shape)
        logs = logs if pattern is None else logs - pattern
        logs, frame = (map_coordinates(x, places, order=1, mode="nearest") for x in (logs, frame))
    lost = ~visible | (frame >= SATURATED) | (frame < _DARK * np.median(frame))
    # The rim of what is lost looks like a vein.
    weights = gaussian_filter(1 - maximum_filter(lost, 3).astype(np.float32), 1.5, mode="nearest")
    return Surface(logs, weights**2, outline)


def unwrapped_picture(pixels: Singles, sensor: Sensor) -> Singles:
    """For a network: the surface of the finger in these grey `pixels`, as a grey picture."""
    surface = unwrapped(sensor.frame(pixels), sensor)
    return np.asarray(np.minimum(np.exp(surface.logs) / _BRIGHTEST, 1))


def _places(
    outline: Outline, sensor: Sensor, shape: tuple[int, ...]
) -> tuple[Reals, NDArray[np.bool_]]:
    """Where each point of the surface lies in the frame, and whether it can be seen there."""
    columns = np.arange(shape[1])
    along = np.linspace(*sensor.span, sensor.map_columns) * (shape[1] - 1)
    top, bottom = (np.interp(along, columns, edge) for edge in (outline.top, outline.bottom))
    middle, radius = (top + bottom) / 2, (bottom - top) / 2
    across = radius * np.sin(np.linspace(-HALF_ARC, HALF_ARC, sensor.geometry.rows))[:, None]
    # Cuts run square to the finger, however it is tilted.
    tilt = np.arctan(np.polyfit(along, middle, 1)[0])
    rows = middle + across * np.cos(tilt) ** 2
    along = along - across * np.sin(tilt) * np.cos(tilt)
    visible = (along >= -0.5) & (along <= shape[1] - 0.5) & (radius > _TIP * np.median(radius))
    return np.array([rows, along]), visible
