"""False rejections and false accepts of the real enrolment and decoding, by key length."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from unbraid.binding.codec import Codec
from unbraid.security.experiment import Experiment, Stream
from unbraid.security.intervals import Rate, clustered_rate
from unbraid.security.trials import enrol, opens
from unbraid.support.arrays import Indices
from unbraid.support.workers import checkpoint

_PAIRS_A_PIECE, _PAIRS_AT_ONCE = 256, 64

Pairs = tuple[Indices, Indices]


@dataclass(frozen=True)
class ErrorRates:
    key_bits: int
    frr: Rate
    far: Rate
    all_impostor_pairs: bool
    attacked_identities: int


def error_rates(experiment: Experiment, codecs: Sequence[Codec]) -> list[ErrorRates]:
    trials, effort = experiment.trials, experiment.effort
    genuine = trials.genuine_pairs(effort.genuine_probes, experiment.rng(Stream.GENUINE))
    plans = []
    for codec in codecs:
        own = codec is experiment.codec
        most = effort.impostor_pairs if own else effort.impostor_pairs_elsewhere
        plans.append(_impostor_pairs(experiment, most))
    jobs = [
        (codec, pairs)
        for codec, (impostor, _) in zip(codecs, plans, strict=True)
        for pairs in (genuine, impostor)
    ]
    outcomes = iter(_run_all(experiment, jobs))
    owners = trials.persons[trials.records]
    return [
        ErrorRates(
            codec.code.secret_bits,
            clustered_rate(~next(outcomes), owners[genuine[0]]),
            clustered_rate(next(outcomes), owners[records], trials.persons[rows]),
            complete,
            len(np.unique(records)),
        )
        for codec, ((records, rows), complete) in zip(codecs, plans, strict=True)
    ]


def _impostor_pairs(experiment: Experiment, most: int) -> tuple[Pairs, bool]:
    """Records with other identities' samples: all such pairs, or about `most` at random."""
    trials = experiment.trials
    total = len(trials.records) * len(trials.identities)
    chosen = experiment.rng(Stream.IMPOSTOR).choice(total, min(most, total), replace=False)
    records, rows = np.divmod(np.sort(chosen), len(trials.identities))
    foreign = trials.identities[trials.records[records]] != trials.identities[rows]
    return (records[foreign], rows[foreign]), total <= most


def _run_all(
    experiment: Experiment, jobs: Sequence[tuple[Codec, Pairs]]
) -> list[NDArray[np.bool_]]:
    pieces = [
        (codec, records[start : start + _PAIRS_A_PIECE], rows[start : start + _PAIRS_A_PIECE])
        for codec, (records, rows) in jobs
        for start in range(0, len(rows), _PAIRS_A_PIECE)
    ]
    opened = np.concatenate(experiment.run(_try_pairs, pieces, "Enrolling and verifying"))
    return np.split(opened, np.cumsum([len(rows) for _, (_, rows) in jobs])[:-1])


def _try_pairs(experiment: Experiment, piece: tuple[Codec, Indices, Indices]) -> list[bool]:
    codec, records, rows = piece
    trials, opened = experiment.trials, []
    for record in np.unique(records):
        rng = experiment.rng(Stream.RECORDS, record)
        stored = enrol(codec, trials.enrolled[trials.records[record]], rng)
        probes = rows[records == record]
        for start in range(0, len(probes), _PAIRS_AT_ONCE):
            checkpoint()
            opened += opens(codec, stored, trials.predicted[probes[start : start + _PAIRS_AT_ONCE]])
    return opened
