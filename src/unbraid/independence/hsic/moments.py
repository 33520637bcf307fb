"""A nested analysis of variance of one feature's map, from its sums over identities.

The steps are compiled although they are small: as NumPy calls they would hold the GIL so often
that a second thread gained nothing.
"""

from dataclasses import dataclass

import numpy as np
import scipy.linalg  # noqa: F401  Numba multiplies with its BLAS, whose threads must be limited too.

from unbraid.independence.hsic.design import Design
from unbraid.support.arrays import Reals, Singles
from unbraid.support.compiled import compiled

# Of a feature that one or two units carry, the debiased traces are mostly noise.
_LEAST_DEBIASED_SHARE = 0.3


@dataclass(frozen=True)
class Moments:
    """The feature's variance components, reduced to what the grouped null uses.

    `diagonals` has each component's diagonal in a line. `second` and `third` list the traces of
    all products of two and of three components. `pair_sums` holds, for each unit, the kernel summed
    over the pairs that `Level.pairs` counts, divided by the root of their number.
    """

    diagonals: Reals
    second: Reals
    third: Reals
    pair_sums: Singles


def moments_of(design: Design, spectrum: Reals, axes: Reals, mean: Reals, sums: Reals) -> Moments:
    """A column of `sums` has an identity's uncentred coordinates, then their squared lengths."""
    scatters = np.zeros((1 + len(design.levels), len(spectrum), len(spectrum)))
    scatters[0].flat[:: len(spectrum) + 1] = spectrum
    pair_sums = [np.zeros(0, np.float32)]
    if design.repeats:
        sums, below = _centred(sums, mean, axes, design.levels[0].sizes)
    for depth, level in enumerate(design.levels):
        if depth:
            sums = np.array([np.bincount(level.parents, line) for line in sums])
            below = np.bincount(level.parents, below).astype(np.float64)
        below, paired = _scatter(sums, below, level.sizes, level.pairs, scatters[depth + 1])
        pair_sums.append(paired)
    diagonals, second, third = _traces(scatters, design.scatter_to_components)
    if design.repeats:
        members = len(design.levels[-1].parents) - len(design.unit_sizes)
        noise = (scatters[-2] - scatters[-1]) / members
        share = _debiased_share(sums, noise, design.unit_sizes, design.rows, second[-1])
        second[-1] *= share
        third[-1] *= share**2
    return Moments(diagonals, second, third, np.concatenate(pair_sums))


@compiled()
def _centred(sums: Reals, mean: Reals, axes: Reals, sizes: Reals) -> tuple[Reals, Reals]:
    """Each identity's sum of centred coordinates, and of their squared lengths."""
    centred, lengths = np.empty((len(mean), len(sizes))), sums[-1].copy()
    for axis in range(len(mean)):
        for unit in range(len(sizes)):
            centred[axis, unit] = sums[axis, unit] - mean[axis] * sizes[unit]
            lengths[unit] -= mean[axis] * (sums[axis, unit] + centred[axis, unit])
    return axes @ centred, lengths


@compiled()
def _scatter(
    sums: Reals, below: Reals, sizes: Reals, pairs: Reals, scatter: Reals
) -> tuple[Reals, Singles]:
    """Fill in the `scatter` between units; return their squared lengths, and their pair sums."""
    means, whole = np.empty_like(sums), np.zeros(len(sizes))
    for axis in range(len(sums)):
        for unit in range(len(sizes)):
            means[axis, unit] = sums[axis, unit] / sizes[unit]
            whole[unit] += sums[axis, unit] ** 2
    np.dot(means, sums.T, scatter)
    pair_sums, count = np.empty(len(sizes), np.float32), 0
    for unit in range(len(sizes)):
        if pairs[unit] > 0:
            pair_sums[count] = (whole[unit] - below[unit]) / pairs[unit] ** 0.5
            count += 1
    return whole, pair_sums[:count]


@compiled()
def _traces(scatters: Reals, to_components: Reals) -> tuple[Reals, Reals, Reals]:
    count, rank, _ = scatters.shape
    flat = to_components @ scatters.reshape(count, -1)
    components, products = flat.reshape(count, rank, rank), np.empty((count**2, rank, rank))
    for index in range(count**2):
        np.dot(components[index // count], components[index % count], products[index])
    third = products.reshape(count**2, -1) @ flat.T
    return flat[:, :: rank + 1].copy(), (flat @ flat.T).ravel(), third.ravel()


@compiled(error_model="numpy", fastmath={"reassoc"})
def _debiased_share(sums: Reals, noise: Reals, sizes: Reals, rows: int, plug_in: float) -> float:
    """The share of tr(B²) that is left when no unit is multiplied by itself."""
    noised, noise_norm = noise @ sums, 0.0
    for value in noise.flat:
        noise_norm += float(value) ** 2
    weight = own = own_weight = 0.0
    for unit in range(len(sizes)):
        length = along_noise = 0.0
        for axis in range(len(sums)):
            length += sums[axis, unit] ** 2
            along_noise += sums[axis, unit] * noised[axis, unit]
        size, freedom = sizes[unit], 1 - sizes[unit] / rows
        own += (length / size) ** 2 - 2 * freedom * along_noise / size + freedom**2 * noise_norm
        weight += size * freedom
        own_weight += (size * freedom) ** 2
    share = (weight**2 - own / max(plug_in, 1e-300)) / (weight**2 - own_weight)
    return min(max(share, _LEAST_DEBIASED_SHARE), 1.0)
