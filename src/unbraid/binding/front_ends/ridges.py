"""The front end for pictures of lines. Enrolment aligns captures, and verification tries poses."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, cast

import numpy as np

from unbraid.binding.codec import Codec
from unbraid.binding.features import Directions
from unbraid.binding.front_ends.base import (
    DIFFERENT,
    STRANGER,
    Demands,
    Enrolment,
    Probe,
    Search,
    repeat_warnings,
)
from unbraid.binding.front_ends.pose_search import most_checks, search_poses
from unbraid.binding.limits import MAX_RIDGE_SAMPLES, MIN_RIDGE_KEY_BITS
from unbraid.binding.rotation import normals
from unbraid.imaging.pictures import as_pictures, grey
from unbraid.imaging.ridges.alignment import Aligner, bundled, scores_of
from unbraid.imaging.ridges.extractor import coarse_features
from unbraid.imaging.ridges.poses import STILL, Placements
from unbraid.imaging.ridges.sensor import Sensor
from unbraid.imaging.ridges.views import MarkLimits, View, check_clean, view_of
from unbraid.imaging.ridges.waves import Projection
from unbraid.support.arrays import Bytes, Indices, Reals, Singles, with_length
from unbraid.support.errors import BadCapture, InputError
from unbraid.support.workers import checkpoint

# A repeat lies within this share of the distance that two captures of a finger typically have.
_REPEAT = 0.1
# Among a probe's 16 pictures, two strangers often reach the matching score by chance. They very
# seldom reach this multiple of it.
_SURE_MATCH = 1.3


@dataclass(frozen=True, eq=False)
class RidgeReader:
    """From pictures to ridge maps. The sensor leaves its `pattern` in every raw frame.

    Schemes of version 2 have no limits for `marks`, and mask none.
    """

    sensor: Sensor
    pattern: Singles | None
    marks: MarkLimits | None

    demands: ClassVar[Demands] = Demands(
        most_captures=MAX_RIDGE_SAMPLES,
        # A fresh key has 256 bits, so a longer secret would add nothing.
        key_lengths=range(MIN_RIDGE_KEY_BITS, 257, 16),
        symbol_bits=2,
        checks=most_checks,
        # The likeliest ones. A stranger gains little from the others.
        poses=400,
        slowness=60,
    )
    # A ridge map takes about as much room as this many features of an embedding.
    capture_size: ClassVar[int] = 8192
    network: ClassVar[None] = None

    def read(self, samples: Any) -> list[View | BadCapture]:
        if len(pictures := as_pictures(samples)) > MAX_RIDGE_SAMPLES:
            raise InputError(
                f"Give up to {MAX_RIDGE_SAMPLES} captures of one {self.sensor.preset.part}, not "
                f"{len(pictures):,}."
            )
        views: list[View | BadCapture] = []
        for index, picture in enumerate(pictures):
            try:
                pixels = grey(picture, self.sensor.depth)
                views.append(view_of(pixels, self.sensor, self.pattern, self.marks, index))
            except BadCapture as fault:
                views.append(fault.at(index))
        return views

    def features(self, captures: Sequence[View]) -> list[Reals]:
        return [np.array([coarse_features(view) for view in captures], np.float64)]


@dataclass(frozen=True, eq=False)
class RidgeProbe:
    """The `members` of one finger or palm. If there are several, they are also `joined`."""

    front: "Ridges"
    members: Sequence[View]
    joined: View | None = None

    @property
    def count(self) -> int:
        return len(self.members)

    def views(self) -> Iterator[View]:
        """The captures joined, which has least noise, and then each alone."""
        if self.joined is not None:
            yield self.joined
        yield from map(self.front.centred, self.members)

    def search(self, enrolled_samples: int) -> Search:
        def candidates(codec: Codec, helper: Bytes, seed: bytes) -> Iterator[Bytes]:
            for view in self.views():
                yield from search_poses(self.front.aligner, view, codec, helper, seed)

        return candidates

    def predicted(self, enrolled_samples: int, toward: Reals | None) -> Reals:
        aligner, view, pose = self.front.aligner, next(self.views()), STILL[0]
        if toward is not None:
            peaks = aligner.fits(view, aligner.templates(toward[None]))
            pose = max(next(peaks), next(peaks), key=lambda peak: peak.merit).pose
        return np.asarray(aligner.predicted(view, pose[None])[0], np.float64)


@dataclass(frozen=True, eq=False)
class Ridges(RidgeReader):
    """All that calibration learnt of a sensor.

    It leaves `mean` in every ridge map. `frequencies` and `profiles` define the directions, and
    `placements` say how far a finger moves. Captures of one match by `matching_score` or more.
    """

    mean: Singles
    frequencies: Indices
    profiles: Singles
    correlations: Reals
    placements: Placements
    matching_score: float

    traits: ClassVar[tuple[()]] = ()

    @cached_property
    def model(self) -> Directions:
        return Directions(self.correlations, 1 - self.correlations)

    @cached_property
    def aligner(self) -> Aligner:
        columns = self.sensor.grid_columns
        projection = Projection(self.frequencies, self.profiles, columns, self.sensor.geometry)
        return Aligner(projection, self.correlations.astype(np.float32), self.placements)

    @property
    def depth(self) -> int:
        return self.sensor.depth

    @property
    def extractor(self) -> str:
        return self.sensor.extractor

    def with_extractor(self, given: Any, folder: Path) -> "Ridges":
        if given is not None and getattr(given, "name", given) != self.extractor:
            raise InputError(
                f"This scheme was calibrated with {self.extractor}, and takes no other."
            )
        return self

    def centred(self, view: View) -> View:
        return view.centred(self.mean)

    def probe(self, captures: Sequence[View]) -> RidgeProbe:
        """One attempt is one finger: the largest group that match, or else the first capture."""
        if len(captures) == 1:
            return RidgeProbe(self, captures)
        views = list(map(self.centred, captures))
        distinct = sorted(set(self._first_copies(views)))
        least = _SURE_MATCH * self.matching_score
        bundle, places = bundled([views[index] for index in distinct], self.aligner, least)
        members = [captures[distinct[place]] for place in places]
        return RidgeProbe(self, members, bundle.view() if len(members) > 1 else None)

    def enrolment(self, captures: Sequence[View], seed: bytes) -> Enrolment:
        views = list(map(self.centred, captures))
        firsts = self._first_copies(views)
        distinct = sorted(set(firsts))
        check_clean([views[index] for index in distinct], self.sensor)

        # `scores` are of the captures that could be aligned with each other, by their place.
        bundle, scores = bundled([views[i] for i in distinct], self.aligner, self.matching_score)
        if others := [index for place, index in enumerate(distinct) if place not in scores]:
            part = self.sensor.preset.part
            if len(scores) > len(others):
                raise BadCapture(STRANGER.format(part), others[0], code="odd_one_out")
            raise BadCapture(DIFFERENT.format(part), code="inconsistent")

        width, count = self.model.width, len(distinct)
        directions = (bundle.features() @ self.aligner.projection).astype(np.float64)
        return Enrolment(
            self.model.enrolled(directions, count, normals(seed, width)),
            count,
            repeat_warnings(firsts),
            together=RidgeProbe(self, captures).search(count),
            agreements={distinct[place]: score / width**0.5 for place, score in scores.items()},
        )

    def likeness(self, vectors: Reals, probes: Sequence[Probe], enrolled_samples: int) -> Reals:
        templates = self.aligner.templates(vectors)
        poses = self.placements.coarse[: self.demands.poses]
        best = []
        for probe in probes:
            checkpoint()
            view = next(cast(RidgeProbe, probe).views())
            best.append(
                scores_of(view, poses, templates).max(axis=0) * self.aligner.score_scale(view)
            )
        cosines: Reals = np.minimum(np.array(best, np.float64).T / self.model.width**0.5, 1)
        return cosines

    def _first_copies(self, views: Sequence[View]) -> list[int]:
        """For each capture, the first one that it all but equals: itself, unless it is a repeat."""
        still = np.concatenate([view.features() for view in views])
        units = with_length(still @ self.aligner.projection, 1.0)
        alike = 1 - units @ units.T < _REPEAT * (1 - self.correlations.mean())
        return list((alike | np.eye(len(views), dtype=bool)).argmax(axis=1).tolist())
