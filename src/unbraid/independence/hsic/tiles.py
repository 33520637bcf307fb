"""The tests for every pair in one tile: a block of features against another."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unbraid.independence.hsic.design import Indices, Shuffler
from unbraid.independence.hsic.devices import Device
from unbraid.independence.hsic.features import Feature, Singles
from unbraid.independence.hsic.kernels import Floats
from unbraid.independence.hsic.nulls import Gamma, GroupedNull, gamma_null
from unbraid.independence.hsic.products import EDGE, HEAD, MIDDLE, Product, Tiers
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
_TIE = 1e-5
_REFINE_BATCH_CELLS = 2**21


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

    statistic: Floats
    threshold: Floats
    p_values: Floats
    bias: Floats


def solve_tile(job: Job, blocks: tuple[range, range]) -> TileTests:
    """Test the pairs of two blocks, given as ranges of `job.features`."""
    return _Tile(job, *blocks).solve()


class _Block:
    def __init__(self, features: Sequence[Feature], dropped_share: float) -> None:
        self.features = features
        self.moments = [feature.moments for feature in features]
        self.traces = np.array([feature.spectrum.sum() for feature in features])
        self.tiers = Tiers([feature.spectrum for feature in features], dropped_share)
        spectra = [f.squared_spectrum for f in features if f.squared_spectrum is not None]
        self.squared_tiers = Tiers(spectra, dropped_share) if spectra else None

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

    def solve(self) -> TileTests:
        job = self.job
        kept, edge, within = self._multiply()
        grouped = job.grouped(self.left.moments, self.right.moments, within)
        expected_dropped, expected_edge = self._expected_parts()
        statistic = kept + expected_dropped
        doubt = _DROPPED_PER_EDGE * np.maximum(edge - expected_edge, 0)
        if job.shuffler is not None:
            # Observed and permuted values are cut alike, so this test needs no second look.
            threshold, p_values = self._permute(job.shuffler, kept)
            threshold += expected_dropped
            self._refine(doubt > _STATISTIC_TOLERANCE * statistic, statistic)
            return TileTests(statistic, threshold, p_values, grouped.mean)
        threshold = self._analytic_null(grouped).thresholds(job.alpha)
        margin = _NEAR_THRESHOLD * np.sqrt(self.dropped_share / _DROPPED_SHARE) * threshold
        near = np.abs(statistic - threshold) < margin + doubt
        rough = doubt > _STATISTIC_TOLERANCE * np.maximum(statistic, threshold)
        self._refine(near | rough, statistic)
        null = self._analytic_null(grouped)
        if self.is_gamma:
            threshold = null.thresholds(job.alpha)
        return TileTests(statistic, threshold, null.p_values(statistic), grouped.mean)

    def _multiply(self) -> tuple[Floats, Floats, Floats]:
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
        if self.is_gamma:
            self.squared = products[1].norms()[0]
        return *products[0].norms(), within

    def _expected_parts(self) -> tuple[Floats, Floats]:
        """What independent features would give in the dropped terms, and in the edge."""
        expected = self.job.grouped.expected
        sides = [[own.diagonals for own in block.moments] for block in (self.left, self.right)]
        ours, theirs = self.left.tiers.sums(sides[0]), self.right.tiers.sums(sides[1])
        whole = expected(*(np.array([own.sum(axis=1) for own in side]) for side in sides))
        body = expected(ours[HEAD] + ours[MIDDLE], theirs[HEAD] + theirs[MIDDLE])
        edge = expected(ours[HEAD], theirs[EDGE]) + expected(ours[EDGE], theirs[HEAD])
        return np.maximum(whole - body - edge, 0), edge

    def _analytic_null(self, grouped: Gamma) -> Gamma:
        if not self.is_gamma:
            return grouped
        # The floor is what float32 can tell from zero.
        off_diagonal = np.maximum(self.squared - self.squared_diagonal, 1e-6 * self.squared)
        traces = np.outer(self.left.traces, self.right.traces)
        return gamma_null(len(self.job.values), traces, np.maximum(off_diagonal, 1e-100))

    def _refine(self, doubtful: NDArray[np.bool_], statistic: Floats) -> None:
        """Compute these pairs again with every coordinate."""
        if not self.dropped_share:
            return
        pairs = np.argwhere(np.triu(doubtful) if self.left is self.right else doubtful)
        ours, theirs = self.left.features, self.right.features
        cells = np.cumsum([len(ours[i].spectrum) * len(theirs[j].spectrum) for i, j in pairs])
        for batch in np.split(pairs, np.flatnonzero(np.diff(cells // _REFINE_BATCH_CELLS)) + 1):
            norms = _full_norms(self.job, [(ours[i], theirs[j]) for i, j in batch])
            statistic[*batch.T], self.squared[*batch.T] = norms.T

    def _permute(self, shuffler: Shuffler, observed: Floats) -> tuple[Floats, Floats]:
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
    ours, theirs = (min(feature.spectrum.sum() for feature in side) for side in (left, right))
    return float(_DROPPED_SHARE * min(ours * theirs / rows / _ROOMY_MEAN, 1.0) ** 2)


def _pair_sum_products(left: _Block, right: _Block, step: int) -> Floats:
    total = np.zeros((len(left.moments), len(right.moments)))
    for start in range(0, len(left.moments[0].pair_sums), step):
        ours, theirs = (
            np.array([own.pair_sums[start : start + step] for own in block.moments])
            for block in (left, right)
        )
        total += ours @ theirs.T
    return total


def _full_norms(job: Job, pairs: Sequence[tuple[Feature, Feature]]) -> Floats:
    """For each pair, the untruncated norm for the kernels, and for their squares."""
    involved = {feature.column: feature for pair in pairs for feature in pair}
    totals: list[list[Any]] = [[np.float64(0), np.float64(0)] for _ in pairs]
    for rows in job.chunks():
        factors = {column: own.factors(job.values, rows) for column, own in involved.items()}
        for total, (first, second) in zip(totals, pairs, strict=True):
            ours, theirs = factors[first.column], factors[second.column]
            total[0] += ours.kernel @ theirs.kernel.T
            if ours.squared is not None and theirs.squared is not None:
                total[1] += ours.squared @ theirs.squared.T
        del factors
    return np.array([[np.vdot(part, part) for part in total] for total in totals]).reshape(-1, 2)
