"""The attacks on one record: with other people's samples, with drawn ones, and with none."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from unbraid.binding.codec import Codec
from unbraid.security.attacks.cost import LEAST_RANKS, Attack, Cost, Protection, cheapest
from unbraid.security.attacks.covariance import covariance_attack
from unbraid.security.attacks.gallery import DEFAULT_GALLERY, gallery_attack
from unbraid.security.attacks.no_sample import NoSampleTrial, no_sample_trials
from unbraid.security.attacks.predictors import PREDICTORS
from unbraid.security.attacks.rank import log2_rank
from unbraid.security.error_rates import FalseAccepts
from unbraid.security.experiment import Effort, Experiment, Stream
from unbraid.security.trials import Trials, enrol
from unbraid.support.arrays import Indices, Reals, with_length
from unbraid.support.workers import checkpoint, in_parallel

# The correlations that the thief assumes, as shares of the one at which decoding gives out.
_NOISE_LEVELS = (0.4, 0.7, 1.0)
_ALWAYS_DECODED = 2
# A list of L does not reach a secret whose estimated rank is this many bits beyond L.
_REACH_BITS = 8


class _Tries(NamedTuple):
    """`places` are (attempt, noise level, list size) and `ranks` (attempt, noise level)."""

    decoded: int
    places: Indices
    ranks: Reals


def attacks(
    experiment: Experiment, no_sample: Sequence[NoSampleTrial], gallery: int
) -> list[Attack]:
    """All but plain verification. `gallery` is the size of a large one."""
    found = [_other_people(experiment), _averages(experiment), _population_model(experiment)]
    for index, predictor in enumerate(PREDICTORS):
        places = np.array([trial.places[index] for trial in no_sample])[:, None]
        ranks = np.array([trial.ranks[index] for trial in no_sample])[:, None]
        attack = Attack(
            f"no_sample_{predictor.name}",
            f"No sample: {predictor.description}",
            uses_samples=False,
            identities=len({trial.row for trial in no_sample}),
            attempts=len(no_sample),
            guessed_bits=predictor.guessed_bits(experiment.codec),
        )
        found.append(_costed(attack, [_Tries(len(no_sample), places, ranks)], experiment))
    return [*found, *extrapolated_attacks(experiment, experiment.codec, gallery)]


def extrapolated_attacks(experiment: Experiment, codec: Codec, gallery: int) -> list[Attack]:
    """The two that need no decoding, and so are cheap enough for every key length."""
    evenness, owners = experiment.trials.evenness, len(experiment.screening.records)
    records = experiment.effort.no_sample_records
    return [
        gallery_attack(codec, experiment.tail, gallery, experiment.rng(Stream.GALLERY)),
        covariance_attack(codec, evenness, owners, experiment.rng(Stream.COVARIANCE), records),
    ]


def guessing_cost(
    codec: Codec, trials: Trials, effort: Effort, seed: int, gallery: int = DEFAULT_GALLERY
) -> Protection:
    """The cheapest of the `attacks` on any codec, for setting several side by side."""
    experiment = Experiment.prepare(codec, trials, effort, seed, None)
    tried = attacks(experiment, no_sample_trials(experiment), gallery)
    return cheapest(tried, codec.code.secret_bits)


def plain_verification(experiment: Experiment, codec: Codec, accepts: FalseAccepts) -> Attack:
    """The false accepts, as an attack: no headline may promise more than they allow."""
    far, checks = accepts.far, experiment.trials.demands.checks(codec)
    tried = Attack(
        "verification",
        "Other people's samples, in plain verification",
        uses_samples=True,
        identities=len(experiment.screening.records),
        attempts=far.trials,
        decoded=accepts.pairs_run,
        successes=far.events,
    )
    if not far.events:
        return tried
    bits, high, low = np.log2(checks / np.maximum([far.rate, *far.interval], 1e-300)).tolist()
    return replace(tried, bits=bits, list_size=checks, interval=(low, high))


def _costed(attack: Attack, tries: Sequence[_Tries], experiment: Experiment) -> Attack:
    """With what its `tries` show, at the thief's best settings."""
    places = np.concatenate([each.places for each in tries])
    ranks = np.concatenate([each.ranks for each in tries])
    levels: Sequence[float | None] = _correlations(experiment) if attack.uses_samples else [None]
    attempts, guessed, seen, estimated = attack.attempts, attack.guessed_bits, [], []
    for level, correlation in enumerate(levels):
        for size, found in zip(experiment.effort.list_sizes, places[:, level].T, strict=True):
            seen.append(Cost(np.log2(found[found > 0]), attempts, 1, guessed, size, correlation))
        estimated.append(Cost(ranks[:, level], attempts, LEAST_RANKS, guessed))
    best_seen, best_estimated = (min(each, key=Cost.order) for each in (seen, estimated))
    opened = best_seen.bits is not None
    return replace(
        attack,
        decoded=sum(each.decoded for each in tries),
        successes=int(places.any(axis=(1, 2)).sum()),
        bits=best_seen.bits,
        list_size=best_seen.list_size if opened else None,
        assumed_correlation=best_seen.correlation if opened else None,
        estimated_bits=best_estimated.bits,
        interval=min(best_seen, best_estimated, key=Cost.order).interval(),
    )


