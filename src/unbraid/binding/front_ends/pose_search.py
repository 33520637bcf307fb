"""Opening a record with a finger in an unknown pose. Nothing of the pose is in the record.

The code's finest level holds only a few bits of the secret. For each of their values, the helper
data says a little about the enrolled vector: too little to decode, but enough to find the pose by
correlation. So only poses near a few peaks go to the decoder.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np
from numpy.typing import NDArray

from unbraid.binding.codec import Codec
from unbraid.binding.rotation import Rotation, normals
from unbraid.imaging.ridges.alignment import Aligner, Fit
from unbraid.imaging.ridges.poses import TERMS
from unbraid.imaging.ridges.views import View
from unbraid.support.arrays import Bytes, Indices, Reals

_FIRST_PEAKS, _PEAKS = 2, 12
# Poses drawn about the peaks, and then about the poses that decoded best.
_DRAWS, _SECOND_DRAWS, _BEST_POSES = 160, 96, 12
_SHORT_LIST = 4
# Draws lie this share of a peak's uncertainty from it.
_REACH = 0.8
# The peaks' merits are softened, since the scores are only roughly Gaussian.
_TEMPERATURE = 2.0


def most_checks(codec: Codec) -> int:
    """How many secrets a rejection tries."""
    first, longest = (size for _, size in codec.attempts)
    short = (_DRAWS + _SECOND_DRAWS) * _SHORT_LIST
    return _FIRST_PEAKS * first + short + _BEST_POSES * longest


def search_poses(
    aligner: Aligner, view: View, codec: Codec, helper: Bytes, seed: bytes
) -> Iterator[Bytes]:
    """Lists of packed secrets, decoded only when asked for."""
    rotation, code = Rotation(seed, len(helper)), codec.code
    (typical, first_list), (edge, long_list) = codec.attempts
    guesses = code.finest_guesses
    templates = aligner.templates(rotation.apply(codec.guessed_vectors(helper), inverse=True))

    def likelihoods(poses: Reals, guessed: Indices, correlation: float) -> Iterator[Reals]:
        predictions = rotation.apply(aligner.predicted(view, poses))
        for prediction, guess in zip(predictions, guessed, strict=True):
            yield codec.likelihoods(helper, prediction, correlation) * guesses[guess]

    found = aligner.fits(view, templates)
    peaks = [next(found) for _ in range(_FIRST_PEAKS)]
    first_poses = np.array([peak.pose for peak in peaks])
    first_guesses = np.array([peak.template for peak in peaks])
    for each in likelihoods(first_poses, first_guesses, (typical + edge) / 2):
        yield code.decode(each, first_list)

    peaks += [next(found) for _ in range(_PEAKS - _FIRST_PEAKS)]
    owners = _shared_out(np.array([peak.merit for peak in peaks]) / _TEMPERATURE, _DRAWS)
    # Each peak's first draw is the peak itself.
    offsets = _offsets()[:_DRAWS] * (np.diff(owners, prepend=-1) == 0)[:, None]
    poses = _moved(np.array([peak.pose for peak in peaks])[owners], peaks, owners, offsets)
    tried: list[tuple[float, Reals, int, Reals]] = []
    for last in (False, True):
        guessed = np.array([peaks[owner].template for owner in owners])
        for pose, owner, each in zip(poses, owners, likelihoods(poses, guessed, edge), strict=True):
            yield (secrets := code.decode(each, _SHORT_LIST))
            tried.append((_likelihood_of(codec, secrets[0], each), pose, owner, each))
        tried = sorted(tried, key=lambda trial: -trial[0])[:_BEST_POSES]
        if not last:
            again = np.resize(np.arange(len(tried)), _SECOND_DRAWS)
            poses, owners = (np.array([tried[place][part] for place in again]) for part in (1, 2))
            poses = _moved(poses, peaks, owners, _offsets()[_DRAWS:] / 2)
    for *_, each in tried:
        yield code.decode(each, long_list)


def _shared_out(log_weights: Reals, count: int) -> NDArray[np.intp]:
    """`count` numbers of peaks, in proportion to their weights, the weightiest first."""
    order = np.argsort(-log_weights)
    totals = np.cumsum(np.exp(log_weights[order] - log_weights.max()))
    return np.asarray(order[np.searchsorted(totals, (np.arange(count) + 0.5) / count * totals[-1])])


def _moved(poses: Reals, peaks: list[Fit], owners: Indices, offsets: Reals) -> Reals:
    roots = np.linalg.cholesky([peak.doubt for peak in peaks])
    moved: Reals = poses + np.einsum("nij,nj->ni", roots[owners], offsets)
    return moved


@cache
def _offsets() -> Reals:
    """Fixed, so that a verification can be repeated."""
    return _REACH * normals(b"unbraid/poses", (_DRAWS + _SECOND_DRAWS) * len(TERMS)).reshape(
        -1, len(TERMS)
    )


def _likelihood_of(codec: Codec, secret: Bytes, likelihoods: Reals) -> float:
    symbols = codec.code.encode(np.unpackbits(secret, count=codec.code.secret_bits))
    return float(np.log(likelihoods[np.arange(len(symbols)), symbols] + 1e-30).sum())
