"""A synthetic sensor whose raw frames are hard: for the demonstration, tests and benchmarks.

Each capture rolls, shifts, tilts, bends and lights the finger anew, behind one holder and one fixed
pattern. No error rate measured on these frames says anything about real fingers.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter, map_coordinates

from unbraid.support.arrays import Singles

# Veins are drawn on the unrolled skin: 4 radians around it, by 2.6 half frames along it.
_SKIN, _AROUND, _ALONG = (160, 288), 4.0, 2.6
# How far from the finger's axis its two layers of veins lie, as shares of its radius.
_DEPTHS = (0.96, 0.88)
# Of a frame 240 pixels high. A smaller frame's pixels gather more light.
_NOISE = 0.03


class SimulatedSensor:
    """Frames have `size` (height, width). Fingers roll by up to `roll` degrees either way.

    `ease` multiplies the veins' contrast, and divides every other change of pose and of light.
    """

    def __init__(
        self, size: tuple[int, int] = (240, 320), roll: float = 30.0, seed: int = 0, ease: float = 1
    ):
        self._roll, self._seed, self._ease = np.radians(roll), seed, ease
        self._down = np.linspace(-1, 1, size[0], dtype=np.float32)[:, None]
        self._right = np.linspace(-1, 1, size[1], dtype=np.float32)
        rng = np.random.default_rng([seed, 0])
        stripes = np.interp(self._right, np.linspace(-1, 1, 80), rng.normal(0, 0.008, 80))
        spot = 0.2 * np.exp(-((self._down - 0.15) ** 2 + 1.8 * (self._right + 0.3) ** 2) / 0.003)
        grain = 0.006 * _smooth_noise(size, size[0] / 100, rng)
        self._pattern = (1 + stripes + spot + grain).astype(np.float32)
        rails = np.exp(-(((np.abs(self._down) - 0.9) / 0.015) ** 2))
        holder = (np.abs(self._right - 0.82) < 0.1) * (np.abs(self._down) < 0.8)
        self._background = (0.06 + 0.35 * rails + 0.2 * holder).astype(np.float32)

    def empty(self, rng: np.random.Generator) -> NDArray[np.uint8]:
        """A frame with no finger in it."""
        return self._exposed(self._background, rng)

    def captures(self, finger: int, count: int) -> Iterator[NDArray[np.uint8]]:
        """`count` frames of the finger with this number. They are the same at every call."""
        rng = np.random.default_rng([self._seed, 1, finger])
        layers = [_veins(rng, 7, 1.6), _veins(rng, 5, 2.6)]
        layers[0] += 0.1 * _smooth_noise(_SKIN, (2.2, 3.5), rng)
        contrast, radius = self._ease * rng.uniform(0.1, 0.2), rng.uniform(0.45, 0.6)
        taper, flatness = rng.uniform(0.03, 0.14), rng.uniform(0.0, 0.1)
        joints = rng.normal([-0.45, 0.4], 0.08).tolist()
        for _ in range(count):
            roll = float(rng.uniform(-self._roll, self._roll))
            pose = rng.normal(0, np.array([0.06, 0.05, 0.05, 0.015, 0.015, 0.03]) / self._ease)
            tilt, slide, lift, bend, zoom, twist = pose.tolist()
            along = (self._right + 0.75 * tilt * self._down) * (1 + zoom) + slide
            offset = self._down - tilt / 0.75 * self._right + lift + bend * along**2
            half_width = radius * (1 - taper * along) * (1 - flatness * float(np.sin(roll)) ** 2)
            across = offset * (1 + zoom) / half_width
            shadow = np.zeros_like(across)
            for layer, depth in zip(layers, _DEPTHS, strict=True):
                angle = np.arcsin((across / depth).clip(-1, 1))
                around = angle + roll + twist * along
                places = [(0.5 + around / _AROUND) * _SKIN[0], (0.5 + along / _ALONG) * _SKIN[1]]
                # Towards the rim, light scatters through more flesh.
                shadow += map_coordinates(layer, places, order=1) * np.abs(np.cos(angle)) ** 0.7
            gaps = sum(np.exp(-(((along - joint) / 0.2) ** 2)) for joint in joints)
            light = rng.normal([1, 0, 0], np.array([0.14, 0.15, 0.1]) / self._ease)
            gain, ramp, side = light.tolist()
            lamp = gain * (1 + ramp * self._right) * (1 + side * across.clip(-1, 1))
            lit = lamp * (0.42 + 0.25 * gaps + 0.12 * across**2) * np.exp(-contrast * shadow)
            inside = ((1 - np.abs(across)) * 25).clip(0, 1)
            yield self._exposed(self._background + inside * (lit - self._background), rng)

    def _exposed(self, light: Singles, rng: np.random.Generator) -> NDArray[np.uint8]:
        noise = rng.standard_normal(light.shape, np.float32) * (_NOISE * len(light) / 240)
        return np.asarray(np.rint(255 * (light * self._pattern + noise).clip(0, 1)), np.uint8)


def _veins(rng: np.random.Generator, trunks: int, blur: float) -> Singles:
    skin = Image.new("F", _SKIN[::-1])
    pen = ImageDraw.Draw(skin)
    for _ in range(trunks):
        start = np.array([rng.uniform(-0.3, 0.6) * _SKIN[1], rng.uniform(0, _SKIN[0])])
        _draw_vein(pen, start, rng.normal(0, 0.3), int(rng.integers(3, 6)), rng)
    return np.asarray(gaussian_filter(np.asarray(skin), blur), np.float32)


def _draw_vein(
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
            _draw_vein(pen, points[-1], heading + rng.choice([-1.1, 1.1]), width - 2, rng)
    pen.line(np.ravel(points).tolist(), fill=rng.uniform(0.6, 1), width=width, joint="curve")


def _smooth_noise(
    shape: tuple[int, int], blur: float | tuple[float, float], rng: np.random.Generator
) -> Singles:
    noise = gaussian_filter(rng.standard_normal(shape, np.float32), blur)
    return np.asarray(noise / noise.std(), np.float32)
