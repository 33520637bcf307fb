"""The simulator's frames as files in the SDUMLA-HMT layout, for demonstrations and tests."""

import io
from itertools import product
from pathlib import Path

from PIL import Image

from unbraid.imaging.fingers.simulator import SimulatedSensor
from unbraid.support.errors import InputError
from unbraid.support.files import PathLike, write_bytes
from unbraid.support.progress import track

HANDS = ("left", "right")
FINGERS = ("index", "middle", "ring")

# Easy enough for a tiny network, which searches for no pose, to learn the fingers in seconds.
_ROLL, _EASE = 5, 3


def write_veins(
    folder: PathLike,
    *,
    persons: int = 106,
    samples: int = 6,
    size: tuple[int, int] = (240, 320),
    random_state: int = 0,
) -> Path:
    """Write `<person>/<hand>/<finger>_<n>.bmp` for six fingers a person; `size` is (height, width).

    The defaults give a set of SDUMLA-HMT's size. The folder must be new or empty.
    """
    root = Path(folder)
    if root.exists() and (not root.is_dir() or any(root.iterdir())):
        raise InputError(f"{root} already exists and is not an empty folder; choose another.")
    sensor = SimulatedSensor(size, _ROLL, random_state, _EASE)
    fingers = list(enumerate(product(range(1, persons + 1), HANDS, FINGERS)))
    for number, (person, hand, name) in track(fingers, "Drawing synthetic fingers"):
        place = root / f"{person:03d}" / hand
        place.mkdir(parents=True, exist_ok=True)
        for sample, frame in enumerate(sensor.captures(number, samples), 1):
            picture = io.BytesIO()
            Image.fromarray(frame).convert("RGB").save(picture, "BMP")
            write_bytes(place / f"{name}_{sample}.bmp", picture.getvalue())
    return root
