"""Features as waves along the finger, which a shift along it does not mix.

A mirror image exchanges the two diagonal directions. So their sum goes with cosines, as the other
two directions do, and their difference with sines.
"""

import numpy as np

from unbraid.imaging.ridges.ridge_map import DIRECTIONS
from unbraid.imaging.ridges.sensor import GRID_ROWS
from unbraid.support.arrays import Indices, Singles

PROFILE_SIZE = GRID_ROWS * DIRECTIONS

_HALF = 0.5**0.5
_MIXING = np.array(
    [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, _HALF, _HALF], [0, 0, _HALF, -_HALF]], np.float32
)


def waves(length: int) -> Singles:
    """Orthonormal waves as (direction, frequency, place). The sine of frequency 0 is zero."""
    angles = np.pi * np.arange(length)[:, None] * (np.arange(length) + 0.5) / length
    cosines = np.cos(angles)
    cosines[0] *= _HALF
    return np.asarray(np.array([cosines] * 3 + [np.sin(angles)]) * (2 / length) ** 0.5, np.float32)


def spectra(features: Singles) -> Singles:
    """Rows of features as (sample, frequency along, row, direction)."""
    mixed = features.reshape(len(features), GRID_ROWS, -1, DIRECTIONS) @ _MIXING
    found: Singles = np.einsum("nrcd,dkc->nkrd", mixed, waves(mixed.shape[2]), optimize=True)
    return found


def projection_of(frequencies: Indices, profiles: Singles, columns: int) -> Singles:
    """The matrix whose column j multiplies the spectrum at `frequencies[j]` by `profiles[j]`."""
    along = waves(columns)[:, frequencies].transpose(1, 2, 0)[:, None]
    mixed = profiles.reshape(-1, GRID_ROWS, 1, DIRECTIONS) * along
    unmixed: Singles = mixed.reshape(-1, DIRECTIONS) @ _MIXING
    return unmixed.reshape(len(profiles), -1).T
