"""The largest set of features in which no pair was found dependent: a maximum clique.

A pair of nodes without an edge is called a conflict here. Dense graphs have few conflicts, so the
reductions, the components and the local search all work on those.
"""

import functools
import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from unbraid.data.limits import MAX_FEATURES
from unbraid.independence.graph.clique.bounds import colouring_bound, spectral_bound, spectral_work
from unbraid.independence.graph.clique.exact import ExactSearch
from unbraid.independence.graph.clique.graph import Budget, Graph, Nodes, greedy_clique
from unbraid.independence.graph.clique.local import LocalSearch
from unbraid.independence.graph.clique.reduce import Reduction
from unbraid.support.arrays import Indices
from unbraid.support.errors import InputError

# Shares of a component's work. They leave a margin, so that the clock seldom ends a search.
_FIRST_LOOK = 0.05
_PROBE = 0.05
_SPECTRAL = 0.25
_LONG_LOOK = 0.4
_DESCENT = 0.1
# Branches come hardest first, and the first cost up to this many times the mean.
_BRANCH_SKEW = 12
_LEAST_WORK = 20_000_000
_TILE = 256


@dataclass(frozen=True, eq=False)
class Clique:
    """`members` ascend. No clique has more than `upper_bound` nodes; `proven` says this has."""

    members: Indices
    size: int
    upper_bound: int
    proven: bool


def max_clique(adjacency: Any, *, seconds: float = 5.0, random_state: int | None = 0) -> Clique:
    """Search the symmetric Boolean `adjacency`, less its diagonal, for at most `seconds`.

    Zero seconds gives a greedy answer. Work is counted, not timed, so a `random_state` gives the
    same answer unless a slow or busy machine runs out of time. Compiling, once, is extra.

    >>> max_clique([[0, 1, 1, 0], [1, 0, 1, 0], [1, 1, 0, 1], [0, 0, 1, 0]]).members
    array([0, 1, 2])
    """
    if not isinstance(seconds, Real) or not seconds >= 0:
        raise InputError(f"The clique's time limit must be 0 seconds or more; got {seconds!r}.")
    if seconds:
        _load_compiled_code()
    budget = Budget.of(seconds)
    rng = np.random.default_rng(random_state)
    reduction = Reduction(_checked(adjacency), budget)
    components = sorted(reduction.components(), key=len)
    chosen: list[int] = []
    gap, total = 0, sum(map(len, components))
    for nodes in components:
        share = budget.part(max(budget.work * len(nodes) / total, _LEAST_WORK))
        members, bound = _search(reduction.subgraph(nodes), share, rng)
        chosen += nodes[members].tolist()
        gap += bound - len(members)
    members = reduction.restore(chosen)
    return Clique(members, len(members), len(members) + gap, gap == 0)


def _search(graph: Graph, budget: Budget, rng: np.random.Generator) -> tuple[Nodes, int]:
    """A large clique of one component, and an upper bound."""
    best, bound = greedy_clique(graph), colouring_bound(graph)
    if len(best) == bound or budget.spent:
        return best, bound
    work = budget.work
    local = LocalSearch(graph, rng)
    best = local.improve(best, bound, budget.part(min(_FIRST_LOOK * work, 1000 * len(graph) ** 2)))
    if len(best) == bound or budget.spent:
        return best, bound

    exact = ExactSearch(graph, best)
    probe = _PROBE * work
    if exact.run(budget.part(probe)):
        return exact.best, len(exact.best)
    if spectral_work(len(graph)) <= min(_SPECTRAL * work, budget.work_by_the_clock()):
        bound = min(bound, spectral_bound(graph))
    # A proof that seems within reach may overdraw, so that a fast machine uses its time.
    while (
        len(exact.best) < bound and exact.work_done <= min(_BRANCH_SKEW * exact.progress, 2) * work
    ):
        if exact.run(budget.part(probe)):
            return exact.best, len(exact.best)
        if budget.out_of_time:
            return exact.best, bound

    exact.best = local.improve(exact.best, bound, budget.part(_LONG_LOOK * work))
    bound = _lower_the_bound(exact, bound, budget.part(_DESCENT * work))
    return exact.best, bound


def _lower_the_bound(exact: ExactSearch, bound: int, budget: Budget) -> int:
    """Rule out ever smaller sizes: that is far cheaper than ruling out one more than the best."""
    while len(exact.best) < bound and not budget.spent:
        ceiling = bound - max(1, (bound - len(exact.best)) // 6)
        exact.restart(ceiling)
        if exact.run(budget):
            bound = max(ceiling, len(exact.best))
    return bound


@functools.cache
def _load_compiled_code() -> None:
    ring = np.roll(np.eye(5, dtype=bool), 1, axis=0)
    graph, nothing = ring | ring.T, np.empty(0, np.intp)
    LocalSearch(graph, np.random.default_rng(0)).improve(nothing, 2, Budget.of(math.inf))
    ExactSearch(graph, nothing).run(Budget.of(math.inf))


def _checked(adjacency: Any) -> Graph:
    size = max(getattr(adjacency, "shape", ()), default=0)
    if size > MAX_FEATURES:
        raise InputError(f"The graph has {size:,} nodes, and the limit is {MAX_FEATURES:,}.")
    try:
        matrix = np.asarray(adjacency.toarray() if hasattr(adjacency, "toarray") else adjacency)
    except ValueError as error:
        raise InputError("adjacency must be a square matrix; its rows differ in length.") from error
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"adjacency must be a square matrix; got shape {matrix.shape}.")
    if matrix.dtype.kind not in "biuf" or (
        matrix.dtype != bool and not ((matrix == 0) | (matrix == 1)).all()
    ):
        raise InputError("adjacency must hold only true and false, or 1 and 0.")
    graph = matrix.astype(bool, order="C")
    np.fill_diagonal(graph, False)
    for start in range(0, len(graph), _TILE):
        band = slice(start, start + _TILE)
        differs = graph[start:, band].copy() != graph[band, start:].T
        if differs.any():
            row, column = np.argwhere(differs)[0] + start
            raise InputError(
                f"adjacency must be symmetric, but [{row}, {column}] and [{column}, {row}] differ."
            )
    return graph
