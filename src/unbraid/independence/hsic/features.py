"""All that the pairwise tests need to know of one feature, from a pass over its column."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unbraid.independence.hsic.design import Design, Indices
from unbraid.independence.hsic.kernels import (
    Floats,
    GaussianMap,
    SquaredMap,
    Support,
    principal_axes,
)
from unbraid.support.compiled import compiled
from unbraid.support.workers import checkpoint

Singles = NDArray[np.float32]

_CHUNK_CELLS = 2**16
# Of a feature that one or two units carry, the debiased traces are mostly noise.
_LEAST_DEBIASED_SHARE = 0.3
_FAR_OUT_WIDTHS = 10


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
class Moments:
    """The feature's variance components, reduced to what the grouped null uses.

    `diagonals` has each component's diagonal in a line. `second` and `third` list the traces of
    all products of two and of three components. `pair_sums` holds, for each unit, the kernel summed
    over the pairs that `Level.pairs` counts, divided by the root of their number.
    """

    diagonals: Floats
    second: Floats
    third: Floats
    pair_sums: Singles


@dataclass(frozen=True)
class Feature:
    """`tied_share` of the rows hold the commonest value; `far_share` lie far out in the tails."""

    column: int
    kernel: GaussianMap
    spectrum: Floats
    moments: Moments
    tied_share: float
    far_share: float
    squared: SquaredMap | None = None
    # Two lines: the part of each squared coordinate's spectrum that its mean gives, and the rest.
    squared_parts: Floats | None = None
    stored: Factors | None = None

    def factors(self, values: NDArray[Any], rows: slice | Indices) -> Factors:
        """The maps at these rows of the data, from memory if they were kept."""
        if self.stored is not None:
            return self.stored[rows]
        return _factors(self.kernel(values[rows, self.column]), self.squared)


def describe_feature(
    column: Floats, index: int, design: Design, *, squared: bool, allowance: int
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
        mapped = basis(column[rows])
        scatter += mapped @ mapped.T
        _add_rows(mapped, design.codes[1][rows] if design.repeats else None, total, sums)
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
        _moments(design, spectrum, *_centred(sums, mean, axes, design)),
        support.commonest / design.rows,
        support.share_beyond(_FAR_OUT_WIDTHS),
        squared_map,
        squared_parts,
        stored,
    )


def _chunks(rows: int, rank: int) -> Iterator[slice]:
    step = max(_CHUNK_CELLS // rank, 1024)
    for start in range(0, rows, step):
        checkpoint()
        yield slice(start, start + step)


def _factors(mapped: Floats, squared: SquaredMap | None) -> Factors:
    singles, diagonal = _to_singles(mapped)
    return Factors(singles, diagonal, squared(mapped).astype(np.float32) if squared else None)


def _squared(
    kernel: GaussianMap, support: Support, column: Floats, whole: Floats | None
) -> tuple[SquaredMap, Floats, Singles | None]:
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


def _centred(sums: Floats, mean: Floats, axes: Floats, design: Design) -> tuple[Floats, Floats]:
    """Each identity's sum of centred coordinates, and of their squared lengths."""
    sizes = design.levels[0].sizes if design.repeats else np.zeros(0)
    lengths = sums[-1] - 2 * mean @ sums[:-1] + sizes * (mean @ mean)
    return axes @ (sums[:-1] - mean[:, None] * sizes), lengths


def _moments(design: Design, spectrum: Floats, sums: Floats, below: Floats) -> Moments:
    """A nested analysis of variance of the feature's map, from its sums over identities."""
    scatters, pair_sums = [np.diag(spectrum)], [np.zeros(0)]
    for depth, level in enumerate(design.levels):
        if depth:
            sums = np.array([np.bincount(level.parents, line) for line in sums])
            below = np.bincount(level.parents, below).astype(np.float64)
        whole = np.einsum("au,au->u", sums, sums)
        scatters.append((sums / level.sizes) @ sums.T)
        pair_sums.append(((whole - below) / np.sqrt(np.maximum(level.pairs, 1)))[level.pairs > 0])
        below = whole
    count, rank = len(scatters), len(spectrum)
    flat = design.scatter_to_components @ np.reshape(scatters, (count, -1))
    components = flat.reshape(count, rank, rank)
    second = (flat @ flat.T).ravel()
    third = ((components[:, None] @ components).reshape(count**2, -1) @ flat.T).ravel()
    if design.repeats:
        members = len(design.levels[-1].parents) - len(design.unit_sizes)
        share = _debiased_share(design, sums, (scatters[-2] - scatters[-1]) / members, second[-1])
        second[-1] *= share
        third[-1] *= share**2
    return Moments(
        flat[:, :: rank + 1].copy(), second, third, np.concatenate(pair_sums, dtype="f4")
    )


def _debiased_share(design: Design, sums: Floats, noise: Floats, plug_in: float) -> float:
    """The share of tr(B²) that is left when no unit is multiplied by itself."""
    sizes = design.unit_sizes
    freedom = 1 - sizes / design.rows
    weight = sizes @ freedom
    lengths = np.einsum("au,au->u", sums, sums) / sizes
    along_noise = np.einsum("au,au->u", sums, noise @ sums) / sizes
    own = lengths @ lengths - 2 * freedom @ along_noise + freedom @ freedom * np.vdot(noise, noise)
    others = weight**2 - np.sum((sizes * freedom) ** 2)
    share = (weight**2 - own / max(plug_in, 1e-300)) / others
    return float(min(max(share, _LEAST_DEBIASED_SHARE), 1.0))


@compiled(fastmath={"reassoc", "contract"})
def _add_rows(mapped: Floats, codes: Indices | None, total: Floats, sums: Floats) -> None:
    """Add to the total, and by identity to `sums`, whose last line takes the squared lengths."""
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


@compiled()
def _to_singles(mapped: Floats) -> tuple[Singles, Singles]:
    singles = np.empty(mapped.shape, np.float32)
    lengths = np.zeros(mapped.shape[1])
    for axis in range(len(mapped)):
        for row in range(mapped.shape[1]):
            singles[axis, row] = mapped[axis, row]
            lengths[row] += mapped[axis, row] ** 2
    return singles, lengths.astype(np.float32)
