"""How captures of one identity lie on each other: pairs to learn directions and poses on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unbraid.calibration.learners.ridges.directions import WaveDirections, fit_directions
from unbraid.data.identities import rows_by_code
from unbraid.imaging.ridges.alignment import Aligner
from unbraid.imaging.ridges.poses import Placements
from unbraid.imaging.ridges.presets import Preset
from unbraid.imaging.ridges.views import View
from unbraid.imaging.ridges.waves import Projection
from unbraid.support.arrays import Indices, Reals, Singles
from unbraid.support.workers import in_parallel

_FIRST_WIDTH, _STILL_VIEWS = 600, 600
_GENUINE_PAIRS, _IMPOSTOR_PAIRS, _SHARPNESS_VIEWS = 900, 100, 40
# Standard deviations above the mean score of two different identities.
_MATCHING = 2.5


@dataclass(frozen=True, eq=False)
class Pairs:
    """Rows of two captures of one identity, the pose of the second on the first, and its score."""

    rows: Indices
    poses: Reals
    scores: Reals

    def take(self, chosen: NDArray[Any]) -> "Pairs":
        return Pairs(self.rows[chosen], self.poses[chosen], self.scores[chosen])

    def directions(self, views: Sequence[View], identities: Indices) -> WaveDirections:
        """Each of a pair goes half way, as the captures of an enrolment do."""
        first, second = (
            np.concatenate(
                [
                    views[row].features(share * pose[None])
                    for row, pose in zip(rows, self.poses, strict=True)
                ]
            )
            for rows, share in zip(self.rows.T, (-0.5, 0.5), strict=True)
        )
        return fit_directions(
            first, second, views[0].geometry, len(np.unique(identities[self.rows]))
        )


def matched_pairs(
    views: Sequence[View],
    identities: Indices,
    rng: np.random.Generator,
    preset: Preset,
    later: NDArray[np.bool_] | None = None,
) -> tuple[Pairs, Reals]:
    """Pairs of captures of one identity, aligned; and the covariance of their poses across days.

    `later` marks the rows from outside their identity's enrolment session.
    """
    later = np.zeros(len(views), bool) if later is None else later
    still = np.concatenate([view.features() for view in _some(views, _STILL_VIEWS)])
    # With no pairs yet, the strongest directions must do.
    count = int(identities.max()) + 1
    directions = fit_directions(still, still, preset.geometry, count, strongest=_FIRST_WIDTH)
    aligner = aligner_of(directions, views, np.diag(np.square(preset.first_deviations)))
    rows = np.concatenate([paired(own, later[own]) for own in rows_by_code(identities)])
    pairs = aligned(aligner, views, rng.permutation(rows)[:_GENUINE_PAIRS])
    return pairs, pose_covariance(pairs, later, preset)


def paired(rows: Indices, later: NDArray[np.bool_]) -> Indices:
    """One identity's `rows` in pairs that span its sessions; with only one, in neighbours."""
    if later.all() or not later.any():
        return np.column_stack([rows[:-1], rows[1:]])
    sessions = rows[~later], rows[later]
    count = max(map(len, sessions))
    return np.column_stack([np.resize(session, count) for session in sessions])


def pose_covariance(pairs: Pairs, later: NDArray[np.bool_], preset: Preset) -> Reals:
    """Between two days. The poses of pairs from one sitting are enlarged to stand for that."""
    one_sitting = later[pairs.rows[:, 0]] == later[pairs.rows[:, 1]]
    poses = pairs.poses * np.where(one_sitting[:, None], preset.another_day, 1)
    # The worst may be misaligned, or mislabelled.
    sure = poses[pairs.scores >= np.quantile(pairs.scores, 0.1)]
    measured = sure.T @ sure / len(sure)
    least = np.square(preset.least_deviations)
    covariance: Reals = measured + np.diag(np.maximum(least - np.diag(measured), 0.25 * least))
    return covariance * preset.widening**2


def matching_score(
    aligner: Aligner, views: Sequence[View], identities: Indices, rng: np.random.Generator
) -> float:
    """The score that captures of different identities seldom reach."""
    rows = rng.integers(len(views), size=(3 * _IMPOSTOR_PAIRS, 2))
    rows = rows[identities[rows[:, 0]] != identities[rows[:, 1]]][:_IMPOSTOR_PAIRS]
    low, middle, high = np.quantile(aligned(aligner, views, rows).scores, [0.16, 0.5, 0.84])
    return float(middle + _MATCHING * (high - low) / 2)


def aligned(aligner: Aligner, views: Sequence[View], rows: Indices) -> Pairs:
    def align(_: None, pair: Indices) -> tuple[Reals, float]:
        fit = aligner.fit(views[pair[1]], views[pair[0]].features()[0])
        return fit.pose, fit.score

    poses, scores = zip(*in_parallel(align, None, list(rows), "Aligning captures"), strict=True)
    return Pairs(rows, np.array(poses), np.array(scores))


def aligner_of(directions: WaveDirections, views: Sequence[View], covariance: Reals) -> Aligner:
    geometry = views[0].geometry
    columns = views[0].ridges.shape[1] * geometry.column_step // geometry.grid_step
    projection = Projection(directions.frequencies, directions.profiles, columns, geometry)
    gains: Singles = directions.correlations.astype(np.float32)
    blunt = Aligner(projection, gains, Placements(covariance, np.eye(geometry.pose_terms)))
    nudges = np.concatenate([np.eye(geometry.pose_terms), -np.eye(geometry.pose_terms)]) / 2
    slopes = np.hstack(
        [
            np.subtract(*blunt.predicted(view, nudges).reshape(2, geometry.pose_terms, -1))
            for view in _some(views, _SHARPNESS_VIEWS)
        ]
    ).astype(np.float64)
    sharpness = slopes @ slopes.T / slopes.shape[1] + 1e-6 * np.eye(geometry.pose_terms)
    return Aligner(projection, gains, Placements(covariance, sharpness))


def _some(views: Sequence[View], most: int) -> Sequence[View]:
    """At `most` this many, evenly spaced."""
    return views[:: math.ceil(len(views) / most)]
