"""Successive-cancellation list decoding of multilevel polar codes.

Messages are likelihood ratios P(1)/P(0), so the exact updates need no logarithm. Arrays have one
column a path, so the inner loops vectorise. Paths are never copied: each node of the code's tree
hands its parent the `origin` of the survivors among the paths that entered it.

A word may have several *readings*, of which one is right, such as a probe in several poses. Each
starts a path, and all compete for the same list, so little work goes to those that fit badly.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numba import njit
from numpy.typing import NDArray

from unbraid.support.arrays import Bytes, Indices, Reals
from unbraid.support.compiled import compiled

Paths = NDArray[np.uint32]
Ranks = NDArray[np.int64]

_OPEN_LEVEL, _CLOSE_LEVEL, _LEFT, _RIGHT, _JOIN, _FROZEN, _FORK = range(7)
_MAX_DEPTH = 16
_LEAST, _MOST, _ONE = np.float32(1e-15), np.float32(1e15), np.float32(1)
# The bits of 2.0, which is above every probability.
_RANK_OF_TWO = 2**62

# These are linked into `decode`, whose cache therefore holds them all.
_helper = njit(fastmath=True, error_model="numpy")


def schedule(levels: Sequence[NDArray[np.bool_]]) -> Indices:
    """Flatten each level's tree into steps: (action, depth, first position, size, ratios' row)."""
    steps: list[tuple[int, int, int, int, int]] = []
    for level, free in enumerate(levels):
        steps.append((_OPEN_LEVEL, 0, level, len(free), 0))
        steps.extend(_visit(free, 0, 0, 0))
        steps.append((_CLOSE_LEVEL, 0, level, len(free), 0))
    return np.array(steps, np.intp)


def _visit(
    free: NDArray[np.bool_], depth: int, start: int, row: int
) -> Iterator[tuple[int, int, int, int, int]]:
    size, half = len(free), len(free) // 2
    node = (depth, start, size, row)
    if not free[:-1].any():
        # Nothing free, or a repetition of the last position: decided at once.
        yield (_FORK if free[-1] else _FROZEN, *node)
        return
    yield (_LEFT, *node)
    yield from _visit(free[:half], depth + 1, start, row + size)
    yield (_RIGHT, *node)
    yield from _visit(free[half:], depth + 1, start + half, row + size)
    yield (_JOIN, *node)


@compiled(fastmath=True, error_model="numpy")
def decode(
    likelihoods: Reals, bits: Bytes, steps: Indices, secret_bits: int, list_size: int
) -> tuple[Bytes, Reals, Paths, Reals]:
    """The surviving secrets, packed; each one's relative probability; its reading; and `support`.

    `likelihoods` are (reading, coefficient, symbol), with no more readings than `list_size`. A
    reading's support is the probability that its paths held, summed over the forks.
    """
    paths, width, order = likelihoods.shape
    ratios = np.empty((2 * width + 2 * _MAX_DEPTH, list_size), np.float32)
    sums = np.zeros((width, list_size), np.uint8)
    symbols = np.zeros((width, list_size), np.uint8)
    origins = np.zeros((2 * _MAX_DEPTH, list_size), np.uint32)
    # Choice 2p + b of a fork continues path p with the bit b.
    choices = np.zeros((secret_bits, list_size), np.uint32)
    scores = np.ones((3, 2 * list_size))
    readings = np.zeros(list_size, np.uint32)
    for path in range(paths):
        readings[path] = path
    support = np.zeros(paths)
    forks = 0
    for step in range(len(steps)):
        action, depth, start = steps[step, 0], steps[step, 1], steps[step, 2]
        size, row = steps[step, 3], steps[step, 4]
        origin, from_child = origins[depth], origins[depth + 1]
        from_left = origins[_MAX_DEPTH + depth]
        if action == _LEFT:
            _left(ratios, row, size, paths)
        elif action == _RIGHT:
            for path in range(paths):
                from_left[path] = from_child[path]
            _right(ratios, row, size, sums, start, from_left, paths)
        elif action == _JOIN:
            _join(sums, start, size, from_child, paths)
            for path in range(paths):
                origin[path] = from_left[from_child[path]]
        elif action == _FROZEN:
            _weigh(ratios, row, size, scores, paths)
            sums[start : start + size] = 0
            for path in range(paths):
                origin[path] = path
        elif action == _FORK:
            _weigh(ratios, row, size, scores, paths)
            paths = _fork(scores, paths, choices[forks])
            _follow(choices[forks], paths, origin, sums, start, size)
            _credit(readings, origin, scores[0], paths, support)
            forks += 1
        elif action == _OPEN_LEVEL:
            _open_level(likelihoods, bits, start, readings, symbols, ratios, paths)
        else:
            _close_level(order, bits, start, symbols, sums, origin, paths)
    return _trace_back(choices, paths), scores[0, :paths], readings[:paths], support


@_helper
def _open_level(
    likelihoods: Reals,
    bits: Bytes,
    level: int,
    readings: Paths,
    symbols: Bytes,
    ratios: Reals,
    paths: int,
) -> None:
    order, stride = likelihoods.shape[2], 1 << level
    given_finer = np.empty((len(likelihoods), stride), np.float32)
    position = 0
    for index in range(len(bits)):
        if stride << bits[index] < order:
            continue
        for reading in range(len(likelihoods)):
            for finer in range(stride):
                zero = one = 1e-300
                for symbol in range(finer, order, 2 * stride):
                    zero += likelihoods[reading, index, symbol]
                    one += likelihoods[reading, index, symbol + stride]
                given_finer[reading, finer] = min(max(one / zero, 1e-15), 1e15)
        for path in range(paths):
            ratios[position, path] = given_finer[readings[path], symbols[index, path]]
        position += 1


@_helper
def _close_level(
    order: int, bits: Bytes, level: int, symbols: Bytes, sums: Bytes, origin: Paths, paths: int
) -> None:
    if 2 << level == order:
        return
    moved = np.empty(paths, np.uint8)
    position = 0
    for index in range(len(bits)):
        if (1 << level) << bits[index] < order:
            continue
        for path in range(paths):
            moved[path] = symbols[index, origin[path]] | sums[position, path] << level
        for path in range(paths):
            symbols[index, path] = moved[path]
        position += 1


@_helper
def _left(ratios: Reals, row: int, size: int, paths: int) -> None:
    half = size // 2
    for index in range(half):
        first, second = ratios[row + index], ratios[row + half + index]
        child = ratios[row + size + index]
        for path in range(paths):
            child[path] = (first[path] + second[path]) / (_ONE + first[path] * second[path])


@_helper
def _right(
    ratios: Reals, row: int, size: int, sums: Bytes, start: int, origin: Paths, paths: int
) -> None:
    half, parents = size // 2, origin[:paths].max() + 1
    # For each parent and either decided bit, so that only one look-up a path does not vectorise.
    given = np.empty((2, parents), np.float32)
    for index in range(half):
        first, second = ratios[row + index], ratios[row + half + index]
        child, decided = ratios[row + size + index], sums[start + index]
        for parent in range(parents):
            given[0, parent] = min(max(second[parent] * first[parent], _LEAST), _MOST)
            given[1, parent] = min(max(second[parent] / first[parent], _LEAST), _MOST)
        for path in range(paths):
            child[path] = given[decided[path], origin[path]]
    if size % 2:
        for path in range(paths):
            ratios[row + size + half, path] = ratios[row + size - 1, origin[path]]


@_helper
def _join(sums: Bytes, start: int, size: int, origin: Paths, paths: int) -> None:
    half = size // 2
    moved = np.empty(paths, np.uint8)
    for index in range(half):
        first, second = sums[start + index], sums[start + half + index]
        for path in range(paths):
            moved[path] = first[origin[path]]
        for path in range(paths):
            first[path] = moved[path] ^ second[path]


@_helper
def _weigh(ratios: Reals, row: int, size: int, scores: Reals, paths: int) -> None:
    """Leave each path's probability with all zeros in scores[0], and with all ones in scores[1]."""
    zeros, ones = scores[0], scores[1]
    for path in range(paths):
        ones[path] = zeros[path]
    for index in range(size):
        ratio = ratios[row + index]
        for path in range(paths):
            chance = _ONE / (_ONE + ratio[path])
            zeros[path] *= chance
            ones[path] *= chance * ratio[path]
        if index % 8 == 7 or index == size - 1:
            total = 1e-300
            for path in range(paths):
                total += zeros[path] + ones[path]
            for path in range(paths):
                # The floor keeps a path that is unlikely now from vanishing for good.
                zeros[path] = max(zeros[path] / total, 1e-150)
                ones[path] = max(ones[path] / total, 1e-150)


