"""Refusing pictures that show nothing, whatever the extractor: they are alike for everybody."""

import numpy as np

from unbraid.support.arrays import Singles
from unbraid.support.errors import BadCapture

MAX_PIXELS = 80_000_000
SATURATED = 0.985

_SMALLEST_SIDE = 16
_EXAMINED_SIDE = 256
_MOST_SATURATED = 0.9
_BLOCKS = 16
# How much the blocks' means vary: as a share of their mean, and over what noise alone would give.
_LEAST_CONTRAST, _LEAST_STRUCTURE = 0.01, 2.0
_LEAST_DETAIL, _SHADING_DEGREE = 0.003, 4
_DARKEST = 2 / 255

_TOO_SMALL = f"The image is under {_SMALLEST_SIDE} pixels wide or high. Give the whole frame."
_SATURATED = "The image is saturated. Lower the light or the exposure, and try again."
_BLANK = "The image is blank. Check that something is on the sensor, and try again."
_BLACK = "The image is black. Check the sensor's light, and try again."
_NOISE = "The image is only noise. Check the sensor and its light, and try again."


def fault_of(pixels: Singles, index: int | None = None) -> BadCapture | None:
    """Why the grey `pixels` of the capture `index`, from 0 to 1, cannot show anybody; or None."""
    if min(pixels.shape) < _SMALLEST_SIDE:
        return BadCapture(_TOO_SMALL, index, code="too_small")
    down, across = (max(side // _EXAMINED_SIDE, 1) for side in pixels.shape)
    pixels = pixels[::down, ::across]
    if np.mean(pixels >= SATURATED) > _MOST_SATURATED:
        return BadCapture(_SATURATED, index, code="saturated")
    height, width = (max(side // _BLOCKS, 2) for side in pixels.shape)
    rows, columns = len(pixels) // height, pixels.shape[1] // width
    blocks = pixels[: rows * height, : columns * width].reshape(rows, height, columns, width)
    means = blocks.mean(axis=(1, 3))
    by_chance = np.sqrt(blocks.var(axis=(1, 3), ddof=1).mean() / (height * width))
    if means.std() > max(_LEAST_CONTRAST * means.mean(), _LEAST_STRUCTURE * by_chance):
        blank = _is_only_shading(pixels, means, height * width)
        return BadCapture(_BLANK, index, code="blank") if blank else None
    # A dim picture with something in it has passed: 10-bit values in a 16-bit file are dim.
    if means.mean() < _DARKEST:
        return BadCapture(_BLACK, index, code="black")
    if pixels.std() <= _LEAST_CONTRAST * means.mean():
        return BadCapture(_BLANK, index, code="blank")
    return BadCapture(_NOISE, index, code="noise")


def _is_only_shading(pixels: Singles, means: Singles, block_size: int) -> bool:
    """Whether a smooth surface, such as a lamp's or a lens's, explains the blocks' `means`."""
    down, across = (
        np.linalg.qr(np.vander(np.linspace(-1, 1, side), _SHADING_DEGREE + 1))[0]
        for side in means.shape
    )
    detail = (means - down @ (down.T @ means @ across) @ across.T).std()
    noise = np.diff(pixels, 2).std() / np.sqrt(6 * block_size)
    return bool(detail < max(_LEAST_DETAIL * means.mean(), 1.3 * noise))
