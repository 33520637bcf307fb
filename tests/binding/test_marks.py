"""A mark on the window is masked or refused, and never lets a stranger in."""

from contextlib import suppress
from functools import partial

import numpy as np
import pytest
from finger_schemes import CURRENT as SCHEME
from finger_schemes import OLD
from PIL import Image
from scipy.ndimage import gaussian_filter
from window_marks import FILMS, MARKS, film, hair, hairs, marked

import unbraid
from unbraid import BadCapture, NoMatch, Scheme
from unbraid.imaging.fingers.simulator import SimulatedSensor
from unbraid.imaging.ridges.marks import hessian, mended, unmarked

pytestmark = pytest.mark.filterwarnings("ignore::unbraid.UnbraidWarning")

SENSOR = SimulatedSensor((120, 160), roll=15)
OWN, (STRANGER,) = list(SENSOR.captures(304, 4)), SENSOR.captures(302, 1)
EMPTY = SENSOR.empty(np.random.default_rng(0))
FRONT = SCHEME._parts.front


def enrolled(scheme, pictures, mark):
    return scheme.enroll([marked(picture, mark) for picture in pictures], device_key=False)


def assert_shut(scheme, record, pictures, mark):
    for picture in pictures:
        with pytest.raises((NoMatch, BadCapture)):
            scheme.verify(record, marked(picture, mark))


def assert_refused_or_shut(scheme, own, others, mark):
    try:
        _, record = enrolled(scheme, own, mark)
    except BadCapture as fault:
        if fault.code not in ("marked", "no_finger"):
            raise
    else:
        assert_shut(scheme, record, others, mark)


@pytest.mark.parametrize("name", MARKS)
def test_no_mark_of_one_capture_lets_in_a_stranger_or_an_empty_frame(name):
    assert_refused_or_shut(SCHEME, OWN[:1], [STRANGER, EMPTY], MARKS[name])


def test_without_the_mask_a_hair_makes_strangers_alike():
    pictures = [marked(each, MARKS["a hair, 70% dark"]) for each in (OWN[0], STRANGER)]

    def cosine(front):
        own, other = front.read(pictures)
        vector = front.enrolment([own], bytes(32)).vector
        return front.likeness(vector[None], [front.probe([other])], 1).item()

    assert cosine(OLD._parts.front) > 2 * cosine(FRONT)


@pytest.mark.parametrize("name", ["a hair, 70% dark", "a dead row", "a black border of 1 pixel"])
def test_the_owner_gets_in_before_and_after_cleaning(name):
    key, record = enrolled(SCHEME, OWN[:3], MARKS[name])
    assert SCHEME.verify(record, marked(OWN[3], MARKS[name])) == key
    assert SCHEME.verify(record, OWN[3]) == key


@pytest.mark.parametrize(
    "mark",
    [partial(film, strength=0.08, blur=(2, 30), angle=30), partial(hairs, count=5, darkness=0.4)],
    ids=["streaks", "many hairs"],
)
def test_a_dirty_window_is_refused_with_what_to_do(mark):
    with pytest.raises(BadCapture, match="Clean the sensor's window") as caught:
        enrolled(SCHEME, OWN[:3], mark)
    assert caught.value.code == "marked"


def test_clean_fingers_that_calibration_did_not_see_are_taken():
    for finger in range(310, 340):
        SCHEME.check(next(SENSOR.captures(finger, 1)))


def test_thin_constant_lines_are_mended_and_a_dark_background_is_not():
    picture = np.random.default_rng(0).random((100, 120), np.float32)
    picture[70:] = 0
    broken = picture.copy()
    broken[:, 0], broken[0], broken[40:42] = 1, 0, 0.5
    expected = picture.copy()
    expected[[0, 40, 41]] = picture[[1, 39, 42]]
    expected[:, 0] = expected[:, 1]
    np.testing.assert_array_equal(mended(broken), expected)
    np.testing.assert_array_equal(mended(picture), picture)


def test_the_curvature_of_a_line_follows_its_formula():
    # Across a Gaussian valley of depth d and width w, blurred by s, it is d w / (w² + s²)^1.5.
    rows = np.arange(64, dtype=np.float32)[:, None] - 32 + np.zeros(80, np.float32)
    logs = -0.3 * np.exp(-(rows**2) / (2 * 2.0**2)) + 0.01 * rows
    found = hessian(logs, 1.6)[0]
    np.testing.assert_allclose(found[32], 1.6**2 * 0.3 * 2 / (4 + 1.6**2) ** 1.5, rtol=0.01)
    np.testing.assert_allclose(found[:10], 0, atol=1e-4)


def test_the_mask_covers_a_hair_and_leaves_the_rest():
    noise = np.random.default_rng(0).standard_normal((64, 140), np.float32)
    skin, weights = 0.05 * gaussian_filter(noise, 1), np.ones_like(noise)
    shadow = np.log(hair(weights, 0.5)).astype(np.float32)
    assert (unmarked(skin, weights, FRONT.marks.lines)[1] == 1).all()
    logs, kept = unmarked(skin + shadow, weights, FRONT.marks.lines)
    assert kept[shadow < -0.1].max() < 0.05
    assert kept.mean() > 0.6
    assert np.abs(logs - skin).max() < 0.1


def test_real_fingers_behind_a_marked_window(real_data):
    images = unbraid.load_images(real_data / "images" / "finger_veins_64")
    files = images.files.reshape(64, 15)
    scheme = Scheme.fit(
        files[::4, :4].ravel(), np.arange(64) // 4, key_bits=128, extractor="finger-vein"
    )
    fingers = [[np.array(Image.open(x).convert("L")) for x in own[:4]] for own in files[1::16]]
    back_after_cleaning = 0
    for own, other in zip(fingers, fingers[1:] + fingers[:1], strict=True):
        key, record = enrolled(scheme, own[:3], MARKS["a black border of 1 pixel"])
        assert scheme.verify(record, own[3]) == key
        key, record = enrolled(scheme, own[:3], MARKS["a hair down the picture, 30%"])
        with suppress(NoMatch):
            back_after_cleaning += scheme.verify(record, own[3]) == key
        assert_shut(scheme, record, other[:1], MARKS["a hair down the picture, 30%"])
        # At this strength most films make two strangers match.
        for soft_film in FILMS.values():
            assert_refused_or_shut(scheme, own[:1], other[:1], partial(soft_film, strength=0.04))
    # A scheme of so few fingers is narrow, and has little to spare for what a hair hides.
    assert back_after_cleaning >= len(fingers) / 2
