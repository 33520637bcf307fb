"""How rows nest in identities and persons, and the constants that follow from that alone."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unbraid.data.templates import encode
from unbraid.support.arrays import Indices, Reals

# With one dominant unit the pairs of units carry nearly nothing, and a variance cut that far
# would be smaller than the error in the null's mean.
_LEAST_PAIR_SHARE = 0.2


@dataclass(frozen=True)
class Level:
    """One way of gathering rows into units: identities, or persons.

    `parents` gives the unit of each member of the level below. `pairs` counts a unit's ordered
    pairs of rows that lie in different members.
    """

    parents: Indices
    sizes: Reals
    pairs: Reals


class Design:
    """The nested variance model: a row is its own noise plus its identity's and person's effects.

    Index 0 of each matrix here stands for the rows themselves, and the later ones for `levels`.
    The units of the last level are taken to be independent.
    """

    def __init__(
        self, rows: int, labels: NDArray[Any] | None = None, groups: NDArray[Any] | None = None
    ) -> None:
        self.rows = rows
        self.codes = [np.arange(rows)]
        for names in (labels, groups):
            if names is not None and (codes := encode(names)).max() < self.codes[-1].max():
                self.codes.append(codes)
        sizes = np.array([np.bincount(codes)[codes] for codes in self.codes], dtype=np.float64)
        self.levels = [self._level(index, sizes) for index in range(1, len(sizes))]
        self.unit_sizes = np.bincount(self.codes[-1]).astype(np.float64)

        finer = np.minimum.outer(np.arange(len(sizes)), np.arange(len(sizes)))
        totals = sizes.sum(axis=1)
        # tr(H Z H Z') for two levels' membership matrices: [[n − 1, t₁], [t₁, t₂]] with one level.
        self.coupling = (
            totals[finer] - 2 * sizes @ sizes.T / rows + np.outer(totals, totals) / rows**2
        )
        self.coupling_between_units = self.coupling - self._coupling_within_units(sizes)
        expected_scatter = np.take_along_axis((1 / sizes) @ sizes.T, finer, axis=1) - totals / rows
        self.scatter_to_components = np.linalg.pinv(expected_scatter)

    @property
    def repeats(self) -> bool:
        return bool(self.levels)

    @property
    def effective_units(self) -> float:
        """How many units of equal size would tell as much (Kish's formula)."""
        return float(self.rows**2 / np.sum(self.unit_sizes**2))

    def distinct_unit_shares(self) -> tuple[float, float]:
        """The shares of the second and third cumulants that pairs and triples of units carry."""
        sizes, counts = np.unique(self.unit_sizes, return_counts=True)
        weighted = sizes * np.sqrt(counts)
        # The spectrum of H Z H: each size again, and a small matrix for the contrasts among sizes.
        contrasts = np.linalg.eigvalsh(np.diag(sizes) - np.outer(weighted, weighted) / self.rows)
        second, fourth, sixth = (
            np.sum(contrasts**power) + (counts - 1) @ sizes**power for power in (2, 4, 6)
        )
        pairs = max(1 - fourth / second**2, _LEAST_PAIR_SHARE)
        triples = max(1 - 3 * fourth / second**2 + 2 * sixth / second**3, _LEAST_PAIR_SHARE**3)
        return pairs, triples

    def _level(self, index: int, sizes: Reals) -> Level:
        below, codes = self.codes[index - 1], self.codes[index]
        parents = np.empty(below.max() + 1, np.intp)
        parents[below] = codes
        pairs = np.bincount(codes, sizes[index] - sizes[index - 1]).astype(np.float64)
        return Level(parents, np.bincount(codes).astype(np.float64), pairs)

    def _coupling_within_units(self, sizes: Reals) -> Reals:
        centring = sizes.sum(axis=1, keepdims=True) / self.rows**2 - 2 * sizes / self.rows
        partners = np.diff(sizes, axis=0, prepend=0)
        coupling = np.zeros((len(sizes), len(sizes)))
        for index, codes in enumerate(self.codes):
            shared = np.arange(len(sizes))[:, None] >= index
            sums = np.array(
                [np.bincount(codes, row) for row in partners[index] * (shared + centring)]
            )
            coupling += (sums / np.maximum(np.bincount(codes, partners[index]), 1)) @ sums.T
        return coupling


class Shuffler:
    """Permutations that move whole units, each to a place of the same shape."""

    def __init__(self, design: Design, seed: int) -> None:
        self._seed = seed
        self._rows = design.rows
        self._alike = _units_by_shape(design)

    @property
    def movable_share(self) -> float:
        """The share of rows whose unit has another to swap with."""
        return sum(units.size for units in self._alike if len(units) > 1) / self._rows

    def __call__(self, number: int) -> Indices:
        rng = np.random.default_rng([self._seed, number])
        order = np.empty(self._rows, np.intp)
        for units in self._alike:
            order[units] = units[rng.permutation(len(units))]
        return order


def _units_by_shape(design: Design) -> list[Indices]:
    """For each shape of unit, a matrix with one unit's rows in each line."""
    if not design.repeats:
        return [design.codes[0][:, None]]
    identities, units = design.codes[1], design.codes[-1]
    identity_sizes = np.bincount(identities)[identities]
    order = np.lexsort((identities, identity_sizes, units))
    alike = defaultdict(list)
    for rows in np.split(order, np.flatnonzero(np.diff(units[order])) + 1):
        alike[identity_sizes[rows].tobytes()].append(rows)
    return [np.array(members) for members in alike.values()]
