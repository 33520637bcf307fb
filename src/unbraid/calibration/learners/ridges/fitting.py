"""From a sensor's labelled finger images to the parts of a scheme."""

from dataclasses import asdict, dataclass, replace

import numpy as np

from unbraid.binding.front_ends.ridges import Ridges
from unbraid.binding.limits import MAX_FINGER_SAMPLES, MIN_FINGER_KEY_BITS
from unbraid.binding.parts import Parts
from unbraid.calibration.findings import findings_of
from unbraid.calibration.learners.embeddings.rehearsal import NOT_REHEARSED
from unbraid.calibration.learners.ridges.examples import Examples, examples_of
from unbraid.calibration.learners.ridges.matching import (
    Pairs,
    aligner_of,
    matched_pairs,
    matching_score,
)
from unbraid.calibration.learners.ridges.reading import VIEW_FEATURES, Centred, read_views
from unbraid.calibration.learners.ridges.shared import fixed_pattern, frame_detail, mean_map
from unbraid.calibration.learners.ridges.width import finger_width
from unbraid.calibration.lengths import KeyLengths
from unbraid.calibration.pictures import LabelledPictures
from unbraid.calibration.row_digests import identity_digests
from unbraid.calibration.search import design_for
from unbraid.calibration.selection import Selection, reserved_rows
from unbraid.calibration.settings import Settings
from unbraid.calibration.width import Split
from unbraid.data.labels import encode
from unbraid.data.protocols import Protocol
from unbraid.imaging.fingers.settling import SensorHints, settle_on
from unbraid.imaging.pictures import Picture, grey
from unbraid.imaging.ridges.sensor import Sensor
from unbraid.imaging.ridges.views import View
from unbraid.security.finger_trials import Captures, finger_trials
from unbraid.support.arrays import Indices, Reals, Singles
from unbraid.support.checks import whole_number
from unbraid.support.errors import InputError, option
from unbraid.support.progress import track
from unbraid.support.workers import spread

ONE_SITTING = (
    "These rates come from captures of one sitting, and are optimistic: fingers are placed less "
    "alike on another day. Give each image's session to measure that."
)

_NEEDS_DEVICE_KEY = (
    "Enrol fingers with a device key. Without one, two records of a finger can be linked, and a "
    "few can open with no sample."
)
_FOLDS, _PATTERN_FRAMES = 4, 400
# A faint finger passes the first limit, and a vivid one the second. Dirt passes both.
_TEXTURE_OVER_USUAL, _TEXTURE_OVER_RARE = (1.55, 1.45), 1.1
PROBES = 300
# A fresh key has 256 bits, so a longer secret would add nothing.
KEY_LENGTHS = range(MIN_FINGER_KEY_BITS, 257, 16)


def fit_fingers(
    given: LabelledPictures, protocol: Protocol, settings: Settings, hints: SensorHints
) -> tuple[Parts, Examples]:
    _check(settings)
    seed, reserved = settings.random_state, reserved_rows(given.labelled, protocol, settings)
    rows, rng = np.flatnonzero(~reserved), np.random.default_rng(seed)
    selection = Selection.of(given.labelled, protocol, rows, VIEW_FEATURES, seed, "Calibration")
    selection = selection.distinct(given.repeats(selection.rows))
    rows, split = selection.rows, selection.split(1, seed, _FOLDS)
    halves = rng.permutation(int(split.persons.max()) + 1)[split.persons] % 2
    shown = np.flatnonzero(~np.isin(rows, list(given.faults)))
    pictures = [given.pictures[row] for row in rows[shown]] or given.pictures
    sensor = settle_on(pictures, hints)
    pattern = None if sensor.cropped else _pattern(pictures, halves[shown], sensor, rng)
    views, faults = read_views(given, rows, sensor, pattern)

    learner = _Learner.of(views, split, halves, sensor, pattern, rng)
    whole = learner.front(None)
    folds = track(range(int(split.folds.max()) + 1), "Learning directions")
    captures = Captures(views, [learner.front(fold, whole) for fold in folds], split.folds)
    plan = split.plan(settings.enroll_samples, settings.probe_samples)
    enrolments = captures.enrolments([own[: plan.samples] for own in plan.members])
    features = {
        int(own[0]): f for own, f in zip(plan.members, enrolments, strict=True) if f is not None
    }
    if not features:
        raise InputError("No identity's captures match each other. Check how they are grouped.")
    kept, width = finger_width(captures, features, split, plan.samples, settings)

    front = learner.front(None, width=kept)
    fronts = [_narrowed(each, front) for each in captures.fronts]
    trials = finger_trials(
        replace(captures, fronts=fronts), split, plan, features, rng, estimating=True
    )
    design = design_for(front.model, settings, for_poses=True)
    lengths = KeyLengths(design, trials, settings, probes=PROBES, lengths=KEY_LENGTHS)
    codec = lengths.chosen(None if settings.width else width.limit)
    findings = findings_of(lengths, codec, width, NOT_REHEARSED, split, settings)
    notes = [*given.labelled.notes, *findings.warnings, *selection.notes, _NEEDS_DEVICE_KEY]
    notes += given.refusals(faults, "refused, and counted as rejections")
    if not trials.spans_sessions:
        notes.append(ONE_SITTING)
    findings = replace(findings, n_reserved_samples=int(reserved.sum()), warnings=tuple(notes))
    parts = Parts(
        front=front,
        codec=codec,
        enroll_samples=settings.enroll_samples,
        probe_samples=settings.probe_samples,
        findings=asdict(findings) | {"n_refused": len(faults)},
        row_digests=identity_digests(given.digests[rows[shown]], encode(split.identities[shown])),
    )
    return parts, examples_of(given, rows, faults, front, trials)


