"""What a thief with no sample of the victim can infer from other people's samples.

The thief fits a Gaussian to other people's enrolled vectors. Whatever dependence whitening left
lets each coefficient's z say something of the others, and so of their symbols.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression

from unbraid.binding.arrays import Bytes, Indices, Reals
from unbraid.binding.lock import Lock
from unbraid.binding.scatter import leading_axes, steadied
from unbraid.binding.trials import Sealed
from unbraid.data.templates import encode

_FOLDS, _INNER_FOLDS = 5, 4
_MOST_ROWS = 6000
_SWEEPS, _DAMPING = 16, 0.7
_LEAST_VARIANCE = 2e-3


@dataclass(frozen=True, eq=False)
class Population:
    """A Gaussian, by its mean, its principal axes (rows) and their variances."""

    mean: Reals
    axes: Reals
    variances: Reals

    def draw(self, count: int, rng: np.random.Generator) -> Reals:
        normals = rng.standard_normal((count, len(self.mean)))
        drawn: Reals = self.mean + (normals * np.sqrt(self.variances)) @ self.axes
        return drawn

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
        rows = rows[:: -(-len(rows) // _MOST_ROWS)]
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


@dataclass(frozen=True, eq=False)
class BlindGuesses:
    """Symbol likelihoods of one record, found with no sample.

    `singly` uses each coefficient's own z; `jointly` all of z; and `finest_known` also the finest
    level's symbols, which costs the thief one try for each value of that level's secret bits.
    """

    singly: Reals
    jointly: Reals
    finest_known: Reals


def blind_guesses(lock: Lock, population: Population, record: Sealed) -> BlindGuesses:
    rows = lock.turned(np.vstack([population.mean, population.axes]), record.seed)
    turned = Population(rows[0], rows[1:], population.variances)
    code, helper = lock.code, record.helper
    variance = np.maximum(turned.variances @ turned.axes**2, _LEAST_VARIANCE)
    possible = code.used_symbols
    modulus = 2 * code.order >> int(code.used_bits.max())
    narrowed = possible & (np.arange(code.order) % modulus == record.symbols[:, None] % modulus)
    return BlindGuesses(
        lock.modem.likelihoods(helper, turned.mean, variance, code.order) * possible,
        _joint_likelihoods(lock, turned, helper, possible),
        _joint_likelihoods(lock, turned, helper, narrowed),
    )


def finest_level_bits(lock: Lock) -> int:
    """The secret bits that `finest_known` takes as guessed."""
    return next(carried for carried in lock.code.level_bits if carried)


def _joint_likelihoods(
    lock: Lock, model: Population, helper: Bytes, possible: NDArray[np.bool_]
) -> Reals:
    """Expectation propagation between the Gaussian and the values that z leaves each coefficient.

    One variance serves all coefficients (vector approximate message passing), which suits a
    random rotation and needs no matrix inverse.
    """
    values, weights = lock.modem.candidates(helper, lock.code.order)
    weights = weights * possible[:, :, None]
    values = values.reshape(len(helper), -1)
    prior = np.log(weights.reshape(values.shape) + 1e-300) + values**2 / 2
    pull = model.axes @ model.mean / model.variances
    mean, variance = model.mean, float(model.variances.mean())
    for _ in range(_SWEEPS):
        logs = prior - (values - mean[:, None]) ** 2 / (2 * variance)
        chances = np.exp(logs - logs.max(axis=1, keepdims=True))
        chances /= chances.sum(axis=1, keepdims=True)
        local = (chances * values).sum(axis=1)
        doubt = max(float(np.mean((chances * values**2).sum(axis=1) - local**2)), 1e-6)
        precision = max(1 / doubt - 1 / variance, -0.3 / float(model.variances.max()))
        evidence = local * (precision + 1 / variance) - mean / variance
        remaining = 1 / (1 / model.variances + precision)
        joint = (remaining * (pull + model.axes @ evidence)) @ model.axes
        fresh = 1 / max(1 / float(remaining.mean()) - precision, 1e-3)
        mean = mean + _DAMPING * (fresh * (joint / remaining.mean() - evidence) - mean)
        variance = max(variance + _DAMPING * (fresh - variance), _LEAST_VARIANCE)
    found = lock.modem.likelihoods(helper, mean, np.full(len(mean), variance), lock.code.order)
    return found * possible
