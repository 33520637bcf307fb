"""What the parts of the clique search share: graphs, sets of nodes as integers, and the budget."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Graph = NDArray[np.bool_]
Nodes = NDArray[np.intp]

# A unit of work takes about a nanosecond on a current desktop core.
_WORK_A_SECOND = 1e9
_SLICE = 10_000_000
_LONGEST_SECONDS = 1e9


@dataclass
class Budget:
    """Counted work, which makes a search repeatable, and a deadline for slower machines."""

    work: float
    deadline: float

    @classmethod
    def of(cls, seconds: float) -> "Budget":
        seconds = min(float(seconds), _LONGEST_SECONDS)
        return cls(seconds * _WORK_A_SECOND, time.monotonic() + seconds)

    def part(self, work: float) -> "Budget":
        return Budget(work, self.deadline)

    def work_by_the_clock(self) -> float:
        return (self.deadline - time.monotonic()) * _WORK_A_SECOND

    def next_slice(self) -> int:
        """Work for one compiled call, after which Python sees the clock and Ctrl-C again."""
        return int(min(self.work, _SLICE)) + 1

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() >= self.deadline

    @property
    def spent(self) -> bool:
        return self.work <= 0 or self.out_of_time


def conflict_sets(graph: Graph) -> list[int]:
    """For each node, the other nodes that it has no edge to, as the bits of an integer."""
    everyone = (1 << len(graph)) - 1
    rows = np.packbits(graph, axis=1, bitorder="little")
    return [everyone ^ int.from_bytes(row, "little") ^ (1 << node) for node, row in enumerate(rows)]


def each(nodes: int) -> Iterator[int]:
    """The members of a set, highest first."""
    while nodes:
        node = nodes.bit_length() - 1
        yield node
        nodes ^= 1 << node


def as_mask(nodes: int, count: int) -> NDArray[np.bool_]:
    packed = np.frombuffer(nodes.to_bytes(-(-count // 8), "little"), np.uint8)
    return np.unpackbits(packed, count=count, bitorder="little").view(bool)


def induced(graph: Graph, nodes: Nodes) -> Graph:
    """The graph among `nodes`, in their order."""
    return graph.take(nodes, axis=0).take(nodes, axis=1)


def greedy_clique(graph: Graph) -> Nodes:
    """Keep taking the candidate that has the most edges to other candidates."""
    candidate = np.ones(len(graph), bool)
    degrees = graph.sum(axis=1, dtype=np.int16)
    members = []
    while candidate.any():
        node = int(np.where(candidate, degrees, -1).argmax())
        members.append(node)
        degrees -= graph[candidate & ~graph[node]].sum(axis=0, dtype=np.int16)
        candidate &= graph[node]
    return np.array(members, np.intp)
