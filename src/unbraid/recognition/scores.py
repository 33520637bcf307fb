"""Cosine scores of all pairs of rows, or of a uniform sample of pairs, within a memory budget.

Scores are computed in float64 and kept as whole multiples of 1 / SCALE. That takes four bytes a
pair, and scores that are equal on paper (binary codes, repeated rows) stay tied after rounding.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unbraid.data.trial_lists import TrialList
from unbraid.recognition.rates import SortedScores
from unbraid.support.progress import track

SCALE = 2**30
NOT_IMPOSTOR = np.iinfo(np.int32).min

Rows = NDArray[np.intp]
Scores = NDArray[np.int32]

# More pairs would take long to sort, and barely move a rate.
_MOST_PAIRS = 2**25
_MOST_SAMPLED_GENUINE = 2**20
# A score is held twice, in place and sorted; a genuine one also has its rows and its bin.
_IMPOSTOR_BYTES = 8
_GENUINE_BYTES = 40
_CELLS_AT_ONCE = 2**16


class Block(NamedTuple):
    """Scores of `rows` against `columns`: NOT_IMPOSTOR where a pair is genuine or a repeat.

    A matrix has every row against every column, and a vector each against its own.
    """

    rows: Rows
    columns: Rows
    scores: Scores

    def pairs_at(self, places: Rows) -> tuple[Rows, Rows]:
        """The two rows behind each of these places among the flattened scores."""
        down, across = divmod(places, len(self.columns)) if self.scores.ndim > 1 else (places,) * 2
        return self.rows[down], self.columns[across]


@dataclass(frozen=True, eq=False)
class PairScores:
    """Scores that still know their rows. `genuine_rows` has one row of each genuine pair."""

    genuine: Scores
    genuine_rows: Rows
    blocks: list[Block]

    def in_order(self) -> SortedScores:
        impostor = np.concatenate([block.scores.ravel() for block in self.blocks])
        impostor.sort()
        first = impostor.searchsorted(np.int32(NOT_IMPOSTOR), "right")
        return SortedScores(np.sort(self.genuine), impostor[first:])


def pairs_among(sizes: NDArray[np.intp]) -> NDArray[np.intp]:
    """The number of pairs in a set of each size."""
    return sizes * (sizes - 1) // 2


def score_pairs(
    values: NDArray[Any], identities: Rows, memory: int, rng: np.random.Generator
) -> PairScores:
    """Score every pair if the scores fit in `memory` bytes, else as many as fit."""
    count, features = values.shape
    genuine_pairs = int(pairs_among(np.bincount(identities)).sum())
    side, room = _budget(memory, features)
    cells = count * (count + side) // 2
    if cells <= _MOST_PAIRS and cells * _IMPOSTOR_BYTES + genuine_pairs * _GENUINE_BYTES <= room:
        return _all_pairs(values, identities, side)

    wanted = min(genuine_pairs, _MOST_SAMPLED_GENUINE, room // (3 * _GENUINE_BYTES))
    genuine, genuine_rows = _genuine_sample(values, identities, wanted, side, rng)
    cells = min((room - wanted * _GENUINE_BYTES) // _IMPOSTOR_BYTES, _MOST_PAIRS)
    blocks = _impostor_sample(values, identities, cells, min(side, 256), rng)
    return PairScores(genuine, genuine_rows, blocks)


def score_across(
    values: NDArray[Any],
    identities: Rows,
    enrolling: NDArray[np.bool_],
    memory: int,
    rng: np.random.Generator,
) -> PairScores:
    """As `score_pairs`, for the pairs of one `enrolling` row and one other."""
    side, room = _budget(memory, values.shape[1])
    references, probes = np.flatnonzero(enrolling), np.flatnonzero(~enrolling)
    references = references[np.argsort(identities[references], kind="stable")]
    starts, stops = (
        identities[references].searchsorted(identities[probes], end) for end in ("left", "right")
    )
    ends = np.cumsum(stops - starts)
    wanted = min(int(ends[-1]), _MOST_SAMPLED_GENUINE, room // (6 * _GENUINE_BYTES))
    bounds = np.rint(np.linspace(0, ends[-1], wanted + 1)).astype(np.int64)
    picks = rng.integers(bounds[:-1], bounds[1:])
    own = ends.searchsorted(picks, "right")
    genuine = _paired(values, references[stops[own] - ends[own] + picks], probes[own])

    lefts, rights = (_cut(rng.permutation(rows), side) for rows in (references, probes))
    cells = min((room - wanted * _GENUINE_BYTES) // _IMPOSTOR_BYTES, _MOST_PAIRS)
    count = len(lefts) * len(rights)
    fitting = int(np.clip(count * cells // (len(references) * len(probes)), 1, count))
    blocks = []
    for tile in track(rng.choice(count, fitting, replace=False), "Scoring across sessions"):
        rows, columns = lefts[tile // len(rights)], rights[tile % len(rights)]
        product = _unit_rows(values, rows) @ _unit_rows(values, columns).T
        blocks.append(Block(rows, columns, _rounded(product)))
        _take_genuine(blocks[-1], identities)
    return PairScores(genuine, probes[own], blocks)


def score_trials(values: NDArray[Any], trials: TrialList) -> PairScores:
    """Score the pairs of a list. A model is the mean of its rows, each at length 1."""
    scores, plain = np.empty(len(trials), np.int32), trials.references < trials.n_rows
    scores[plain] = _paired(values, trials.references[plain], trials.probes[plain])
    if not plain.all():
        means = np.array([_unit_rows(values, rows).mean(axis=0) for rows in trials.models])
        models = trials.references[~plain] - trials.n_rows
        scores[~plain] = _paired(values, trials.probes[~plain], models, means)
    mated = trials.genuine
    others = Block(trials.reference_rows[~mated], trials.probes[~mated], scores[~mated])
    return PairScores(scores[mated], trials.probes[mated], [others])


def _budget(memory: int, features: int) -> tuple[int, int]:
    """The rows in a tile, and the bytes left for scores."""
    # A quarter of the budget is for the tiles in hand, each in float64 and in a few copies.
    side = int(np.clip(min(memory // (4 * 32 * features), np.sqrt(memory / (4 * 32))), 8, 512))
    return side, memory * 3 // 4


def _paired(
    values: NDArray[Any], first: Rows, second: Rows, others: NDArray[Any] | None = None
) -> Scores:
    """The score of each row `first` against its `second`, which is a row of `others` if given."""
    scores, step = np.empty(len(first), np.int32), _CELLS_AT_ONCE // values.shape[1] + 1
    for start in track(range(0, len(first), step), "Scoring pairs"):
        run = slice(start, start + step)
        right = _unit_rows(values if others is None else others, second[run])
        scores[run] = _rounded(np.vecdot(_unit_rows(values, first[run]), right))
    return scores


def _all_pairs(values: NDArray[Any], identities: Rows, side: int) -> PairScores:
    tiles = _cut(np.arange(len(values)), side)
    blocks, genuine, genuine_rows = [], [], []
    for index, rows in enumerate(track(tiles, "Scoring pairs")):
        left = _unit_rows(values, rows)
        for columns in tiles[index:]:
            right = left if columns is rows else _unit_rows(values, columns)
            block = Block(rows, columns, _rounded(left @ right.T))
            scores, owners = _take_genuine(block, identities)
            blocks.append(block)
            genuine.append(scores)
            genuine_rows.append(owners)
    return PairScores(np.concatenate(genuine), np.concatenate(genuine_rows), blocks)


def _impostor_sample(
    values: NDArray[Any], identities: Rows, cells: int, side: int, rng: np.random.Generator
) -> list[Block]:
    """Whole blocks between tiles of shuffled rows, so that every pair is as likely as any other."""
    tiles = [np.sort(tile) for tile in _cut(rng.permutation(len(values)), side)]
    chosen = list(islice(_tile_pairs(len(tiles)), max(cells // side**2, 1)))
    blocks = []
    for first, second in track(chosen, "Scoring impostor pairs"):
        rows, columns = tiles[first], tiles[second]
        product = _unit_rows(values, rows) @ _unit_rows(values, columns).T
        blocks.append(Block(rows, columns, _rounded(product)))
        _take_genuine(blocks[-1], identities)
    return blocks


def _tile_pairs(count: int) -> Iterator[tuple[int, int]]:
    """Every pair of tiles once, in an order that uses all tiles before it reuses one."""
    for gap in chain(range(1, count), [0]):
        for first in chain(range(0, count - gap, 2), range(1, count - gap, 2)):
            yield first, first + gap


def _genuine_sample(
    values: NDArray[Any], identities: Rows, wanted: int, side: int, rng: np.random.Generator
) -> tuple[Scores, Rows]:
    """One pair from each of `wanted` equal runs of the list of all genuine pairs."""
    order = np.argsort(identities, kind="stable")
    later_mates = np.cumsum(np.bincount(identities))[identities[order]] - np.arange(len(order)) - 1
    pairs_before = np.cumsum(later_mates) - later_mates
    stride = int(later_mates.sum()) / wanted
    scores, owners = np.empty(wanted, np.int32), np.empty(wanted, np.intp)
    for start in track(range(0, wanted, side), "Scoring genuine pairs"):
        stop = min(start + side, wanted)
        bounds = np.rint(np.arange(start, stop + 1) * stride).astype(np.int64)
        picks = rng.integers(bounds[:-1], bounds[1:])
        first = pairs_before.searchsorted(picks, "right") - 1
        second = first + 1 + picks - pairs_before[first]
        rows, where = np.unique(order[np.r_[first, second]], return_inverse=True)
        left, right = _unit_rows(values, rows)[where.reshape(2, -1)]
        scores[start:stop], owners[start:stop] = _rounded(np.vecdot(left, right)), order[first]
    return scores, owners


def _take_genuine(block: Block, identities: Rows) -> tuple[Scores, Rows]:
    """Leave only impostor scores in `block`; return the genuine ones, each with a row of its."""
    rows, columns, scores = block
    mated = identities[rows][:, None] == identities[columns]
    if rows is columns:
        repeats = np.tri(len(rows), dtype=bool)
        scores[repeats] = NOT_IMPOSTOR
        mated &= ~repeats
    places = np.flatnonzero(mated)
    genuine = scores.take(places)
    scores.put(places, NOT_IMPOSTOR)
    return genuine, rows[places // len(columns)]


def _cut(rows: Rows, side: int) -> list[Rows]:
    return np.array_split(rows, -(-len(rows) // side))


def _unit_rows(values: NDArray[Any], rows: Rows) -> NDArray[np.float64]:
    """These rows at length 1. A zero vector stays zero, and so scores 0 against any other."""
    tile = np.asarray(values[rows], dtype=np.float64)
    if values.dtype.itemsize >= 8:
        # Squares of very large or very small float64 values leave its range.
        np.ldexp(tile, -np.frexp(np.maximum(tile.max(1), -tile.min(1)))[1][:, None], out=tile)
    lengths = np.sqrt(np.vecdot(tile, tile))
    tile *= (1 / np.where(lengths > 0, lengths, 1))[:, None]
    return tile


def _rounded(cosines: NDArray[np.float64]) -> Scores:
    cosines *= SCALE
    return np.rint(cosines, out=cosines).astype(np.int32)
