"""A finger scheme that can enrol, at little cost: the frozen one of version 2, written anew."""

from dataclasses import replace
from pathlib import Path

from unbraid import Scheme
from unbraid.binding.formats import schemes
from unbraid.imaging.ridges.sensor import NEWEST_OUTLINE

_FROZEN = Path(__file__).parent / "frozen"
OLD = Scheme.load(_FROZEN / "fingers-v2" / "sensor.scheme")
_SENSOR = replace(OLD._parts.front.sensor, outline=NEWEST_OUTLINE)
# The narrow scheme of version 3 is of the same simulated sensor.
_MARKS = Scheme.load(_FROZEN / "schemes-v3" / "finger.scheme")._parts.front.marks
_FRONT = replace(OLD._parts.front, sensor=_SENSOR, marks=_MARKS)
CURRENT = Scheme.from_bytes(schemes.pack(replace(OLD._parts, front=_FRONT)))
