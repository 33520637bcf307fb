"""Films: dirt that lies all over a sensor's window, too faint and too soft to be masked.

No single measure tells a film from skin, but their textures differ in many small ways. So small
networks, which calibration trains for the sensor, estimate the film's share of each tile.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from unbraid.imaging.ridges.marks import SCALES, hessian
from unbraid.imaging.ridges.ridge_map import blurring
from unbraid.support.arrays import Singles

# Textures are read at every second pixel of the surface, on tiles of this many such points. Whole
# pictures, and tiles of half or twice this side, told films from skin less well.
STEP, TILE = 2, 16
# The standard deviation of a patch, in those points.
_PATCH = 1.5
# Less than a picture of 16 bits can show.
_FLAT = 1e-6
# A network's inputs, hidden layers and output. At each scale, a texture has six usual sizes of
# curvature, six quiet ones and four shapes.
LAYER_WIDTHS = ((6 + 6 + 4) * len(SCALES), 32, 32, 1)


@dataclass(frozen=True, eq=False)
class FilmGauge:
    """Each of `layers` has a matrix for every network, whose last row is the bias.

    In clean captures they find a share below `limit`.
    """

    layers: tuple[Singles, ...]
    limit: float

    def share(self, logs: Singles, weights: Singles) -> float:
        """How much of a surface's detail is a film's, from about 0 to 1."""
        return float(self.shares(logs, weights).mean())

    def shares(self, logs: Singles, weights: Singles) -> Singles:
        """By each network alone."""
        tile_weights = _tiles(weights[::STEP, ::STEP] ** 2)
        values = textures(_tiles(hessians(logs)), tile_weights)
        for layer in self.layers[:-1]:
            values = np.maximum(values @ layer[:, :-1] + layer[:, -1:], 0)
        estimates = values @ self.layers[-1][:, :-1] + self.layers[-1][:, -1:]
        trust = tile_weights.mean(axis=(1, 2)) + _FLAT
        shares: Singles = np.average(estimates[..., 0], axis=1, weights=trust)
        return shares


def hessians(logs: Singles) -> Singles:
    """As (scale, derivative, row, column). Those of skin and of a film add up."""
    return np.array([hessian(logs, scale, STEP) for scale in SCALES])


def curvatures(tiles: Singles) -> Singles:
    """From tiles of `hessians`, the curvature in four directions in place of the derivatives."""
    down, across, mixed = np.moveaxis(tiles, -3, 0)
    mean = (down + across) / 2
    return np.stack([down, across, mean + mixed, mean - mixed], axis=-3)


def textures(tiles: Singles, weights: Singles) -> Singles:
    """A row for each tile of `hessians`, as far as its `weights` show it."""
    weights = weights[:, None, None] + np.float32(_FLAT)

    # The mean size of the curvature in the patch about every second point. A streak shows in one
    # direction, and a haze even in the weakest.
    patch = blurring(TILE, _PATCH)[1::2]
    shown = patch @ weights @ patch.T
    sizes = patch @ (np.abs(curvatures(tiles)) * weights) @ patch.T / shown + _FLAT
    extremes = sizes.min(axis=2, keepdims=True), sizes.max(axis=2, keepdims=True)
    sizes = np.concatenate([sizes, *extremes], axis=2)
    patch_weights = shown * weights[..., 1::2, 1::2]
    usual = _means(np.log(sizes), patch_weights)
    # A film leaves no patch quiet. This harmonic mean is ruled by the quietest ones.
    quiet = -np.log(_means(np.reciprocal(sizes**2), patch_weights)) / 2

    # Skin has dark lines. A film has bright ones too, and round spots.
    down, across, mixed = np.moveaxis(tiles, -3, 0)
    mean = (down + across) / 2
    radius = np.sqrt((down - mean) ** 2 + mixed**2)
    most, least = mean + radius, mean - radius
    shapes = np.maximum(np.stack([most, -least, least, -most], axis=2), 0)
    return np.hstack([usual, quiet, np.log(_means(shapes, weights) + _FLAT)])


def _means(maps: Singles, weights: Singles) -> Singles:
    """For each tile, the weighted mean of each of its maps."""
    columns = weights.reshape(len(weights), -1, 1)
    sums = maps.reshape(len(maps), -1, columns.shape[1]) @ columns
    means: Singles = sums[..., 0] / columns.sum(axis=1)
    return means


def _tiles(maps: Singles) -> Singles:
    """Of the last two axes, overlapping by half, along a new first axis."""
    windows = sliding_window_view(maps, (TILE, TILE), axis=(-2, -1))
    apart = np.moveaxis(windows, (-4, -3), (0, 1))[:: TILE // 2, :: TILE // 2]
    return apart.reshape(-1, *apart.shape[2:])
