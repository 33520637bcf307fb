"""The front end for finger images: enrolment aligns its captures, and verification tries poses."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from unbraid.binding.codec import Codec
from unbraid.binding.features import Directions
from unbraid.binding.front_ends.base import DIFFERENT, STRANGER, Enrolment, Probe, poor, repeated
from unbraid.binding.front_ends.pose_search import search_poses
from unbraid.binding.limits import MAX_FINGER_SAMPLES
from unbraid.binding.rotation import normals
from unbraid.imaging.pictures import Picture, as_pictures, grey
from unbraid.imaging.ridges.alignment import Aligner, bundled
from unbraid.imaging.ridges.poses import Placements
from unbraid.imaging.ridges.sensor import Sensor
from unbraid.imaging.ridges.views import View, view_of
from unbraid.imaging.ridges.waves import projection_of
from unbraid.support.arrays import Bytes, Indices, Reals, Singles, with_length
from unbraid.support.errors import BadCapture, InputError

# A repeat lies within this share of the distance that two captures of a finger typically have.
_REPEAT = 0.1
_FOREIGN = (
    "The captures carry a pattern that is no finger's, so the record might open for others. Clean "
    "the sensor and take them again. Another sensor needs a scheme of its own."
)


@dataclass(frozen=True, eq=False)
class Ridges:
    """All that calibration learnt of a sensor.

    `pattern` is what it leaves in every raw frame and `mean` in every ridge map. `frequencies` and
    `profiles` define the directions. Captures of one finger match by `matching_score` or more.
    No finger that calibration saw passed both `texture_limits`.
    """

    sensor: Sensor
    pattern: Singles | None
    mean: Singles
    frequencies: Indices
    profiles: Singles
    correlations: Reals
    placements: Placements
    matching_score: float
    texture_limits: tuple[float, ...]

    @cached_property
    def model(self) -> Directions:
        return Directions(self.correlations, 1 - self.correlations)

    @cached_property
    def aligner(self) -> Aligner:
        columns = self.sensor.grid_columns
        projection = projection_of(self.frequencies, self.profiles, columns, self.sensor.geometry)
        return Aligner(projection, self.correlations.astype(np.float32), self.placements)

    def view(self, picture: Picture, index: int | None = None) -> View:
        return view_of(grey(picture), self.sensor, self.pattern, index).centred(self.mean)

    def probe(self, samples: Any, enrolled_samples: int) -> Probe:
        views, faults = [], []
        for index, picture in enumerate(_pictures(samples)):
            try:
                views.append(self.view(picture, index))
            except BadCapture as fault:
                faults.append(fault)
        if not views:
            raise faults[0]

        views = [views[index] for index in sorted(set(self._first_copies(views)))]
        search = partial(self._search, lambda: self.probing_views(views))
        return Probe(len(views), search, tuple(f"{fault} It was left out." for fault in faults))

    def _search(
        self, views: Callable[[], Iterable[View]], codec: Codec, helper: Bytes, seed: bytes
    ) -> Iterator[Bytes]:
        for view in views():
            yield from search_poses(self.aligner, view, codec, helper, seed)

    def probing_views(self, views: Sequence[View]) -> Iterator[View]:
        """The captures joined, which has least noise, and then each alone."""
        if len(views) > 1:
            bundle, members = bundled(views, self.aligner, self.matching_score)
            if len(members) > 1:
                yield bundle.view()
        yield from views

    def enrolment(self, samples: Any, seed: bytes, codec: Codec) -> Enrolment:
        views = [self.view(picture, index) for index, picture in enumerate(_pictures(samples))]
        features, scores, doubts = self.joined(views)
        width, edge = self.model.width, min(level for level, _ in codec.attempts)
        doubts += [poor(index) for index, score in scores.items() if score < edge * width**0.5]
        directions = (features @ self.aligner.projection).astype(np.float64)
        vector = self.model.enrolled(directions, len(scores), normals(seed, width))
        return Enrolment(vector, len(scores), tuple(doubts), partial(self._search, lambda: views))

    def joined(self, views: Sequence[View]) -> tuple[Singles, dict[int, float], list[str]]:
        """The features to enrol, each distinct capture's score against the others, and doubts."""
        if (np.median([view.texture for view in views], axis=0) > self.texture_limits).all():
            raise BadCapture(_FOREIGN, 0 if len(views) == 1 else None)
        firsts = self._first_copies(views)
        distinct = [index for index, first in enumerate(firsts) if index == first]
        doubts = [repeated(index, first) for index, first in enumerate(firsts) if index != first]
        bundle, scores = bundled([views[i] for i in distinct], self.aligner, self.matching_score)
        if others := [index for place, index in enumerate(distinct) if place not in scores]:
            if len(scores) > len(others):
                raise BadCapture(STRANGER.format("finger"), others[0])
            raise BadCapture(DIFFERENT.format("finger"))
        return bundle.features(), {distinct[place]: x for place, x in scores.items()}, doubts

    def _first_copies(self, views: Sequence[View]) -> list[int]:
        """For each capture, the first one that it all but equals: itself, unless it is a repeat."""
        still = np.concatenate([view.features() for view in views])
        units = with_length(still @ self.aligner.projection, 1.0)
        alike = 1 - units @ units.T < _REPEAT * (1 - self.correlations.mean())
        return list((alike | np.eye(len(views), dtype=bool)).argmax(axis=1).tolist())


def _pictures(samples: Any) -> list[Picture]:
    if len(pictures := as_pictures(samples)) > MAX_FINGER_SAMPLES:
        raise InputError(
            f"Give up to {MAX_FINGER_SAMPLES} captures of one finger, not {len(pictures):,}."
        )
    return pictures
