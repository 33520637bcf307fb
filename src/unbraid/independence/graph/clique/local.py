"""Tabu search for a large clique. A move costs only as much as the moved nodes have conflicts."""

import numpy as np
from numpy.typing import NDArray

from unbraid.independence.graph.clique.graph import Budget, Graph, Nodes
from unbraid.support.compiled import compiled

Table = NDArray[np.int32]

# Rows of the table of nodes. BLOCKERS counts the members that a node conflicts with, and BLAME
# is their exclusive or: the member itself where there is one. Nodes outside the clique with no
# blocker are listed in FREE and those with one in SWAPS, each at its PLACE.
FREE, SWAPS, PLACE, BLOCKERS, BLAME, MEMBER, BEST, TABU = range(8)
# Entries of the row of counters, after the lengths of the two lists.
SIZE, BEST_SIZE = 2, 3

_MOVES_A_NODE = 40
_WORK_A_MOVE = 60
_WORK_A_CONFLICT = 3


class LocalSearch:
    """A walk over cliques that can be continued."""

    def __init__(self, graph: Graph, rng: np.random.Generator) -> None:
        count = len(graph)
        self._rng = rng
        self._starts = np.r_[0, np.cumsum(count - 1 - graph.sum(axis=1, dtype=np.int16))]
        self._rivals = np.empty(self._starts[-1], np.uint16)
        for node, edges in enumerate(graph):
            missing = ~edges
            missing[node] = False
            self._rivals[self._starts[node] : self._starts[node + 1]] = missing.nonzero()[0]
        self._table = np.zeros((8, count), np.int32)
        self._table[FREE] = self._table[PLACE] = np.arange(count)
        self._counters = np.array([count, 0, 0, 0], np.int32)

    def improve(self, best: Nodes, enough: int, budget: Budget) -> Nodes:
        """The largest clique met, or `best`. The search ends early at `enough` nodes."""
        while max(len(best), self._counters[BEST_SIZE]) < enough and not budget.spent:
            # Sparse conflicts reward long calm walks; hidden cliques need frequent upsets.
            upset = 10 ** self._rng.uniform(-4, -0.5)
            moves = _MOVES_A_NODE * self._table.shape[1]
            seed = np.uint64(self._rng.integers(1, 2**63))
            state = (self._starts, self._rivals, self._table, self._counters)
            budget.work -= _walk(*state, moves, budget.next_slice(), upset, seed)
        found = np.flatnonzero(self._table[BEST])
        return found if len(found) > len(best) else best


@compiled()
def _walk(
    starts: Nodes,
    rivals: NDArray[np.uint16],
    table: Table,
    counters: Table,
    moves: int,
    allowance: int,
    upset: float,
    state: np.uint64,
) -> int:
    """Add a free node, else swap one in, else (or with chance `upset`) force any node in."""

    def enlist(row: int, node: int) -> None:
        table[row, counters[row]] = node
        table[PLACE, node] = counters[row]
        counters[row] += 1

    def delist(row: int, node: int) -> None:
        counters[row] -= 1
        last = table[row, counters[row]]
        table[row, table[PLACE, node]] = last
        table[PLACE, last] = table[PLACE, node]

    def toggle(node: int, step: int) -> int:
        table[MEMBER, node] += step
        counters[SIZE] += step
        if step > 0:
            delist(FREE, node)
        else:
            enlist(FREE, node)
        for rival in rivals[starts[node] : starts[node + 1]]:
            before = table[BLOCKERS, rival]
            table[BLOCKERS, rival] = before + step
            table[BLAME, rival] ^= node
            if before <= SWAPS:
                delist(before, rival)
            if before + step <= SWAPS:
                enlist(before + step, rival)
        return int(_WORK_A_CONFLICT * (starts[node + 1] - starts[node]))

    def pick(row: int, move: int, draw: int) -> int:
        for offset in range(counters[row]):
            node = table[row, (draw + offset) % counters[row]]
            if table[TABU, node] <= move:
                return int(node)
        return -1

    count = table.shape[1]
    table[TABU, :] = 0
    work = 0
    for move in range(moves):
        if work >= allowance:
            break
        work += _WORK_A_MOVE
        # Marsaglia's xorshift, so that a seed means the same in every version of Numba.
        state ^= state << np.uint64(13)
        state ^= state >> np.uint64(7)
        state ^= state << np.uint64(17)
        draw, chance = np.int64(state >> np.uint64(40)), np.int64(state & np.uint64(0xFFFFFF))
        node = pick(FREE, move, int(draw))
        if node < 0 and chance >= upset * 0xFFFFFF:
            node = pick(SWAPS, move, int(draw))
        if node < 0:
            node = int(draw % count)
            if table[MEMBER, node]:
                continue
        scan = starts[node]
        while table[BLOCKERS, node]:
            blocker = table[BLAME, node]
            if table[BLOCKERS, node] > 1:
                while not table[MEMBER, rivals[scan]]:
                    scan += 1
                blocker = rivals[scan]
            work += toggle(blocker, -1)
            table[TABU, blocker] = move + 2 + chance % 8
        work += toggle(node, 1)
        if counters[SIZE] > counters[BEST_SIZE]:
            counters[BEST_SIZE] = counters[SIZE]
            for other in range(count):
                table[BEST, other] = table[MEMBER, other]
    return work
