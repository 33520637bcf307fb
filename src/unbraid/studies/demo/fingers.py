"""The end of the demonstration: from generated finger images to a 128-bit key in a store."""

import io
import secrets
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from unbraid.binding.device_key import DeviceKey
from unbraid.imaging.fingers.simulator import SimulatedSensor
from unbraid.imaging.ridges.presets import FINGER
from unbraid.store.attempts import FREE_ATTEMPTS
from unbraid.store.store import Store
from unbraid.studies.calibration import Calibration, calibration
from unbraid.support.errors import BadCapture, Locked, NoMatch
from unbraid.support.files import write_bytes
from unbraid.support.progress import track

_FINGERS, _CAPTURES, _ENROLLED = 40, 5, 3
_ROLL = 15


@dataclass(frozen=True, eq=False)
class FingerKey:
    """What a store made of a finger that calibration did not see, another, and an empty frame."""

    calibration: Calibration
    owner_got_key: bool
    stranger_got_key: bool
    refusal: str | None
    stranger_was_locked: bool
    code_got_key: bool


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
    found = calibration(np.concatenate(others), labels, extractor=FINGER.name, key_bits=128)
    empty = sensor.empty(np.random.default_rng(0))
    device_key = DeviceKey.from_bytes(secrets.token_bytes(32))
    with TemporaryDirectory() as scratch:
        store = Store.create(Path(scratch, "users.db"), found.scheme, device_key=device_key)
        key, code = store.enroll("alice", owner[:_ENROLLED])
        owners, empty_frames = (_answer(store, probe) for probe in (owner[_ENROLLED:], empty))
        guesses = [_answer(store, stranger[_ENROLLED:]) for _ in range(FREE_ATTEMPTS + 1)]
        return FingerKey(
            found,
            owner_got_key=owners == key,
            stranger_got_key=key in guesses,
            refusal=empty_frames.reason if isinstance(empty_frames, BadCapture) else None,
            stranger_was_locked=isinstance(guesses[-1], Locked),
            code_got_key=store.recover("alice", code) == key,
        )


def _answer(store: Store, probe: object) -> bytes | Exception:
    try:
        return store.unlock("alice", probe)
    except (NoMatch, BadCapture, Locked) as refusal:
        return refusal
