"""Records attacked with no sample. Both the guessing cost and the leakage are read from them."""

from dataclasses import dataclass

import numpy as np

from unbraid.security.attacks.predictors import (
    PREDICTORS,
    affordable_records,
    hit_rates,
    no_sample_likelihoods,
)
from unbraid.security.attacks.rank import log2_rank
from unbraid.security.experiment import Experiment, Stream
from unbraid.security.trials import enrol
from unbraid.support.arrays import Bytes, Indices, Reals


@dataclass(frozen=True, eq=False)
class NoSampleTrial:
    """Of one record; each array but `helper` has a row for each predictor.

    `places` are the secret's in a list of each size, or 0, and `ranks` the estimate's log₂.
    """

    row: int
    helper: Bytes
    hits: Reals
    places: Indices
    ranks: Reals


def no_sample_trials(experiment: Experiment) -> list[NoSampleTrial]:
    """Where there are few victims, each is enrolled several times."""
    count = affordable_records(experiment.codec, experiment.effort.no_sample_records)
    pieces = list(enumerate(np.resize(experiment.victims, count).tolist()))
    return experiment.run(_attack, pieces, "Attacking without a sample")


def _attack(experiment: Experiment, piece: tuple[int, int]) -> NoSampleTrial:
    number, row = piece
    codec, code = experiment.codec, experiment.codec.code
    vector = experiment.trials.enrolments[row].vector
    record = enrol(codec, vector, experiment.rng(Stream.NO_SAMPLE, number))
    guesses = no_sample_likelihoods(codec, experiment.models[experiment.folds[row]], record)
    places = [
        [record.place_in(code.decode(guess, size)) for size in experiment.effort.list_sizes]
        for guess in guesses
    ]
    ranks = [
        log2_rank(guess, record.symbols, code.secret_bits - predictor.guessed_bits(codec))
        for predictor, guess in zip(PREDICTORS, guesses, strict=True)
    ]
    hits = hit_rates(guesses, record)
    return NoSampleTrial(row, record.helper, hits, np.array(places), np.array(ranks))
