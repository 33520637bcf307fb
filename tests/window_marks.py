"""Marks of many kinds, as a sensor's window or a user's software adds them to every picture.

Each takes a grey picture as floats from 0 to 1. Lengths are shares of the picture's sides, so that
a mark lies at the same place in pictures of differing sizes.
"""

from functools import cache, partial

import numpy as np
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter, rotate, zoom


def _places(picture):
    return np.meshgrid(*(np.linspace(0, 1, side) for side in picture.shape), indexing="ij")


def hair(picture, darkness, width=0.02, seed=0, sway=0.3, down=False):
    """A curve across the picture, or `down` it. A negative `darkness` makes it bright."""
    rng, (y, x) = np.random.default_rng(seed), _places(picture)[:: -1 if down else 1]
    curve = 0.5 + sway * np.sin(rng.uniform(5, 9) * x + rng.uniform(0, 6))
    return picture * (1 - darkness * np.exp(-(((y - curve) / width) ** 2)))


def hairs(picture, count, darkness, seed=0, **shape):
    for number in range(count):
        picture = hair(picture, darkness, seed=seed + number + 1, **shape)
    return picture


def scratches(picture, count, darkness, width=0.006, seed=0):
    rng, (y, x) = np.random.default_rng(seed), _places(picture)
    for angle, offset in rng.uniform([0, -0.3], [np.pi, 0.3], (count, 2)):
        distance = (y - 0.5) * np.cos(angle) + (x - 0.5) * np.sin(angle) - offset
        picture = picture * (1 - darkness * np.exp(-((distance / width) ** 2)))
    return picture


@cache
def _film(blur, angle, seed, shape):
    noise = gaussian_filter(np.random.default_rng(seed).standard_normal((300, 300)), blur)
    noise = rotate(noise, angle, reshape=False, order=1)[50:-50, 50:-50]
    return zoom(noise / noise.std(), np.divide(shape, 200), order=1)


def film(picture, strength, blur, angle=0, seed=0):
    """Dirt all over the window, or wipe streaks if `blur` is a pair of unlike lengths."""
    return picture * (1 + strength * _film(blur, angle, seed, picture.shape))


def smudges(picture, strength, blur, seed=0):
    """A film that only darkens, and leaves half of the window clear."""
    return picture * (1 - 1.7 * strength * np.maximum(_film(blur, 0, seed, picture.shape), 0))


def grime(picture, strength):
    octaves = [_film(blur, 0, 40 + blur, picture.shape) * blur**0.5 for blur in (1, 2, 4, 8)]
    return picture * (1 + strength * sum(octaves) / 15**0.5)


def fingerprint(picture, strength):
    y, x = _places(picture)
    rings = 65 * np.hypot(x - 0.55, 0.8 * (y - 0.4)) + 1.5 * _film(15, 0, 31, picture.shape)
    return picture * (1 + 2**0.5 * strength * np.sin(rings))


def dried_drops(picture, strength):
    (y, x), rims = _places(picture), 0
    for down, across, radius in np.random.default_rng(32).uniform(
        [0, 0, 0.06], [1, 1, 0.2], (14, 3)
    ):
        rims = rims + np.exp(-(((np.hypot(y - down, x - across) - radius) / 0.018) ** 2))
    return picture * (1 - 3 * strength * np.minimum(rims, 1.5))


def fog(picture, strength):
    """Over the top of the window. It is mottled, and takes the contrast out of what lies behind."""
    thickness = np.clip(15 * strength * (1 + 0.35 * _film(4.5, 0, 33, picture.shape)), 0, 1)
    thickness *= np.clip(6 - 10 * _places(picture)[0], 0, 1)
    return picture + thickness * (1.15 * picture.mean() - picture)


def dust(picture, count, darkness, size=0.012, seed=0):
    (y, x), shadow = _places(picture), 0
    for down, across in np.random.default_rng(seed).random((count, 2)):
        shadow = shadow + np.exp(-((y - down) ** 2 + (x - across) ** 2) / size**2)
    return picture * (1 - darkness * np.minimum(shadow, 1))


