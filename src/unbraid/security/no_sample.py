"""Records attacked with no sample. Both the guessing cost and the leakage are read from them."""

from dataclasses import dataclass

import numpy as np

from unbraid.binding.arrays import Bytes, Indices, Reals
from unbraid.binding.blind import PREDICTORS, affordable_records, blind_likelihoods, hit_rates
from unbraid.binding.trials import seal
from unbraid.security.experiment import Experiment, Stream
from unbraid.security.rank import log2_rank


@dataclass(frozen=True, eq=False)
class BlindTrial:
    """Of one record; each array but `helper` has a row for each predictor.

    `places` are the secret's in a list of each size, or 0, and `ranks` the estimate's log₂.
    """

    row: int
    helper: Bytes
    hits: Reals
    places: Indices
    ranks: Reals


def blind_trials(experiment: Experiment) -> list[BlindTrial]:
    """Where there are few victims, each is enrolled several times."""
    count = affordable_records(experiment.lock, experiment.effort.blind_records)
    pieces = list(enumerate(np.resize(experiment.victims, count).tolist()))
    return experiment.run(_attack, pieces, "Attacking without a sample")


def _attack(experiment: Experiment, piece: tuple[int, int]) -> BlindTrial:
    number, row = piece
    lock, code = experiment.lock, experiment.lock.code
    record = seal(lock, experiment.trials.enrolled[row], experiment.rng(Stream.BLIND, number))
    guesses = blind_likelihoods(lock, experiment.models[experiment.folds[row]], record)
    places = [
        [record.place_in(code.decode(guess, size)) for size in experiment.effort.list_sizes]
        for guess in guesses
    ]
    ranks = [
        log2_rank(guess, record.symbols, code.secret_bits - predictor.guessed_bits(lock))
        for predictor, guess in zip(PREDICTORS, guesses, strict=True)
    ]
    hits = hit_rates(guesses, record)
    return BlindTrial(row, record.helper, hits, np.array(places), np.array(ranks))
