"""Finding the pose in which a capture best matches a template, and joining captures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice

import numpy as np

from unbraid.imaging.ridges.poses import Placements, sampled
from unbraid.imaging.ridges.views import View
from unbraid.imaging.ridges.waves import Projection
from unbraid.support.arrays import Reals, Singles, with_length

# Slopes are measured between poses this many pixels to either side, in each term.
_NUDGE = 0.75
# Two captures are aligned by the better of this many peaks.
_PEAKS = 2
# A climb ends after so many steps, or once the next promises less than this gain in merit.
_MOST_STEPS, _LEAST_GAIN = 8, 0.02
# Coarse poses nearer than this, in units of the sharpness, climb to the same peak.
_SAME_PEAK = 1.7
# Most captures lie near one of the likeliest coarse poses.
_LIKELIEST, _OTHERS = slice(384), slice(384, None)
# The nearest coarse pose has about this share of a peak's score, as measured on palms.
_COARSE_SHARE = 0.72
# The features of this many poses stay in the processor's cache.
_POSES_AT_ONCE = 64
# Of two captures of one finger, roughly. It weighs points that several of them show.
_CORRELATION = 0.6


@dataclass(frozen=True, eq=False)
class Fit:
    """Number `template` fits in `pose`, by a `score` in standard deviations of chance.

    `merit` is the logarithm of the pose's probability, and `covariance` is that of its error.
    """

    template: int
    pose: Reals
    score: float
    merit: float
    covariance: Reals


@dataclass(frozen=True, eq=False)
class Aligner:
    """`projection` turns features into white directions, and `gains` weigh those by reliability."""

    projection: Projection
    gains: Singles
    placements: Placements

    def predicted(self, view: View, poses: Reals) -> Singles:
        """For each pose, the weighted directions of `view`, with a mean square of 1."""
        batches = np.split(poses, range(_POSES_AT_ONCE, len(poses), _POSES_AT_ONCE))
        directions = np.vstack([view.features(some) @ self.projection for some in batches])
        return np.asarray(with_length(directions * self.gains, len(self.gains) ** 0.5), np.float32)

    def templates(self, directions: Reals) -> Singles:
        """For each row of `directions`, what to multiply features by to compare them with it."""
        return self.projection.transposed(with_length(directions, 1.0) * self.gains)

    def fits(
        self, view: View, templates: Singles, *, mixes: Singles | None = None, early: int = 0
    ) -> Iterator[Fit]:
        """The peaks over all `templates` and poses of `view`, the most promising first.

        With `mixes`, the templates to match are the rows of `mixes @ templates`. The first `early`
        peaks are sought among the likeliest poses alone, which is much quicker.
        """
        poses, sharpness = self.placements.coarse, self.placements.sharpness
        if mixes is None:
            mixes = np.eye(len(templates), dtype=np.float32)
        mixes = mixes * self.score_scale(view)
        merits = np.full((len(poses), len(mixes)), -np.inf, np.float32)
        taken = np.zeros(merits.shape, bool)
        for found in count():
            if found == 0:
                merits[_LIKELIEST] = self._coarse_merits(view, templates, mixes, _LIKELIEST)
            if found == early:
                merits[_OTHERS] = self._coarse_merits(view, templates, mixes, _OTHERS)
            merits[taken] = -np.inf
            best, number = np.unravel_index(merits.argmax(), merits.shape)
            yield self._climbed(view, mixes[number] @ templates, int(number), poses[best])
            offsets = poses - poses[best]
            same_peak = np.vecdot(offsets @ sharpness, offsets) < _SAME_PEAK**2
            taken[same_peak, number] = True

    def fit(self, view: View, features: Singles, near: Reals | None = None) -> Fit:
        """The pose in which `view` best matches these `features`; or the best one `near` this."""
        templates = self.templates(features[None] @ self.projection)
        if near is None:
            return max(islice(self.fits(view, templates), _PEAKS), key=lambda fit: fit.merit)
        return self._climbed(view, templates[0] * self.score_scale(view), 0, near)

    def score_scale(self, view: View) -> np.float32:
        """Turns a template's product with unit-length features into standard deviations."""
        still = view.features()[0]
        deviation = np.sqrt(np.mean((still @ self.projection * self.gains) ** 2))
        return np.float32(np.linalg.norm(still) / (deviation + 1e-20))

    def _coarse_merits(self, view: View, templates: Singles, mixes: Singles, some: slice) -> Reals:
        """For `some` of the coarse poses, the merit that a peak near each would have."""
        poses = self.placements.coarse[some]
        scores = scores_of(view, poses, templates, rough=True) @ mixes.T / _COARSE_SHARE
        return np.asarray(np.maximum(scores, 0) ** 2 / 2 - self.placements.surprise(poses)[:, None])

    def _climbed(self, view: View, template: Singles, number: int, pose: Reals) -> Fit:
        """Newton's method on the merit, with the sensor's sharpness for the score's curvature."""
        visited, axes = [], np.eye(len(pose))
        nudges = _NUDGE * np.vstack([np.zeros_like(pose), axes, -axes])
        for _ in range(_MOST_STEPS + 1):
            scores = scores_of(view, pose + nudges, template[None])[:, 0]
            score = max(float(scores[0]), 0.0)
            merit = score**2 / 2 - float(self.placements.surprise(pose))
            stiffness = self.placements.stiffness(pose)
            covariance = np.linalg.inv(score**2 * self.placements.sharpness + stiffness)
            visited.append(Fit(number, pose, score, merit, covariance))

            ahead, behind = scores[1:].reshape(2, -1)
            gradient = score * (ahead - behind) / (2 * _NUDGE) - stiffness @ pose
            step = covariance @ gradient
            if gradient @ step / 2 < _LEAST_GAIN:
                break
            pose = pose + step
        return max(visited, key=lambda fit: fit.merit)


