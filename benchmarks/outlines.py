"""How well each version of the outline finds a finger's edges.

Usage: python benchmarks/outlines.py
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import DATA

from unbraid.imaging.fingers.presence import shows_finger
from unbraid.imaging.fingers.settling import SensorHints, settle, settle_on
from unbraid.imaging.fingers.unwrapping import unwrapped
from unbraid.imaging.pictures import grey

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from hard_frames import KINDS, edge_error, empty_housing, hard_frame

VERSIONS, FRAMES = (1, 2), 100


def hard_frames():
    """Under a sensor that was settled on plain frames, as one with few hard frames would be."""
    plain = settle([hard_frame("plain", 1000 + n)[0] for n in range(24)], SensorHints.parse(None))
    for version in VERSIONS:
        for kind in KINDS:
            sensor, close, refused = replace(plain, outline=version, dark=kind == "dark"), 0, 0
            for finger in range(FRAMES):
                frame, top, bottom = hard_frame(kind, finger)
                surface = unwrapped(frame, sensor)
                close += edge_error(surface.outline, top, bottom) <= 3
                refused += not shows_finger(surface, sensor)
            print(f"version {version}, {kind}: {close} within 3 rows, {refused} refused")
        sensor = replace(plain, outline=version)
        found = [shows_finger(unwrapped(empty_housing(n), sensor), sensor) for n in range(FRAMES)]
        print(f"version {version}, empty housing: {found.count(False)} refused")


def masks():
    folder = DATA / "images" / "raw_finger_synthetic"
    paths = sorted((folder / "images").iterdir())
    sensor = settle_on(paths, SensorHints.parse(None))
    used = slice(*(round(end * sensor.frame_columns) for end in sensor.span))
    for version in VERSIONS:
        overlaps = []
        for path in paths:
            frame = sensor.frame(grey(path))
            outline = unwrapped(frame, replace(sensor, outline=version)).outline
            rows = np.arange(len(frame))[:, None]
            found = ((rows >= outline.top) & (rows <= outline.bottom))[:, used]
            mask = sensor.frame(grey(folder / "masks" / path.name))[:, used] > 0.5
            overlaps.append((found & mask).sum() / (found | mask).sum())
        print(
            f"version {version}, {folder.name}: IoU {np.mean(overlaps):.3f} on average and "
            f"{min(overlaps):.3f} at least, over the span {sensor.span[0]:.2f}-{sensor.span[1]:.2f}"
        )


if __name__ == "__main__":
    hard_frames()
    masks()
