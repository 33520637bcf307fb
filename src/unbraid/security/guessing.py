"""The cheapest ways found to open a stolen record, counted in key checks.

An attempt lists likely secrets for one record, and the thief checks the first m of them. Its cost
is the checks spent for each record opened, at the best m. A better attack may always exist, so
the least cost found is an upper bound on security.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unbraid.binding.arrays import Indices, Reals, with_length
from unbraid.binding.blind import PREDICTORS
from unbraid.binding.trials import Sealed, seal
from unbraid.security.error_rates import ErrorRates
from unbraid.security.experiment import Experiment, Stream
from unbraid.security.no_sample import BlindTrial
from unbraid.security.rank import log2_rank
from unbraid.support.workers import checkpoint

# The correlations that the thief assumes, as shares of the one at which decoding gives out.
_NOISE_LEVELS = (0.4, 0.7, 1.0)
_ALWAYS_DECODED = 2
# A list of L does not reach a secret whose estimated rank is this many bits beyond L.
_REACH_BITS = 8
# One lucky rank says little of how often such luck comes.
_LEAST_RANKS = 3

_SOURCES = {
    "other_people": "Other people's samples",
    "population_model": "Samples drawn from a population model",
}


@dataclass(frozen=True)
class Attack:
    """One attack, at its best list size and noise level.

    Of its `attempts`, the `decoded` ones that lay closest to their records went to the real
    decoder, and the others count as failures. `bits` is log₂ of the checks for each success, or
    None without one. `estimated_bits` is the same for an ideal list of any length, from ranks.
    `guessed_bits` of the secret are found by trying all values; both costs include that.
    """

    name: str
    description: str
    uses_samples: bool
    identities: int
    attempts: int
    decoded: int
    successes: int
    bits: float | None
    list_size: int | None
    assumed_correlation: float | None
    estimated_bits: float | None
    guessed_bits: int


@dataclass(frozen=True, eq=False)
class _Tries:
    """`places` are (attempt, noise level, list size) and `ranks` (attempt, noise level)."""

    attempts: int
    decoded: int
    places: Indices
    ranks: Reals


def attacks(experiment: Experiment, blind: Sequence[BlindTrial], rates: ErrorRates) -> list[Attack]:
    lock, victims = experiment.lock, experiment.victims.tolist()
    outcomes = experiment.run(_attack_with_samples, victims, "Attacking with samples")
    found = [_plain_verification(experiment, rates)]
    for index, (name, description) in enumerate(_SOURCES.items()):
        each = [outcome[index] for outcome in outcomes]
        tries = _Tries(
            sum(one.attempts for one in each),
            sum(one.decoded for one in each),
            np.concatenate([one.places for one in each]),
            np.concatenate([one.ranks for one in each]),
        )
        found.append(_summary(experiment, name, description, tries, len(victims), 0))
    identities = len({trial.row for trial in blind})
    for index, predictor in enumerate(PREDICTORS):
        places = np.array([trial.places[index] for trial in blind])[:, None]
        ranks = np.array([trial.ranks[index] for trial in blind])[:, None]
        name, description = f"no_sample_{predictor.name}", f"No sample: {predictor.description}"
        tries, guessed = _Tries(len(blind), len(blind), places, ranks), predictor.guessed_bits(lock)
        found.append(_summary(experiment, name, description, tries, identities, guessed))
    return found


def _plain_verification(experiment: Experiment, rates: ErrorRates) -> Attack:
    """The false accepts, as an attack: no headline may promise more than they allow."""
    far, checks = rates.far, sum(size for _, size in experiment.lock.attempts)
    return Attack(
        name="verification",
        description="Other people's samples, in plain verification",
        uses_samples=True,
        identities=rates.attacked_identities,
        attempts=far.trials,
        decoded=far.trials,
        successes=far.events,
        bits=float(np.log2(checks / far.rate)) if far.events else None,
        list_size=checks if far.events else None,
        assumed_correlation=None,
        estimated_bits=None,
        guessed_bits=0,
    )


def log2_cost(log2_places: Reals, attempts: int, *, least: int = 1) -> float | None:
    """log₂ of the checks for each success, at the best cut-off of the list.

    `log2_places` are the secret's in the attempts where it is known; all others fail. With
    `least` above 1, cut-offs need that many successes, and the one at the cut-off is not counted,
    which takes away the bias of choosing it.
    """
    ordered = np.sort(log2_places)
    successes = np.arange(1, len(ordered) + 1)
    if len(ordered) < least:
        return None
    with np.errstate(divide="ignore"):
        wasted = ordered + np.log2(attempts - successes)
        spent = np.logaddexp2(np.logaddexp2.accumulate(ordered), wasted)
        costs = spent - np.log2(successes - (least > 1))
    return float(costs[least - 1 :].min())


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
        estimate = log2_cost(tries.ranks[:, level], tries.attempts, least=_LEAST_RANKS)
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
    edge = min(correlation for correlation, _ in experiment.lock.attempts)
    return [share * edge for share in _NOISE_LEVELS]


def _attack_with_samples(experiment: Experiment, row: int) -> list[_Tries]:
    lock, trials, most = experiment.lock, experiment.trials, experiment.effort.attempts
    rng = experiment.rng(Stream.SAMPLES, row)
    record = seal(lock, trials.enrolled[row], rng)
    others = rng.permutation(np.flatnonzero(trials.identities != trials.identities[row]))[:most]
    drawn = experiment.models[experiment.folds[row]].draw(len(others), rng) * lock.strengths
    pools = (trials.predicted[others], with_length(drawn, len(lock.strengths) ** 0.5))
    return [_try_closest(experiment, record, trials.enrolled[row], pool) for pool in pools]


def _try_closest(experiment: Experiment, record: Sealed, enrolled: Reals, pool: Reals) -> _Tries:
    """Only attempts near the enrolled vector can succeed, so only those cost us any work."""
    lock, code, sizes = experiment.lock, experiment.lock.code, experiment.effort.list_sizes
    closest = np.argsort(-(pool @ enrolled), kind="stable")[: experiment.effort.closest]
    likelihoods = code.used_symbols * np.array(
        [
            [lock.likelihoods(record.helper, probe, level) for level in _correlations(experiment)]
            for probe in lock.turned(pool[closest], record.seed)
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
    return _Tries(len(pool), int(worth.any(axis=(1, 2)).sum()), places, ranks)
