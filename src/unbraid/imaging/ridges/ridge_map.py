"""Where the veins run, and in which direction."""

import numpy as np
from scipy.ndimage import gaussian_filter

from unbraid.imaging.fingers.unwrapping import Surface
from unbraid.support.arrays import Singles

# Veins that run along the finger, across it, and on either diagonal.
DIRECTIONS = 4
# Ridge maps are smooth along the finger, so every second column is kept.
COLUMN_STEP = 2

# Standard deviations of Gaussian filters, in pixels of the surface.
_VEIN_SCALE, _SHADING_SCALE, _NEIGHBOURHOOD, _SMOOTHING = 2.0, 6.0, 8.0, (1.2, 2.0)
_BORDER = 10
# Of the typical contrast, so that noise is not raised to a vein where there is none.
_FLOOR = 0.5


def ridge_map(surface: Surface) -> tuple[Singles, Singles]:
    """The map, as (row, column, direction), and each direction's contrast before it was evened."""
    # Continued along their slope, the borders have no curvature of their own.
    logs = np.pad(surface.logs - surface.logs.mean(), _BORDER, "reflect", reflect_type="odd")
    orders, inner = ((2, 0), (0, 2), (1, 1)), slice(_BORDER, -_BORDER)
    second = np.stack([gaussian_filter(logs, _VEIN_SCALE, n, radius=_BORDER) for n in orders])
    second = second[:, inner, inner] * _VEIN_SCALE**2
    # The finger's own shading curves too, and alike for everybody.
    across, along, mixed = second - _blurred(second, _SHADING_SCALE)
    middle = (across + along) / 2
    curvatures = np.stack([across, along, middle + mixed, middle - mixed])
    local = _blurred(curvatures**2 * surface.weights, _NEIGHBOURHOOD)
    local /= _blurred(surface.weights[None], _NEIGHBOURHOOD) + 1e-3
    typical = np.median(local[:, ::4, ::4], axis=(1, 2), keepdims=True)
    veins = np.maximum(curvatures, 0) / np.sqrt(local + _FLOOR**2 * typical + 1e-12)
    smooth = _blurred(veins, _SMOOTHING)[:, :, ::COLUMN_STEP]
    return np.ascontiguousarray(smooth.transpose(1, 2, 0)), np.sqrt(typical.ravel())


def _blurred(maps: Singles, scale: float | tuple[float, float]) -> Singles:
    return np.asarray(gaussian_filter(maps, scale, axes=(1, 2), truncate=3), np.float32)


def vein_contrast(contrasts: Singles) -> float:
    return float(np.mean(contrasts**2) ** 0.5)
