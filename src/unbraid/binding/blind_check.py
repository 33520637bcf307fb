"""Calibration's check that records do not open without a sample.

Cross-fitted coordinates will not do for it: each fold has axes of its own, which hides from the
thief what strangers have in common. So a rehearsal scheme is fitted on some of the persons, and
the others are its users and the thief's data.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import pdtrc

from unbraid.binding.arrays import Reals
from unbraid.binding.blind import (
    PREDICTION_TOLERANCE,
    PREDICTORS,
    affordable_records,
    blind_likelihoods,
    hit_rates,
)
from unbraid.binding.lock import design_lock
from unbraid.binding.population import populations
from unbraid.binding.settings import Settings
from unbraid.binding.trials import seal, trials_of
from unbraid.binding.whitening import fit_features
from unbraid.binding.width import Split
from unbraid.support.progress import track

_RECORDS = 60
# With the finest level guessed, a rare opening costs a thief about what samples do, and a narrower
# scheme would only have a shorter key.
_RARE_OPENINGS = 0.05
# Openings count as luck unless a thief who had saved two bits would hardly get so many.
_LUCK_FACTOR, _LUCK_LEVEL = 4, 1e-3


@dataclass(frozen=True)
class BlindCheck:
    """`excess` is the best predictor's share of symbols guessed, less chance."""

    records: int
    openings: int
    excess: float
    passed: bool


def check_blind(
    values: Reals, split: Split, settings: Settings, safe_width: int, key_bits: int
) -> BlindCheck:
    """Attack records with no sample, using a list as long as verification's."""
    rng, samples = np.random.default_rng(settings.random_state), settings.enroll_samples
    unseen = split.folds % 3 == 1
    model = fit_features(values[~unseen], split.take(~unseen), settings, rng, safe_width).model
    users = split.take(unseen)
    whitened = model.whitened(values[unseen])
    trials = trials_of(model, whitened, users.identities, users.persons, samples, rng)
    lock = design_lock(model.correlations(samples), key_bits, settings.gamma, settings.rotate)
    if lock is None:
        return BlindCheck(0, 0, 0.0, True)
    models, folds = populations(trials.enrolled, trials.persons)
    count = affordable_records(lock, _RECORDS)
    list_size = max(size for _, size in lock.attempts)
    opened, hits = [], []
    for row in track(np.resize(rng.permutation(len(whitened)), count), "Attacking the records"):
        record = seal(lock, trials.enrolled[row], rng)
        guesses = blind_likelihoods(lock, models[folds[row]], record)
        opened.append([record.place_in(lock.code.decode(each, list_size)) > 0 for each in guesses])
        hits.append(hit_rates(guesses, record))
    excess = float((np.mean(hits, axis=0) @ [1, -1]).max())
    # Short secrets turn up in a list by luck, and few coefficients are guessed by luck.
    guessed = np.array([predictor.guessed_bits(lock) for predictor in PREDICTORS])
    by_luck = count * list_size * 0.5 ** (key_bits - guessed)
    surplus = np.sum(opened, axis=0) - _RARE_OPENINGS * count * (guessed > 0)
    lucky = (surplus < 1) | (pdtrc(surplus - 1, _LUCK_FACTOR * by_luck) > _LUCK_LEVEL)
    margin = 3 * np.sqrt(0.25 / (count * model.width))
    passed = lucky.all() and excess <= PREDICTION_TOLERANCE + margin
    return BlindCheck(count, int(np.any(opened, axis=1).sum()), excess, bool(passed))
