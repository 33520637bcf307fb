"""HSIC and its test for every pair of features (equations 3 to 5)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unbraid.data.checks import constant_columns
from unbraid.independence.hsic.budget import Budget
from unbraid.independence.hsic.design import Design, Shuffler
from unbraid.independence.hsic.devices import open_device
from unbraid.independence.hsic.features import Feature, describe_feature
from unbraid.independence.hsic.nulls import GroupedNull
from unbraid.independence.hsic.tiles import Job, TileTests, solve_tile
from unbraid.independence.hsic.trust import Caveats, caveats_of
from unbraid.support.arrays import Mask, Reals, Singles
from unbraid.support.errors import InputError, option
from unbraid.support.workers import in_parallel

NULLS = ("auto", "grouped", "gamma", "permutation")
MIN_ROWS = 6
MAX_PERMUTATIONS = 100_000
_COLUMNS_AT_ONCE = 16
_SPARSE_TRACE = 0.35


@dataclass(frozen=True, eq=False)
class PairTests:
    """m × m matrices. A constant feature is not `active`: its p-values are 1, with no edges."""

    statistic: Reals
    threshold: Singles
    p_values: Reals
    effect_size: Singles
    adjacency: Mask
    active: Mask
    null: str
    level: float
    permutations: int | None
    caveats: Caveats
    budget: Budget

    @property
    def degree_centrality(self) -> Reals:
        """Equation 7 for each feature, in the order of the columns."""
        return np.asarray(self.adjacency.sum(axis=1) / (self.active.sum() - 1))

    @property
    def ndc(self) -> Reals:
        """The NDC curve: the degree centralities of the features that vary, descending."""
        return np.sort(self.degree_centrality[self.active])[::-1]

    @property
    def nec(self) -> float:
        """Equation 6."""
        count = int(self.active.sum())
        return int(np.count_nonzero(self.adjacency)) / (count * (count - 1))

    @property
    def feature_effect_size(self) -> Reals:
        """Each feature's mean effect size over its pairs."""
        totals = self.effect_size.sum(axis=1, dtype=np.float64) - self.effect_size.diagonal()
        return np.asarray(totals / (self.active.sum() - 1))

    @property
    def mean_effect_size(self) -> float:
        return float(self.feature_effect_size[self.active].mean())


def pairwise_hsic(
    values: NDArray[Any],
    labels: NDArray[Any] | None = None,
    *,
    groups: NDArray[Any] | None = None,
    null: str = "auto",
    alpha: float = 0.025,
    permutations: int | None = None,
    random_state: int = 0,
    memory: int | str | None = None,
    device: str = "cpu",
    scheduler: str | None = None,
    allow_powerless: bool = False,
) -> PairTests:
    """Test every pair of columns of a finite matrix. See `unbraid.audit` for the options.

    `allow_powerless` accepts too few permutations for any pair to fail at `alpha`.
    """
    rows, columns = values.shape
    _check(rows, null, alpha, labelled=labels is not None)
    if scheduler is not None and device != "cpu":
        raise InputError("A cluster computes on its CPUs; give a scheduler or a device, not both.")
    design = sampled = Design(rows, labels, groups)
    if null == "auto":
        null = "grouped" if design.repeats else "gamma"
    if permutations is not None and null != "permutation":
        raise InputError(
            f"The {null} null uses no permutations. Give {option('null')} permutation, or "
            "leave them out."
        )
    if len(design.unit_sizes) == 1:
        if null != "gamma":
            raise InputError(
                "All rows belong to one identity or person, so nothing can be told of a "
                "population. Check the labels, or choose the gamma null."
            )
        design = Design(rows)
    shuffler = Shuffler(design, random_state) if null == "permutation" else None
    count = _permutation_count(permutations, 1.0 if allow_powerless else alpha) if shuffler else 0
    pair_sums = sum(int(np.count_nonzero(level.pairs)) for level in design.levels)
    budget = Budget.plan(memory, rows, columns, pair_sums)
    active = _varying_columns(values)

    with open_device(device) as products:
        allowance = 0 if scheduler else budget.for_factors // int(active.sum())
        features = _describe(values, active, design, budget, allowance, squared=null == "gamma")
        caveats = caveats_of(features, sampled, shuffler)
        blocks, chunk_rows = _arrange(features, rows, budget)
        grouped = GroupedNull(design)
        job = Job(values, features, grouped, alpha, chunk_rows, products, shuffler, count)
        # The tiles on the diagonal cost half, so they go last and fill the gaps.
        tiles = sorted(combinations_with_replacement(blocks, 2), key=lambda t: t[0] == t[1])
        matrices = _Matrices(columns, rows)
        task = "Testing pairs of features"
        solved = in_parallel(
            solve_tile, job, tiles, task, scheduler=scheduler, threads=budget.threads
        )
        for tests, (left, right) in zip(solved, tiles, strict=True):
            matrices.add(tests, *([features[i].column for i in side] for side in (left, right)))

    adjacency = (matrices.p_values > alpha) & active & active[:, None]
    np.fill_diagonal(adjacency, False)
    return PairTests(
        matrices.statistic,
        matrices.threshold,
        matrices.p_values,
        matrices.effect_sizes(),
        adjacency,
        active,
        null,
        alpha,
        count or None,
        caveats,
        budget,
    )