def scores_of(view: View, poses: Reals, templates: Singles, *, rough: bool = False) -> Singles:
    """The product of each pose's unit-length features with each template."""
    scores = np.empty((len(poses), len(templates)), np.float32)
    for start in range(0, len(poses), _POSES_AT_ONCE):
        some = slice(start, start + _POSES_AT_ONCE)
        features = sampled(view.ridges, poses[some], view.geometry, rough=rough)
        lengths = np.sqrt(np.vecdot(features, features)) + np.float32(1e-20)
        scores[some] = features @ templates.T / lengths[:, None]
    return scores


@dataclass(frozen=True, eq=False)
class Bundle:
    """Captures of one finger or palm, each with the pose that lays it on the others."""

    views: tuple[View, ...]
    poses: Reals

    def features(self) -> Singles:
        return self._joined(whole=False)[0]

    def view(self) -> View:
        ridges, weights = self._joined(whole=True)
        return View(ridges, np.minimum(weights[:, :, 0], 1), geometry=self.views[0].geometry)

    def without(self, place: int) -> "Bundle":
        return Bundle(self.views[:place] + self.views[place + 1 :], np.delete(self.poses, place, 0))

    def _joined(self, *, whole: bool) -> tuple[Singles, Singles]:
        """The sum, scaled so that its variance does not depend on how many show a point."""
        laid_ridges, laid_weights = [], []
        for view, pose in zip(self.views, self.poses[:, None], strict=True):
            visible = np.broadcast_to(view.weights[:, :, None], view.ridges.shape)
            laid_ridges.append(sampled(view.ridges, pose, view.geometry, whole=whole)[0])
            laid_weights.append(sampled(visible, pose, view.geometry, whole=whole)[0])
        ridges, weights = np.sum(laid_ridges, axis=0), np.sum(laid_weights, axis=0)
        count = np.maximum(weights, 1)
        return ridges / np.sqrt(count * (1 + _CORRELATION * (count - 1))), weights


def bundled(
    views: Sequence[View], aligner: Aligner, least_score: float
) -> tuple[Bundle, dict[int, float]]:
    """The largest group of `views` that match by `least_score`, laid about their mean pose.

    Also each member's number, with its score against the others.
    """
    remaining = list(range(len(views)))
    bundle, members = _grown(views, remaining, aligner, least_score)
    while len(remaining) > len(members):
        other, its_members = _grown(views, remaining, aligner, least_score)
        if len(its_members) > len(members):
            bundle, members = other, its_members
    if len(members) == 1:
        return bundle, {members[0]: np.inf}

    # Poses do not quite add up, so each is set right against the others.
    scores = {}
    for place, member in enumerate(members):
        fit = aligner.fit(views[member], bundle.without(place).features(), bundle.poses[place])
        bundle.poses[place] = fit.pose
        scores[member] = fit.score
    return bundle, scores


def _grown(
    views: Sequence[View], remaining: list[int], aligner: Aligner, least_score: float
) -> tuple[Bundle, list[int]]:
    """A bundle of the first `remaining` view and all that match, which leave `remaining`."""
    members = [remaining.pop(0)]
    bundle = Bundle((views[members[0]],), np.zeros((1, aligner.placements.terms)))
    refused_in_a_row = 0
    while refused_in_a_row < len(remaining):
        candidate = remaining.pop(0)
        fit = aligner.fit(views[candidate], bundle.features())
        if fit.score < least_score:
            # A capture that is rolled far from the first may yet match one in between.
            remaining.append(candidate)
            refused_in_a_row += 1
            continue
        refused_in_a_row = 0
        members.append(candidate)
        poses = np.vstack([bundle.poses, fit.pose])
        bundle = Bundle((*bundle.views, views[candidate]), poses - poses.mean(axis=0))
    return bundle, members