def _correlations(experiment: Experiment) -> list[float]:
    return [share * experiment.codec.edge for share in _NOISE_LEVELS]


def _other_people(experiment: Experiment) -> Attack:
    """Every record meets a pool of samples, each in every pose."""
    trials, screening = experiment.trials, experiment.screening
    likeness = np.where(screening.foreign, screening.cosines, -np.inf)

    def posed(_: None, piece: tuple[int, Indices]) -> tuple[int, Reals]:
        record, closest = piece
        return record, np.array([trials.predicted(record, row) for row in screening.pool[closest]])

    pieces = list(in_parallel(posed, None, _look_alikes(experiment, likeness), "Posing strangers"))
    attempts = int(screening.foreign.sum()) * trials.demands.poses
    attack = Attack("other_people", "Other people's samples", True, len(pieces), attempts)
    return _costed(attack, experiment.run(_try, pieces, "Attacking with samples"), experiment)


def _averages(experiment: Experiment) -> Attack:
    """Every record meets what other people enrol."""
    trials, records = experiment.trials, experiment.screening.records
    pool = experiment.rng(Stream.POOL).permutation(trials.runs)[: len(experiment.screening.pool)]
    averages = _as_probes(experiment.codec, trials.enrolled(pool))
    foreign = trials.identities[records, None] != trials.identities[pool]
    likeness = np.where(foreign, with_length(trials.enrolled(records), 1.0) @ averages.T, -np.inf)
    pieces = [(record, averages[closest]) for record, closest in _look_alikes(experiment, likeness)]
    description = "Averages of other people's samples"
    attack = Attack("other_people_averaged", description, True, len(pieces), int(foreign.sum()))
    return _costed(attack, experiment.run(_try, pieces, "Attacking with averages"), experiment)


def _look_alikes(experiment: Experiment, likeness: Reals) -> list[tuple[int, Indices]]:
    """The screened records that have the closest look-alikes, each with the columns of its own.

    Only those can succeed, so only they are run.
    """
    effort, found = experiment.effort, []
    for place in np.argsort(-likeness.max(axis=1), kind="stable")[: effort.victims]:
        closest = np.argsort(-likeness[place], kind="stable")[: effort.closest]
        if len(closest := closest[np.isfinite(likeness[place, closest])]):
            found.append((int(experiment.screening.records[place]), closest))
    return found


def _population_model(experiment: Experiment) -> Attack:
    victims, description = experiment.victims.tolist(), "Samples drawn from a population model"
    tries = experiment.run(_try_draws, victims, "Attacking with drawn samples")
    attempts = len(victims) * experiment.effort.draws
    attack = Attack("population_model", description, True, len(victims), attempts)
    return _costed(attack, tries, experiment)


def _as_probes(codec: Codec, vectors: Reals) -> Reals:
    """Vectors like the enrolled ones, weighted and scaled as a probe's prediction is."""
    return with_length(vectors * codec.strengths, len(codec.strengths) ** 0.5)


def _try_draws(experiment: Experiment, row: int) -> _Tries:
    effort = experiment.effort
    model, rng = experiment.models[experiment.folds[row]], experiment.rng(Stream.DRAWS, row)
    drawn = _as_probes(experiment.codec, model.draw(effort.draws, rng))
    closest = np.argsort(-(drawn @ experiment.trials.enrolments[row].vector), kind="stable")
    return _try(experiment, (row, drawn[closest[: effort.closest]]))


def _try(experiment: Experiment, piece: tuple[int, Reals]) -> _Tries:
    """Attack one row's record with some predictions, the most promising first."""
    row, probes = piece
    codec, code, sizes = experiment.codec, experiment.codec.code, experiment.effort.list_sizes
    record = enrol(
        codec, experiment.trials.enrolments[row].vector, experiment.rng(Stream.SAMPLES, row)
    )
    likelihoods = code.used_symbols * np.array(
        [
            [codec.likelihoods(record.helper, probe, level) for level in _correlations(experiment)]
            for probe in codec.rotated(probes, record.seed)
        ]
    )
    ranks = log2_rank(likelihoods, record.symbols, code.secret_bits)
    worth = ranks[:, :, None] < np.log2(sizes) + _REACH_BITS
    worth[:_ALWAYS_DECODED] = True
    places = np.zeros(worth.shape, np.intp)
    for attempt, level, size in np.argwhere(worth):
        checkpoint()
        found = code.decode(likelihoods[attempt, level], sizes[size])
        places[attempt, level, size] = record.place_in(found)
    return _Tries(int(worth.any(axis=(1, 2)).sum()), places, ranks)
