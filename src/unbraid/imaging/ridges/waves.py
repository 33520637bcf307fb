"""Features as waves along the rows of a ridge map, which a shift along them does not mix.

A mirror image exchanges each slanting direction with its partner. So their sum goes with cosines,
as the first two directions do, and their difference with sines.
"""

import numpy as np

from unbraid.imaging.ridges.geometry import Geometry
from unbraid.support.arrays import Indices, Reals, Singles

_HALF = 0.5**0.5


def waves(length: int, directions: int) -> Singles:
    """Orthonormal waves as (direction, frequency, place). The sine of frequency 0 is zero."""
    angles = np.pi * np.arange(length)[:, None] * (np.arange(length) + 0.5) / length
    cosines = np.cos(angles)
    cosines[0] *= _HALF
    stacked = [cosines, cosines] + [cosines, np.sin(angles)] * (directions // 2 - 1)
    return np.asarray(np.array(stacked) * (2 / length) ** 0.5, np.float32)


def spectra(features: Singles, geometry: Geometry) -> Singles:
    """Rows of features as (sample, frequency along, row, direction)."""
    directions = geometry.directions
    mixed = features.reshape(-1, directions) @ _mixing(directions)
    mixed = mixed.reshape(len(features), geometry.grid_rows, -1, directions)
    along = waves(mixed.shape[2], directions)
    found: Singles = np.einsum("nrcd,dkc->nkrd", mixed, along, optimize=True)
    return found


class Projection:
    """Turns features into directions, written `features @ projection` as if it were a matrix.

    Direction j multiplies the spectrum at `frequencies[j]` by `profiles[j]`. Doing that in two
    steps takes a fifth of the arithmetic of the whole matrix, and a tenth of its memory.
    """

    # This makes NumPy leave `array @ projection` to the method below.
    __array_ufunc__ = None

    def __init__(
        self, frequencies: Indices, profiles: Singles, columns: int, geometry: Geometry
    ) -> None:
        rows, directions = geometry.grid_rows, geometry.directions
        # The profiles are grouped by frequency, and each has a place in its group.
        used, self._groups = np.unique(frequencies, return_inverse=True)
        self._places = np.tril(frequencies[:, None] == frequencies, -1).sum(axis=1)
        shape = (len(used), directions, self._places.max() + 1, rows)
        self._profiles = np.zeros(shape, np.float32)
        self._profiles[self._groups, :, self._places] = profiles.reshape(-1, rows, directions).mT
        # One row of the grid, times the transpose of this, gives its spectrum.
        along = np.einsum("dkc,de->kdce", waves(columns, directions)[:, used], _mixing(directions))
        self._waves = along.reshape(-1, columns * directions)

    def __rmatmul__(self, features: Reals) -> Singles:
        groups, directions, _, rows = self._profiles.shape
        grid_rows = np.asarray(features, np.float32).reshape(-1, self._waves.shape[1])
        spectrum = (self._waves @ grid_rows.T).reshape(groups, directions, -1, rows)
        grouped = (self._profiles @ spectrum.mT).sum(axis=1)
        found: Singles = grouped[self._groups, self._places].T
        return found.reshape(*features.shape[:-1], -1)

    def transposed(self, weights: Reals) -> Singles:
        """Each row of `weights` times the matrix's transpose: from directions back to features."""
        groups, _, places, _ = self._profiles.shape
        grouped = np.zeros((groups, 1, len(weights), places), np.float32)
        grouped[self._groups, 0, :, self._places] = weights.T
        spectrum = (grouped @ self._profiles).reshape(len(self._waves), -1)
        features: Singles = spectrum.T @ self._waves
        return features.reshape(len(weights), -1)


def _mixing(directions: int) -> Singles:
    """Replaces each pair of mirror images by its sum and difference. It is its own inverse."""
    mixing = np.kron(np.eye(directions // 2), _HALF * np.array([[1, 1], [1, -1]]))
    mixing[:2, :2] = np.eye(2)
    return mixing.astype(np.float32)
