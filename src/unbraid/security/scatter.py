"""Means, variances and principal axes of rows that come in identities."""

import numpy as np
from scipy.ndimage import median_filter

from unbraid.binding.features import product
from unbraid.binding.limits import MAX_WIDTH
from unbraid.data.checks import row_chunks
from unbraid.data.identities import identity_centres
from unbraid.data.templates import encode
from unbraid.support.arrays import Indices, Reals, at_most, with_length

_SUBSPACE_STEPS = 2
_TINY = 1e-300


class Scatter:
    """Rows split into their identities' centres and what is left, the noise."""

    def __init__(self, values: Reals, identities: Indices) -> None:
        codes = encode(identities)
        self.sizes = np.bincount(codes)
        self.centres = identity_centres(values, codes)
        self.noise_freedom = max(len(codes) - len(self.sizes), 1)
        self.noise: Reals = (values - self.centres[codes]) / np.sqrt(self.noise_freedom)
        # An identity counts about once, however many samples it gave.
        weights = self.sizes / (self.sizes + 0.5)
        self.weights: Reals = weights / weights.sum()

    @property
    def mean(self) -> Reals:
        return self.weights @ self.centres

    def factor(self, noise_weight: float) -> Reals:
        """Rows whose Gram matrix is the centres' covariance plus this much of the noise's."""
        centred = (self.centres - self.mean) * np.sqrt(self.weights)[:, None]
        return np.concatenate([centred, self.noise * np.sqrt(noise_weight)])

    def variances(self) -> tuple[Reals, Reals]:
        """Each column's variance between identities, about zero, and within them."""
        within = (self.noise**2).sum(axis=0)
        between = self.weights @ self.centres**2 - within * (self.weights @ (1 / self.sizes))
        return np.maximum(between, 0), within

    def steady_variances(self) -> tuple[Reals, Reals]:
        """`variances`, rid of sampling noise, for columns that are ordered by likeness."""
        between, within = self.variances()
        total = steadied(between + within, len(self.sizes))
        share = steadied(within / (between + within + _TINY), len(self.sizes)).clip(1e-4, 1 - 1e-4)
        return total * (1 - share), total * share


def steadied(variances: Reals, freedom: int) -> Reals:
    """Pull each variance to the median of its neighbours, unless it clearly differs."""
    logs = np.log(variances + _TINY)
    trend = median_filter(logs, 2 * (len(logs) // 16) + 1, mode="mirror")
    margin = 2.5 * np.sqrt(2 / freedom)
    steady: Reals = np.exp(logs - np.clip(logs - trend, -margin, margin))
    return steady


def leading_axes(factor: Reals) -> Reals:
    """The eigenvectors of factorᵀ·factor as columns, largest first, and at most `MAX_WIDTH`."""
    if factor.shape[1] <= 1.5 * MAX_WIDTH:
        gram = sum(chunk.T @ chunk for _, chunk in row_chunks(factor))
        axes: Reals = np.linalg.eigh(gram)[1][:, ::-1]
        return axes[:, :MAX_WIDTH]
    # Wide data is first narrowed by subspace iteration, in steps short enough to interrupt.
    basis = np.random.default_rng(0).standard_normal((factor.shape[1], MAX_WIDTH))
    for _ in range(_SUBSPACE_STEPS):
        image = sum(chunk.T @ (chunk @ basis) for _, chunk in row_chunks(factor))
        basis = np.linalg.qr(image)[0]
    return basis @ leading_axes(product(factor, basis))


def stranger_squares(vectors: Reals, persons: Indices, most_rows: int) -> Reals:
    """The squared cosines between different persons' vectors, on up to `most_rows` of them."""
    units, persons = with_length(at_most(most_rows, vectors), 1.0), at_most(most_rows, persons)
    squares: Reals = ((units @ units.T) ** 2)[persons[:, None] != persons]
    return squares


def evenness_of(squares: Reals, width: int) -> float:
    """The effective dimension over the width: 1 if white, as two persons' E[cos²] is 1 / width."""
    return min(1 / max(float(squares.mean()) * width, 1e-9), 1.0) if len(squares) else 1.0
