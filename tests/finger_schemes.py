"""A finger scheme that can enrol, at no cost: the frozen one of version 2, written anew."""

from dataclasses import replace
from pathlib import Path

from unbraid import Scheme
from unbraid.binding.formats import scheme_v3
from unbraid.imaging.ridges.sensor import NEWEST_OUTLINE

OLD = Scheme.load(Path(__file__).parent / "frozen" / "fingers-v2" / "sensor.scheme")
_FRONT = replace(OLD._parts.front, sensor=replace(OLD._parts.front.sensor, outline=NEWEST_OUTLINE))
CURRENT = Scheme.from_bytes(scheme_v3.pack(replace(OLD._parts, front=_FRONT)))
