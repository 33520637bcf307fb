"""The learner for pictures of lines, such as a sensor's fingers or palms."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from unbraid.binding.front_ends.ridges import RidgeReader, Ridges
from unbraid.calibration.learners.base import Learnt
from unbraid.calibration.learners.ridges.centred import Centred
from unbraid.calibration.learners.ridges.marks import mark_limits
from unbraid.calibration.learners.ridges.matching import (
    Pairs,
    aligner_of,
    matched_pairs,
    matching_score,
)
from unbraid.calibration.learners.ridges.shared import fixed_pattern, frame_detail, mean_map
from unbraid.calibration.learners.ridges.width import ridge_width
from unbraid.calibration.pictures import LabelledPictures
from unbraid.calibration.selection import persons_of
from unbraid.calibration.settings import Settings
from unbraid.calibration.width import Split
from unbraid.data.labels import encode
from unbraid.imaging.fingers.settling import SensorHints, settle_on
from unbraid.imaging.pictures import Picture, grey
from unbraid.imaging.ridges.sensor import Sensor
from unbraid.imaging.ridges.views import View
from unbraid.support.arrays import Indices, Reals, Singles
from unbraid.support.errors import InputError, option
from unbraid.support.progress import track
from unbraid.support.workers import in_parallel

_PATTERN_FRAMES = 400


@dataclass(frozen=True, eq=False)
class RidgeLearner(RidgeReader):
    """How the `sensor` shows a finger, its `pattern` and what `marks` are, are settled at once."""

    settings: Settings

    most_folds: ClassVar[int] = 4

    @classmethod
    def settled_on(
        cls, given: LabelledPictures, rows: Indices, hints: SensorHints, settings: Settings
    ) -> "RidgeLearner":
        """On these `rows` of the pictures."""
        if not (settings.rotate and settings.whiten):
            raise InputError(f"The {hints.preset.name} extractor always whitens and rotates.")
        if (settings.key_bits or np.inf) < (least := cls.demands.key_lengths[0]):
            raise InputError(
                f"With {hints.preset.name}, {option('key_bits')} must be at least {least}: the "
                "pose search checks so many secrets that it would come upon a shorter one."
            )
        shown = np.setdiff1d(rows, list(given.faults))
        sensor = settle_on(given.take(shown if len(shown) else rows), hints)
        pictures, persons = given.take(shown), encode(persons_of(given.labelled)[shown])
        pattern = None
        if not sensor.cropped:
            rng = np.random.default_rng(settings.random_state)
            pattern = _pattern(pictures, _halves(persons, rng), sensor, rng)
        return cls(sensor, pattern, mark_limits(pictures, persons, sensor, pattern), settings)

    def learn(
        self, captures: Sequence[View], split: Split, narrower: tuple[int, str] | None
    ) -> Learnt:
        rng = np.random.default_rng(self.settings.random_state)
        halves = _halves(split.persons, rng)
        centred = Centred(captures, mean_map(captures, halves))
        pairs, poses = matched_pairs(
            centred, split.identities, rng, self.sensor.preset, split.later
        )
        aligned = _Aligned(self, captures, split, halves, pairs, poses, rng)

        # The width is judged on strangers, so the folds come first and at full width.
        widest = aligned.front(None)
        folds = track(range(int(split.folds.max()) + 1), "Learning directions")
        without_fold = [aligned.front(fold, widest) for fold in folds]
        kept, width = ridge_width(without_fold, captures, split, self.settings)
        front = widest if kept == widest.model.width else aligned.front(None, width=kept)
        without_fold = [_narrowed(each, front) for each in without_fold]
        return Learnt(front, width, [[without_fold[fold] for fold in split.folds]])


def _halves(persons: Indices, rng: np.random.Generator) -> Indices:
    """For each row 0 or 1, the same for all rows of a person."""
    halves: Indices = rng.permutation(int(persons.max()) + 1)[persons] % 2
    return halves


def _pattern(
    pictures: list[Picture], halves: Indices, sensor: Sensor, rng: np.random.Generator
) -> Singles:
    def detail(_: None, index: int) -> tuple[Singles, Singles]:
        return frame_detail(sensor.frame(grey(pictures[index], sensor.depth)), sensor)

    chosen = rng.permutation(len(pictures))[:_PATTERN_FRAMES]
    details = in_parallel(detail, None, chosen.tolist(), "Learning the sensor's pattern")
    return fixed_pattern(details, halves[chosen])


def _narrowed(front: Ridges, like: Ridges) -> Ridges:
    kept = slice(like.model.width)
    return replace(
        front,
        frequencies=front.frequencies[kept],
        profiles=front.profiles[kept],
        correlations=front.correlations[kept],
        placements=like.placements,
        matching_score=like.matching_score,
    )


@dataclass(frozen=True, eq=False)
class _Aligned:
    """Views with their aligned `pairs`, and the covariance of the poses between those."""

    reader: RidgeReader
    views: Sequence[View]
    split: Split
    halves: Indices
    pairs: Pairs
    pose_covariance: Reals
    rng: np.random.Generator

    def front(
        self, without: int | None, like: Ridges | None = None, width: int | None = None
    ) -> Ridges:
        """Learnt `without` a fold. Its poses and matching score are too, unless `like` another."""
        known, identities = self.split.folds != without, self.split.identities
        mean = mean_map(
            [self.views[row] for row in np.flatnonzero(known).tolist()], self.halves[known]
        )
        views = Centred(self.views, mean)
        pairs = self.pairs.take(known[self.pairs.rows[:, 0]])
        if not len(pairs.rows):
            pairs = self.pairs
        directions = pairs.directions(views, identities).first(width)
        if like is None:
            aligner = aligner_of(directions, views, self.pose_covariance)
            placements = aligner.placements
            score = matching_score(aligner, views, identities, self.rng)
        else:
            placements, score = like.placements, like.matching_score
        return Ridges(
            sensor=self.reader.sensor,
            pattern=self.reader.pattern,
            marks=self.reader.marks,
            mean=mean,
            frequencies=directions.frequencies,
            profiles=directions.profiles,
            correlations=directions.correlations,
            placements=placements,
            matching_score=score,
        )
