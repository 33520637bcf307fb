"""What belongs to a sensor, and is settled once for all of its images."""

from dataclasses import dataclass

import numpy as np

from unbraid.support.arrays import Singles

FRAME_ROWS, MAX_FRAME_COLUMNS = 160, 960
MAP_ROWS = 64
MIN_MAP_COLUMNS, MAX_MAP_COLUMNS = 64, 192


@dataclass(frozen=True)
class Sensor:
    """An `upright` finger is laid down first. A `cropped` image is all finger; in a raw frame the
    finger is brighter than its background unless `dark`.

    A frame is resized to `FRAME_ROWS` by `frame_columns`, and the `span` of its length is unwrapped
    onto `map_columns`. The last three are a typical capture's: the finger's width in rows of the
    frame, and the contrast of its edges and of its veins, in the logarithm of brightness.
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

    def frame(self, pixels: Singles) -> Singles:
        """Grey `pixels` at the working size, with the finger lying."""
        lying = pixels.T if self.upright else pixels
        if self.cropped:
            return resized(lying, MAP_ROWS, self.map_columns)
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
