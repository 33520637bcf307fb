"""A finger scheme that can enrol, at little cost: the frozen one of version 2, written anew."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from unbraid import Scheme
from unbraid.binding.formats import schemes
from unbraid.calibration.learners.ridges.marks import mark_limits
from unbraid.imaging.fingers.simulator import SimulatedSensor
from unbraid.imaging.ridges.sensor import NEWEST_OUTLINE

OLD = Scheme.load(Path(__file__).parent / "frozen" / "fingers-v2" / "sensor.scheme")
_SENSOR = replace(OLD._parts.front.sensor, outline=NEWEST_OUTLINE)
_SIMULATOR = SimulatedSensor((120, 160), roll=15)
_FRAMES = [frame for finger in range(24) for frame in _SIMULATOR.captures(finger, 2)]
_MARKS = mark_limits(_FRAMES, np.arange(48) // 2, _SENSOR, OLD._parts.front.pattern)
_FRONT = replace(OLD._parts.front, sensor=_SENSOR, marks=_MARKS)
CURRENT = Scheme.from_bytes(schemes.pack(replace(OLD._parts, front=_FRONT)))
