"""Keys from synthetic finger images, under a frozen scheme."""

import json
import re
import warnings
from pathlib import Path

import numpy as np
import pytest
from finger_schemes import CURRENT as SCHEME
from finger_schemes import OLD
from PIL import Image

import unbraid
from unbraid import BadCapture, InputError, NoMatch, Record, UnbraidWarning
from unbraid.imaging.fingers.simulator import SimulatedSensor
from unbraid.imaging.ridges.poses import STILL

FROZEN = Path(__file__).parents[1] / "frozen" / "fingers-v2"
VECTORS = json.loads((FROZEN / "vectors.json").read_text())
SENSOR = SimulatedSensor((120, 160), roll=15)
RECORD = Record.load(FROZEN / "owner.record")
OWN = [FROZEN / f"{number}.png" for number in (1, 2, 3, 4)]
NOISE = np.random.default_rng(0).integers(0, 256, (120, 160), np.uint8)


def test_the_frozen_record_opens_for_its_owner_alone():
    for probe in (OWN[3], Image.open(OWN[3]), np.array(Image.open(OWN[3])), OWN[2:]):
        assert OLD.verify(RECORD, probe).hex() == VECTORS["key"]
    with pytest.raises(NoMatch):
        OLD.verify(RECORD, FROZEN / "stranger.png")


def test_the_extractors_arithmetic_has_not_moved():
    front = OLD._parts.front
    found = front.aligner.predicted(front.centred(*front.read(OWN[3])), STILL)[0, :64]
    np.testing.assert_allclose(found, VECTORS["directions_of_4"], atol=0.01)


def test_a_probe_of_another_size_and_exposure_opens_it():
    dimmer = (
        Image.open(OWN[3]).resize((640, 480), Image.Resampling.BICUBIC).point(lambda x: 0.6 * x)
    )
    assert OLD.verify(RECORD, dimmer).hex() == VECTORS["key"]


@pytest.mark.filterwarnings("ignore::unbraid.UnbraidWarning")
def test_new_fingers_get_their_keys_and_no_others():
    fingers = [list(SENSOR.captures(number, 4)) for number in range(200, 212)]
    for own, other in zip(fingers, np.roll(fingers, 1, axis=0), strict=True):
        key, record = SCHEME.enroll(own[:3], device_key=False)
        assert SCHEME.verify(record, own[3]) == key
        with pytest.raises(NoMatch):
            SCHEME.verify(record, other[3])


@pytest.mark.parametrize(
    ("frame", "reason"),
    [
        (0 * NOISE, "black"),
        (0 * NOISE + 128, "blank"),
        (np.uint8(200 - np.hypot(*np.ogrid[-60:60, -80:80]) ** 2 / 99 + NOISE % 5), "blank"),
        (0 * NOISE + 255, "saturated"),
        (NOISE, "only noise"),
        (SENSOR.empty(np.random.default_rng(0)), "No finger"),
        (np.array(Image.open(OWN[0])).T, "another shape"),
        (FROZEN / "stranger.png", "not of the same finger"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_capture_is_named_with_its_reason(frame, reason):
    with pytest.raises(BadCapture, match=reason) as caught:
        SCHEME.enroll([OWN[0], frame, OWN[1]], device_key=False)
    assert caught.value.index == 1
    assert reason in caught.value.reason


def test_a_bad_probe_is_refused_alone_and_passed_over_among_others():
    with pytest.raises(BadCapture):
        OLD.verify(RECORD, 0 * NOISE)
    with pytest.warns(UnbraidWarning, match="left out"):
        assert OLD.verify(RECORD, [0 * NOISE, OWN[3]]).hex() == VECTORS["key"]


def test_a_version_2_finger_scheme_does_not_enrol():
    with pytest.raises(InputError, match=r"no longer enrols.*version 2"):
        OLD.enroll(OWN[:3], device_key=False)


def test_one_attempt_is_one_finger():
    def opens(probe):
        try:
            with warnings.catch_warnings(action="ignore"):
                return OLD.verify(RECORD, probe).hex() == VECTORS["key"]
        except NoMatch:
            return False

    strangers = [next(SENSOR.captures(number, 1)) for number in range(300, 315)]
    twice = list(SENSOR.captures(300, 2))
    assert not opens([*strangers[:7], OWN[3], *strangers[7:]])
    assert not opens([OWN[3], *twice])
    # A repeated frame is no second capture.
    assert not opens([strangers[0], OWN[3], OWN[3]])
    assert opens([OWN[3], *strangers])
    assert opens([strangers[0], OWN[2], OWN[3]])


def test_a_repeated_frame_counts_once():
    noisy = np.array(Image.open(OWN[0])) ^ (NOISE & 1)
    with pytest.warns(UnbraidWarning, match="repeats capture 1"):
        assert (
            SCHEME.enroll([OWN[0], OWN[1], OWN[2], noisy], device_key=False)[1].enrolled_samples
            == 3
        )


def test_pictures_and_embeddings_are_not_mistaken_for_each_other(scheme):
    with pytest.raises(InputError, match="takes embeddings"):
        scheme.enroll(OWN, device_key=False)
    with pytest.raises(InputError):
        SCHEME.enroll(np.random.default_rng(0).normal(size=(3, 512)), device_key=False)


def test_the_commands_from_images_to_an_assessed_key(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for person in range(24):
        Path(f"veins/{person}").mkdir(parents=True)
        for number, frame in enumerate(SENSOR.captures(person, 5)):
            # An upright finger that is darker than its background.
            Image.fromarray(255 - frame.T).save(f"veins/{person}/{number}.png")
    options = "--extractor finger-vein --key-bits 48 --width 256 --hold-out 0.25 --html c.html"
    done = cli("calibrate", "veins", *options.split(), "-o", "s", "--json", "-", "--max-frr", 0.01)
    report = json.loads(done.out)
    assert "Found 120 images, 24 identities" in done.err
    assert [report["sensor"][key] for key in ("upright", "dark", "cropped")] == [True, True, False]
    assert len(re.findall("data:image/png", Path("c.html").read_text())) == 3

    own = [f"veins/3/{number}.png" for number in range(4)]
    assert cli("enroll", "s", *own[:3], "-o", "r", "--no-device-key", "--key-out", "a").status == 0
    assert cli("verify", "s", "r", own[3], "--key-out", "b").status == 0
    assert Path("a").read_bytes() == Path("b").read_bytes()
    assert cli("verify", "s", "r", "veins/4/0.png").status == 3
    Image.fromarray(0 * NOISE.T).save("black.png")
    refused = cli("enroll", "s", own[0], "black.png", "-o", "other", "--no-device-key")
    assert (refused.status, "black.png: The image is black" in refused.err) == (2, True)

    options = "--effort quick --key-lengths 48 --json -"
    found = json.loads(cli("assess", "s", "veins", *options.split()).out)
    assert (found["n_persons"], found["on_calibration_data"], found["far"]) == (6, False, 0)
    assert any("one sitting" in warning for warning in found["warnings"])

    assert cli("embed", *own, "black.png", "--extractor", "finger-vein", "-o", "e.npz").status == 0
    assert unbraid.load("e.npz").values.shape == (4, 960)
