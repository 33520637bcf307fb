"""False rejections and false accepts of the real enrolment and decoding, by key length."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from unbraid.binding.codec import Codec
from unbraid.security.experiment import Experiment, Stream
from unbraid.security.intervals import Rate, clustered_rate
from unbraid.security.trials import run_pairs
from unbraid.support.arrays import Indices

_PAIRS_A_PIECE, _SLOW_PAIRS_A_PIECE = 256, 8
# A pose search takes about as long as this many verifications of an embedding.
_SLOWER, _MOST_SLOW, _MOST_SCREENED = 80, 3000, 10**7

Pairs = tuple[Indices, Indices]


@dataclass(frozen=True)
class ErrorRates:
    """Where there are sessions, `frr` is across them. Of the impostor pairs, the closest
    `impostor_pairs_run` went through verification; with embeddings that is all of them.
    """

    key_bits: int
    frr: Rate
    far: Rate
    all_impostor_pairs: bool
    attacked_identities: int
    impostor_pairs_run: int
    within_session_frr: Rate | None


def error_rates(experiment: Experiment, codec: Codec) -> ErrorRates:
    trials, effort, own = experiment.trials, experiment.effort, codec is experiment.codec
    slow, persons = trials.work(codec)[1] > 1, trials.persons[trials.records]
    most = effort.genuine_probes if own or not slow else effort.genuine_probes // 8

    def rejections(*, within_session: bool) -> Rate | None:
        rng = experiment.rng(Stream.GENUINE)
        records, rows = trials.genuine_pairs(most, rng, within_session=within_session)
        opened = _run(experiment, codec, records, rows, "Verifying owners")
        return clustered_rate(~opened, persons[records]) if len(rows) else None

    frr = rejections(within_session=False)
    assert frr is not None
    pairs = effort.impostor_pairs if own else effort.impostor_pairs_elsewhere
    (records, rows), complete = _impostor_pairs(experiment, _MOST_SCREENED if slow else pairs)
    run = trials.worth_running(trials.records[records], rows, min(pairs // _SLOWER, _MOST_SLOW))
    accepted = np.zeros(len(rows), bool)
    accepted[run] = _run(experiment, codec, records[run], rows[run], "Verifying impostors")
    return ErrorRates(
        key_bits=codec.code.secret_bits,
        frr=frr,
        far=clustered_rate(accepted, persons[records], trials.persons[rows]),
        all_impostor_pairs=complete,
        attacked_identities=len(np.unique(records)),
        impostor_pairs_run=int(run.sum()),
        within_session_frr=rejections(within_session=True) if trials.spans_sessions else None,
    )


def _impostor_pairs(experiment: Experiment, most: int) -> tuple[Pairs, bool]:
    """Records with other identities' samples: all such pairs, or about `most` at random."""
    trials = experiment.trials
    total = len(trials.records) * len(trials.identities)
    chosen = experiment.rng(Stream.IMPOSTOR).choice(total, min(most, total), replace=False)
    records, rows = np.divmod(np.sort(chosen), len(trials.identities))
    foreign = trials.identities[trials.records[records]] != trials.identities[rows]
    return (records[foreign], rows[foreign]), total <= most


def _run(
    experiment: Experiment, codec: Codec, records: Indices, rows: Indices, task: str
) -> NDArray[np.bool_]:
    step = _SLOW_PAIRS_A_PIECE if experiment.trials.work(codec)[1] > 1 else _PAIRS_A_PIECE
    pieces = [
        (codec, records[start : start + step], rows[start : start + step])
        for start in range(0, len(rows), step)
    ]
    outcomes = experiment.run(_try_pairs, pieces, f"{task} at {codec.code.secret_bits} bits")
    return np.array([opened for piece in outcomes for opened in piece], bool)


def _try_pairs(experiment: Experiment, piece: tuple[Codec, Indices, Indices]) -> list[bool]:
    codec, records, rows = piece
    return run_pairs(codec, experiment.trials, records, rows, [experiment.seed, Stream.RECORDS])