class _Matrices:
    """The tiles put together."""

    def __init__(self, columns: int, rows: int) -> None:
        self._scale = float(rows) ** -2
        self.statistic = np.zeros((columns, columns))
        self.p_values = np.ones((columns, columns))
        self.threshold = np.zeros((columns, columns), np.float32)
        self._excess = np.zeros((columns, columns), np.float32)

    def add(self, tests: TileTests, left: list[int], right: list[int]) -> None:
        cells, mirrored = np.ix_(left, right), np.ix_(right, left)
        for matrix, tile in (
            (self.statistic, tests.statistic * self._scale),
            (self.p_values, tests.p_values),
            (self.threshold, np.maximum(tests.threshold, 0) * self._scale),
            (self._excess, (tests.statistic - tests.bias) * self._scale),
        ):
            if left == right:
                matrix[cells] = np.triu(tile) + np.triu(tile, 1).T
            else:
                matrix[cells], matrix[mirrored] = tile, tile.T

    def effect_sizes(self) -> Singles:
        """HSIC less its bias, scaled so that a feature scores 1 against a copy of itself."""
        effects = self._excess
        # A feature that a single unit carries cannot be told from its own bias.
        own = np.maximum(effects.diagonal(), 0.05 * self.statistic.diagonal())
        scale = np.divide(1, np.sqrt(own), out=np.zeros_like(own), where=own > 0)
        for row, factor in zip(effects, scale, strict=True):
            row[:] = np.clip(row * (factor * scale), -1, 1)
        np.fill_diagonal(effects, own > 0)
        return effects


def _check(rows: int, null: str, alpha: float, *, labelled: bool) -> None:
    if null not in NULLS:
        raise InputError(f"null must be one of {', '.join(NULLS)}, not {null!r}.")
    if not isinstance(alpha, float | np.floating) or not 0 < alpha < 1:
        raise InputError(f"alpha must lie between 0 and 1 (2.5% is 0.025), not {alpha!r}.")
    if rows < MIN_ROWS:
        raise InputError(f"HSIC's test needs at least {MIN_ROWS} rows, not {rows}. Add samples.")
    if null == "grouped" and not labelled:
        raise InputError(
            "The grouped null needs identity labels. Give "
            f"{option('labels', '--labels FILE or --label-column NAME')}, or choose the gamma null."
        )


def _permutation_count(permutations: int | None, alpha: float) -> int:
    if permutations is None:
        permutations = min(max(math.ceil(5 / alpha - 1e-9) - 1, 199), MAX_PERMUTATIONS)
    fewest = math.ceil(1 / alpha - 1e-9) - 1
    if fewest > MAX_PERMUTATIONS:
        raise InputError(
            f"alpha = {alpha:g} would take over {MAX_PERMUTATIONS:,} permutations, which is the "
            "limit. Raise alpha, or use the grouped null."
        )
    if (
        not isinstance(permutations, int | np.integer)
        or not fewest <= permutations <= MAX_PERMUTATIONS
    ):
        raise InputError(
            f"At alpha = {alpha:g}, permutations must be a whole number of at least {fewest:,} for "
            f"a pair to be able to fail, and at most {MAX_PERMUTATIONS:,}; it is {permutations!r}."
        )
    return int(permutations)


def _varying_columns(values: NDArray[Any]) -> Mask:
    active = np.ones(values.shape[1], bool)
    active[constant_columns(values)] = False
    if active.sum() < 2:
        raise InputError(
            f"An audit needs at least two features that vary; {active.sum()} of {len(active)} do. "
            "Check that rows are samples and columns are features."
        )
    return active


def _describe(
    values: NDArray[Any],
    active: Mask,
    design: Design,
    budget: Budget,
    allowance: int,
    *,
    squared: bool,
) -> list[Feature]:
    # Neighbouring columns share cache lines and pages, so they are read together.
    step = int(np.clip(budget.for_thread // (16 * design.rows), 1, _COLUMNS_AT_ONCE))
    spans = [slice(start, start + step) for start in range(0, len(active), step)]
    describe = partial(describe_feature, design=design, squared=squared, allowance=allowance)

    def describe_span(_: None, span: slice) -> list[Feature]:
        columns = np.ascontiguousarray(values[:, span]).T
        return [
            describe(column.astype(np.float64), index)
            for index, column in enumerate(columns, span.start)
            if active[index]
        ]

    described = in_parallel(describe_span, None, spans, "Mapping features", threads=budget.threads)
    return [feature for span in described for feature in span]


def _arrange(features: list[Feature], rows: int, budget: Budget) -> tuple[Sequence[range], int]:
    """Put sparse features last, since their tiles need more coordinates, and cut blocks."""

    def is_sparse(feature: Feature) -> bool:
        return bool(feature.trace < _SPARSE_TRACE * rows)

    features.sort(key=is_sparse)
    ranks = [
        len(own.spectrum)
        + (len(own.squared.pivots) // (1 if is_sparse(own) else 4) if own.squared else 0)
        for own in features
    ]
    return budget.tiling(ranks, [len(features) - sum(map(is_sparse, features))])