def _check(settings: Settings) -> None:
    if not (settings.rotate and settings.whiten):
        raise InputError("The finger-vein extractor always whitens and rotates.")
    for name in ("enroll_samples", "probe_samples"):
        whole_number(name, getattr(settings, name), 1, MAX_FINGER_SAMPLES)
    if (settings.key_bits or MIN_FINGER_KEY_BITS) < MIN_FINGER_KEY_BITS:
        raise InputError(
            f"With finger-vein, {option('key_bits')} must be at least {MIN_FINGER_KEY_BITS}: the "
            "pose search checks so many secrets that it would come upon a shorter one."
        )


def _pattern(
    pictures: list[Picture], halves: Indices, sensor: Sensor, rng: np.random.Generator
) -> Singles:
    def detail(_: None, index: int) -> tuple[Singles, Singles]:
        return frame_detail(sensor.frame(grey(pictures[index])), sensor)

    chosen = rng.permutation(len(pictures))[:_PATTERN_FRAMES]
    details = spread(detail, None, chosen.tolist(), "Learning the sensor's pattern")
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
class _Learner:
    """The views that were not refused, with their aligned `pairs` and the poses' covariance."""

    views: list[View]
    split: Split
    halves: Indices
    sensor: Sensor
    pattern: Singles | None
    pairs: Pairs
    pose_spread: Reals
    rng: np.random.Generator

    @classmethod
    def of(
        cls,
        views: list[View | None],
        split: Split,
        halves: Indices,
        sensor: Sensor,
        pattern: Singles | None,
        rng: np.random.Generator,
    ) -> "_Learner":
        usable = np.array([view is not None for view in views])
        kept, split, halves = [view for view in views if view], split.take(usable), halves[usable]
        if np.bincount(split.identities).max() < 2:
            raise InputError("No finger has two captures that can be used.")
        found = matched_pairs(
            Centred(kept, mean_map(kept, halves)), split.identities, rng, sensor.preset
        )
        return cls(kept, split, halves, sensor, pattern, *found, rng)

    def front(
        self, without: int | None, like: Ridges | None = None, width: int | None = None
    ) -> Ridges:
        """Learnt `without` a fold.

        Its poses and matching score are learnt too, unless `like` one.
        """
        known, identities = self.split.folds != without, self.split.identities
        mean = mean_map([self.views[row] for row in np.flatnonzero(known)], self.halves[known])
        views, pairs = Centred(self.views, mean), self.pairs.take(known[self.pairs.rows[:, 0]])
        directions = (
            (pairs if len(pairs.rows) else self.pairs).directions(views, identities).first(width)
        )
        if like is None:
            aligner = aligner_of(directions, views, self.pose_spread)
            placements, score = (
                aligner.placements,
                matching_score(aligner, views, identities, self.rng),
            )
        else:
            placements, score = like.placements, like.matching_score
        frequencies, profiles, correlations = vars(directions).values()
        textures = np.array([view.texture for view in self.views])
        limits = np.median(textures, axis=0) * _TEXTURE_OVER_USUAL
        limits *= max(_TEXTURE_OVER_RARE * np.quantile((textures / limits).min(axis=1), 0.995), 1)
        return Ridges(
            self.sensor,
            self.pattern,
            mean,
            frequencies,
            profiles,
            correlations,
            placements,
            score,
            tuple(limits.tolist()),
        )
