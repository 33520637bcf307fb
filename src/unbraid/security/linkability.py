"""Whether two records can be told to be one person's: D_sys of Gomez-Barrero et al. (2018)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from unbraid.binding.limits import MAX_FINEST_BITS
from unbraid.coding.modulation import CELLS
from unbraid.security.experiment import Experiment, Stream
from unbraid.security.trials import TrialRecord, enrol
from unbraid.support.arrays import Indices, Reals, Singles, with_length

LINKABLE_EXCESS = 0.1

_IDENTITIES, _RECORDS_EACH = 150, 8
# Each pair of their records is compared under thousands of guesses.
_GUESSED_IDENTITIES = 16
_SHUFFLES = 20


@dataclass(frozen=True)
class Curve:
    """In each bin between `edges` of a score s: the shares of mated and other pairs, and D(s)."""

    edges: tuple[float, ...]
    mated: tuple[float, ...]
    non_mated: tuple[float, ...]
    d: tuple[float, ...]

    @property
    def d_sys(self) -> float:
        """∫ p(s | mated) D(s) ds."""
        return float(np.dot(self.mated, self.d))


@dataclass(frozen=True)
class Statistic:
    name: str
    description: str
    d_sys: float
    shuffled: float
    curve: Curve


@dataclass(frozen=True)
class Linkability:
    """The worst statistic's D_sys, from 0 (unlinkable) to 1, and its value for shuffled owners."""

    statistic: str
    d_sys: float
    shuffled: float
    linkable: bool
    statistics: tuple[Statistic, ...]
    n_mated_pairs: int


_STATISTICS = {
    "phase": "mean of cos(P (z₁ − z₂))",
    "reconstruction": "correlation of the unrotated E[f | z]",
}


def linkability(experiment: Experiment) -> Linkability:
    """Each victim is enrolled several times, from runs of samples that may overlap."""
    victims = experiment.victims[:_IDENTITIES].tolist()
    traces = experiment.run(_traces, victims, "Linking records")
    rng, statistics = experiment.rng(Stream.LINKING), []
    for index, (name, description) in enumerate(_STATISTICS.items()):
        vectors = with_length(np.concatenate([trace[index] for trace in traces]), 1.0)
        statistics.append(_measured(name, description, vectors @ vectors.T, rng))
    if 0 < experiment.codec.code.level_bits[0] <= MAX_FINEST_BITS and experiment.codec.rotate:
        guessed = experiment.run(_guessed_traces, victims[:_GUESSED_IDENTITIES], "Linking records")
        records = np.concatenate(guessed)
        flat = records.reshape(-1, records.shape[2])
        scores = [(flat @ own.T).reshape(len(records), -1).max(axis=1) for own in records]
        description = "correlation at the best guesses of the finest levels"
        statistics.append(_measured("finest_guessed", description, np.array(scores), rng))
    worst = max(statistics, key=lambda statistic: statistic.d_sys - statistic.shuffled)
    linkable = worst.d_sys - worst.shuffled > LINKABLE_EXCESS
    mated = len(victims) * _RECORDS_EACH * (_RECORDS_EACH - 1) // 2
    return Linkability(worst.name, worst.d_sys, worst.shuffled, linkable, tuple(statistics), mated)


def _measured(name: str, description: str, scores: Reals, rng: np.random.Generator) -> Statistic:
    """D_sys of the scores of all pairs of records, its mean with owners shuffled, and D(s)."""
    first, second = np.triu_indices(len(scores), 1)
    mated = first // _RECORDS_EACH == second // _RECORDS_EACH
    non_mated = np.sort(scores[first[~mated], second[~mated]])
    orders = [np.arange(len(scores))] + [rng.permutation(len(scores)) for _ in range(_SHUFFLES)]
    real, *shuffled = (
        local_linkability(scores[order[first[mated]], order[second[mated]]], non_mated)
        for order in orders
    )
    by_chance = float(np.mean([each.d_sys for each in shuffled]))
    return Statistic(name, description, real.d_sys, by_chance, real)


def local_linkability(mated: Reals, sorted_non_mated: Reals) -> Curve:
    """D(s) = max(0, (LR − 1) / (LR + 1)), on bins with equally many mated scores."""
    bins = int(np.clip(len(mated) ** (1 / 3), 2, 50))
    edges = np.quantile(mated, np.linspace(0, 1, bins + 1))
    own, other = _shares(np.sort(mated), edges), _shares(sorted_non_mated, edges)
    local = np.maximum(own - other, 0) / np.maximum(own + other, 1e-300)
    return Curve(*(tuple(each.tolist()) for each in (edges, own, other, local)))


def _shares(ordered: Reals, edges: Reals) -> Reals:
    below: Indices = np.searchsorted(ordered, edges, side="right")
    below[0] = np.searchsorted(ordered, edges[0])
    return np.diff(below) / len(ordered)


def _records(experiment: Experiment, row: int) -> Iterator[TrialRecord]:
    trials, rng = experiment.trials, experiment.rng(Stream.LINKING, 1, row)
    for vector in trials.enrolled(trials.runs_of(row, _RECORDS_EACH)):
        yield enrol(experiment.codec, vector, rng)


def _traces(experiment: Experiment, row: int) -> tuple[Reals, Reals]:
    """What each of one identity's records shows of it, to a thief who knows the salts."""
    codec, phases, estimates = experiment.codec, [], []
    for record in _records(experiment, row):
        angles = 2 * np.pi / CELLS * record.helper * 2.0**codec.code.used_bits
        phases.append(np.concatenate([np.cos(angles), np.sin(angles)]))
        estimate = codec.modem.expected(record.helper, codec.code.used_symbols)
        estimates.append(codec.rotated(estimate, record.seed, inverse=True))
    return np.array(phases), np.array(estimates)


def _guessed_traces(experiment: Experiment, row: int) -> Singles:
    """As (record, guess of its finest level, coordinate), of unit length."""
    codec = experiment.codec
    estimates = [
        codec.rotated(codec.guessed_vectors(record.helper), record.seed, inverse=True)
        for record in _records(experiment, row)
    ]
    return with_length(np.array(estimates), 1.0).astype(np.float32)
