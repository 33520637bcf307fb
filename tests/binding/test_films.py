"""The gauge finds films that are as soft as skin, and passes clean skin."""

from functools import partial

import numpy as np
import pytest
from finger_schemes import CURRENT as SCHEME
from PIL import Image
from scipy.ndimage import gaussian_filter
from window_marks import FILMS, marked

from unbraid import BadCapture
from unbraid.binding.front_ends.ridges import RidgeReader
from unbraid.calibration.learners.ridges.marks import mark_limits
from unbraid.imaging.fingers.settling import SensorHints, settle_on
from unbraid.imaging.fingers.simulator import SimulatedSensor
from unbraid.imaging.ridges.films import TILE, hessians, textures
from unbraid.imaging.ridges.presets import PALM

FRAME = next(SimulatedSensor((120, 160), roll=15).captures(301, 1))


def surface(seed):
    return gaussian_filter(np.random.default_rng(seed).standard_normal((32, 32), np.float32), 1.5)


def test_the_shapes_in_a_texture_are_the_hessians_eigenvalues():
    tile = hessians(surface(0))
    down, across, mixed = tile.transpose(1, 0, 2, 3)
    matrices = np.moveaxis(np.array([[down, mixed], [mixed, across]]), (0, 1), (-2, -1))
    least, most = np.moveaxis(np.linalg.eigvalsh(matrices), -1, 0)
    expected = np.maximum([most, -least, least, -most], 0).mean(axis=(2, 3)).T.ravel()
    found = textures(tile[None], np.ones((1, TILE, TILE), np.float32))[0, -len(expected) :]
    np.testing.assert_allclose(np.exp(found), expected, rtol=1e-3, atol=2e-6)


def test_what_is_masked_is_no_part_of_a_texture():
    tiles = np.array([hessians(surface(0))] * 2)
    tiles[1, ..., :6] = hessians(surface(1))[..., :6]
    weights = np.ones((2, TILE, TILE), np.float32)
    weights[..., :6] = 0
    np.testing.assert_allclose(*textures(tiles, weights), atol=1e-3)


@pytest.mark.parametrize("name", ["haze", "dark smudges", "grime at every scale", "a fingerprint"])
def test_a_trace_of_a_film_is_taken_and_more_is_refused(name):
    SCHEME.check(marked(FRAME, partial(FILMS[name], strength=0.003)))
    with pytest.raises(BadCapture, match="Clean the sensor"):
        SCHEME.check(marked(FRAME, partial(FILMS[name], strength=0.07)))


def test_real_palms_are_taken_clean_and_refused_behind_a_faint_haze(real_data):
    def palms(pattern):
        paths = sorted((real_data / "images" / "palms_two_days").glob(pattern))
        return [np.array(Image.open(path).convert("L")) for path in paths]

    known, others = palms("*[13579]/*/1_1.png"), palms("*0/*/1_1.png")
    # A few dirty pictures in the calibration must not loosen its limit.
    known[:3] = [marked(picture, partial(FILMS["haze"], strength=0.05)) for picture in known[:3]]
    sensor = settle_on(known, SensorHints.parse(None, PALM))
    reader = RidgeReader(sensor, None, mark_limits(known, np.arange(100) // 2, sensor, None))

    def taken(picture):
        (view,) = reader.read(picture)
        return not isinstance(view, BadCapture) and view.soiling <= 1

    assert len(others) == 20
    assert all(map(taken, others))
    # Through each of these, two strangers' palms match.
    for name in ("haze", "dried drops"):
        dirt = partial(FILMS[name], strength=0.04)
        assert not any(taken(marked(picture, dirt)) for picture in others)
