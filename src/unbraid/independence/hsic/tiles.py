"""The tests for every pair in one tile: a block of features against another."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unbraid.independence.hsic.design import Shuffler
from unbraid.independence.hsic.devices import Device
from unbraid.independence.hsic.features import Feature
from unbraid.independence.hsic.nulls import Gamma, GroupedNull, gamma_null
from unbraid.independence.hsic.products import EDGE, HEAD, MIDDLE, Product, Tiers
from unbraid.support.arrays import Indices, Mask, Reals, Singles
from unbraid.support.workers import checkpoint

_DROPPED_SHARE = 1e-3
# Below this null mean a single row can matter, so that less may be dropped.
_ROOMY_MEAN = 500.0
_FREE_OPERATIONS = 2e9
# A pair is done again in full if the truncation could move its decision, or its statistic by
# more than this share.
_NEAR_THRESHOLD = 0.004
_STATISTIC_TOLERANCE = 0.0025
# Dependence in the dropped coordinates shows in the edge next to them, about thrice as strongly.
_DROPPED_PER_EDGE = 0.3
# The gamma null's variance is first computed with this many times as much dropped.
_COARSER = 50
# A pair's variance is done again in full if its statistic is within the first share of its
# threshold, or if it may be off by the second.
_NEAR_FOR_VARIANCE, _VARIANCE_TOLERANCE = 0.0012, 0.01
_TIE = 1e-5
_REFINE_BATCH_CELLS, _SQUARED_CELLS = 2**21, 4


@dataclass(frozen=True)
class Job:
    """What every tile shares. `shuffler` is set for the permutation null."""

    values: NDArray[Any]
    features: Sequence[Feature]
    grouped: GroupedNull
    alpha: float
    chunk_rows: int
    device: Device
    shuffler: Shuffler | None
    permutations: int

    def chunks(self) -> Iterator[slice]:
        rows = len(self.values)
        for start in range(0, rows, self.chunk_rows):
            checkpoint()
            yield slice(start, min(start + self.chunk_rows, rows))


@dataclass(frozen=True)
class TileTests:
    """In units of n²·HSIC_b. `bias` is what independent features would score on average."""

    statistic: Reals
    threshold: Reals
    p_values: Reals
    bias: Reals


def solve_tile(job: Job, blocks: tuple[range, range]) -> TileTests:
    """Test the pairs of two blocks, given as ranges of `job.features`."""
    return _Tile(job, *blocks).solve()


class _Block:
    def __init__(self, features: Sequence[Feature], dropped_share: float) -> None:
        self.features = features
        self.moments = [feature.moments for feature in features]
        self.traces = np.array([feature.trace for feature in features])
        self.tiers = Tiers([feature.spectrum for feature in features], dropped_share)
        self.squared_parts = [f.squared_parts for f in features if f.squared_parts is not None]
        spectra = [parts.sum(axis=0) for parts in self.squared_parts]
        self.squared_tiers = Tiers(spectra, _COARSER * dropped_share) if spectra else None

    def stacks(self, values: NDArray[Any], rows: slice | Indices) -> tuple[Singles, ...]:
        """The diagonals, the kernel's stack and, for the gamma null, the squared kernel's."""
        count = rows.stop - rows.start if isinstance(rows, slice) else len(rows)
        diagonals = np.empty((len(self.features), count), np.float32)
        stacks = [tiers.empty_stack(count) for tiers in (self.tiers, self.squared_tiers) if tiers]
        for index, feature in enumerate(self.features):
            factors = feature.factors(values, rows)
            diagonals[index] = factors.diagonal
            self.tiers.place(stacks[0], index, factors.kernel)
            if self.squared_tiers and factors.squared is not None:
                self.squared_tiers.place(stacks[1], index, factors.squared)
        return diagonals, *stacks


class _Tile:
    def __init__(self, job: Job, left: range, right: range) -> None:
        self.job = job
        ours, theirs = ([job.features[index] for index in block] for block in (left, right))
        self.dropped_share = _dropped_share(job, ours, theirs)
        self.left = _Block(ours, self.dropped_share)
        self.right = self.left if left == right else _Block(theirs, self.dropped_share)
        self.is_gamma = self.left.squared_tiers is not None
        shape = len(ours), len(theirs)
        # For the gamma null's variance: the sum of (HKH ∘ HLH)², and of its diagonal.
        self.squared, self.squared_diagonal = np.zeros(shape), np.zeros(shape)
        self.variance_error = np.zeros(shape)

    def solve(self) -> TileTests:
        job = self.job
        kept, edge, within = self._multiply()
        grouped = job.grouped(self.left.moments, self.right.moments, within)
        tiers = self.left.tiers, self.right.tiers
        lines = ([own.diagonals for own in block.moments] for block in (self.left, self.right))
        expected_dropped, expected_edge = _expected_parts(job.grouped.expected, tiers, *lines)
        statistic = kept + expected_dropped
        possible_error = _DROPPED_PER_EDGE * np.maximum(edge - expected_edge, 0)
        if job.shuffler is not None:
            # Observed and permuted values are cut alike, so this test needs no second look.
            threshold, p_values = self._permute(job.shuffler, kept)
            threshold += expected_dropped
            self._refine(possible_error > _STATISTIC_TOLERANCE * statistic, statistic)
            return TileTests(statistic, threshold, p_values, grouped.mean)
        threshold = self._analytic_null(grouped).thresholds(job.alpha)
        margin = _NEAR_THRESHOLD * np.sqrt(self.dropped_share / _DROPPED_SHARE) * threshold
        near = np.abs(statistic - threshold) < margin + possible_error
        rough = possible_error > _STATISTIC_TOLERANCE * np.maximum(statistic, threshold)
        self._refine(near | rough, statistic)
        if self.is_gamma:
            leeway = margin * _NEAR_FOR_VARIANCE / _NEAR_THRESHOLD + self.variance_error * threshold
            near = np.abs(statistic - threshold) < leeway
            rough = self.variance_error > _VARIANCE_TOLERANCE
            self._refine(near | rough, self.squared, squared=True)
        null = self._analytic_null(grouped)
        if self.is_gamma:
            threshold = null.thresholds(job.alpha)
        return TileTests(statistic, threshold, null.p_values(statistic), grouped.mean)

    def _multiply(self) -> tuple[Reals, Reals, Reals]:
        """The kept part of each statistic, its edge, and what rows of one unit give together."""
        left, right, job = self.left, self.right, self.job
        products = [Product(left.tiers, right.tiers, job.device)]
        if left.squared_tiers and right.squared_tiers:
            products.append(Product(left.squared_tiers, right.squared_tiers, job.device))
        within = _pair_sum_products(left, right, job.chunk_rows)
        for rows in job.chunks():
            ours = left.stacks(job.values, rows)
            theirs = ours if right is left else right.stacks(job.values, rows)
            within += ours[0] @ theirs[0].T
            if self.is_gamma:
                self.squared_diagonal += np.square(ours[0]) @ np.square(theirs[0]).T
            for product, our_stack, their_stack in zip(products, ours[1:], theirs[1:], strict=True):
                product.add(our_stack, their_stack)
            del ours, theirs, our_stack, their_stack
        if left.squared_tiers and right.squared_tiers:
            weights = np.array([1, 1 / (len(job.values) - 1)])
            dropped, expected_edge = _expected_parts(
                lambda ours, theirs: ours * weights @ theirs.T,
                (left.squared_tiers, right.squared_tiers),
                left.squared_parts,
                right.squared_parts,
            )
            kept, edge = products[1].norms()
            excess = _DROPPED_PER_EDGE * (edge - expected_edge) * (self.dropped_share > 0)
            self.squared = kept + dropped + excess
            self.variance_error = np.abs(excess) / np.maximum(
                self.squared - self.squared_diagonal, 1e-100
            )
        return *products[0].norms(), within

    def _analytic_null(self, grouped: Gamma) -> Gamma:
        if not self.is_gamma:
            return grouped
        # The floor is what float32 can tell from zero.
        off_diagonal = np.maximum(self.squared - self.squared_diagonal, 1e-6 * self.squared)
        traces = np.outer(self.left.traces, self.right.traces)
        return gamma_null(len(self.job.values), traces, np.maximum(off_diagonal, 1e-100))

    def _refine(self, wanted: Mask, norms: Reals, *, squared: bool = False) -> None:
        """Compute the `wanted` pairs' `norms` again with every coordinate."""
        if not self.dropped_share:
            return
        pairs = np.argwhere(np.triu(wanted) if self.left is self.right else wanted)
        ours, theirs = self.left.features, self.right.features
        cells = np.cumsum([len(ours[i].spectrum) * len(theirs[j].spectrum) for i, j in pairs])
        batches = cells * (_SQUARED_CELLS if squared else 1) // _REFINE_BATCH_CELLS
        for batch in np.split(pairs, np.flatnonzero(np.diff(batches)) + 1):
            norms[*batch.T] = _full_norms(
                self.job, [(ours[i], theirs[j]) for i, j in batch], squared
            )

    def _permute(self, shuffler: Shuffler, observed: Reals) -> tuple[Reals, Reals]:
        job = self.job
        # A pair is dependent when fewer than this many permutations reach its statistic.
        decisive = int(job.alpha * (job.permutations + 1) + 1e-9)
        largest = np.full((decisive, *observed.shape), -np.inf, np.float32)
        reached = np.zeros(observed.shape)
        tie = _TIE * np.maximum(
            observed, np.outer(self.left.traces, self.right.traces) / len(job.values)
        )
        still = None
        for number in range(job.permutations):
            order = shuffler(number)
            product = Product(self.left.tiers, self.right.tiers, job.device)
            for rows in job.chunks():
                if still is None or len(job.values) > job.chunk_rows:
                    still = self.left.stacks(job.values, rows)[1]
                product.add(still, self.right.stacks(job.values, order[rows])[1])
            permuted = product.norms()[0]
            reached += permuted >= observed - tie
            if decisive:
                slot = largest.argmin(axis=0)[None]
                held = np.take_along_axis(largest, slot, axis=0)
                np.put_along_axis(largest, slot, np.maximum(held, permuted), axis=0)
        threshold = largest.min(axis=0, initial=np.inf).astype(np.float64) + tie
        return threshold, (1 + reached) / (1 + job.permutations)


