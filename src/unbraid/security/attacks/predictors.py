"""Attacking a record with no sample of its owner.

Whatever dependence whitening left lets each coefficient's z say something of the others, and so
of their symbols. Calibration runs this attack as a check, and assessment to measure it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from unbraid.binding.codec import Codec
from unbraid.security.attacks.population import Population
from unbraid.security.trials import TrialRecord
from unbraid.support.arrays import Bytes, Reals

# How far above chance a sound scheme may let symbols be guessed.
PREDICTION_TOLERANCE = 0.03

_SWEEPS, _DAMPING = 16, 0.7
_LEAST_VARIANCE = 2e-3
# Turning a population's axes costs width³.
_WORK_A_RECORD = 5e7


@dataclass(frozen=True)
class Predictor:
    """A way to guess symbols."""

    name: str
    description: str
    guesses_finest_level: bool = False

    def guessed_bits(self, codec: Codec) -> int:
        """The secret bits that it takes as known: a thief must try each of their values."""
        finest = next(carried for carried in codec.code.level_bits if carried)
        return finest if self.guesses_finest_level else 0


PREDICTORS = (
    Predictor("singly", "one coefficient at a time"),
    Predictor("jointly", "all coefficients jointly"),
    Predictor("finest_guessed", "jointly, finest level guessed", guesses_finest_level=True),
)


def affordable_records(codec: Codec, wanted: int) -> int:
    """`wanted`, or fewer where the scheme is very wide."""
    return max(int(wanted * min(_WORK_A_RECORD / len(codec.strengths) ** 3, 1)), min(wanted, 10))


def no_sample_likelihoods(codec: Codec, population: Population, record: TrialRecord) -> list[Reals]:
    """Each predictor's symbol likelihoods. They are zero for the symbols that it can rule out."""
    rows = codec.rotated(np.vstack([population.mean, population.axes]), record.seed)
    turned = Population(rows[0], rows[1:], population.variances)
    code, helper = codec.code, record.helper
    variance = np.maximum(turned.variances @ turned.axes**2, _LEAST_VARIANCE)
    possible = code.used_symbols
    modulus = 2 * code.order >> int(code.used_bits.max())
    narrowed = possible & (np.arange(code.order) % modulus == record.symbols[:, None] % modulus)
    return [
        codec.modem.likelihoods(helper, turned.mean, variance, code.order) * possible,
        _joint_likelihoods(codec, turned, helper, possible),
        _joint_likelihoods(codec, turned, helper, narrowed),
    ]


def hit_rates(guesses: Sequence[Reals], record: TrialRecord) -> Reals:
    """For each predictor, the share of symbols that it got right, and that chance would."""
    return np.array(
        [
            (np.mean(each.argmax(axis=1) == record.symbols), np.mean(1 / (each > 0).sum(axis=1)))
            for each in guesses
        ]
    )


def _joint_likelihoods(
    codec: Codec, model: Population, helper: Bytes, possible: NDArray[np.bool_]
) -> Reals:
    """Expectation propagation between the Gaussian and the values that z leaves each coefficient.

    One variance serves all coefficients (vector approximate message passing), which suits a
    random rotation and needs no matrix inverse.
    """
    values, weights = codec.modem.candidates(helper, codec.code.order)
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
    found = codec.modem.likelihoods(helper, mean, np.full(len(mean), variance), codec.code.order)
    return found * possible
