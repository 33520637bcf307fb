"""Principal axes, and how many of them a transform keeps."""

from dataclasses import dataclass

import numpy as np

from unbraid.support.errors import InputError, option
from unbraid.support.text import counted
from unbraid.transforms.base import Matrix

WIDEST_DEFAULT = 256
_DEFAULT_VARIANCE = 0.99
# Directions this faint hold nothing but the rounding of float32 embeddings.
_RANK_TOLERANCE = 1e-11
_LARGEST_RANGE = 1e30


@dataclass(frozen=True)
class PrincipalAxes:
    """`axes` has one column for each direction in which the rows vary, strongest first."""

    mean: Matrix
    axes: Matrix
    variances: Matrix

    def width(self, wanted: int | None) -> int:
        """Check `wanted`. None is the width that holds 99% of the variance, 256 at most."""
        rank = len(self.variances)
        if wanted is None:
            shares = np.cumsum(self.variances) / self.variances.sum()
            return min(int(np.searchsorted(shares, _DEFAULT_VARIANCE)) + 1, WIDEST_DEFAULT)
        if wanted > rank:
            raise InputError(
                f"The fitting rows vary in only {counted(rank, 'direction')}, so they cannot "
                f"give {wanted:,} components. Lower {option('n_components')}."
            )
        return int(wanted)

    def leading(self, count: int) -> "PrincipalAxes":
        return PrincipalAxes(self.mean, self.axes[:, :count], self.variances[:count])


def principal_axes(values: Matrix) -> PrincipalAxes:
    """Decompose the smaller of the covariance and the Gram matrix."""
    require_variation(values)
    mean = values.mean(axis=0)
    centred = values - mean
    tall = len(centred) >= centred.shape[1]
    squares, vectors = np.linalg.eigh(centred.T @ centred if tall else centred @ centred.T)
    kept = np.flatnonzero(squares > _RANK_TOLERANCE * squares[-1])[::-1]
    squares, vectors = squares[kept], vectors[:, kept]
    axes = vectors if tall else centred.T @ vectors / np.sqrt(squares)
    # An axis's sign is arbitrary; fixing it gives the same features on every machine.
    signs = np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(len(kept))])
    return PrincipalAxes(mean, axes * signs, squares / (len(values) - 1))


def require_variation(values: Matrix) -> None:
    """Refuse rows that are all the same, or whose moments would not fit in a float."""
    reach = (values.max(axis=0) / 2 - values.min(axis=0) / 2).max()
    if reach == 0:
        raise InputError("Every fitting row is the same, so there is nothing to decorrelate.")
    if not 1 / _LARGEST_RANGE < reach < _LARGEST_RANGE:
        raise InputError("The features vary too widely or too faintly to compute with. Scale them.")
