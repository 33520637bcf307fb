"""Calibration's check that records do not open without a sample.

Cross-fitted coordinates will not do for it: each fold has axes of its own, which hides from the
thief what strangers have in common. So a rehearsal scheme is fitted on some of the persons, and
the others are its users and the thief's data.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import pdtrc

from unbraid.calibration.code_design import design_codec
from unbraid.calibration.learners.base import NOT_REHEARSED, Rehearsal
from unbraid.calibration.learners.embeddings.whitening import fit_features
from unbraid.calibration.settings import Settings
from unbraid.calibration.width import Split
from unbraid.data.identities import run_means
from unbraid.security.attacks.population import populations
from unbraid.security.attacks.predictors import (
    PREDICTION_TOLERANCE,
    PREDICTORS,
    affordable_records,
    hit_rates,
    no_sample_likelihoods,
)
from unbraid.security.trials import enrol
from unbraid.support.arrays import Reals
from unbraid.support.progress import track

_RECORDS = 60
# With the finest level guessed, a rare opening costs a thief about what samples do, and a narrower
# scheme would only have a shorter key.
_RARE_OPENINGS = 0.05
# Openings count as luck unless a thief who had saved two bits would hardly get so many.
_LUCK_FACTOR, _LUCK_LEVEL = 4, 1e-3


def rehearse(
    values: Reals, splits: Sequence[Split], settings: Settings, safe_width: int, key_bits: int
) -> Rehearsal:
    """Attack records with no sample, using a list as long as verification's."""
    rng, samples = np.random.default_rng(settings.random_state), settings.enroll_samples
    opened, hits = [], []
    for split in splits:
        unseen = split.folds % 3 == 1
        fitting = values[~unseen], split.take(~unseen)
        model = fit_features(*fitting, settings, rng, (safe_width, "the rehearsal says so")).model
        users = split.take(unseen)
        dither, lengths = rng.standard_normal((2, len(users.persons), model.width))
        coordinates = model.coordinates(model.whitened(values[unseen]), dither)
        enrolled = model.enrolled(
            run_means(coordinates, users.identities, samples), samples, lengths
        )
        codec = design_codec(model.correlations(samples), key_bits, settings.gamma, settings.rotate)
        if codec is None:
            return NOT_REHEARSED
        models, folds = populations(enrolled, users.persons)
        count = affordable_records(codec, _RECORDS if len(splits) == 1 else _RECORDS // 2)
        list_size = max(size for _, size in codec.attempts)
        for row in track(np.resize(rng.permutation(len(folds)), count), "Attacking the records"):
            record = enrol(codec, enrolled[row], rng)
            guesses = no_sample_likelihoods(codec, models[folds[row]], record)
            opened.append([record.place_in(codec.code.decode(g, list_size)) > 0 for g in guesses])
            hits.append(hit_rates(guesses, record))
    assert codec is not None
    count = len(opened)
    excess = float((np.mean(hits, axis=0) @ [1, -1]).max())
    # Short secrets turn up in a list by luck, and few coefficients are guessed by luck.
    guessed = np.array([predictor.guessed_bits(codec) for predictor in PREDICTORS])
    by_luck = count * list_size * 0.5 ** (key_bits - guessed)
    surplus = np.sum(opened, axis=0) - _RARE_OPENINGS * count * (guessed > 0)
    lucky = (surplus < 1) | (pdtrc(surplus - 1, _LUCK_FACTOR * by_luck) > _LUCK_LEVEL)
    margin = 3 * np.sqrt(0.25 / (count * model.width))
    passed = lucky.all() and excess <= PREDICTION_TOLERANCE + margin
    return Rehearsal(count, int(np.any(opened, axis=1).sum()), excess, bool(passed))
