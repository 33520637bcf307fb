"""A confidence interval for the EER, from a bootstrap over persons.

Pairs that share a person are far from independent, so persons are resampled, not scores. A pair
within one person counts as often as that person was drawn; a pair across two, by the product.

The bootstrap gives only the variance. Its percentiles would end too low, since a sample that lacks
the few hard persons shows both a low EER and little variance.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import betaincinv, ndtri, stdtrit

from unbraid.recognition.rates import Rates, SortedScores, crossing
from unbraid.recognition.scores import PairScores, Rows, Scores
from unbraid.support.compiled import compiled
from unbraid.support.progress import track

CONFIDENCE = 0.95
FEWEST_PERSONS = 5

_TAIL = (1 - CONFIDENCE) / 2
_RESAMPLES = 200
_FEWEST_DEGREES = 3
_GRID_POINTS = 255
_GENUINE_RUN = 2**18

Draws = NDArray[np.uint8]
Tally = NDArray[np.int64]
# The number of impostor pairs, given how often each person was drawn.
PairCount = Callable[[Draws], float]


@dataclass(frozen=True, eq=False)
class ScoredPairs:
    """Scored `pairs` of the rows of `values`, out of `n_pairs`, and what resampling them takes.

    `persons` has each row's. Of the genuine pairs, `independent_genuine` do not follow from others.
    """

    pairs: PairScores
    values: NDArray[Any]
    persons: Rows
    impostor_pairs: PairCount
    n_pairs: int
    independent_genuine: int
    rng: np.random.Generator


def eer_interval(
    scored: ScoredPairs, ordered: SortedScores, memory: int
) -> tuple[float, float] | None:
    """The interval, or None with too few persons who have a genuine pair."""
    pairs, persons = scored.pairs, scored.persons
    owners = persons[pairs.genuine_rows]
    if np.count_nonzero(np.bincount(owners)) < FEWEST_PERSONS:
        return None
    eer, threshold = ordered.equal_error()
    rejections = np.bincount(owners[pairs.genuine < threshold])
    del owners
    count = int(persons.max()) + 1
    grid = _thresholds(ordered, eer, count)
    batch = int(np.clip(memory // count, 1, 256))
    scored_share = len(ordered.impostor) / scored.impostor_pairs(np.ones(count, np.uint8))
    estimates = []
    for done in range(0, _RESAMPLES, batch):
        draws = np.empty((count, min(batch, _RESAMPLES - done)), np.uint8)
        for column in draws.T:
            column[:] = np.bincount(scored.rng.integers(count, size=count), minlength=count)
        expected = np.array([scored.impostor_pairs(drawn) for drawn in draws.T]) * scored_share
        estimates.append(_resampled_eers(pairs, persons, grid, draws, expected))
    low, high = _binomial_bounds(eer, np.concatenate([*estimates, [eer]]).var(), rejections)
    # Resampling cannot show errors that never happened. No error in this many independent
    # genuine comparisons still leaves room for this rate.
    unseen = 1 - _TAIL ** (1 / scored.independent_genuine)
    return float(min(low, eer)), float(max(high, eer, unseen))


def _binomial_bounds(eer: float, variance: float, rejections: Rows) -> tuple[float, float]:
    """Clopper-Pearson bounds for as many independent trials as would give this variance.

    The variance is itself uncertain where few persons hold the false `rejections`, so their
    effective number sets the degrees of freedom of a Student correction.
    """
    if not (0 < eer < 1 and variance > 1e-18):
        return eer, eer
    counts = rejections.astype(np.float64)
    degrees = max(counts.sum() ** 2 / max(counts @ counts, 1), _FEWEST_DEGREES)
    trials = eer * (1 - eer) / variance * (ndtri(_TAIL) / stdtrit(degrees, _TAIL)) ** 2
    errors, passes = trials * eer, trials * (1 - eer)
    return betaincinv(errors, passes + 1, _TAIL), betaincinv(errors + 1, passes, 1 - _TAIL)


def _thresholds(ordered: SortedScores, eer: float, persons: int) -> Scores:
    """Thresholds that are close together near the EER, and start well below it.

    Most impostor scores then lie under the first one, and need no tally.
    """
    highest_far = min(1.0, 2 * eer + 10 / persons + 0.005)
    shares = np.linspace(0, 1, _GRID_POINTS // 3) ** 2 * highest_far
    impostor = ordered.impostor[::-1][(shares * (len(ordered.impostor) - 1)).astype(np.intp)]
    genuine = ordered.genuine[(shares * (len(ordered.genuine) - 1)).astype(np.intp)]
    # Both sides of a genuine score, since FRR steps there.
    grid = np.unique(np.concatenate([impostor, genuine, genuine + 1]))
    kept: Scores = grid[grid >= impostor[-1]]
    return kept


def crossed_pairs(
    identities: Rows, persons: Rows, left: NDArray[np.bool_], right: NDArray[np.bool_]
) -> PairCount:
    """Counts the impostor pairs of a row marked `left` and a row marked `right`."""
    lefts, rights = np.bincount(persons, left), np.bincount(persons, right)
    mated = np.bincount(persons, left * np.bincount(identities, right)[identities])
    within = lefts * rights - mated

    def count(weights: Draws) -> float:
        one, other = weights * lefts, weights * rights
        return float(one.sum() * other.sum() - one @ other + weights @ within)

    return count


def listed_pairs(first: Rows, second: Rows, persons: int) -> PairCount:
    """Counts the impostor pairs of a list, whose i-th is of persons `first[i]` and `second[i]`."""
    apart = first != second
    across = csr_array((np.ones(apart.sum()), (first[apart], second[apart])), (persons, persons))
    within = np.bincount(first[~apart], minlength=persons)
    return lambda weights: float(weights @ (across @ weights + within))


def _resampled_eers(
    pairs: PairScores, persons: Rows, grid: Scores, draws: Draws, impostor_totals: Rates
) -> Rates:
    genuine, impostor = np.zeros((2, len(grid) + 1, draws.shape[1]), np.int64)
    for start in range(0, len(pairs.genuine), _GENUINE_RUN):
        run = slice(start, start + _GENUINE_RUN)
        bins = grid.searchsorted(pairs.genuine[run], "right")
        _tally_genuine(bins, persons[pairs.genuine_rows[run]], draws, genuine)
    for block in track(pairs.blocks, "Resampling persons"):
        places = np.flatnonzero(block.scores >= grid[0])
        bins = grid.searchsorted(block.scores.take(places), "right")
        first, second = block.pairs_at(places)
        _tally_impostors(bins, persons[first], persons[second], draws, impostor)

    usable = genuine.any(axis=0) & (impostor_totals > 0)
    rejected = np.cumsum(genuine[:, usable], axis=0)
    accepted = impostor[:, usable].sum(axis=0) - np.cumsum(impostor[:, usable], axis=0)
    # One operating point before the grid accepts every pair, and one after it accepts none.
    frr = np.pad(rejected / rejected[-1], ((1, 0), (0, 0)))
    far = np.pad(accepted / impostor_totals[usable], ((1, 0), (0, 0)), constant_values=1)
    around = (far < frr).argmax(axis=0) + np.array([[-1], [0]])
    return crossing(np.take_along_axis(far, around, 0), np.take_along_axis(frr, around, 0))


@compiled()
def _tally_genuine(bins: Rows, owners: Rows, draws: Draws, tally: Tally) -> None:
    for pair in range(len(bins)):
        counts, weights = tally[bins[pair]], draws[owners[pair]]
        for resample in range(len(counts)):
            counts[resample] += weights[resample]


@compiled()
def _tally_impostors(bins: Rows, firsts: Rows, seconds: Rows, draws: Draws, tally: Tally) -> None:
    once = np.ones(draws.shape[1], np.uint8)
    for pair in range(len(bins)):
        first, second = firsts[pair], seconds[pair]
        counts, left = tally[bins[pair]], draws[first]
        right = once if first == second else draws[second]
        for resample in range(len(counts)):
            counts[resample] += left[resample] * right[resample]
