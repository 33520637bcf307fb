"""Features as waves along the rows of a ridge map, which a shift along them does not mix.

A mirror image exchanges each slanting direction with its partner. So their sum goes with cosines,
as the first two directions do, and their difference with sines.
"""

import numpy as np
from scipy.linalg import block_diag

from unbraid.imaging.ridges.geometry import Geometry
from unbraid.support.arrays import Indices, Singles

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


def projection_of(
    frequencies: Indices, profiles: Singles, columns: int, geometry: Geometry
) -> Singles:
    """The matrix whose column j multiplies the spectrum at `frequencies[j]` by `profiles[j]`."""
    rows, directions = geometry.grid_rows, geometry.directions
    along = waves(columns, directions)[:, frequencies].transpose(1, 2, 0)[:, None]
    mixed = profiles.reshape(-1, rows, 1, directions) * along
    unmixed: Singles = mixed.reshape(-1, directions) @ _mixing(directions)
    return unmixed.reshape(len(profiles), -1).T


def _mixing(directions: int) -> Singles:
    """Replaces each pair of mirror images by its sum and difference. It is its own inverse."""
    pair = _HALF * np.array([[1, 1], [1, -1]])
    return np.asarray(block_diag(np.eye(2), *[pair] * (directions // 2 - 1)), np.float32)
