"""How many bits of a 16-bit picture its sensor fills. A set has one depth for all its pictures."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from unbraid.support.errors import BadCapture, InputError, option

DEPTHS = (8, 10, 12, 14, 16)
FULL_DEPTH = 16
# How schemes and models that store no depth read: 16 bits of grey, but the top byte of colour.
OLD_READING = 0
FULL_WHITE = 2**FULL_DEPTH - 1

# A few hot pixels, or a camera's frame counter, must not decide the depth.
_TOP_QUANTILE = 0.999
# Up to this share of pixels above white counts as glare. A deeper picture has far more.
_MOST_CLIPPED = 0.1


def checked_depth(given: Any, *, stored: bool = False) -> int:
    """`given`, if it is a depth. Only a `stored` one may be the old reading."""
    if given not in DEPTHS and not (stored and given == OLD_READING):
        known = ", ".join(map(str, DEPTHS))
        raise InputError(f"{option('depth')} is one of {known} bits, not {given!r}.")
    return int(given)


def bits_filled(values: NDArray[Any]) -> int:
    """The least depth that holds these 16-bit `values`."""
    top = np.quantile(values, _TOP_QUANTILE, method="lower")
    return next(depth for depth in DEPTHS if top < 2**depth)


def at_depth(values: NDArray[Any], depth: int) -> tuple[NDArray[Any], int]:
    """16-bit `values` from a sensor of this `depth`, and the value of white in them."""
    if depth in (OLD_READING, FULL_DEPTH):
        return values, FULL_WHITE
    white = 2**depth - 1
    if np.mean(values > white) > _MOST_CLIPPED:
        raise BadCapture(
            f"The image has more than the {depth} bits of those that the scheme or extractor was "
            "set up with. Capture and save it as they were.",
            code="too_deep",
        )
    return np.minimum(values, white), white
