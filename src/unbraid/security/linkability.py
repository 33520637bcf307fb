"""Whether two records can be told to be one person's: D_sys of Gomez-Barrero et al. (2018)."""

from dataclasses import dataclass

import numpy as np

from unbraid.coding.modulation import CELLS
from unbraid.security.experiment import Experiment, Stream
from unbraid.security.trials import enrol
from unbraid.support.arrays import Indices, Reals, with_length

LINKABLE_EXCESS = 0.1

_IDENTITIES, _RECORDS_EACH = 150, 8
_SHUFFLES = 20


@dataclass(frozen=True)
class Statistic:
    name: str
    description: str
    d_sys: float
    shuffled: float


@dataclass(frozen=True)
class Linkability:
    """The worst statistic's D_sys, from 0 (unlinkable) to 1, and its value for shuffled owners."""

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
    victims = experiment.victims[:_IDENTITIES]
    traces = experiment.run(_traces, victims.tolist(), "Linking records")
    owners = np.repeat(np.arange(len(victims)), _RECORDS_EACH)
    first, second = np.triu_indices(len(owners), 1)
    mated = owners[first] == owners[second]
    rng = experiment.rng(Stream.LINKING)
    statistics = []
    for index, (name, description) in enumerate(_STATISTICS.items()):
        vectors = with_length(np.concatenate([trace[index] for trace in traces]), 1.0)
        scores = vectors @ vectors.T
        non_mated = np.sort(scores[first[~mated], second[~mated]])
        orders = [np.arange(len(owners))] + [rng.permutation(len(owners)) for _ in range(_SHUFFLES)]
        real, *shuffled = (
            d_sys(scores[order[first[mated]], order[second[mated]]], non_mated) for order in orders
        )
        statistics.append(Statistic(name, description, real, float(np.mean(shuffled))))
    worst = max(statistics, key=lambda statistic: statistic.d_sys)
    linkable = worst.d_sys - worst.shuffled > LINKABLE_EXCESS
    return Linkability(worst.d_sys, worst.shuffled, linkable, tuple(statistics), int(mated.sum()))


def d_sys(mated: Reals, sorted_non_mated: Reals) -> float:
    """∫ p(s | mated) · max(0, (LR − 1) / (LR + 1)) ds, on bins with equally many mated scores."""
    bins = int(np.clip(len(mated) ** (1 / 3), 2, 50))
    edges = np.quantile(mated, np.linspace(0, 1, bins + 1))
    own, other = _shares(np.sort(mated), edges), _shares(sorted_non_mated, edges)
    return float((own * np.maximum(own - other, 0) / np.maximum(own + other, 1e-300)).sum())


def _shares(ordered: Reals, edges: Reals) -> Reals:
    below: Indices = np.searchsorted(ordered, edges, side="right")
    below[0] = np.searchsorted(ordered, edges[0])
    return np.diff(below) / len(ordered)


def _traces(experiment: Experiment, row: int) -> tuple[Reals, Reals]:
    """What each of one identity's records shows of it, to a thief who knows the salts."""
    codec, trials = experiment.codec, experiment.trials
    rng = experiment.rng(Stream.LINKING, 1, row)
    own = np.flatnonzero(trials.identities == trials.identities[row])
    phases, estimates = [], []
    for start in np.arange(_RECORDS_EACH) * len(own) // _RECORDS_EACH:
        record = enrol(codec, trials.enrolled[own[start]], rng)
        angles = 2 * np.pi / CELLS * record.helper * 2.0**codec.code.used_bits
        phases.append(np.concatenate([np.cos(angles), np.sin(angles)]))
        estimate = codec.modem.expected(record.helper, codec.code.used_symbols)
        estimates.append(codec.rotated(estimate, record.seed, inverse=True))
    return np.array(phases), np.array(estimates)
