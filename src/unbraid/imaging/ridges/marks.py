"""Marks: what a sensor's window or a user's software adds to every picture, and to no finger.

A record binds whatever its captures share, so a mark would let in everybody behind that window.
Three rules keep it out. Thin lines of one value are mended. A line or a speck that is stronger than
the sensor's people have is masked. And what lies all over the picture is gauged in `films.py`.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from unbraid.support.arrays import Reals, Singles

# Standard deviations of the filters, in pixels of the surface. Most marks are sharper than what
# lies under the skin, so the finest finds them, and its mask is the narrowest.
SCALES = (0.8, 1.6, 3.0)

# A run of constant rows is mended if it is no thicker than this share of the picture.
_THICKEST = 0.03
# Points of a surface that weigh less than this hold nothing.
_LOST = 0.1
# Less than a picture of 16 bits can show, over an area this many pixels wide.
_FLAT, _FLAT_SIDE = 1e-6, 7
# A point this many times as strong as a line is a speck, however small. Specks come together, so
# the faint ones then go too. The strongest point of a clean finger or palm usually has 3.
_SPECK, _FAINT_SPECK = 5.5, 2.5
_FILLING_SCALES = (4, 3, 2, 2, 1.5, 1, 1)


@dataclass(frozen=True, eq=False)
class LineLimits:
    """At each of `SCALES`, a line is a connected area whose strength passes that scale's entry in
    `levels`. It is a mark if its mass passes the entry in `masses`.
    """

    levels: Singles
    masses: Singles


def mended(pixels: Singles) -> Singles:
    """With thin borders and stuck rows and columns replaced by their nearest neighbours."""
    for axis, side in enumerate(pixels.shape):
        lines = np.moveaxis(pixels, axis, 0)
        # The ends of a line may lie in a border of another value.
        margin = lines.shape[1] // 10
        constant = np.ptp(lines[:, margin : lines.shape[1] - margin], axis=1) == 0
        if constant.any():
            runs, _ = ndimage.label(constant)
            thin = constant & (np.bincount(runs)[runs] <= _THICKEST * side)
            pixels = pixels.take(_nearest_outside(thin)[0], axis)
    return pixels


def hessian(logs: Singles, scale: float, step: int = 1) -> Singles:
    """The second derivatives down, across and mixed, at every `step`-th row and column."""
    rows, columns = (_derivatives(side, scale)[:, ::step] for side in logs.shape)
    derivatives: Singles = rows[[2, 0, 1]] @ (logs - logs.mean()) @ columns[[0, 2, 1]].mT
    return derivatives


def line_strengths(logs: Singles, weights: Singles, scale: float) -> Singles:
    """The curvature in the direction that has most, dark or bright, where the `weights` show it.

    It half allows for the capture's own contrast, which a mark raises too.
    """
    down, across, mixed = hessian(logs, scale)
    mean = (down + across) / 2
    sharpest = np.abs(mean) + np.sqrt((down - mean) ** 2 + mixed**2)
    seen = weights > _LOST
    # Every second point is enough. On so few, sorting is several times quicker than np.quantile.
    measured = np.sort(sharpest[::2, ::2][seen[::2, ::2]])
    usual = measured[len(measured) // 4] if len(measured) else 0
    return np.asarray(sharpest * seen / np.sqrt(usual + _FLAT), np.float32)


def line_masses(strengths: Singles, level: float) -> Reals:
    """At each point of a line, by how much the whole line passes the `level`; elsewhere 0."""
    excess = np.maximum(strengths / level - 1, 0)
    lines, _ = ndimage.label(excess > 0, np.ones((3, 3)))
    masses: Reals = np.bincount(lines.ravel(), excess.ravel())[lines]
    return masses


def unmarked(logs: Singles, weights: Singles, limits: LineLimits) -> tuple[Singles, Singles]:
    """A surface's `logs` with the marks filled in, and its `weights` without them."""
    lost = weights <= _LOST
    # Only software draws an area with no detail at all.
    marked = (ndimage.morphological_gradient(logs, _FLAT_SIDE) < _FLAT) & ~lost
    for scale, level, most in zip(SCALES, limits.levels, limits.masses, strict=True):
        strengths = line_strengths(logs, weights * ~marked, scale)
        marks = line_masses(strengths, level) > most
        if strengths.max() > _SPECK * level:
            marks |= ndimage.maximum_filter(strengths > _FAINT_SPECK * level, 3)
        if marks.any():
            marked |= ndimage.maximum_filter(marks, 3)
            logs = _filled(logs, lost | marked)
    if marked.any():
        clear = ndimage.gaussian_filter(np.float32(1) - marked, 1.5, mode="nearest")
        weights = np.minimum(weights, clear**4)
    return logs, weights


def _filled(logs: Singles, hole: NDArray[np.bool_]) -> Singles:
    """Smoothly from its rim, so that the filters find nothing at the `hole`."""
    if hole.all():
        return logs
    filled: Singles = logs[_nearest_outside(hole)]
    for scale in _FILLING_SCALES:
        filled[hole] = ndimage.gaussian_filter(filled, scale, mode="nearest", truncate=2.5)[hole]
    return filled


def _nearest_outside(hole: NDArray[np.bool_]) -> tuple[NDArray[np.intp], ...]:
    return tuple(ndimage.distance_transform_edt(hole, return_distances=False, return_indices=True))


@lru_cache(maxsize=32)
def _derivatives(length: int, scale: float) -> Singles:
    """Matrices that blur, and give the first and the second derivative, in units of `scale`."""
    reach = round(4 * scale)
    # Continued along their slope, the borders have no curvature of their own.
    padded = np.pad(np.eye(length), ((reach, reach), (0, 0)), "reflect", reflect_type="odd")
    filters = np.array(
        [ndimage.gaussian_filter1d(padded, scale, 0, order) * scale**order for order in range(3)]
    )[:, reach:-reach]
    # Cut short, the last filter would find some curvature in plain brightness.
    filters[2] -= filters[2].sum(axis=1, keepdims=True) * filters[0]
    return filters.astype(np.float32)
