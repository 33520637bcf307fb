"""The palm preset from calibration to a key, and what calibration learns from other days."""

import numpy as np
import pytest
from PIL import Image
from synthetic_palms import capture
from window_marks import MARKS, marked

import unbraid
from unbraid.calibration.learners.ridges.matching import Pairs, paired, pose_covariance
from unbraid.imaging.ridges.poses import TERMS
from unbraid.imaging.ridges.presets import FINGER, PALM

PALMS, ALICE, BOB = 12, 100, 101
# How much more the synthetic palms move on the second day.
MOVEMENT = 2.5


@pytest.fixture(scope="module")
def scheme():
    pictures = [
        capture(palm, number, MOVEMENT if number == 3 else 1)
        for palm in range(PALMS)
        for number in range(4)
    ]
    fitted = unbraid.Scheme.fit(
        pictures,
        np.repeat(np.arange(PALMS), 4),
        sessions=[1, 1, 1, 2] * PALMS,
        extractor="palm",
        key_bits=48,
    )
    return unbraid.Scheme.from_bytes(fitted.to_bytes())


def enrolled(scheme, pictures):
    return scheme.enroll(pictures, device_key=False)


def test_a_palm_gets_its_key_on_another_day_and_a_stranger_does_not(scheme, tmp_path):
    assert scheme.extractor == "palm"
    key, record = enrolled(scheme, [capture(ALICE, number) for number in range(3)])
    later = capture(ALICE, 3, MOVEMENT)
    Image.fromarray(later).resize((200, 200)).convert("RGB").save(tmp_path / "larger.png")
    assert scheme.verify(record, later) == key
    assert scheme.verify(record, tmp_path / "larger.png") == key
    with pytest.raises(unbraid.NoMatch):
        scheme.verify(record, capture(BOB, 0))


@pytest.mark.parametrize(
    "name", ["six specks", "a hair down the picture, 30%", "a black border of 10"]
)
def test_a_marked_palm_opens_for_its_owner_alone(scheme, name):
    own = [marked(capture(ALICE, number), MARKS[name]) for number in range(3)]
    key, record = enrolled(scheme, own)
    assert scheme.verify(record, capture(ALICE, 7)) == key
    for other in (capture(BOB, 0), np.full((128, 128), 128, np.uint8)):
        with pytest.raises((unbraid.NoMatch, unbraid.BadCapture)):
            scheme.verify(record, marked(other, MARKS[name]))


def test_an_enrolment_may_span_days(scheme):
    days = [capture(ALICE, 0), capture(ALICE, 4, MOVEMENT), capture(ALICE, 5, MOVEMENT)]
    key, record = enrolled(scheme, days)
    assert scheme.verify(record, capture(ALICE, 6, MOVEMENT)) == key


def test_the_poses_are_those_between_days(scheme):
    variances = dict(zip(TERMS, np.diag(scheme._parts.front.placements.covariance), strict=True))
    # Captures move by 1.5 pixels on the first day, and by MOVEMENT times that on the second.
    between_days = 1.5 * np.hypot(1, MOVEMENT)
    found = np.sqrt((variances["roll"] + variances["shift"]) / 2)
    assert found == pytest.approx(PALM.widening * between_days, rel=0.3)


def test_messages_speak_of_palms(scheme):
    glaring = capture(ALICE, 0)
    glaring[:, :90] = 255
    for pictures in (
        [capture(ALICE, 0), capture(ALICE, 1), capture(BOB, 0)],
        [glaring],
        [capture(ALICE, 0)] * 17,
    ):
        with pytest.raises((unbraid.BadCapture, unbraid.InputError), match="palm") as caught:
            enrolled(scheme, pictures)
        assert "finger" not in str(caught.value)


def test_the_extractor_embeds_palms_and_takes_no_hints():
    pictures = [capture(ALICE, 0), capture(ALICE, 1), capture(BOB, 0)]
    first, second, other = unbraid.load_extractor("palm").embed(pictures)
    assert first @ second > first @ other + 0.2
    with pytest.raises(unbraid.InputError, match="always cropped"):
        unbraid.load_extractor("palm", sensor="upright")


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        ([0, 0, 0, 1, 1], [(0, 3), (1, 4), (2, 3)]),
        ([0, 1, 1], [(0, 1), (0, 2)]),
        ([0, 0, 0], [(0, 1), (1, 2)]),
        ([0], []),
    ],
)
def test_pairs_span_the_sessions_where_there_are_any(later, expected):
    assert list(map(tuple, paired(np.arange(len(later)), np.array(later, bool)))) == expected


@pytest.mark.parametrize(
    ("preset", "enlarged"), [(FINGER, {"shift", "scale", "stretch"}), (PALM, set(TERMS))]
)
def test_one_sitting_is_enlarged_to_stand_for_two(preset, enlarged):
    terms = TERMS[: preset.geometry.pose_terms]
    poses = np.random.default_rng(0).normal(0, 100, (50, len(terms)))
    pairs = Pairs(np.arange(100).reshape(50, 2), poses, np.ones(50))
    across = pose_covariance(pairs, np.arange(100) % 2 == 1, preset)
    within = pose_covariance(pairs, np.zeros(100, bool), preset)
    expected = [1.5 if term in enlarged else 1 for term in terms]
    np.testing.assert_allclose(np.sqrt(np.diag(within) / np.diag(across)), expected, rtol=0.01)
