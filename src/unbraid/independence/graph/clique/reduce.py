"""Rules that shrink a dense graph without changing how large its maximum clique is."""

from collections.abc import Iterator

import numpy as np

from unbraid.independence.graph.clique.graph import (
    Budget,
    Graph,
    Nodes,
    as_mask,
    conflict_sets,
    each,
    induced,
)

_MOST_CONFLICTS_TO_COMPARE = 64


class Reduction:
    """Applies the rules to `graph`, which it changes, and maps a clique of the rest back."""

    def __init__(self, graph: Graph, budget: Budget) -> None:
        self._graph = graph
        self._conflicts = conflict_sets(graph)
        self._alive = (1 << len(graph)) - 1
        self._taken: list[int] = []
        self._folds: list[tuple[int, int, int]] = []
        self._pending = self._alive
        while self._pending and not budget.out_of_time:
            node = self._pending.bit_length() - 1
            self._pending ^= 1 << node
            self._simplify(node)
            self._pending &= self._alive

    def components(self) -> Iterator[Nodes]:
        """Sets of nodes with no conflict between them, so that their cliques add up."""
        unseen = self._alive
        while unseen:
            before, frontier = unseen, 1 << unseen.bit_length() - 1
            while frontier:
                unseen &= ~frontier
                reached = 0
                for node in each(frontier):
                    reached |= self._conflicts[node]
                frontier = reached & unseen
            yield np.flatnonzero(as_mask(before ^ unseen, len(self._graph)))

    def subgraph(self, nodes: Nodes) -> Graph:
        return self._graph if len(nodes) == len(self._graph) else induced(self._graph, nodes)

    def restore(self, chosen: list[int]) -> Nodes:
        """The clique of the whole graph that `chosen`, a clique of the rest, stands for."""
        members = {*chosen, *self._taken}
        for node, first, second in reversed(self._folds):
            members ^= {node, first, second} if node in members else {node}
        return np.array(sorted(members), np.intp)

    def _simplify(self, node: int) -> None:
        rivals = self._conflicts[node] & self._alive
        if not rivals:
            self._taken.append(node)
            self._remove(node)
        elif dominated := self._dominated(node, rivals):
            for rival in each(dominated):
                self._remove(rival)
        elif rivals.bit_count() == 2:
            self._fold(node, *each(rivals))

    def _dominated(self, node: int, rivals: int) -> int:
        """The rivals that have all of `node`'s conflicts too: `node` can always replace them."""
        dominated = rivals
        for compared, rival in enumerate(each(rivals)):
            dominated &= self._conflicts[rival] | 1 << rival
            if not dominated or compared == _MOST_CONFLICTS_TO_COMPARE:
                return 0
        return dominated

    def _fold(self, node: int, first: int, second: int) -> None:
        """Some maximum clique has `node` or both its rivals. From here `node` means the rivals."""
        self._remove(first)
        self._remove(second)
        merged = (self._conflicts[first] | self._conflicts[second]) & self._alive & ~(1 << node)
        self._conflicts[node] = merged
        for rival in each(merged):
            self._conflicts[rival] |= 1 << node
            self._graph[node, rival] = self._graph[rival, node] = False
        self._folds.append((node, first, second))

    def _remove(self, node: int) -> None:
        self._alive ^= 1 << node
        self._pending |= self._conflicts[node]
