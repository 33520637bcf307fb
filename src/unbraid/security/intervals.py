"""Confidence intervals for trials that share people, and so are not independent."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv, stdtrit

from unbraid.data.templates import encode
from unbraid.support.arrays import Indices, Mask, Reals

_TAIL = 0.025


@dataclass(frozen=True)
class Rate:
    """`events` in `trials`. In the `rate` and its 95% interval, every person weighs the same."""

    rate: float
    interval: tuple[float, float]
    events: int
    trials: int


def clustered_rate(
    events: Mask | Reals,
    persons: Indices,
    others: Indices | None = None,
    *,
    added_variance: float = 0.0,
    for_another_run: bool = False,
) -> Rate:
    """Clopper and Pearson's interval on the effective number of trials (Korn and Graubard).

    Each trial involves one of `persons`, or also one of `others`. With no events, or nothing
    else, the trials cannot show how alike they are, so each person or pair counts once.
    An event may be a chance that was estimated, with this `added_variance` in the rate. An interval
    `for_another_run` also allows for the luck of as many new people.
    """
    weights = person_weights(persons)
    if others is not None:
        weights = weights * person_weights(others)
    rate, count = min(float(np.average(events, weights=weights)), 1.0), len(events)
    residuals = (events - rate) * weights / weights.mean()
    units = persons
    if others is None:
        squares = _cluster_squares(residuals, persons)
    else:
        units = np.minimum(persons, others) * (max(persons.max(), others.max()) + 1)
        units = units + np.maximum(persons, others)
        # Two trials are correlated if they share a person; those that share both count once.
        either = _cluster_squares(np.tile(residuals, 2), np.concatenate([persons, others]))
        squares = either - _cluster_squares(residuals, units)
    effective = float(len(np.unique(units)))
    if 0 < rate < 1:
        effective = count * min(count * rate * (1 - rate) / max(squares, 1e-12), 1)
        effective *= (stdtrit(max(count - 1, 1), _TAIL) / _t_quantile(persons)) ** 2
        effective = 1 / (1 / effective + added_variance / (rate * (1 - rate)))
    if for_another_run:
        effective /= 2
    hits = rate * effective
    low = betaincinv(hits, effective - hits + 1, _TAIL) if rate > 0 else 0
    high = betaincinv(hits + 1, effective - hits, 1 - _TAIL) if rate < 1 else 1
    return Rate(rate, (float(low), float(high)), int(events.sum()), count)


def person_weights(persons: Indices) -> Reals:
    """A weight for each trial, with which every person counts the same."""
    return 1 / np.bincount(persons)[persons]


def clustered_mean(values: Reals, persons: Indices) -> tuple[float, tuple[float, float]]:
    """The mean and its 95% interval."""
    mean, clusters = float(values.mean()), len(np.unique(persons))
    squares = _cluster_squares(values - mean, persons) * clusters / max(clusters - 1, 1)
    margin = _t_quantile(persons) * squares**0.5 / len(values)
    return mean, (mean - margin, mean + margin)


def _cluster_squares(residuals: Reals, clusters: Indices) -> float:
    return float((np.bincount(encode(clusters), residuals) ** 2).sum())


def _t_quantile(persons: Indices) -> float:
    return float(stdtrit(max(len(np.unique(persons)) - 1, 1), 1 - _TAIL))
