"""Attacking a record with no sample of its owner.

Whatever dependence whitening left lets each coefficient's z say something of the others, and so
of their symbols. Calibration runs this attack as a check, and assessment to measure it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unbraid.binding.codec import Codec
from unbraid.security.attacks.population import Population
from unbraid.security.trials import TrialRecord
from unbraid.support.arrays import Bytes, Mask, Reals

# How far above chance a sound scheme may let symbols be guessed.
PREDICTION_TOLERANCE = 0.03

_SWEEPS, _DAMPING = 16, 0.7
# These keep the iteration from dividing by zero, and the joint Gaussian proper.
_LEAST_VARIANCE, _LEAST_POSTERIOR_VARIANCE, _LEAST_PRECISION = 2e-3, 1e-6, 1e-3
_MOST_NEGATIVE_PRECISION = 0.3
# Rotating a population's axes costs width³.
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
    return rotated_likelihoods(codec, Population(rows[0], rows[1:], population.variances), record)


def rotated_likelihoods(codec: Codec, model: Population, record: TrialRecord) -> list[Reals]:
    """As `no_sample_likelihoods`, for a `model` in the record's own coordinates."""
    code, helper = codec.code, record.helper
    variance = np.maximum(model.variances @ model.axes**2, _LEAST_VARIANCE)
    possible = code.used_symbols
    modulus = 2 * code.order >> int(code.used_bits.max())
    narrowed = possible & (np.arange(code.order) % modulus == record.symbols[:, None] % modulus)
    return [
        codec.modem.likelihoods(helper, model.mean, variance, code.order) * possible,
        _joint_likelihoods(codec, model, helper, possible),
        _joint_likelihoods(codec, model, helper, narrowed),
    ]


def hit_rates(guesses: Sequence[Reals], record: TrialRecord) -> Reals:
    """For each predictor, the share of symbols that it got right, and that chance would."""
    return np.array(
        [
            (np.mean(each.argmax(axis=1) == record.symbols), np.mean(1 / (each > 0).sum(axis=1)))
            for each in guesses
        ]
    )


def _joint_likelihoods(codec: Codec, model: Population, helper: Bytes, possible: Mask) -> Reals:
    """Expectation propagation between the Gaussian and the values that z leaves each coefficient.

    One variance serves all coefficients (vector approximate message passing), which suits a
    random rotation and needs no matrix inverse.
    """
    values, weights = codec.modem.candidates(helper, codec.code.order)
    weights = weights * possible[:, :, None]
    values = values.reshape(len(helper), -1)
    # Each value's weight, less the white prior that the model replaces.
    log_weights = np.log(weights.reshape(values.shape) + 1e-300) + values**2 / 2
    model_shift = model.axes @ model.mean / model.variances
    lowest_precision = -_MOST_NEGATIVE_PRECISION / float(model.variances.max())
    # What the model and all other coefficients say of each coefficient.
    mean, variance = model.mean, float(model.variances.mean())
    for _ in range(_SWEEPS):
        logs = log_weights - (values - mean[:, None]) ** 2 / (2 * variance)
        chances = np.exp(logs - logs.max(axis=1, keepdims=True))
        chances /= chances.sum(axis=1, keepdims=True)
        posterior_mean = (chances * values).sum(axis=1)
        variances = (chances * values**2).sum(axis=1) - posterior_mean**2
        posterior_variance = max(float(variances.mean()), _LEAST_POSTERIOR_VARIANCE)
        # What z adds, as a Gaussian's precision and its precision times its mean.
        helper_precision = max(1 / posterior_variance - 1 / variance, lowest_precision)
        helper_shift = posterior_mean * (helper_precision + 1 / variance) - mean / variance
        joint_variances = 1 / (1 / model.variances + helper_precision)
        joint_mean = (joint_variances * (model_shift + model.axes @ helper_shift)) @ model.axes
        joint_precision = 1 / float(joint_variances.mean())
        next_variance = 1 / max(joint_precision - helper_precision, _LEAST_PRECISION)
        next_mean = next_variance * (joint_mean * joint_precision - helper_shift)
        mean = mean + _DAMPING * (next_mean - mean)
        variance = max(variance + _DAMPING * (next_variance - variance), _LEAST_VARIANCE)
    found = codec.modem.likelihoods(helper, mean, np.full(len(mean), variance), codec.code.order)
    return found * possible
