"""The attacks on one record: with other people's samples, with drawn ones, and with none."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unbraid.binding.codec import Codec
from unbraid.security.attacks.cost import LEAST_RANKS, Attack, cheapest, log2_cost
from unbraid.security.attacks.covariance import covariance_attack
from unbraid.security.attacks.gallery import DEFAULT_GALLERY, gallery_attack
from unbraid.security.attacks.no_sample import NoSampleTrial, no_sample_trials
from unbraid.security.attacks.predictors import PREDICTORS
from unbraid.security.attacks.rank import log2_rank
from unbraid.security.error_rates import ErrorRates
from unbraid.security.experiment import Effort, Experiment, Stream
from unbraid.security.trials import Trials, enrol
from unbraid.support.arrays import Indices, Reals, with_length
from unbraid.support.workers import checkpoint

# The correlations that the thief assumes, as shares of the one at which decoding gives out.
_NOISE_LEVELS = (0.4, 0.7, 1.0)
_ALWAYS_DECODED = 2
_RECORDS_AT_ONCE = 256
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


def attacks(
    experiment: Experiment,
    no_sample: Sequence[NoSampleTrial],
    rates: ErrorRates | None,
    gallery: int,
) -> list[Attack]:
    """`rates` are those of plain verification, and `gallery` is the size of a large one."""
    codec = experiment.codec
    found = [
        *([] if rates is None else [_plain_verification(experiment, rates)]),
        _other_people(experiment, "other_people"),
        _other_people(experiment, "other_people_averaged"),
        _population_model(experiment),
    ]
    identities = len({trial.row for trial in no_sample})
    for index, predictor in enumerate(PREDICTORS):
        places = np.array([trial.places[index] for trial in no_sample])[:, None]
        ranks = np.array([trial.ranks[index] for trial in no_sample])[:, None]
        name, description = f"no_sample_{predictor.name}", f"No sample: {predictor.description}"
        tries, guessed = (
            _Tries(len(no_sample), len(no_sample), places, ranks),
            predictor.guessed_bits(codec),
        )
        found.append(_summary(experiment, name, description, tries, identities, guessed))
    return [*found, gallery_attack(experiment, gallery), covariance_attack(experiment)]


def guessing_cost(
    codec: Codec, trials: Trials, effort: Effort, seed: int, gallery: int = DEFAULT_GALLERY
) -> tuple[float, Attack | None, bool]:
    """`cheapest` of the `attacks` on any codec, for setting several side by side."""
    experiment = Experiment.prepare(codec, trials, effort, seed, None)
    tried = attacks(experiment, no_sample_trials(experiment), None, gallery)
    return cheapest(tried, codec.code.secret_bits)


def _plain_verification(experiment: Experiment, rates: ErrorRates) -> Attack:
    """The false accepts, as an attack: no headline may promise more than they allow."""
    far, checks = rates.far, experiment.trials.work(experiment.codec)[0]
    return Attack(
        name="verification",
        description="Other people's samples, in plain verification",
        uses_samples=True,
        identities=rates.attacked_identities,
        attempts=far.trials,
        decoded=rates.impostor_pairs_run,
        successes=far.events,
        bits=float(np.log2(checks / far.rate)) if far.events else None,
        list_size=checks if far.events else None,
        assumed_correlation=None,
        estimated_bits=None,
        guessed_bits=0,
    )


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
    costs, estimates = [], []
    for level, correlation in enumerate(levels):
        for index, size in enumerate(experiment.effort.list_sizes):
            places = tries.places[:, level, index]
            if (cost := log2_cost(np.log2(places[places > 0]), tries.attempts)) is not None:
                costs.append((cost + guessed, size, correlation))
        estimate = log2_cost(tries.ranks[:, level], tries.attempts, least=LEAST_RANKS)
        if estimate is not None:
            estimates.append(estimate + guessed)
    bits, list_size, assumed = min(costs, default=(None, None, None))
    return Attack(
        name=name,
        description=description,
        uses_samples=uses_samples,
        identities=identities,
        attempts=tries.attempts,
        decoded=tries.decoded,
        successes=int(tries.places.any(axis=(1, 2)).sum()),
        bits=bits,
        list_size=list_size,
        assumed_correlation=assumed,
        estimated_bits=min(estimates, default=None),
        guessed_bits=guessed,
    )


def _correlations(experiment: Experiment) -> list[float]:
    edge = min(correlation for correlation, _ in experiment.codec.attempts)
    return [share * edge for share in _NOISE_LEVELS]


def _other_people(experiment: Experiment, name: str) -> Attack:
    """Every record meets a pool of samples. Only look-alikes can succeed, so only they run."""
    trials, effort = experiment.trials, experiment.effort
    pool = experiment.rng(Stream.POOL).permutation(len(trials.identities))[: effort.samples]
    averages = _as_probes(experiment.codec, trials.enrolled) if name != "other_people" else None
    attempts, nearest = 0, []
    for rows in np.array_split(trials.records, -(-len(trials.records) // _RECORDS_AT_ONCE)):
        foreign = trials.identities[rows, None] != trials.identities[pool]
        if averages is None:
            likeness = trials.cosines(rows, pool)
        else:
            likeness = with_length(trials.enrolled[rows], 1.0) @ averages[pool].T
        likeness = np.where(foreign, likeness, -np.inf)
        attempts += int(foreign.sum())
        for row, own in zip(rows.tolist(), likeness, strict=True):
            closest = np.argpartition(-own, min(effort.closest, len(pool) - 1))[: effort.closest]
            closest = closest[np.argsort(-own[closest], kind="stable")]
            if len(closest := closest[np.isfinite(own[closest])]):
                nearest.append((-own[closest[0]], row, pool[closest]))
    pieces = [
        (row, trials.toward(row, closest) if averages is None else averages[closest])
        for _, row, closest in sorted(nearest)[: effort.victims]
    ]
    if averages is None:
        attempts *= trials.work(experiment.codec)[1]
    tries = _joined(experiment.run(_try, pieces, "Attacking with samples"), attempts)
    return _summary(experiment, name, _SOURCES[name], tries, len(pieces), 0)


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
    closest = np.argsort(-(drawn @ experiment.trials.enrolled[row]), kind="stable")
    return _try(experiment, (row, drawn[closest[: effort.closest]]))


def _try(experiment: Experiment, piece: tuple[int, Reals]) -> _Tries:
    """Attack one row's record with some predictions, the most promising first."""
    row, probes = piece
    codec, code, sizes = experiment.codec, experiment.codec.code, experiment.effort.list_sizes
    record = enrol(codec, experiment.trials.enrolled[row], experiment.rng(Stream.SAMPLES, row))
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
