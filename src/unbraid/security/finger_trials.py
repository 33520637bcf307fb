"""Trials of finger images, through the real alignment and the real pose search."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from unbraid.binding.codec import Codec
from unbraid.binding.front_ends.pose_search import most_checks, search_poses
from unbraid.binding.front_ends.ridges import Ridges
from unbraid.coding.information import gaussian_information
from unbraid.data.identities import rows_by_code
from unbraid.imaging.ridges.alignment import scores_of
from unbraid.imaging.ridges.poses import STILL
from unbraid.imaging.ridges.views import View
from unbraid.security.trials import Owners, Plan, TrialRecord, Trials
from unbraid.support.arrays import Indices, Reals, Singles
from unbraid.support.errors import BadCapture
from unbraid.support.workers import checkpoint, spread

# The likeliest poses, in which every impostor is compared with every record.
_IMPOSTOR_POSES = 400
# A probe is a foregone case if it shares fewer bits than this multiple of the key length, or more
# than this multiple and a margin. In between, the search opens about half.
_HOPELESS, _CERTAIN, _MARGIN_BITS = 1.25, 2.0, 50


@dataclass(frozen=True, eq=False)
class Captures:
    """`views` are not yet centred, and None where refused. `fronts[folds[row]]` never saw a row."""

    views: Sequence[View | None]
    fronts: Sequence[Ridges]
    folds: Indices

    def front(self, row: int) -> Ridges:
        return self.fronts[int(self.folds[row])]

    def centred(self, rows: Indices) -> list[View]:
        """Those that were not refused."""
        return [view.centred(self.front(row).mean) for row in rows if (view := self.views[row])]

    def enrolments(self, runs: Sequence[Indices]) -> list[Singles | None]:
        """The features that each run of rows enrols; None where enrolment refuses it."""

        def enrolled(_: None, rows: Indices) -> Singles | None:
            try:
                views = self.centred(rows)
                return self.front(rows[0]).joined(views)[0] if len(views) == len(rows) else None
            except BadCapture:
                return None

        return list(spread(enrolled, None, runs, "Enrolling fingers"))


@dataclass(frozen=True, eq=False)
class FingerTrials(Trials):
    """A record's probes are `predicted` in their best pose, and other rows as they lie.

    `features` are those of each enrolled record, by its row. `joined` lists the rows of each
    row's probe. Where `estimating`, foregone cases are not run.
    """

    captures: Captures
    features: dict[int, Singles]
    joined: list[Indices]
    estimating: bool

    def opens(self, codec: Codec, record: TrialRecord, row: int, probes: Indices) -> list[bool]:
        return [row in self.features and self._opens(codec, record, row, each) for each in probes]

    def cosines(self, rows: Indices, probes: Indices) -> Reals:
        return self._cosines[np.ix_(self._numbers[rows], probes)]

    def toward(self, row: int, probes: Indices) -> Reals:
        return np.array([self._posed(row, probe) for probe in probes], np.float64)

    def worth_running(self, rows: Indices, probes: Indices, most: int) -> NDArray[np.bool_]:
        ranks = np.argsort(np.argsort(-self._cosines[self._numbers[rows], probes], kind="stable"))
        return ranks < most

    def work(self, codec: Codec) -> tuple[int, int]:
        return most_checks(codec), _IMPOSTOR_POSES

    def _opens(self, codec: Codec, record: TrialRecord, row: int, probe: int) -> bool:
        checkpoint()
        if self.estimating:
            shared, bits = self._shared_bits(row, probe), codec.code.secret_bits
            if not _HOPELESS * bits < shared < _CERTAIN * bits + _MARGIN_BITS:
                return shared > _HOPELESS * bits
        front = self.captures.front(row)
        return any(
            record.place_in(found)
            for view in front.probing_views(self.captures.centred(self.joined[probe]))
            for found in search_poses(front.aligner, view, codec, record.helper, record.seed)
        )

    def _shared_bits(self, row: int, probe: int) -> float:
        enrolled, width = self.enrolled[row], self.enrolled.shape[1]
        cosine = enrolled @ self.predicted[probe] / np.linalg.norm(enrolled) / width**0.5
        return float(width * gaussian_information(np.maximum(cosine, 0)))

    def _posed(self, row: int, probe: int) -> Singles:
        front = self.captures.front(probe)
        for view in front.probing_views(self.captures.centred(self.joined[probe])):
            features = self.features.get(row)
            pose = STILL[0] if features is None else front.aligner.fit(view, features).pose
            return np.asarray(front.aligner.predicted(view, pose[None])[0])
        return np.zeros(self.enrolled.shape[1], np.float32)

    @cached_property
    def _numbers(self) -> Indices:
        numbers = np.zeros(len(self.enrolled), np.intp)
        numbers[self.records] = np.arange(len(self.records))
        return numbers

    @cached_property
    def _cosines(self) -> Reals:
        (front,) = self.captures.fronts
        templates = front.aligner.templates(self.enrolled[self.records])

        def best(_: None, rows: Indices) -> Singles:
            for view in front.probing_views(self.captures.centred(rows)):
                return best_scores(front, view, templates)
            return np.zeros(len(templates), np.float32)

        scores = np.array(list(spread(best, None, self.joined, "Comparing all pairs in all poses")))
        cosines: Reals = np.minimum(scores.T / self.enrolled.shape[1] ** 0.5, 1)
        return cosines


def best_scores(front: Ridges, view: View, templates: Singles) -> Singles:
    """Of `view` against each template, in the best of the likeliest poses."""
    scores = scores_of(view, front.placements.coarse[:_IMPOSTOR_POSES], templates).max(axis=0)
    return np.asarray(scores * front.aligner.score_scale(view))


def finger_trials(
    captures: Captures,
    owners: Owners,
    plan: Plan,
    features: dict[int, Singles],
    rng: np.random.Generator,
    *,
    estimating: bool,
) -> FingerTrials:
    """`features` are those of the runs that start at some rows, and of each enrolled record.

    The other rows take turns with their identity's runs.
    """
    model = captures.fronts[0].model
    enrolled = np.zeros((len(owners.identities), model.width))
    for rows in rows_by_code(owners.identities):
        runs = [features[row] for row in rows.tolist() if row in features]
        runs = runs or [view.features()[0] for view in captures.centred(rows)]
        front, normals = captures.front(rows[0]), rng.standard_normal((len(rows), model.width))
        # Of an identity with no usable capture, nothing is known.
        directions = np.array(runs) @ front.aligner.projection if runs else normals
        directions = directions[np.arange(len(rows)) % len(directions)].astype(np.float64)
        enrolled[rows] = front.model.enrolled(directions, plan.samples, normals)
    joined = [np.zeros(0, np.intp)] * len(enrolled)
    for rows in rows_by_code(owners.runs(plan)):
        for place, row in enumerate(rows):
            joined[row] = np.roll(rows, -place)[: plan.probe_samples]
    trials = FingerTrials(enrolled, enrolled, owners, plan, captures, features, joined, estimating)
    targets = np.full(len(enrolled), -1)
    for row, probes in zip(trials.records, trials.probes, strict=True):
        targets[probes] = row
    pairs = list(zip(targets.tolist(), range(len(targets)), strict=True))
    predicted = spread(lambda _, pair: trials._posed(*pair), None, pairs, "Posing probes")
    return replace(trials, predicted=np.array(list(predicted), np.float64))