def _dropped_share(job: Job, left: Sequence[Feature], right: Sequence[Feature]) -> float:
    """The share of each feature's trace that this tile leaves out at first."""
    rows = len(job.values)
    coordinates = sum(len(feature.spectrum) for feature in job.features)
    if job.shuffler is None and rows * coordinates**2 < _FREE_OPERATIONS:
        return 0.0
    ours, theirs = (min(feature.trace for feature in side) for side in (left, right))
    return float(_DROPPED_SHARE * min(ours * theirs / rows / _ROOMY_MEAN, 1.0) ** 2)


def _pair_sum_products(left: _Block, right: _Block, step: int) -> Reals:
    total = np.zeros((len(left.moments), len(right.moments)))
    for start in range(0, len(left.moments[0].pair_sums), step):
        ours, theirs = (
            np.array([own.pair_sums[start : start + step] for own in block.moments])
            for block in (left, right)
        )
        total += ours @ theirs.T
    return total


def _expected_parts(
    expected: Callable[[Reals, Reals], Reals],
    tiers: tuple[Tiers, Tiers],
    *sides: Sequence[Reals],
) -> tuple[Reals, Reals]:
    """What independent features would give in the dropped terms, and in the edge."""
    ours, theirs = (each.sums(side) for each, side in zip(tiers, sides, strict=True))
    whole = expected(*(np.array([own.sum(axis=1) for own in side]) for side in sides))
    body = expected(ours[HEAD] + ours[MIDDLE], theirs[HEAD] + theirs[MIDDLE])
    edge = expected(ours[HEAD], theirs[EDGE]) + expected(ours[EDGE], theirs[HEAD])
    return np.maximum(whole - body - edge, 0), edge


def _full_norms(job: Job, pairs: Sequence[tuple[Feature, Feature]], squared: bool) -> Reals:
    """For each pair, the untruncated norm for the kernels, or for their squares."""
    involved = {feature.column: feature for pair in pairs for feature in pair}
    totals: list[Any] = [np.float64(0) for _ in pairs]
    for rows in job.chunks():
        factors = {
            column: getattr(own.factors(job.values, rows), "squared" if squared else "kernel")
            for column, own in involved.items()
        }
        for place, (first, second) in enumerate(pairs):
            totals[place] += factors[first.column] @ factors[second.column].T
        del factors
    return np.array([np.vdot(total, total) for total in totals])