def stuck(picture, places, value=None, gain=None, columns=False):
    """Rows or `columns` that always read `value`, or that have another `gain`."""
    marked = picture.copy()
    lines = marked.T if columns else marked
    chosen = (np.array(places) * len(lines)).astype(int)
    lines[chosen] = lines[chosen] * gain if value is None else value
    return marked


def border(picture, pixels, value=0.0):
    return np.pad(picture[pixels:-pixels, pixels:-pixels], pixels, constant_values=value)


def corners(picture, degrees, value=0.0):
    """As after straightening a crop."""
    return rotate(picture, degrees, reshape=False, order=1, cval=value)


def stamp(picture, value, top=0.4):
    """Two lines of text."""
    sheet = Image.new("L", (80, 100))
    ImageDraw.Draw(sheet).text((6, 100 * top), "2024-03-18\n14:07 CAM 2", fill=255)
    ink = np.asarray(sheet.resize(picture.shape[::-1], Image.Resampling.BILINEAR)) / 255
    return picture + ink * (value - picture)


def marked(picture, mark):
    """Of a picture of bytes, as bytes."""
    return np.rint(255 * mark(picture / 255).clip(0, 1)).astype(np.uint8)


MARKS = {
    "a hair, 70% dark": partial(hair, darkness=0.7),
    "a hair down the picture, 30%": partial(hair, darkness=0.3, sway=0.08, down=True),
    "a blurred hair, 50%": partial(hair, darkness=0.5, width=0.05),
    "two hairs, 30%": partial(hairs, count=2, darkness=0.3),
    "two hairs, 15%": partial(hairs, count=2, darkness=0.15),
    "two thin bright hairs": partial(hairs, count=2, darkness=-0.4, width=0.008),
    "five scratches": partial(scratches, count=5, darkness=0.3),
    "wipe streaks across, 10%": partial(film, strength=0.1, blur=(1.5, 30)),
    "wipe streaks down, 3%": partial(film, strength=0.03, blur=(30, 3)),
    "slanting wipe streaks, 5%": partial(film, strength=0.05, blur=(2, 30), angle=30),
    "dirt all over, 6%": partial(film, strength=0.06, blur=3),
    "six specks": partial(dust, count=6, darkness=0.7, size=0.02),
    "bright dust": partial(dust, count=15, darkness=-3),
    "dust": partial(dust, count=40, darkness=0.5),
    "a dead row": partial(stuck, places=[0.45], value=0),
    "a white column": partial(stuck, places=[0.45], value=1, columns=True),
    "four dim rows": partial(stuck, places=[0.3, 0.42, 0.55, 0.7], gain=0.8),
    "a black border of 1 pixel": partial(border, pixels=1),
    "a white border of 4": partial(border, pixels=4, value=1),
    "a black border of 10": partial(border, pixels=10),
    "a grey border of 8": partial(border, pixels=8, value=0.5),
    "black corners": partial(corners, degrees=6),
    "a time stamp": partial(stamp, value=1),
}
# These are as soft as the lines of a finger or a palm. Each takes a strength: about the standard
# deviation of the light that it lets through.
FILMS = {
    "fine haze": partial(film, blur=2, seed=21),
    "haze": partial(film, blur=3),
    "coarse haze": partial(film, blur=5, seed=22),
    "soft smudges": partial(film, blur=7),
    "broad smudges": partial(film, blur=10, seed=23),
    "dark smudges": partial(smudges, blur=5, seed=24),
    "grime at every scale": grime,
    "soft streaks across": partial(film, blur=(4, 30), seed=25),
    "soft streaks down": partial(film, blur=(30, 5), seed=26),
    "soft slanting streaks": partial(film, blur=(5, 20), angle=-35, seed=27),
    "a fingerprint": fingerprint,
    "droplets": lambda picture, strength: dust(picture, 80, 4 * strength, 0.03, seed=28),
    "dried drops": dried_drops,
    "fog on half of the window": fog,
    "five faint hairs": lambda picture, strength: hairs(picture, 5, 3 * strength, 29, width=0.03),
    "15 scratches": lambda picture, strength: scratches(picture, 15, 3 * strength, 0.012, seed=30),
}
FILM_STRENGTHS = (0.01, 0.015, 0.022, 0.03, 0.05, 0.08)
