"""A thief's model of enrolled vectors: a Gaussian fitted to other people's."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression

from unbraid.data.templates import encode
from unbraid.security.scatter import leading_axes, steadied
from unbraid.support.arrays import Indices, Reals, at_most

_FOLDS, _INNER_FOLDS = 5, 4
_MOST_ROWS = 6000


@dataclass(frozen=True, eq=False)
class Population:
    """A Gaussian, by its mean, its principal axes (rows) and their variances."""

    mean: Reals
    axes: Reals
    variances: Reals

    def draw(self, count: int, rng: np.random.Generator) -> Reals:
        normals = rng.standard_normal((count, len(self.mean)))
        return self.mean + (normals * np.sqrt(self.variances)) @ self.axes

    def saved_bits(self, vectors: Reals) -> Reals:
        """How many bits likelier each vector is under this model than if it were white."""
        squares = ((vectors - self.mean) @ self.axes.T) ** 2 @ (1 / self.variances)
        nats = ((vectors**2).sum(axis=1) - squares - np.log(self.variances).sum()) / 2
        bits: Reals = nats / np.log(2)
        return bits


def populations(vectors: Reals, persons: Indices) -> tuple[list[Population], Indices]:
    """Models that each leave out a fold of persons, and for each row the one that left it out."""
    folds = encode(persons) % _FOLDS
    models = []
    for fold in range(int(folds.max()) + 1):
        rows = np.flatnonzero(folds != fold)
        rows = at_most(_MOST_ROWS, rows)
        models.append(_fit(vectors[rows], encode(persons[rows])))
    return models, folds


def _fit(vectors: Reals, persons: Indices) -> Population:
    count = int(persons.max()) + 1
    mean = vectors.mean(axis=0)
    chance = vectors.var(axis=0).sum() * np.sum((np.bincount(persons) / len(persons)) ** 2)
    mean *= max(1 - chance / max(mean @ mean, 1e-300), 0)
    scales = np.sqrt(steadied(((vectors - mean) ** 2).mean(axis=0), count) + 1e-9)
    standard = (vectors - mean) / scales
    # Eigenvalues are read from persons that the eigenvectors did not see.
    spectrum = np.zeros(len(mean))
    for fold in range(min(_INNER_FOLDS, count)):
        unseen = persons % _INNER_FOLDS == fold
        axes = leading_axes(standard[~unseen]) if count > 1 else np.eye(len(mean))
        spectrum += ((standard[unseen] @ axes) ** 2).sum(axis=0) / len(standard)
    spectrum = isotonic_regression(spectrum, increasing=False).x
    root = scales[:, None] * leading_axes(standard) * np.sqrt(spectrum)
    variances, axes = np.linalg.eigh(root @ root.T)
    return Population(mean, axes.T, np.maximum(variances, 1e-4))
