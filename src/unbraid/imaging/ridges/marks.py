"""Marks: what a sensor's window or a user's software adds to every picture, and to no finger.

A record binds whatever its captures share, so a mark would let in everybody behind that window.
Three rules keep it out. Thin lines of one value are mended. A line or a speck that is stronger than
the sensor's people have is masked. And what lies all over the picture shows in its texture.
"""

from collections.abc import Iterable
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

# Each scale has ten bands. Eight are the curvature in four directions, in the quiet patches and in
# the usual ones: dirt leaves no patch quiet. Two are the strongest dark and bright lines.
BANDS = 10 * len(SCALES)
_PATCH, _QUIET, _STRONGEST = 7, 0.1, 0.97


@dataclass(frozen=True, eq=False)
class MarkLimits:
    """At each of `SCALES`, a line is a connected area whose strength passes that scale's entry in
    `levels`. It is a mark if its mass passes the entry in `masses`.

    Each row of `films` weighs the bands of a texture, less the `usual` ones, to find one kind of
    dirt. Clean captures stay below 1.
    """

    levels: Singles
    masses: Singles
    usual: Singles
    films: Singles

    def dirt(self, texture: Reals) -> float:
        return float((self.films @ (texture - self.usual)).max())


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


class Lines:
    """The curvatures of a surface's `logs` at one `scale`, as far as its `weights` show them."""

    def __init__(self, logs: Singles, weights: Singles, scale: float) -> None:
        rows, columns = (_derivatives(side, scale) for side in logs.shape)
        down, across, mixed = rows[[2, 0, 1]] @ (logs - logs.mean()) @ columns[[0, 2, 1]].mT
        mean = (down + across) / 2
        # In the direction that has most. It is negative on a bright line.
        self._sharpest = mean + np.copysign(np.sqrt((down - mean) ** 2 + mixed**2), mean)
        self._directions = down, across, mean + mixed, mean - mixed
        self._seen = weights > _LOST
        # Every second point is enough to measure, and there must be one.
        self._measured = self._seen[::2, ::2] | ~self._seen[::2, ::2].any()

    def strengths(self) -> Singles:
        """Half allowing for the capture's own contrast, which a mark raises too."""
        sharpest = np.abs(self._sharpest)
        (usual,) = _quantiles(sharpest[::2, ::2][self._measured], [0.25])
        return np.asarray(sharpest * self._seen / np.sqrt(usual + _FLAT), np.float32)

    def bands(self) -> Singles:
        measured = self._measured.astype(np.float32)
        sizes = np.abs([each[::2, ::2] for each in self._directions]) * measured
        patches = ndimage.uniform_filter(np.vstack([sizes, measured[None]]), _PATCH, axes=(1, 2))
        patches, sharpest = patches[:, self._measured], self._sharpest[::2, ::2][self._measured]
        strongest = np.abs(_quantiles(sharpest, [_STRONGEST, 1 - _STRONGEST]))
        return np.append(_quantiles(patches[:-1] / patches[-1], [_QUIET, 0.5]), strongest)


def line_masses(strengths: Singles, level: float) -> Reals:
    """At each point of a line, by how much the whole line passes the `level`; elsewhere 0."""
    excess = np.maximum(strengths / level - 1, 0)
    lines, _ = ndimage.label(excess > 0, np.ones((3, 3)))
    masses: Reals = np.bincount(lines.ravel(), excess.ravel())[lines]
    return masses


def unmarked(logs: Singles, weights: Singles, limits: MarkLimits) -> tuple[Singles, Singles, Reals]:
    """A surface's `logs` with the marks filled in, its `weights` without them, and its texture."""
    lost, found = weights <= _LOST, []
    # Only software draws an area with no detail at all.
    marked = (ndimage.morphological_gradient(logs, _FLAT_SIDE) < _FLAT) & ~lost
    for scale, level, most in zip(SCALES, limits.levels, limits.masses, strict=True):
        found.append(lines := Lines(logs, weights * ~marked, scale))
        strengths = lines.strengths()
        marks = line_masses(strengths, level) > most
        if strengths.max() > _SPECK * level:
            marks |= ndimage.maximum_filter(strengths > _FAINT_SPECK * level, 3)
        if marks.any():
            marked |= ndimage.maximum_filter(marks, 3)
            logs = _filled(logs, lost | marked)
    if marked.any():
        clear = ndimage.gaussian_filter(np.float32(1) - marked, 1.5, mode="nearest")
        weights = np.minimum(weights, clear**4)
        found = [Lines(logs, weights**4, scale) for scale in SCALES]
    return logs, weights, texture_of(found)


def texture_of(found: Iterable[Lines]) -> Reals:
    """The logarithms of the bands of a surface, from its lines at each of `SCALES`."""
    bands = np.concatenate([lines.bands() for lines in found], dtype=np.float64)
    texture: Reals = np.log(np.maximum(bands, _FLAT))
    return texture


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


def _quantiles(values: Singles, shares: list[float]) -> Singles:
    """Along the last axis. On so few values, sorting is several times quicker than np.quantile."""
    return np.sort(values)[..., [int(share * values.shape[-1]) for share in shares]]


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