@_helper
def _fork(scores: Reals, paths: int, choices: Paths) -> int:
    """Keep the likeliest continuations, and return their number."""
    # Positive floats are in the same order as the integers that their bits spell.
    ranks = scores.view(np.int64)
    kept, with_one, offered = ranks[0], ranks[1], ranks[2, : 2 * paths]
    for path in range(paths):
        offered[2 * path], offered[2 * path + 1] = kept[path], with_one[path]
    survivors = min(2 * paths, len(choices))
    bar = _bar(offered, survivors)
    ties = survivors - _count_above(offered, bar)
    count = 0
    for choice in range(2 * paths):
        if count == survivors:
            break
        rank = offered[choice]
        tied = (rank == bar) & (ties > 0)
        ties -= tied
        choices[count], kept[count] = choice, rank
        count += (rank > bar) | tied
    return count


@_helper
def _bar(ranks: Ranks, wanted: int) -> int:
    """What `wanted` of the `ranks` pass, but for ties. Bisection vectorises, unlike sorting."""
    low, high = 0, _RANK_OF_TWO
    while high - low > 1:
        middle = (low + high) // 2
        passing = _count_above(ranks, middle)
        if passing == wanted:
            return middle
        low, high = (middle, high) if passing > wanted else (low, middle)
    return high


@_helper
def _count_above(ranks: Ranks, bar: int) -> int:
    count = 0
    for index in range(len(ranks)):
        count += ranks[index] > bar
    return count


@_helper
def _follow(choices: Paths, paths: int, origin: Paths, sums: Bytes, start: int, size: int) -> None:
    for path in range(paths):
        origin[path] = choices[path] >> 1
    for index in range(size):
        decided = sums[start + index]
        for path in range(paths):
            decided[path] = choices[path] & 1


@_helper
def _credit(readings: Paths, origin: Paths, chances: Reals, paths: int, support: Reals) -> None:
    """Hand each survivor of a fork its parent's reading, which it then supports."""
    if len(support) == 1:
        return
    parents = readings.copy()
    for path in range(paths):
        readings[path] = parents[origin[path]]
        support[readings[path]] += chances[path]


@_helper
def _trace_back(choices: Paths, paths: int) -> Bytes:
    secrets = np.zeros((paths, (len(choices) + 7) // 8), np.uint8)
    at = np.empty(paths, np.uint32)
    for path in range(paths):
        at[path] = path
    for fork in range(len(choices) - 1, -1, -1):
        for path in range(paths):
            choice = choices[fork, at[path]]
            secrets[path, fork >> 3] |= (choice & 1) << (7 - (fork & 7))
            at[path] = choice >> 1
    return secrets
