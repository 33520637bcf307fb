"""Keeping some of the features as they are: independent ones that tell identities apart."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from unbraid.data.checks import constant_columns
from unbraid.data.templates import Templates, encode
from unbraid.independence.graph.clique.search import max_clique
from unbraid.independence.hsic.pairwise import MIN_ROWS, pairwise_hsic
from unbraid.support.arrays import Indices, Mask, Reals
from unbraid.support.checks import real_number
from unbraid.support.errors import InputError
from unbraid.transforms.base import Matrix, Method

_CLIQUE_SECONDS = 1.0
_MOVES_PER_FEATURE = 20
_TABU_MOVES = 7
# In units of an average feature's power: a copy cancels twice what it adds, a failed test a fifth.
_REDUNDANCY_COST = 2.0
_FAILED_TEST_COST = 0.2
_MAX_CORRELATION = 0.999


@dataclass(eq=False, repr=False, kw_only=True)
class FeatureSelector(Method):
    """The best `n_components` features or, without a number, the best clique.

    A feature's power is the information, −½·log₂(1 − r²), that one sample gives about another of
    the same identity, with r their correlation. `power_weight` runs from 0, where only
    independence counts, to 1. Even at 0, power decides among cliques of equal size. Without
    repeated labels all features have the same power. `features_` holds the chosen columns.
    """

    method = "select"
    _stored = ("features_",)

    power_weight: float = 0.5
    alpha: float = 0.025

    def _fit(self, templates: Templates) -> None:
        real_number("power_weight", self.power_weight, 0, 1)
        columns = np.delete(np.arange(self.n_features_in_), constant_columns(templates.values))
        if len(columns) < (self.n_components or 1):
            raise InputError(
                f"Cannot select {self.n_components or 1} features: only {len(columns)} vary."
            )
        if len(columns) in (1, self.n_components):
            self.features_ = columns
            return
        if len(templates.values) < MIN_ROWS:
            raise InputError(f"Selecting features needs at least {MIN_ROWS} samples.")
        values = templates.values[:, columns]
        tests = pairwise_hsic(values, templates.labels, groups=templates.groups, alpha=self.alpha)
        power, untied = relative_power(values, templates.labels), untied_share(values)
        conflicts = ~tests.adjacency & ~np.eye(len(columns), dtype=bool)
        weight = max(self.power_weight, 1e-6)
        if self.n_components is None:
            start = max_clique(
                tests.adjacency, seconds=_CLIQUE_SECONDS, random_state=self.random_state
            )
            rng = np.random.default_rng(self.random_state)
            gains = untied * (1 - weight + weight * power)
            chosen = _heaviest_clique(conflicts, gains, start.members, rng)
        else:
            at_stake = np.maximum(np.maximum.outer(power, power), 1)
            costs = _REDUNDANCY_COST * at_stake * np.maximum(tests.effect_size, 0)
            costs = (1 - weight) * (costs + _FAILED_TEST_COST * conflicts)
            np.fill_diagonal(costs, 0)
            chosen = _best_subset(weight * untied * power, costs, self.n_components)
        self.features_ = columns[chosen]

    def _apply(self, values: Matrix) -> Matrix:
        return values[:, self.features_]


def relative_power(values: Matrix, labels: NDArray[np.generic] | None) -> Reals:
    """Each feature's power over the mean power, from a one-way analysis of variance."""
    rows, equal = len(values), np.ones(values.shape[1])
    codes = np.arange(rows) if labels is None else encode(labels)
    sizes = np.bincount(codes)
    if len(sizes) == rows:
        return equal
    scaled = (values - values.mean(axis=0)) / values.std(axis=0)
    between = np.array([np.bincount(codes, column) ** 2 @ (1 / sizes) for column in scaled.T])
    noise = (rows - between) / (rows - len(sizes))
    identity = np.maximum(between - (len(sizes) - 1) * noise, 0) / (rows - sizes @ sizes / rows)
    correlation = np.minimum(identity / (identity + noise), _MAX_CORRELATION)
    power = -0.5 * np.log2(1 - correlation**2)
    return np.asarray(power / power.mean()) if power.any() else equal


def untied_share(values: Matrix) -> Reals:
    """The share of pairs of rows in which each feature differs, over the largest such share.

    A feature that is nearly always zero passes every test, and tells almost nobody apart.
    """
    counts = (np.unique(column, return_counts=True)[1] for column in values.T)
    shares = np.array([len(values) ** 2 - own @ own for own in counts])
    return np.asarray(shares / shares.max())


def _heaviest_clique(
    conflicts: Mask, gains: Reals, start: Indices, rng: np.random.Generator
) -> Indices:
    """Tabu search: push in the feature that gains most, and evict those that conflict with it."""
    inside = np.isin(np.arange(len(gains)), start)
    evicting = conflicts[:, inside] @ gains[inside]
    barred_until = np.zeros(len(gains), np.intp)
    best, most = np.flatnonzero(inside), gains[inside].sum()
    for move in range(_MOVES_PER_FEATURE * len(gains)):
        net = np.where(inside | (barred_until > move), -np.inf, gains - evicting)
        newcomer = net.argmax()
        if net[newcomer] == -np.inf:
            continue
        evicted = np.flatnonzero(inside & conflicts[newcomer])
        inside[newcomer], inside[evicted] = True, False
        evicting += gains[newcomer] * conflicts[newcomer] - gains[evicted] @ conflicts[evicted]
        barred_until[evicted] = move + _TABU_MOVES + rng.integers(_TABU_MOVES, size=len(evicted))
        if (total := gains[inside].sum()) > most + 1e-12:
            best, most = np.flatnonzero(inside), total
    return best


def _best_subset(gains: Reals, costs: Matrix, count: int) -> Indices:
    """Maximise the gains less the costs of pairs: greedily, then by swaps until none helps."""
    chosen: list[int] = []
    worth = gains.copy()
    for _ in range(count):
        open_worth = worth.copy()
        open_worth[chosen] = -np.inf
        chosen.append(int(open_worth.argmax()))
        worth -= costs[chosen[-1]]
    while True:
        swaps = worth + costs[chosen] - worth[chosen, None]
        swaps[:, chosen] = -np.inf
        place, newcomer = np.unravel_index(swaps.argmax(), swaps.shape)
        if swaps[place, newcomer] <= 1e-12:
            return np.sort(chosen)
        worth += costs[chosen[place]] - costs[newcomer]
        chosen[place] = int(newcomer)
