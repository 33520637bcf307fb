"""Metrics of the independence graph, and what independent features would score on them."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import binom

from unbraid.independence.graph.clique.search import Clique, max_clique
from unbraid.independence.hsic.pairwise import PairTests
from unbraid.support.arrays import Mask, Reals

_IDEAL_SEARCH_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Ideal:
    """Scores of truly independent features: a share α of their pairs still fails, by chance.

    `clique_size` is what the search finds in one random graph, so it varies by a few nodes.
    """

    nec: float
    nmcs: float
    clique_size: int
    ndc: Reals


@dataclass(frozen=True)
class Pair:
    """Two features, by column index, and their test."""

    first: int
    second: int
    effect_size: float
    statistic: float
    threshold: float
    p_value: float
    dependent: bool


def best_clique(tests: PairTests, seconds: float, random_state: int) -> Clique:
    """A maximum clique of the features that vary, by column index."""
    columns = np.flatnonzero(tests.active)
    graph = tests.adjacency if tests.active.all() else tests.adjacency[np.ix_(columns, columns)]
    found = max_clique(graph, seconds=seconds, random_state=random_state)
    return replace(found, members=columns[found.members])


def ideal_scores(features: int, alpha: float, seconds: float, random_state: int) -> Ideal:
    """The scores of a graph that lacks each edge with probability `alpha`."""
    rng = np.random.default_rng(random_state)
    graph = np.zeros((features, features), bool)
    for node in range(1, features):
        graph[node, :node] = graph[:node, node] = rng.random(node) >= alpha
    size = max_clique(graph, seconds=_IDEAL_SEARCH_SHARE * seconds, random_state=random_state).size
    below = binom.cdf(np.arange(features), features - 1, 1 - alpha)
    degrees = np.searchsorted(below, (np.arange(features, 0, -1) - 0.5) / features)
    return Ideal(1 - alpha, size / features, size, degrees / (features - 1))


def evidence_centrality(tests: PairTests) -> Reals:
    """Each feature's mean of (δ − HSIC)/(δ + HSIC) over its pairs, from −1 to 1.

    Degree centrality counts verdicts. This weighs each by how far the statistic lies from its
    threshold δ, so that a near miss counts for little and a copy for nearly −1.
    """
    centrality = np.full(len(tests.active), np.nan)
    for column in np.flatnonzero(tests.active):
        others = tests.active.copy()
        others[column] = False
        statistic, threshold = tests.statistic[column, others], tests.threshold[column, others]
        ratio = np.divide(statistic, statistic + threshold, out=statistic, where=statistic > 0)
        centrality[column] = 1 - 2 * ratio.mean()
    return centrality


def worst_pairs(tests: PairTests, count: int) -> tuple[Pair, ...]:
    """The pairs with the largest effect sizes, largest first."""
    columns = np.flatnonzero(tests.active)
    candidates = []
    for place, first in enumerate(columns[:-1]):
        later = columns[place + 1 :]
        effects = tests.effect_size[first, later]
        strongest = np.argpartition(-effects, min(count, len(later)) - 1)[:count]
        candidates.append(np.array([np.full(len(strongest), first), later[strongest]]).T)
    cells = np.vstack(candidates)
    order = np.argsort(-tests.effect_size[*cells.T], kind="stable")[:count]
    return tuple(
        Pair(
            first,
            second,
            float(tests.effect_size[first, second]),
            float(tests.statistic[first, second]),
            float(tests.threshold[first, second]),
            float(tests.p_values[first, second]),
            not tests.adjacency[first, second],
        )
        for first, second in cells[order].tolist()
    )


def false_discovery_level(p_values: Reals, active: Mask, rate: float) -> float:
    """The level at which Benjamini and Hochberg's rule keeps the false discovery rate to `rate`."""
    ordered = p_values[np.triu(active & active[:, None], 1)]
    pairs = len(ordered)
    ordered = np.sort(ordered[ordered <= rate])
    passing = np.flatnonzero(ordered <= rate * np.arange(1, len(ordered) + 1) / pairs)
    return rate * (int(passing[-1]) + 1 if len(passing) else 1) / pairs
