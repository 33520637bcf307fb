"""The fast routes of alignment, each against a plain one."""

import numpy as np
import pytest

from unbraid.imaging.ridges.geometry import Geometry
from unbraid.imaging.ridges.poses import TERMS, Placements, sampled
from unbraid.imaging.ridges.waves import Projection, spectra


@pytest.mark.parametrize("directions", [4, 6])
def test_the_projection_multiplies_each_spectrum_by_its_profile(directions):
    rng, geometry = np.random.default_rng(0), Geometry(grid_rows=8, directions=directions)
    frequencies = rng.choice([0, 1, 4, 9], 30)
    profiles = rng.standard_normal((30, geometry.profile_size), np.float32)
    units = np.eye(10 * geometry.profile_size, dtype=np.float32)
    chosen = spectra(units, geometry)[:, frequencies].reshape(len(units), 30, -1)
    matrix = (chosen * profiles).sum(axis=2)
    projection = Projection(frequencies, profiles, 10, geometry)
    np.testing.assert_allclose(units @ projection, matrix, atol=1e-5)
    np.testing.assert_allclose(units[3] @ projection, matrix[3], atol=1e-5)
    np.testing.assert_allclose(projection.transposed(np.eye(30)), matrix.T, atol=1e-5)


@pytest.mark.parametrize(("roll", "shift"), [(3, -4), (-70, 0), (0, 70), (40, 30)])
def test_a_rough_reading_takes_the_nearest_point(roll, shift):
    ridges, geometry = np.random.default_rng(0).random((64, 32, 4), np.float32), Geometry()
    pose = np.zeros((1, len(TERMS)))
    pose[0, [TERMS.index("roll"), TERMS.index("shift")]] = roll, shift
    exact = sampled(ridges, pose, geometry, whole=True)
    for error in (-0.1, 0.1):
        rough = sampled(ridges, pose + error, geometry, whole=True, rough=True)
        np.testing.assert_allclose(rough, exact, atol=2e-3)


def test_the_coarse_poses_are_the_likeliest_of_the_lattice():
    deviations = np.array([9, 5, *[1e-3] * 6])
    poses = Placements(np.diag(deviations**2), np.eye(8)).coarse
    lattice = np.mgrid[-40:41, -40:41].reshape(2, -1).T
    expected = np.sort(((lattice / deviations[:2]) ** 2).sum(axis=1))[: len(poses)]
    np.testing.assert_allclose(((poses / deviations) ** 2).sum(axis=1), expected)
