"""The outline on synthetic frames whose true edges are known, and what depends on it."""

from dataclasses import asdict, replace

import numpy as np
import pytest
from finger_schemes import CURRENT
from hard_frames import KINDS, edge_error, empty_housing, hard_frame
from scipy.ndimage import gaussian_filter

from unbraid import InputError, NoMatch
from unbraid.imaging.fingers.outline import find_outline
from unbraid.imaging.fingers.presence import shows_finger
from unbraid.imaging.fingers.settling import SensorHints, settle
from unbraid.imaging.fingers.simulator import SimulatedSensor
from unbraid.imaging.fingers.unwrapping import unwrapped
from unbraid.imaging.pictures import grey
from unbraid.imaging.ridges.films import FilmGauge
from unbraid.imaging.ridges.sensor import Sensor, logarithm

# Settled on ordinary frames, whose edges are far plainer than any here.
SENSOR = Sensor(False, False, False, 213, finger_width=84, edge_contrast=1.7)


@pytest.mark.parametrize("kind", KINDS)
def test_hard_fingers_are_outlined_and_not_refused(kind):
    sensor, errors = replace(SENSOR, dark=kind == "dark"), []
    for finger in range(12):
        frame, top, bottom = hard_frame(kind, finger)
        surface = unwrapped(frame, sensor)
        assert shows_finger(surface, sensor)
        errors.append(edge_error(surface.outline, top, bottom))
    assert sum(error > 3 for error in errors) <= 1


def test_the_shared_synthetic_frames_are_outlined_as_their_masks_say(real_data):
    folder = real_data / "images" / "raw_finger_synthetic"
    sensor, rows = replace(SENSOR, frame_columns=320), np.arange(160)[:, None]
    for path in (folder / "images").iterdir():
        outline = find_outline(logarithm(sensor.frame(grey(path))), dark=False)
        found = ((rows >= outline.top) & (rows <= outline.bottom))[:, :277]
        mask = sensor.frame(grey(folder / "masks" / path.name))[:, :277] > 0.5
        assert (found & mask).sum() / (found | mask).sum() > 0.93


def test_empty_frames_show_no_finger_even_with_a_texture_like_veins():
    rng = np.random.default_rng(0)
    texture = 1 + np.float32(gaussian_filter(rng.normal(size=(160, 213)), (2, 6)))
    rails = SENSOR.frame(grey(SimulatedSensor().empty(rng)))
    for frame in (*map(empty_housing, range(4)), empty_housing(4) * texture, rails, 0.1 * texture):
        assert not shows_finger(unwrapped(frame, SENSOR), SENSOR)


@pytest.mark.parametrize(
    "kinds", [["housed"], ["rim"], ["dark"], ["housed", "plain", "flank", "leaving"]]
)
@pytest.mark.parametrize("upright", [False, True])
def test_a_sensor_is_settled_on_the_finger_and_not_on_its_housing(kinds, upright):
    frames = [hard_frame(kinds[finger % len(kinds)], finger)[0] for finger in range(4)]
    sensor = settle([frame.T if upright else frame for frame in frames], SensorHints.parse(None))
    assert (sensor.upright, sensor.cropped, sensor.dark) == (upright, False, kinds == ["dark"])
    assert 70 < sensor.finger_width < 97
    assert sensor.span[1] - sensor.span[0] > 0.85


def test_a_stored_sensor_keeps_the_outline_that_it_was_settled_with():
    fields = asdict(SENSOR)
    assert Sensor.stored(fields).outline == 2
    with pytest.raises(InputError, match="outline"):
        Sensor.stored(fields | {"outline": 3})
    del fields["outline"]
    # Version 1 follows the housing, whose upper edge is between the rows 19 and 20.
    outline = unwrapped(hard_frame("rim", 0)[0], Sensor.stored(fields)).outline
    np.testing.assert_allclose(outline.top, 19.5, atol=1)


@pytest.mark.filterwarnings("ignore::unbraid.UnbraidWarning")
def test_a_record_from_a_housed_finger_opens_without_the_housing_and_not_for_it(monkeypatch):
    # The veins of these frames are blurred noise, which on the scheme's own sensor is a film.
    monkeypatch.setattr(FilmGauge, "share", lambda *_: 0.0)
    captures = [hard_frame("housed", 0, capture)[0] for capture in range(3)]
    key, record = CURRENT.enroll(captures, device_key=False)
    assert CURRENT.verify(record, hard_frame("plain", 0, 3)[0]) == key
    with pytest.raises(NoMatch):
        CURRENT.verify(record, hard_frame("housed", 1)[0])
