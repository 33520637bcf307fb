"""Whether a raw frame holds a finger at all. Every frame has an outline, even an empty one."""

import numpy as np

from unbraid.imaging.fingers.unwrapping import Surface
from unbraid.imaging.ridges.sensor import Sensor

# Ratios to the sensor's typical capture. A housing is wider than the fingers that it holds, so the
# less an outline looks like a finger's, the less wide it may be.
_WIDEST, _WIDEST_IF_FAINT, _WIDEST_IF_PARALLEL, _WIDEST_V1 = 1.5, 1.35, 1.25, 1.7
_NARROWEST, _PLAIN_EDGE = 0.5, 0.25
# In the logarithm of brightness. The faintest rims of benchmarks/outlines.py have 0.12.
_FAINT_EDGE = 0.08
# Parallel edges keep their distance to this many rows, over half their length. A finger tapers.
_PARALLEL = 0.5


def shows_finger(surface: Surface, sensor: Sensor) -> bool:
    """A cropped image is taken to."""
    if (outline := surface.outline) is None:
        return True
    width = np.median(outline.widths) / max(sensor.finger_width, 1)
    plain = outline.edge_contrasts.min() > _PLAIN_EDGE * sensor.edge_contrast
    if sensor.outline == 1:
        return bool(plain and _NARROWEST < width < _WIDEST_V1)
    widest = _WIDEST if plain else _WIDEST_IF_FAINT
    if np.median(np.abs(outline.widths - np.median(outline.widths))) < _PARALLEL:
        widest = _WIDEST_IF_PARALLEL
    # A quarter of one edge is enough: the rest may be dark, outshone, or out of the frame.
    seen = np.quantile(outline.contrasts, 0.75, axis=1).max() > _FAINT_EDGE
    return bool(seen and _NARROWEST < width < widest)
