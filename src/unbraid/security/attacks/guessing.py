"""The attacks on one record: with other people's samples, with drawn ones, and with none."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from unbraid.binding.codec import Codec
from unbraid.security.attacks.cost import (
    LEAST_RANKS,
    Attack,
    Protection,
    cheapest,
    cost_interval,
    log2_cost,
)
from unbraid.security.attacks.covariance import covariance_attack, evenness_of_runs
from unbraid.security.attacks.gallery import DEFAULT_GALLERY, Tail, gallery_attack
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

_SOURCES = {
    "other_people": "Other people's samples",
    "other_people_averaged": "Averages of other people's samples",
    "population_model": "Samples drawn from a population model",
}


@dataclass(frozen=True, eq=False)
class _Tries:
    """`places` are (attempt, noise level, list size) and `ranks` (attempt, noise level)."""

    attempts: int
    decoded: int
    places: Indices
    ranks: Reals


@dataclass(frozen=True, eq=False)
class _Cost:
    """Of one way to run an attack: the arguments of `log2_cost`, and the thief's settings."""

    log2_places: Reals
    attempts: int
    least: int
    list_size: int | None = None
    correlation: float | None = None

    @cached_property
    def bits(self) -> float | None:
        return log2_cost(self.log2_places, self.attempts, least=self.least)

    def order(self) -> float:
        return np.inf if self.bits is None else self.bits

    def plus(self, guessed: int) -> float | None:
        return None if self.bits is None else self.bits + guessed

    def interval(self, guessed: int) -> tuple[float, float] | None:
        if self.bits is None:
            return None
        low, high = cost_interval(self.log2_places, self.attempts, least=self.least) + guessed
        return float(low), float(high)


def attacks(
    experiment: Experiment, no_sample: Sequence[NoSampleTrial], gallery: int
) -> list[Attack]:
    """All but plain verification. `gallery` is the size of a large one."""
    found = [_other_people(experiment), _averages(experiment), _population_model(experiment)]
    identities = len({trial.row for trial in no_sample})
    for index, predictor in enumerate(PREDICTORS):
        places = np.array([trial.places[index] for trial in no_sample])[:, None]
        ranks = np.array([trial.ranks[index] for trial in no_sample])[:, None]
        name, description = f"no_sample_{predictor.name}", f"No sample: {predictor.description}"
        tries = _Tries(len(no_sample), len(no_sample), places, ranks)
        guessed = predictor.guessed_bits(experiment.codec)
        found.append(_summary(experiment, name, description, tries, identities, guessed))
    return [*found, *extrapolated_attacks(experiment, experiment.codec, gallery)]


def extrapolated_attacks(experiment: Experiment, codec: Codec, gallery: int) -> list[Attack]:
    """The two that need no decoding, and so are cheap enough for every key length."""
    trials, screening = experiment.trials, experiment.screening
    owners, others = trials.persons[screening.records], trials.persons[screening.pool]
    tail, evenness = Tail(screening.cosines, owners, others), evenness_of_runs(trials)
    records = experiment.effort.no_sample_records
    return [
        gallery_attack(codec, tail, gallery, experiment.rng(Stream.GALLERY)),
        covariance_attack(codec, evenness, len(owners), experiment.rng(Stream.COVARIANCE), records),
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


def _summary(
    experiment: Experiment,
    name: str,
    description: str,
    tries: _Tries,
    identities: int,
    guessed: int,
) -> Attack:
    uses_samples = name in _SOURCES
    levels: Sequence[float | None] = _correlations(experiment) if uses_samples else [None]
    seen, estimated = [], []
    for level, correlation in enumerate(levels):
        for index, size in enumerate(experiment.effort.list_sizes):
            places = tries.places[:, level, index]
            seen.append(_Cost(np.log2(places[places > 0]), tries.attempts, 1, size, correlation))
        estimated.append(_Cost(tries.ranks[:, level], tries.attempts, LEAST_RANKS))
    best_seen, best_estimated = (min(each, key=_Cost.order) for each in (seen, estimated))
    best = min(best_seen, best_estimated, key=_Cost.order)
    opened = best_seen.bits is not None
    return Attack(
        name=name,
        description=description,
        uses_samples=uses_samples,
        identities=identities,
        attempts=tries.attempts,
        decoded=tries.decoded,
        successes=int(tries.places.any(axis=(1, 2)).sum()),
        bits=best_seen.plus(guessed),
        list_size=best_seen.list_size if opened else None,
        assumed_correlation=best_seen.correlation if opened else None,
        estimated_bits=best_estimated.plus(guessed),
        guessed_bits=guessed,
        interval=best.interval(guessed),
    )


def _correlations(experiment: Experiment) -> list[float]:
    return [share * experiment.codec.edge for share in _NOISE_LEVELS]


def _other_people(experiment: Experiment) -> Attack:
    """Every record meets a pool of samples, each in every pose."""
    name, trials, screening = "other_people", experiment.trials, experiment.screening
    likeness = np.where(screening.foreign, screening.cosines, -np.inf)

    def posed(_: None, piece: tuple[int, Indices]) -> tuple[int, Reals]:
        record, closest = piece
        return record, np.array([trials.predicted(record, row) for row in screening.pool[closest]])

    pieces = list(in_parallel(posed, None, _look_alikes(experiment, likeness), "Posing strangers"))
    attempts = int(screening.foreign.sum()) * trials.demands.poses
    tries = _joined(experiment.run(_try, pieces, "Attacking with samples"), attempts)
    return _summary(experiment, name, _SOURCES[name], tries, len(pieces), 0)


def _averages(experiment: Experiment) -> Attack:
    """Every record meets what other people enrol."""
    name, trials, records = "other_people_averaged", experiment.trials, experiment.screening.records
    pool = experiment.rng(Stream.POOL).permutation(trials.runs)[: len(experiment.screening.pool)]
    averages = _as_probes(experiment.codec, trials.enrolled(pool))
    foreign = trials.identities[records, None] != trials.identities[pool]
    likeness = np.where(foreign, with_length(trials.enrolled(records), 1.0) @ averages.T, -np.inf)
    pieces = [(record, averages[closest]) for record, closest in _look_alikes(experiment, likeness)]
    tries = _joined(experiment.run(_try, pieces, "Attacking with averages"), int(foreign.sum()))
    return _summary(experiment, name, _SOURCES[name], tries, len(pieces), 0)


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
    name, victims = "population_model", experiment.victims.tolist()
    outcomes = experiment.run(_try_draws, victims, "Attacking with drawn samples")
    tries = _joined(outcomes, len(victims) * experiment.effort.draws)
    return _summary(experiment, name, _SOURCES[name], tries, len(victims), 0)


def _joined(each: Sequence[_Tries], attempts: int) -> _Tries:
    places = np.concatenate([one.places for one in each])
    ranks = np.concatenate([one.ranks for one in each])
    return _Tries(attempts, sum(one.decoded for one in each), places, ranks)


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
    return _Tries(len(probes), int(worth.any(axis=(1, 2)).sum()), places, ranks)
