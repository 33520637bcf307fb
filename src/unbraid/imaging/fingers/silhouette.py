"""A raw frame without its veins, which may be shown to anybody. The frame itself opens records."""

import numpy as np
from scipy.ndimage import gaussian_filter, grey_closing

from unbraid.imaging.fingers.outline import Outline
from unbraid.support.arrays import Singles

# In pixels of the frame, down and along it: larger than a vein.
_FILLED = np.array([15, 31])
# The rows inside the outline that are left to show the finger's rim.
_RIM = 3
# In the logarithm of brightness. Veins are several times fainter than this.
_TONE = 0.25


def silhouette(logs: Singles, outline: Outline, holds_finger: bool) -> Singles:
    """The `logs` of a frame in a few flat tones, with one tone for all inside the `outline`.

    Some of the finger may lie outside, or all of it unless the outline `holds_finger`.
    """
    size = _FILLED if holds_finger else 3 * _FILLED
    filled = grey_closing(gaussian_filter(logs, 0.8), tuple(size))
    rows = np.arange(len(logs))[:, None]
    inside = (rows > outline.top + _RIM) & (rows < outline.bottom - _RIM)
    if inside.any():
        filled[inside] = np.median(logs[inside])
    return np.asarray(_TONE * np.round(filled / _TONE), np.float32)
