"""Where the veins run, and in which direction."""

import numpy as np
from scipy.ndimage import gaussian_filter

from unbraid.imaging.fingers.unwrapping import Surface
from unbraid.imaging.ridges.geometry import Geometry
from unbraid.support.arrays import Singles

# How many of its standard deviations the filter for lines reaches.
_REACH = 5
# Of the typical contrast, so that noise is not raised to a vein where there is none.
_FLOOR = 0.5


def ridge_map(surface: Surface, geometry: Geometry) -> tuple[Singles, Singles]:
    """The map, as (row, column, direction), and each direction's contrast before it was evened."""
    scale, border = geometry.line_scale, round(_REACH * geometry.line_scale)
    # Continued along their slope, the borders have no curvature of their own.
    logs = np.pad(surface.logs - surface.logs.mean(), border, "reflect", reflect_type="odd")
    orders, inner = ((2, 0), (0, 2), (1, 1)), slice(border, -border)
    second = np.stack([gaussian_filter(logs, scale, n, radius=border) for n in orders])
    second = second[:, inner, inner] * scale**2
    # The finger's own shading curves too, and alike for everybody.
    second -= _blurred(second, geometry.shading_scale)
    curvatures = np.tensordot(_steering(geometry.directions), second, 1)
    local = _blurred(curvatures**2 * surface.weights, geometry.neighbourhood)
    local /= _blurred(surface.weights[None], geometry.neighbourhood) + 1e-3
    typical = np.median(local[:, ::4, ::4], axis=(1, 2), keepdims=True)
    veins = np.maximum(curvatures, 0) / np.sqrt(local + _FLOOR**2 * typical + 1e-12)
    smooth = _blurred(veins, (geometry.smoothing_across, geometry.smoothing_along))
    smooth = smooth[:, :, :: geometry.column_step]
    return np.ascontiguousarray(smooth.transpose(1, 2, 0)), np.sqrt(typical.ravel())


def _steering(directions: int) -> Singles:
    """What turns the three second derivatives into the curvature across lines of each direction.

    Lines along the rows come first, then along the columns, then each slant and its mirror image.
    """
    slants = np.pi * np.arange(1, directions // 2) / directions
    angles = np.concatenate([[0, np.pi / 2], np.column_stack([slants, -slants]).ravel()])
    weights = np.column_stack([np.cos(angles) ** 2, np.sin(angles) ** 2, np.sin(2 * angles)])
    return weights.astype(np.float32)


def _blurred(maps: Singles, scale: float | tuple[float, float]) -> Singles:
    return np.asarray(gaussian_filter(maps, scale, axes=(1, 2), truncate=3), np.float32)


def vein_contrast(contrasts: Singles) -> float:
    return float(np.mean(contrasts**2) ** 0.5)
