"""Cosine scores of all pairs of rows, or of a uniform sample of pairs, within a memory budget.

Scores are computed in float64 and kept as whole multiples of 1 / SCALE. That takes four bytes a
pair, and scores that are equal on paper (binary codes, repeated rows) stay tied after rounding.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, combinations_with_replacement, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unbraid.data.trial_lists import TrialList
from unbraid.recognition.rates import SortedScores
from unbraid.support.progress import track

SCALE = 2**30
LEAST_MEMORY = 2**20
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


def score_pairs(
    values: NDArray[Any], identities: Rows, memory: int, rng: np.random.Generator
) -> PairScores:
    """Score every pair if the scores fit in `memory` bytes, else as many as fit."""
    count, features = values.shape
    sizes = np.bincount(identities)
    genuine_pairs = int(sizes @ (sizes - 1)) // 2
    side, room = _budget(memory, features)
    cells = count * (count + side) // 2
    if cells <= _MOST_PAIRS and cells * _IMPOSTOR_BYTES + genuine_pairs * _GENUINE_BYTES <= room:
        tiles = _cut(np.arange(count), side)
        blocks = _blocks(values, list(combinations_with_replacement(tiles, 2)))
        found = [_take_genuine(block, identities) for block in blocks]
        genuine, owners = map(np.concatenate, zip(*found, strict=True))
        return PairScores(genuine, owners, blocks)

    # In this order, a row's later mates run from the next place to the end of its identity.
    order = np.argsort(identities, kind="stable")
    stops = np.cumsum(sizes)[identities[order]]
    genuine, owners = _genuine_sample(values, order, order, np.arange(count) + 1, stops, room, rng)
    # Whole blocks between tiles of shuffled rows, so that every pair is as likely as any other.
    side = min(side, 256)
    tiles = [np.sort(tile) for tile in _cut(rng.permutation(count), side)]
    chosen = islice(_tile_pairs(tiles), max(_cells_left(room, genuine) // side**2, 1))
    return PairScores(genuine, owners, _impostor_blocks(values, identities, list(chosen)))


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
    genuine, owners = _genuine_sample(values, probes, references, starts, stops, room, rng)

    lefts, rights = (_cut(rng.permutation(rows), side) for rows in (references, probes))
    count = len(lefts) * len(rights)
    fitting = count * _cells_left(room, genuine) // (len(references) * len(probes))
    places = rng.choice(count, int(np.clip(fitting, 1, count)), replace=False)
    chosen = [(lefts[place // len(rights)], rights[place % len(rights)]) for place in places]
    return PairScores(genuine, owners, _impostor_blocks(values, identities, chosen))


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
    memory = max(memory, LEAST_MEMORY)
    # A quarter of the budget is for the tiles in hand, each in float64 and in a few copies.
    side = int(np.clip(min(memory // (4 * 32 * features), np.sqrt(memory / (4 * 32))), 8, 512))
    return side, memory * 3 // 4


def _cells_left(room: int, genuine: Scores) -> int:
    """How many impostor scores fit beside the `genuine` ones."""
    return min((room - len(genuine) * _GENUINE_BYTES) // _IMPOSTOR_BYTES, _MOST_PAIRS)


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


def _blocks(values: NDArray[Any], tiles: list[tuple[Rows, Rows]]) -> list[Block]:
    blocks, held = [], None
    for rows, columns in track(tiles, "Scoring pairs"):
        if rows is not held:
            held, left = rows, _unit_rows(values, rows)
        right = left if columns is rows else _unit_rows(values, columns)
        blocks.append(Block(rows, columns, _rounded(left @ right.T)))
    return blocks


def _impostor_blocks(
    values: NDArray[Any], identities: Rows, tiles: list[tuple[Rows, Rows]]
) -> list[Block]:
    blocks = _blocks(values, tiles)
    for block in blocks:
        _take_genuine(block, identities)
    return blocks


def _tile_pairs(tiles: list[Rows]) -> Iterator[tuple[Rows, Rows]]:
    """Every pair of tiles once, in an order that uses all tiles before it reuses one."""
    count = len(tiles)
    for gap in chain(range(1, count), [0]):
        for first in chain(range(0, count - gap, 2), range(1, count - gap, 2)):
            yield tiles[first], tiles[first + gap]


def _genuine_sample(
    values: NDArray[Any],
    probes: Rows,
    mates: Rows,
    starts: Rows,
    stops: Rows,
    room: int,
    rng: np.random.Generator,
) -> tuple[Scores, Rows]:
    """Scores and probes of one pair from each of many equal runs of the list of genuine pairs.

    That list pairs `probes[i]` with each of `mates[starts[i] : stops[i]]`.
    """
    ends = np.cumsum(stops - starts)
    wanted = min(int(ends[-1]), _MOST_SAMPLED_GENUINE, room // (3 * _GENUINE_BYTES))
    bounds = np.rint(np.linspace(0, ends[-1], wanted + 1)).astype(np.int64)
    picks = rng.integers(bounds[:-1], bounds[1:])
    own = ends.searchsorted(picks, "right")
    return _paired(values, probes[own], mates[stops[own] - ends[own] + picks]), probes[own]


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
