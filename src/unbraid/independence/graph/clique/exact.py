"""Branch and bound over bitsets, pruned by greedy colouring, that can stop and go on.

Nodes are put in degeneracy order. Each in turn is the root of a search among its earlier
neighbours, which are renumbered so that their bitsets are short.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from unbraid.independence.graph.clique.graph import Budget, Graph, Nodes, induced
from unbraid.support.compiled import compiled

Bitsets = NDArray[np.uint64]
Stack = NDArray[np.int16]

# Entries of the row of counters. Only a clique of more than FLOOR nodes is of interest.
DEPTH, FLOOR, FOUND = range(3)

_UNCOLOURED = -1
_WORK_A_ROOT = 30_000
_WORK_A_BRANCH = 120
_WORK_A_NODE = 7


class ExactSearch:
    """Looks for a clique larger than `best`, and proves that there is none when it ends."""

    def __init__(self, graph: Graph, best: Nodes) -> None:
        self.best = best
        self.work_done = 0.0
        self._order = _degeneracy_order(graph)
        self._graph = graph
        self.restart(0)

    def restart(self, ceiling: int) -> None:
        """Start again, now passing over any clique of at most `ceiling` nodes."""
        self._ceiling = ceiling
        self._roots_left = len(self._graph)
        self._branch: _Branch | None = None

    @property
    def progress(self) -> float:
        """The share of the roots that is done or in hand."""
        return 1 - (self._roots_left - 1) / len(self._graph)

    def run(self, budget: Budget) -> bool:
        """Go on searching, and say whether the search has ended."""
        before = budget.work
        while self._roots_left and not budget.spent:
            root, floor = self._order[self._roots_left - 1], max(len(self.best), self._ceiling)
            if self._branch is None:
                earlier = self._order[: self._roots_left - 1]
                nodes = earlier[self._graph[root, earlier]]
                budget.work -= _WORK_A_ROOT
                if len(nodes) < max(floor, 1):
                    self._roots_left -= 1
                    continue
                self._branch = _Branch(self._graph, nodes)
                budget.work -= len(nodes) * (len(nodes) + len(self._graph) // 8)
            found = self._branch.advance(max(floor - 1, 0), budget)
            if len(found):
                self.best = np.r_[found, root]
            if self._branch.done:
                self._roots_left, self._branch = self._roots_left - 1, None
        self.work_done += before - budget.work
        return not self._roots_left


class _Branch:
    """The search among one root's neighbours."""

    def __init__(self, graph: Graph, nodes: Nodes) -> None:
        count, words = len(nodes), -(-len(nodes) // 64)
        self._nodes = nodes
        self._edges = _bitsets(induced(graph, nodes), words)
        self._candidates = np.empty((count + 1, words), np.uint64)
        self._candidates[0] = _bitsets(np.ones((1, count), bool), words)[0]
        self._queues = np.empty((2, count + 1, count), np.int16)
        self._paths = np.full((3, count + 1), _UNCOLOURED, np.int16)
        self._counters = np.zeros(3, np.int64)

    @property
    def done(self) -> bool:
        return bool(self._counters[DEPTH] < 0)

    def advance(self, floor: int, budget: Budget) -> Nodes:
        """Search for a slice of the budget; return a clique of more than `floor` nodes, if met."""
        self._counters[FLOOR], self._counters[FOUND] = floor, 0
        queue, colours = self._queues
        waiting, path, found = self._paths
        state = (self._candidates, queue, colours, waiting, path, found, self._counters)
        budget.work -= _descend(self._edges, *state, budget.next_slice())
        return self._nodes[found[: self._counters[FOUND]]]


def _bitsets(rows: Graph, words: int) -> Bitsets:
    packed = np.zeros((len(rows), 8 * words), np.uint8)
    packed[:, : -(-rows.shape[1] // 8)] = np.packbits(rows, axis=1, bitorder="little")
    return packed.view("<u8").astype(np.uint64, copy=False)


def _degeneracy_order(graph: Graph) -> Nodes:
    """Each node has the fewest edges among those up to it."""
    degrees = graph.sum(axis=1, dtype=np.int32)
    order = np.empty(len(graph), np.intp)
    for place in reversed(range(len(graph))):
        order[place] = node = degrees.argmin()
        degrees -= graph[node]
        degrees[node] = 2**30
    return order


@compiled()
def _descend(
    edges: Bitsets,
    candidates: Bitsets,
    queue: Stack,
    colours: Stack,
    waiting: Stack,
    path: Stack,
    found: Stack,
    counters: NDArray[np.int64],
    allowance: int,
) -> int:
    """Depth-first search. At each depth, `waiting` nodes of `queue` are still to be tried."""
    words, one = edges.shape[1], np.uint64(1)
    uncoloured, open_nodes = np.empty(words, np.uint64), np.empty(words, np.uint64)
    depth, floor, work = counters[DEPTH], counters[FLOOR], 0
    while depth >= 0 and work < allowance:
        if waiting[depth] == _UNCOLOURED:
            # Colour the candidates. Those of the first few colours cannot beat the floor alone,
            # so only the others are queued as branches.
            queued, colour, first, end = 0, 0, 0, words
            for word in range(words):
                uncoloured[word] = candidates[depth, word]
            while end and not uncoloured[end - 1]:
                end -= 1
            while True:
                while first < end and not uncoloured[first]:
                    first += 1
                if first == end:
                    break
                colour += 1
                for word in range(first, end):
                    open_nodes[word] = uncoloured[word]
                for word in range(first, end):
                    bits = open_nodes[np.uint64(word)]
                    while bits:
                        # Numba's stubs count an argument that the compiler supplies.
                        lowest: int = trailing_zeros(bits)  # type: ignore[call-arg]
                        node = np.uint64(word * 64) + np.uint64(lowest)
                        uncoloured[np.uint64(word)] ^= bits & -bits
                        bits &= (bits - one) & ~edges[node, np.uint64(word)]
                        later = np.uint64(word + 1)
                        while later < np.uint64(end):
                            open_nodes[later] &= ~edges[node, later]
                            later += one
                        work += _WORK_A_NODE + end - word
                        if depth + colour > floor:
                            queue[depth, queued], colours[depth, queued] = node, colour
                            queued += 1
            waiting[depth] = queued
            work += _WORK_A_BRANCH
            if not colour and depth > floor:
                floor = counters[FOUND] = depth
                for level in range(depth):
                    found[level] = path[level]
        last = waiting[depth] - 1
        if last < 0 or depth + colours[depth, last] <= floor:
            depth -= 1
            continue
        waiting[depth] = last
        branch = path[depth] = queue[depth, last]
        candidates[depth, branch >> 6] ^= one << np.uint64(branch & 63)
        for word in range(words):
            candidates[depth + 1, word] = candidates[depth, word] & edges[branch, word]
        depth += 1
        waiting[depth] = _UNCOLOURED
    counters[DEPTH] = depth
    return work
