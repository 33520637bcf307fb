"""Whether the helper data gives away the symbols, as zero leakage says that it must not."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from unbraid.coding.modulation import CELLS
from unbraid.security.attacks.no_sample import NoSampleTrial
from unbraid.security.attacks.predictors import PREDICTION_TOLERANCE, PREDICTORS
from unbraid.security.experiment import Experiment
from unbraid.security.intervals import clustered_mean
from unbraid.support.arrays import Bytes

_UNIFORMITY_LEVEL = 1e-3
_BINS = 32


@dataclass(frozen=True)
class Prediction:
    """The share of symbols guessed from z, with the rotation known.

    It `fires` if it is more than `tolerance` above chance, and clearly above chance.
    """

    name: str
    description: str
    accuracy: float
    interval: tuple[float, float]
    chance: float
    tolerance: float
    fires: bool


@dataclass(frozen=True)
class Leakage:
    """`dependence_bits` is how much likelier strangers' enrolled vectors are under the thief's
    population model than if they were white: about what the model saves a typical search.
    """

    fires: bool
    uniform: bool
    uniformity_p_value: float
    predictions: tuple[Prediction, ...]
    dependence_bits: float
    n_records: int


def leakage(experiment: Experiment, no_sample: Sequence[NoSampleTrial]) -> Leakage:
    rows = np.array([trial.row for trial in no_sample])
    persons = experiment.trials.persons[rows]
    hits = np.array([trial.hits for trial in no_sample])
    predictions = []
    for index, predictor in enumerate(PREDICTORS):
        accuracy, (low, high) = clustered_mean(hits[:, index, 0], persons)
        chance = float(hits[:, index, 1].mean())
        fires = accuracy - chance > PREDICTION_TOLERANCE and low > chance
        predictions.append(
            Prediction(
                predictor.name,
                predictor.description,
                accuracy,
                (max(low, 0.0), min(high, 1.0)),
                chance,
                PREDICTION_TOLERANCE,
                fires,
            )
        )
    one_a_person = np.unique(persons, return_index=True)[1]
    helpers = np.array([no_sample[index].helper for index in one_a_person])
    p_value = uniformity(helpers, experiment.codec.code.used_bits)
    uniform = p_value >= _UNIFORMITY_LEVEL
    saved = [
        model.saved_bits(experiment.trials.enrolled(np.flatnonzero(experiment.folds == fold)))
        for fold, model in enumerate(experiment.models)
    ]
    return Leakage(
        fires=not uniform or any(prediction.fires for prediction in predictions),
        uniform=uniform,
        uniformity_p_value=p_value,
        predictions=tuple(predictions),
        dependence_bits=max(float(np.concatenate(saved).mean()), 0.0),
        n_records=len(no_sample),
    )


def uniformity(helpers: Bytes, bits: Bytes) -> float:
    """A p-value for uniform z, from independent records (rows).

    Pearson's test pools all coefficients. Rayleigh's looks at each one's z modulo its symbol
    spacing, which the secret cannot hide. Bonferroni's rule joins the two.
    """
    counts = np.bincount(helpers.ravel() // (CELLS // _BINS), minlength=_BINS)
    pooled = chdtrc(_BINS - 1, ((counts - counts.mean()) ** 2).sum() / counts.mean())
    resultants = np.abs(np.exp(2j * np.pi / CELLS * helpers * 2.0**bits).sum(axis=0))
    each = chdtrc(2 * len(bits), 2 * (resultants**2).sum() / len(helpers))
    return float(min(2 * pooled, 2 * each, 1))
