"""Whether a raw frame holds a finger at all. Every frame has an outline, even an empty one."""

import numpy as np

from unbraid.imaging.fingers.unwrapping import Surface
from unbraid.imaging.ridges.sensor import Sensor

# Each limit is a ratio to the sensor's typical capture.
_FAINT_EDGES = 0.25
_NARROWEST, _WIDEST = 0.5, 1.7


def shows_finger(surface: Surface, sensor: Sensor) -> bool:
    """A cropped image is taken to."""
    if (outline := surface.outline) is None:
        return True
    width = np.median(outline.widths)
    return bool(
        outline.contrast > _FAINT_EDGES * sensor.edge_contrast
        and _NARROWEST * sensor.finger_width < width < _WIDEST * sensor.finger_width
    )
