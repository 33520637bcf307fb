"""Opening a record with a capture in an unknown pose. Nothing of the pose is in the record.

The code's finest level holds only a few bits of the secret. For each *guess* of them, the helper
data says a little about the enrolled vector: too little to decode, but enough to find the pose by
correlation. So only poses near a few peaks go to the decoder, in stages of growing cost:

1. The first peaks among the likeliest poses, as they are. This opens most records.
2. Poses drawn about the peaks among all poses, which compete for one list.
3. A list of its own for each pose that did well in that competition.
4. Both again, with poses drawn closely about those.

If no peak is high, as is usual for a stranger, the search gives up early in the third stage.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from unbraid.binding.codec import Codec
from unbraid.binding.rotation import BlockRotation, normals
from unbraid.imaging.ridges.alignment import Aligner, Fit
from unbraid.imaging.ridges.views import View
from unbraid.support.arrays import Bytes, Indices, Reals, Singles, with_length

# These were tuned on fingers and palms at the edge of decoding, for the fewest rejections in the
# time allowed.
_FIRST_PEAKS, _PEAKS = 2, 14
# How many of a round's poses get a list of their own, and how many if no peak is high.
_BEST_POSES, _FEW_POSES = 12, 2
# The peaks' merits are softened, since the scores are only roughly Gaussian.
_TEMPERATURE = 3.0
# Captures that need the later stages, and then open, are this much better than the codec's edge.
_OVER_EDGE = 1.1
# How many poses each round draws, and how far out, as a share of the peak's uncertainty.
_ROUNDS = ((128, 0.8), (64, 0.5))
# A high peak has this share of the merit that a capture at the codec's edge would have.
# About one stranger in eight has one, and nearly every owner whom the long lists let in.
_HIGH_PEAK = 0.95
# An eigenvalue under this share of the largest is a zero that was rounded.
_ROUNDING = 1e-10


def most_checks(codec: Codec) -> int:
    """How many secrets a rejection tries at most."""
    (_, short_list), (_, long_list) = codec.attempts
    rounds = sum(max(draws, long_list) + _BEST_POSES * long_list for draws, _ in _ROUNDS)
    return _FIRST_PEAKS * short_list + rounds


def search_poses(
    aligner: Aligner, view: View, codec: Codec, helper: Bytes, seed: bytes
) -> Iterator[Bytes]:
    """Lists of packed secrets, decoded only when asked for."""
    (typical, short_list), (edge, long_list) = codec.attempts
    rotation, guessed = BlockRotation(seed, len(helper)), codec.guessed_vectors(helper)
    mixes, basis = _factored(with_length(guessed, 1.0))
    templates = aligner.templates(rotation.undo(basis))
    fits = aligner.fits(view, templates, mixes=mixes, early=_FIRST_PEAKS)

    peaks = list(islice(fits, _FIRST_PEAKS))
    tries = _Tries.at(peaks)
    predictions = rotation.apply(aligner.predicted(view, tries.poses))
    secrets, _ = codec.guessed_candidates(
        helper, predictions, tries.guesses, (typical + edge) / 2, _FIRST_PEAKS * short_list
    )
    yield secrets

    peaks += islice(fits, _PEAKS - _FIRST_PEAKS)
    merits = np.array([peak.merit for peak in peaks])
    promising = _any_high(peaks, edge_score=edge * np.linalg.norm(guessed, axis=1).mean())
    centres, weights = _Tries.at(peaks), np.exp((merits - merits.max()) / _TEMPERATURE)
    correlation = _OVER_EDGE * edge
    for draws, reach in _ROUNDS:
        tries = centres.drawn(weights, draws, reach)
        predictions = rotation.apply(aligner.predicted(view, tries.poses))
        secrets, support = codec.guessed_candidates(
            helper, predictions, tries.guesses, correlation, long_list
        )
        yield secrets
        best = np.argsort(-support)[: _BEST_POSES if promising else _FEW_POSES]
        for alone in best[:, None]:
            secrets, _ = codec.guessed_candidates(
                helper, predictions[alone], tries.guesses[alone], correlation, long_list
            )
            yield secrets
        if not promising:
            return
        centres, weights = tries.take(best), np.ones(len(best))


def _factored(vectors: Reals) -> tuple[Singles, Reals]:
    """`mixes` and the fewest orthonormal rows of a `basis`, whose product is `vectors`.

    Guesses come in opposite pairs, so about half as many rows need comparing with every pose.
    """
    squares, axes = np.linalg.eigh(vectors @ vectors.T)
    needed = squares > _ROUNDING * squares.max()
    lengths, axes = np.sqrt(squares[needed]), axes[:, needed]
    return (axes * lengths).astype(np.float32), (axes / lengths).T @ vectors


def _any_high(peaks: Sequence[Fit], edge_score: float) -> bool:
    """Half way between merit and bare score, since the hardest captures lie in unlikely poses."""
    heights = [(peak.merit + peak.score**2 / 2) / 2 for peak in peaks]
    return max(heights) > _HIGH_PEAK * edge_score**2 / 2


@dataclass(frozen=True, eq=False)
class _Tries:
    """Poses to decode, each with its peak's guess and the root of that peak's covariance."""

    poses: Reals
    guesses: Indices
    roots: Reals

    @classmethod
    def at(cls, peaks: Sequence[Fit]) -> "_Tries":
        return cls(
            np.array([peak.pose for peak in peaks]),
            np.array([peak.template for peak in peaks]),
            np.linalg.cholesky([peak.covariance for peak in peaks]),
        )

    def take(self, places: Indices) -> "_Tries":
        return _Tries(self.poses[places], self.guesses[places], self.roots[places])

    def drawn(self, weights: Reals, count: int, reach: float) -> "_Tries":
        """`count` poses about these, shared out in proportion to `weights`."""
        totals = np.cumsum(weights)
        centres = self.take(np.searchsorted(totals, (np.arange(count) + 0.5) / count * totals[-1]))
        # The draws are fixed, so that a verification can be repeated.
        offsets = normals(b"unbraid/poses/%d" % count, centres.poses.size).reshape(count, -1)
        moves = reach * np.einsum("nij,nj->ni", centres.roots, offsets)
        return _Tries(centres.poses + moves, centres.guesses, centres.roots)
