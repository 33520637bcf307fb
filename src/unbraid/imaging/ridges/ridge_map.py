"""Where the dark lines of a surface run, such as veins or creases, and in which direction."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from unbraid.imaging.fingers.unwrapping import Surface
from unbraid.imaging.ridges.geometry import Geometry
from unbraid.support.arrays import Singles

# How many of its standard deviations across a line the filter for lines reaches.
_REACH = 5
# Of the typical contrast, so that noise is not raised to a line where there is none.
_FLOOR = 0.5
# The Fourier transform is quickest on lengths with small factors.
_ROUND_LENGTH = 16


def ridge_map(surface: Surface, geometry: Geometry) -> tuple[Singles, Singles]:
    """The map, as (row, column, direction), and each direction's contrast before it was evened."""
    curvatures = _curvatures(surface.logs, geometry)
    # The skin's own shading curves too, and alike for everybody.
    curvatures -= _blurred(curvatures, geometry.shading_scale)

    local = _blurred(curvatures**2 * surface.weights, geometry.neighbourhood)
    local /= _blurred(surface.weights, geometry.neighbourhood) + 1e-3
    typical = np.median(local[:, ::4, ::4], axis=(1, 2), keepdims=True)
    lines = np.maximum(curvatures, 0) / np.sqrt(local + _FLOOR**2 * typical + 1e-12)
    # A palm's strongest lines are much the same in everybody, so they count no more than fine ones.
    lines /= np.sqrt(1 + (geometry.saturation * lines) ** 2)

    down = blurring(lines.shape[1], geometry.smoothing_across)
    along = blurring(lines.shape[2], geometry.smoothing_along)[:: geometry.column_step]
    smooth = down @ (lines @ along.T)
    return np.ascontiguousarray(smooth.transpose(1, 2, 0)), np.sqrt(typical.ravel())


def vein_contrast(contrasts: Singles) -> float:
    return float(np.mean(contrasts**2) ** 0.5)


def _curvatures(logs: Singles, geometry: Geometry) -> Singles:
    """Of the brightness across lines of each direction, as (direction, row, column)."""
    reach = round(_REACH * geometry.line_scale)
    # Continued along their slope, the borders have no curvature of their own.
    padded = np.pad(logs - logs.mean(), reach, "reflect", reflect_type="odd")
    shape = tuple(side + -side % _ROUND_LENGTH for side in padded.shape)
    spectrum = np.fft.rfft2(padded, shape) * _line_filters(geometry, reach, shape)
    filtered = np.fft.irfft2(spectrum, shape)[
        :, 2 * reach : len(padded), 2 * reach : padded.shape[1]
    ]
    return np.ascontiguousarray(filtered, np.float32)


@lru_cache(maxsize=8)
def _line_filters(geometry: Geometry, reach: int, shape: tuple[int, ...]) -> NDArray[np.complex64]:
    """The spectra of a Gaussian's second derivative across lines of each direction.

    Lines along the rows come first, then along the columns, then each slant and its mirror image.
    """
    slants = np.pi * np.arange(1, geometry.directions // 2) / geometry.directions
    angles = np.concatenate([[0, np.pi / 2], np.column_stack([slants, -slants]).ravel()])
    cosines, sines = np.cos(angles)[:, None, None], np.sin(angles)[:, None, None]
    rows, columns = np.mgrid[-reach : reach + 1, -reach : reach + 1] / geometry.line_scale
    across = rows * cosines + columns * sines
    along = (columns * cosines - rows * sines) / geometry.elongation
    bells = np.exp(-(across**2 + along**2) / 2)
    filters = (across**2 - 1) * bells / bells.sum(axis=(1, 2), keepdims=True)
    return np.fft.rfft2(filters, shape).astype(np.complex64)


def _blurred(maps: Singles, scale: float) -> Singles:
    rows, columns = maps.shape[-2:]
    return blurring(rows, scale) @ maps @ blurring(columns, scale).T


@lru_cache(maxsize=32)
def blurring(length: int, scale: float) -> Singles:
    """A Gaussian filter as a matrix, since a product is several times quicker than filtering."""
    return np.asarray(gaussian_filter1d(np.eye(length), scale, axis=0, truncate=3), np.float32)
