"""The end of the demonstration: from generated finger images to a 128-bit key."""

import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from unbraid.binding.scheme import Scheme
from unbraid.imaging.fingers.simulator import SimulatedSensor
from unbraid.imaging.models.extractor import FINGER_VEIN
from unbraid.studies.calibration import Calibration, calibration
from unbraid.support.errors import BadCapture, NoMatch
from unbraid.support.files import write_bytes
from unbraid.support.progress import track

_FINGERS, _CAPTURES, _ENROLLED = 40, 5, 3
_ROLL = 15


@dataclass(frozen=True, eq=False)
class FingerKey:
    """What became of a finger that calibration did not see, of another, and of an empty frame."""

    calibration: Calibration
    owner_got_key: bool
    stranger_got_key: bool
    refusal: str | None


def finger_key(folder: Path) -> FingerKey:
    """Leave the images in `folder`: fingers/ to calibrate on, and alice/ and bob/ to try."""
    sensor = SimulatedSensor(roll=_ROLL)
    places = [*(f"fingers/{number:02}" for number in range(1, _FINGERS + 1)), "alice", "bob"]
    frames = [list(sensor.captures(n, _CAPTURES)) for n in track(range(len(places)), "Drawing")]
    for place, own in zip(places, frames, strict=True):
        (folder / place).mkdir(parents=True, exist_ok=True)
        for number, frame in enumerate(own, 1):
            if not (path := folder / place / f"{number}.bmp").exists():
                Image.fromarray(frame).save(stream := io.BytesIO(), "BMP")
                write_bytes(path, stream.getvalue())

    *others, owner, stranger = frames
    labels = np.repeat(np.arange(_FINGERS), _CAPTURES)
    found = calibration(np.concatenate(others), labels, extractor=FINGER_VEIN, key_bits=128)
    scheme: Scheme = found.scheme
    key, record = scheme.enroll(owner[:_ENROLLED], device_key=False)
    outcomes, refusal = [], None
    for probe in (owner[_ENROLLED:], stranger[_ENROLLED:], sensor.empty(np.random.default_rng(0))):
        try:
            outcomes.append(scheme.verify(record, probe) == key)
        except NoMatch:
            outcomes.append(False)
        except BadCapture as fault:
            refusal = fault.reason
    return FingerKey(found, outcomes[0], outcomes[1], refusal)
