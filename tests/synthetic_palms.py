"""Synthetic palms: three main creases that everybody shares, and fine lines of each one's own."""

from functools import cache

import numpy as np
from PIL import Image, ImageDraw
from scipy.ndimage import affine_transform, gaussian_filter

SIDE, MARGIN = 128, 16
MAIN_CREASES = (
    [(10, 50), (80, 62), (150, 52)],
    [(10, 70), (70, 80), (130, 115)],
    [(10, 78), (55, 100), (75, 150)],
)


@cache
def creases(palm):
    rng, side = np.random.default_rng(palm), SIDE + 2 * MARGIN
    canvas = Image.new("F", (side, side))
    pen = ImageDraw.Draw(canvas)
    for start in rng.uniform(0, side, (260, 2)):
        pen.line([*start, *(start + rng.normal(0, 11, 2))], fill=rng.uniform(0.1, 0.25))
    for crease in MAIN_CREASES:
        pen.line((crease + rng.normal(0, 3, (3, 2))).ravel().tolist(), fill=0.35, width=2)
    return gaussian_filter(np.array(canvas), 1.0)


def capture(palm, number, movement=1.0):
    """One placement of a palm. Another day's has more `movement`."""
    rng = np.random.default_rng([palm, number])
    matrix = np.eye(2) + rng.normal(0, 0.01 * movement, (2, 2))
    centre = np.full(2, SIDE / 2)
    offset = centre + MARGIN - matrix @ centre + rng.normal(0, 1.5 * movement, 2)
    depth = affine_transform(creases(palm), matrix, offset, (SIDE, SIDE), order=1)
    light = rng.uniform(110, 170) + rng.uniform(-20, 20) * np.linspace(-1, 1, SIDE)
    return (light * np.exp(-depth) + rng.normal(0, 1.5, depth.shape)).astype(np.uint8)
