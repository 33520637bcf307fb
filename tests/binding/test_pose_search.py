"""How much work the pose search does, and that it counts it honestly."""

from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from unbraid import Scheme
from unbraid.binding.front_ends.pose_search import most_checks, search_poses
from unbraid.imaging.ridges.views import View

PARTS = Scheme.load(Path(__file__).parents[1] / "frozen" / "fingers-v2" / "sensor.scheme")._parts
ALIGNER, CODEC = PARTS.front.aligner, PARTS.codec
POSE = np.array([[5, 1, 0.5, 0, 0, -4, 1, 0]])


def searched(correlation, seed):
    """A secret, and all that the search lists for a capture that predicts it this well."""
    rng, shape = np.random.default_rng(seed), PARTS.front.mean.shape
    ridges = gaussian_filter(rng.standard_normal(shape, np.float32), (2, 2, 0))
    view = View(ridges, np.ones(shape[:2], np.float32))
    known = ALIGNER.predicted(view, POSE)[0]
    enrolled = rng.normal(correlation * known, (1 - correlation**2) ** 0.5)
    secret = rng.integers(0, 2, CODEC.code.secret_bits, np.uint8)
    helper = CODEC.hide(enrolled, CODEC.code.encode(secret), b"seed")
    return np.packbits(secret), np.vstack([*search_poses(ALIGNER, view, CODEC, helper, b"seed")])


def test_a_search_to_the_end_lists_as_many_secrets_as_it_says():
    secret, listed = searched(0.9, 0)
    assert (listed == secret).all(axis=1).any()
    assert len(listed) == most_checks(CODEC)


@pytest.mark.parametrize("seed", range(3))
def test_a_stranger_is_given_no_more(seed):
    secret, listed = searched(0, seed)
    assert not (listed == secret).all(axis=1).any()
    assert len(listed) <= most_checks(CODEC)


def test_mixed_templates_give_the_peaks_of_their_products():
    rng, shape = np.random.default_rng(0), PARTS.front.mean.shape
    ridges = gaussian_filter(rng.standard_normal(shape, np.float32), (2, 2, 0))
    view = View(ridges, np.ones(shape[:2], np.float32))
    templates = ALIGNER.templates(rng.standard_normal((3, len(ALIGNER.gains))))
    mixes = rng.standard_normal((5, 3), np.float32)
    plain, mixed = ALIGNER.fits(view, mixes @ templates), ALIGNER.fits(view, templates, mixes=mixes)
    for expected, found in islice(zip(plain, mixed, strict=True), 4):
        assert found.template == expected.template
        assert found.pose == pytest.approx(expected.pose, abs=0.01)
