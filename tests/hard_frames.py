"""Synthetic raw frames on which a finger's edges are hard to find, with the true edges."""

import numpy as np
from scipy.ndimage import gaussian_filter, map_coordinates

KINDS = ("plain", "housed", "rim", "flank", "leaving", "dark")
ROWS, ALONG = np.arange(160)[:, None], np.linspace(0, 1, 213)
_WINDOW = (ROWS > 19) & (ROWS < 152)
# What the sensor leaves in every frame: a bright spot, and faint stripes.
_SPOT = np.exp(-(((ROWS - 95) / 3) ** 2) - ((ALONG - 0.3) / 0.015) ** 2)
_PATTERN = 1 + 0.15 * _SPOT + 0.01 * np.sin(170 * ALONG)


def hard_frame(kind, finger, capture=0):
    """A frame from 0 to 1, and the rows of the finger's upper and lower edge in each column."""
    own, placing = np.random.default_rng([1, finger]), np.random.default_rng([2, finger, capture])
    along = ALONG + placing.normal(0, 0.015)
    radius = own.uniform(37, 47) * (1 - own.uniform(0.05, 0.2) * (along - 0.5))
    radius += np.sin(7 * along + own.uniform(0, 6))
    middle = placing.normal(87, 3) + placing.normal(0, 6) * (along - 0.5)
    if kind == "leaving":
        middle += placing.uniform(-58, -42) + placing.normal(0, 10) * (along - 0.5)
    across, depth = (ROWS - middle) / radius, radius - np.abs(ROWS - middle)

    skin = gaussian_filter(own.normal(size=(160, 260)), (2.5, 6))
    around = np.arcsin(across.clip(-1, 1)) + placing.normal(0, 0.08)
    places = np.broadcast_arrays(80 + 40 * around, 24 + 212 * along)
    veins = 1 + 0.05 * map_coordinates(skin / skin.std(), places, order=1)
    joint = 1 + 0.4 * np.exp(-(((along - own.uniform(0.55, 0.7)) / 0.12) ** 2))
    level = own.uniform(0.14, 0.3)
    flesh, behind, rim = level * joint * veins, 0.0, level * np.exp(-depth.clip(0) / 3)
    if kind == "housed":
        flesh, behind = flesh + 1.5 * rim, _housing(placing.uniform(0.1, 0.3))
    elif kind == "rim":
        flesh, behind = level * veins + placing.uniform(0.4, 1) * rim, level * _WINDOW
    elif kind == "flank":
        shade = placing.uniform(0.05, 0.2)
        flesh *= shade + (1 - shade) / (1 + np.exp(-(across + 0.5) / placing.uniform(0.06, 0.16)))
    elif kind == "dark":
        behind = 0.85 * _WINDOW
    return _exposed(np.where(depth > 0, flesh, behind), placing), middle - radius, middle + radius


def empty_housing(seed):
    rng = np.random.default_rng([3, seed])
    return _exposed(_housing(rng.uniform(0.1, 0.3)), rng)


def edge_error(outline, top, bottom):
    """In rows, of the worse edge. The frame's border stands for an edge beyond it."""
    pairs = (outline.top, top), (outline.bottom, bottom)
    return max(np.abs(found - true.clip(0, 159)).mean() for found, true in pairs)


def _housing(glow):
    """Light that scatters at high gain, and a holder behind the tip."""
    return glow * _WINDOW * np.where(ALONG > 0.9, 1.4, 1.1 - 0.7 * ALONG)


def _exposed(light, rng):
    frame = rng.uniform(0.03, 0.12) + gaussian_filter(light, 0.8) * _PATTERN
    return np.float32((frame + rng.normal(0, 0.006, frame.shape)).clip(0, 1))
