import numpy as np
import pytest
from scipy.ndimage import map_coordinates

from unbraid import InputError, load_extractor
from unbraid.imaging.fingers.outline import find_outline
from unbraid.imaging.fingers.settling import SensorHints, settle
from unbraid.imaging.fingers.simulator import SimulatedSensor
from unbraid.imaging.ridges.geometry import Geometry
from unbraid.imaging.ridges.poses import sampled
from unbraid.imaging.ridges.sensor import logarithm

FRAMES = [next(SimulatedSensor().captures(n, 1)).astype(np.float32) / 255 for n in range(8)]


@pytest.mark.parametrize("dark", [False, True])
def test_the_outline_follows_a_tilted_finger_past_a_holder(dark):
    rows, columns = np.ogrid[:160, :213]
    top, bottom = 30 + 0.1 * columns, 110 + 0.05 * columns
    frame = np.where((rows > top) & (rows < bottom), 0.6, 0.1)
    frame[12:15] = 0.9
    outline = find_outline(logarithm(np.float32(1 - frame if dark else frame)), dark)
    np.testing.assert_allclose([outline.top, outline.bottom], [top[0], bottom[0]], atol=2)


@pytest.mark.parametrize(
    ("change", "settled"),
    [
        (lambda frame: frame, (False, False, False)),
        (lambda frame: 1 - frame.T, (True, False, True)),
        (lambda frame: frame[90:150, 40:220], (False, True, False)),
        (lambda frame: frame[90:150, 40:220].T, (True, True, False)),
    ],
)
def test_a_sensor_is_settled_from_its_images(change, settled):
    sensor = settle(list(map(change, FRAMES)), SensorHints.parse(None))
    assert (sensor.upright, sensor.cropped, sensor.dark) == settled


def test_the_user_overrides_it():
    sensor = settle(FRAMES, SensorHints.parse("Dark, 0.1-0.8"))
    assert (sensor.dark, sensor.span) == (True, (0.1, 0.8))
    with pytest.raises(InputError, match="contradicts"):
        load_extractor("finger-vein", sensor="lying,upright")


def test_a_pose_moves_the_map_as_its_formula_says():
    ridges = np.random.default_rng(0).random((64, 40, 4), np.float32)
    pose = roll, tilt, stretch, bend, squash, shift, scale, shear = 5, 2, -1, 1.5, 1, -6, 2, 1
    y, x = np.meshgrid(*((2 * np.arange(n) + 1) / n - 1 for n in (24, 20)), indexing="ij")
    down = roll + tilt * x + stretch * y + bend * (x**2 - 1 / 3) + squash * (y**2 - 1 / 3)
    places = [32 * (y + 1) - 0.5 + down, 20 * (x + 1) - 0.5 + (shift + scale * x + shear * y) / 2]
    planes = [
        map_coordinates(p, places, order=1, mode="grid-constant") for p in ridges.transpose(2, 0, 1)
    ]
    np.testing.assert_allclose(
        sampled(ridges, np.array([pose]), Geometry())[0], np.dstack(planes).ravel(), atol=2e-3
    )
