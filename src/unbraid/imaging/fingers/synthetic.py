"""Synthetic finger-vein images in the SDUMLA-HMT layout, for demonstrations and tests.

They imitate a finger lit from behind, well enough to exercise the pipeline. No error rate
measured on them says anything about real fingers.
"""

import io
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter, map_coordinates

from unbraid.support.errors import InputError
from unbraid.support.files import PathLike, write_bytes
from unbraid.support.progress import track

HANDS = ("left", "right")
FINGERS = ("index", "middle", "ring")

# The veins are drawn once, on the finger's unrolled skin: around it by along it.
_SKIN = (128, 256)


@dataclass(frozen=True)
class _Finger:
    """Lengths are in units of half the picture's height or width."""

    veins: NDArray[np.float32]
    half_width: float
    taper: float
    joints: NDArray[np.float64]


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
    fingers = list(enumerate(product(range(1, persons + 1), HANDS, FINGERS)))
    for number, (person, hand, name) in track(fingers, "Drawing synthetic fingers"):
        rng = np.random.default_rng([random_state, 1, number])
        finger = _grow(np.random.default_rng([random_state, 0, person]), rng)
        place = root / f"{person:03d}" / hand
        place.mkdir(parents=True, exist_ok=True)
        for sample in range(1, samples + 1):
            picture = io.BytesIO()
            Image.fromarray(_capture(finger, size, rng)).convert("RGB").save(picture, "BMP")
            write_bytes(place / f"{name}_{sample}.bmp", picture.getvalue())
    return root


def _grow(person: np.random.Generator, rng: np.random.Generator) -> _Finger:
    """One person's fingers share their build and their veins' contrast, as real ones do."""
    skin = Image.new("F", _SKIN[::-1])
    pen = ImageDraw.Draw(skin)
    for _ in range(rng.integers(5, 9)):
        start = np.array([rng.uniform(-0.2, 0.3) * _SKIN[1], rng.uniform(0, _SKIN[0])])
        draw_vein(pen, start, rng.normal(0, 0.25), int(rng.integers(3, 6)), rng)
    shadow = gaussian_filter(np.asarray(skin), 2.2)
    tissue = gaussian_filter(rng.standard_normal(_SKIN, np.float32), 9)
    return _Finger(
        veins=person.uniform(0.3, 0.5) * shadow + 1.5 * tissue,
        half_width=person.uniform(0.5, 0.62) + rng.normal(0, 0.02),
        taper=person.uniform(0.05, 0.15) + rng.normal(0, 0.02),
        joints=person.normal([-0.45, 0.4], 0.06) + rng.normal(0, 0.04, 2),
    )


def draw_vein(
    pen: ImageDraw.ImageDraw,
    start: NDArray[np.float64],
    heading: float,
    width: int,
    rng: np.random.Generator,
) -> None:
    """A random walk that tends toward the fingertip, with thinner and shorter branches."""
    points = [start]
    for _ in range(7 * width):
        heading = 0.85 * heading + rng.normal(0, 0.28)
        points.append(points[-1] + 8 * np.array([np.cos(heading), np.sin(heading)]))
        if width > 2 and rng.random() < 0.06:
            draw_vein(pen, points[-1], heading + rng.choice([-1.1, 1.1]), width - 2, rng)
    pen.line(np.ravel(points).tolist(), fill=rng.uniform(0.6, 1), width=width, joint="curve")


def _capture(finger: _Finger, size: tuple[int, int], rng: np.random.Generator) -> NDArray[np.uint8]:
    """The finger placed afresh: shifted, turned, rolled about its axis, and lit differently."""
    down = np.linspace(-1, 1, size[0], dtype=np.float32)[:, None]
    right = np.linspace(-1, 1, size[1], dtype=np.float32)
    turn, roll, slide, shift = rng.normal(0, [0.035, 0.07, 0.04, 0.04]).tolist()
    along = right + turn * down + slide
    across = (down - turn * right + shift) / (finger.half_width * (1 - finger.taper * along))
    around = np.arcsin(across.clip(-1, 1)) + roll

    on_skin = [(0.5 + around / 3.6) * _SKIN[0], (0.5 + along / 2.4) * _SKIN[1]]
    veins = map_coordinates(finger.veins, on_skin, order=1, mode="nearest")
    joints = sum(np.exp(-(((along - joint) / 0.2) ** 2)) for joint in finger.joints.tolist())
    lamp = rng.uniform(0.85, 1.15) * (1 + rng.normal(0, 0.08) * right)
    lit = lamp * (0.42 + 0.2 * joints + 0.15 * across**2) * (1 - rng.uniform(0.7, 1) * veins)
    inside = ((1 - np.abs(across)) * 12).clip(0, 1)
    picture = 0.08 + inside * (lit - 0.08) + 0.015 * rng.standard_normal(size, np.float32)
    return np.asarray(np.rint(255 * picture.clip(0, 1)), np.uint8)
