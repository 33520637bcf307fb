"""Ridge maps of any geometry, against the arithmetic in docs/formats.md."""

from dataclasses import asdict, replace

import numpy as np
import pytest
from scipy.ndimage import correlate, gaussian_filter

from unbraid import InputError
from unbraid.imaging.fingers.unwrapping import Surface
from unbraid.imaging.ridges.geometry import Geometry
from unbraid.imaging.ridges.poses import sampled
from unbraid.imaging.ridges.presets import FINGER, PALM
from unbraid.imaging.ridges.ridge_map import ridge_map
from unbraid.imaging.ridges.sensor import Sensor
from unbraid.imaging.ridges.views import View
from unbraid.imaging.ridges.waves import Projection, spectra

SIX = replace(PALM.geometry, rows=40, grid_rows=10, directions=6)


def naive_plane(logs, weights, degrees, geometry):
    def blur(plane, scale):
        return gaussian_filter(plane, scale, truncate=3)

    scale, angle = geometry.line_scale, np.radians(degrees)
    reach = round(5 * scale)
    y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    u = (y * np.cos(angle) + x * np.sin(angle)) / scale
    v = (x * np.cos(angle) - y * np.sin(angle)) / (scale * geometry.elongation)
    bell = np.exp(-(u**2 + v**2) / 2)
    padded = np.pad(logs - logs.mean(), reach, "reflect", reflect_type="odd")
    k = correlate(padded, (u**2 - 1) * bell / bell.sum())[reach:-reach, reach:-reach]
    k -= blur(k, geometry.shading_scale)
    near = geometry.neighbourhood
    energy = blur(k**2 * weights, near) / (blur(weights, near) + 0.001)
    line = np.maximum(k, 0) / np.sqrt(energy + np.median(energy[::4, ::4]) / 4)
    line /= np.sqrt(1 + (geometry.saturation * line) ** 2)
    return blur(line, (geometry.smoothing_across, geometry.smoothing_along))[:, ::2]


@pytest.mark.parametrize(
    ("geometry", "angles"),
    [
        (FINGER.geometry, (0, 90, 45, -45)),
        (PALM.geometry, (0, 90, 45, -45)),
        (SIX, (0, 90, 30, -30, 60, -60)),
    ],
)
def test_the_map_is_as_documented(geometry, angles):
    logs, weights = np.random.default_rng(0).random((2, 40, 68), np.float32)
    ridges, _ = ridge_map(Surface(logs, weights, None), geometry)
    expected = np.dstack([naive_plane(logs, weights, angle, geometry) for angle in angles])
    np.testing.assert_allclose(ridges, expected, atol=1e-4)


def test_a_palms_deep_crease_counts_little_more_than_a_fine_line():
    logs = np.random.default_rng(0).normal(0, 0.03, (128, 128)).astype(np.float32)
    logs[30] -= 0.6
    logs[90] -= 0.05
    surface = Surface(logs, np.ones_like(logs), None)

    def deep_over_fine(geometry):
        along_rows = ridge_map(surface, geometry)[0][:, :, 0]
        return along_rows[30].mean() / along_rows[90].mean()

    assert (
        deep_over_fine(PALM.geometry) < 1.4 < deep_over_fine(replace(PALM.geometry, saturation=0))
    )


def test_features_and_directions_follow_the_geometry():
    rng = np.random.default_rng(0)
    ridges = rng.standard_normal((40, 32, 6), np.float32)
    features = View(ridges, np.ones((40, 32), np.float32), geometry=SIX).features()
    # A cell's centre lies between its two middle rows, and between its two columns.
    cells = ridges.reshape(10, 4, 16, 2, 6)[:, 1:3].mean(axis=(1, 3))
    np.testing.assert_allclose(features[0], cells.ravel(), atol=1e-5)

    frequencies, profiles = np.array([0, 3, 15]), rng.standard_normal((3, 60), np.float32)
    expected = (spectra(features, SIX)[0, frequencies].reshape(3, 60) * profiles).sum(axis=1)
    found = features @ Projection(frequencies, profiles, 16, SIX)
    np.testing.assert_allclose(found[0], expected, atol=1e-4)


def test_a_stored_sensor_without_a_geometry_is_a_fingers():
    fields = asdict(Sensor(False, True, False, 160, geometry=PALM.geometry, extractor="palm"))
    assert Sensor.stored(fields).geometry == PALM.geometry
    del fields["geometry"], fields["extractor"]
    sensor = Sensor.stored(fields)
    assert (sensor.preset, sensor.map_shape, sensor.grid_columns) == (FINGER, (64, 80, 4), 40)


@pytest.mark.parametrize("name", asdict(Geometry()))
@pytest.mark.parametrize("value", [-1, 10**6, float("nan"), "4", True, None])
def test_every_stored_value_is_bounded(name, value):
    with pytest.raises(InputError, match=name):
        Geometry.stored({name: value})


@pytest.mark.parametrize("fields", [{"directions": 5}, {"column_step": 3}, {"rows": 64.5}])
def test_an_impossible_geometry_is_refused(fields):
    with pytest.raises(InputError):
        Geometry.stored(fields)


def test_every_term_of_a_pose_moves_the_grid_as_documented():
    # Each plane is a ramp, so what is read is the place where it was read.
    rows, columns = np.mgrid[:128, :64] + 0.5
    ramps = np.dstack([rows, 2 * columns] * 2).astype(np.float32)
    pose = np.random.default_rng(0).uniform(-2, 2, 12)
    roll, tilt, stretch, bend, squash, shift, scale, shear, fan, crowd, bow, taper = pose
    y, x = (np.mgrid[:32, :32] + 0.5) / 16 - 1
    xx, yy = x**2 - 1 / 3, y**2 - 1 / 3
    down = roll + tilt * x + stretch * y + bend * xx + squash * yy + fan * x * y
    right = shift + scale * x + shear * y + crowd * xx + bow * yy + taper * x * y
    expected = np.dstack([64 * (y + 1) + down, 64 * (x + 1) + right])
    found = sampled(ramps, pose[None], PALM.geometry).reshape(32, 32, 4)
    np.testing.assert_allclose(found[3:-3, 3:-3, :2], expected[3:-3, 3:-3], atol=1e-3)
