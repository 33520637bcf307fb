"""All that the pairwise tests need to know of one feature, from a pass over its column."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unbraid.independence.hsic.design import Design
from unbraid.independence.hsic.kernels import (
    GaussianMap,
    SquaredMap,
    Support,
    gaussians,
    principal_axes,
)
from unbraid.independence.hsic.moments import Moments, moments_of
from unbraid.support.arrays import Indices, Reals, Singles
from unbraid.support.compiled import compiled
from unbraid.support.workers import checkpoint

_CHUNK_CELLS = 2**16


@dataclass(frozen=True)
class Factors:
    """A feature's maps at some rows, with one coordinate in each line.

    `kernel` factors the centred kernel matrix, `squared` its elementwise square (for the gamma
    null only), and `diagonal` is its diagonal.
    """

    kernel: Singles
    diagonal: Singles
    squared: Singles | None

    def __getitem__(self, rows: slice | Indices) -> "Factors":
        squared = None if self.squared is None else self.squared[:, rows]
        return Factors(self.kernel[:, rows], self.diagonal[rows], squared)


@dataclass(frozen=True)
class Feature:
    """`tied_share` of the rows hold the commonest value; `far_share` lie far out in the tails."""

    column: int
    kernel: GaussianMap
    spectrum: Reals
    trace: float
    moments: Moments
    tied_share: float
    far_share: float
    squared: SquaredMap | None = None
    # Two lines: the part of each squared coordinate's spectrum that its mean gives, and the rest.
    squared_parts: Reals | None = None
    stored: Factors | None = None

    def factors(self, values: NDArray[Any], rows: slice | Indices) -> Factors:
        """The maps at these rows of the data, from memory if they were kept."""
        if self.stored is not None:
            return self.stored[rows]
        return _factors(self.kernel(values[rows, self.column]), self.squared)


def describe_feature(
    column: Reals, index: int, design: Design, *, squared: bool, allowance: int
) -> Feature:
    """Study a column that is not constant; keep its factors if they fit in `allowance` bytes."""
    support = Support.of(column)
    basis = GaussianMap.spanning(support)
    rank = len(basis.pivots)
    total, scatter = np.zeros(rank), np.zeros((rank, rank))
    sums = np.zeros((rank + 1, len(design.levels[0].sizes) if design.repeats else 0))
    keep = 4 * design.rows * rank * (3 if squared else 1) <= allowance
    kept = []
    for rows in _chunks(design.rows, rank):
        codes = design.codes[1][rows] if design.repeats else None
        bumps = gaussians(column[rows], basis.pivots, basis.width)
        mapped = _add_rows(bumps, basis.weights, codes, total, scatter, sums)
        if keep:
            kept.append(mapped)
    mean = total / design.rows
    spectrum, axes = principal_axes(scatter - np.outer(total, mean))
    kernel = basis.on_axes(axes, mean)
    stored = whole = squared_map = squared_parts = None
    if keep:
        whole = axes @ (kept[0] if len(kept) == 1 else np.hstack(kept))
        whole -= kernel.centre[:, None]
        stored = _factors(whole, None)
    if squared:
        squared_map, squared_parts, squares = _squared(kernel, support, column, whole)
        stored = stored and replace(stored, squared=squares)
    return Feature(
        index,
        kernel,
        spectrum,
        float(spectrum.sum()),
        moments_of(design, spectrum, axes, mean, sums),
        support.commonest / design.rows,
        support.far_share,
        squared_map,
        squared_parts,
        stored,
    )


def _chunks(rows: int, rank: int) -> Iterator[slice]:
    step = max(_CHUNK_CELLS // rank, 1024)
    for start in range(0, rows, step):
        checkpoint()
        yield slice(start, start + step)


def _factors(mapped: Reals, squared: SquaredMap | None) -> Factors:
    singles, diagonal = _to_singles(mapped)
    return Factors(singles, diagonal, squared(mapped).astype(np.float32) if squared else None)


def _squared(
    kernel: GaussianMap, support: Support, column: Reals, whole: Reals | None
) -> tuple[SquaredMap, Reals, Singles | None]:
    """The map, its spectrum's parts and, given the kernel's `whole` factor, its own."""
    basis = SquaredMap.spanning(kernel, support)
    rank, kept = len(basis.pivots), []
    total, scatter = np.zeros(rank), np.zeros((rank, rank))
    for rows in _chunks(len(column), rank):
        mapped = basis(kernel(column[rows]) if whole is None else whole[:, rows])
        scatter += mapped @ mapped.T
        total += mapped.sum(axis=1)
        if whole is not None:
            kept.append(mapped.astype(np.float32))
    spectrum, axes = principal_axes(scatter)
    means = np.minimum((axes @ total) ** 2 / len(column), spectrum)
    factor = axes.astype(np.float32) @ np.hstack(kept) if kept else None
    return (
        SquaredMap(basis.pivots, axes @ basis.weights),
        np.array([means, spectrum - means]),
        factor,
    )


@compiled(fastmath={"reassoc", "contract"})
def _add_rows(
    bumps: Reals, weights: Reals, codes: Indices | None, total: Reals, scatter: Reals, sums: Reals
) -> Reals:
    """Map the rows, and add them to the `total`, the `scatter` and by identity to `sums`.

    The last line of `sums` takes the squared lengths.
    """
    mapped = weights @ bumps
    scatter += mapped @ mapped.T
    lengths = np.zeros(mapped.shape[1])
    for axis in range(len(mapped)):
        line = 0.0
        for row in range(mapped.shape[1]):
            line += mapped[axis, row]
            lengths[row] += mapped[axis, row] ** 2
        total[axis] += line
    if codes is not None:
        for row in range(len(codes)):
            identity = np.uintp(codes[row])
            for axis in range(len(mapped)):
                sums[axis, identity] += mapped[axis, row]
            sums[len(mapped), identity] += lengths[row]
    return mapped


@compiled()
def _to_singles(mapped: Reals) -> tuple[Singles, Singles]:
    singles = np.empty(mapped.shape, np.float32)
    lengths = np.zeros(mapped.shape[1])
    for axis in range(len(mapped)):
        for row in range(mapped.shape[1]):
            singles[axis, row] = mapped[axis, row]
            lengths[row] += mapped[axis, row] ** 2
    return singles, lengths.astype(np.float32)
