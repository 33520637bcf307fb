"""What an attack on one record costs, counted in key checks.

An attempt lists likely secrets for one record, and the thief checks the first m of them. Its cost
is the checks spent for each record opened, at the best m. A better attack may always exist, so
the least cost found is an upper bound on security.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from unbraid.binding.limits import MAX_KEY_BITS
from unbraid.support.arrays import Reals

# One lucky rank says little of how often such luck comes.
LEAST_RANKS = 3
_RESAMPLES = 200


@dataclass(frozen=True)
class Attack:
    """One attack, at its best list size and noise level.

    Of its `attempts`, the `decoded` ones that lay closest to their records went to the real
    decoder, and the others count as failures. `bits` is log₂ of the checks for each success, or
    None without one. `estimated_bits` is the same for an ideal list of any length, from ranks.
    `guessed_bits` of the secret are found by trying all values; both costs include that.
    Neither is capped at the key length. An `extrapolated` attack was not run on anybody: its
    estimate comes from a model of the people tested. `interval` is the lesser cost's, at 95%.
    """

    name: str
    description: str
    uses_samples: bool
    identities: int
    attempts: int = 0
    decoded: int = 0
    successes: int = 0
    bits: float | None = None
    list_size: int | None = None
    assumed_correlation: float | None = None
    estimated_bits: float | None = None
    guessed_bits: int = 0
    extrapolated: bool = False
    interval: tuple[float, float] | None = None

    def within(self, key_bits: int) -> "Attack":
        """With its interval cut at the key length, or at its own cost if that is more.

        A resample with no success has no cost at all, and nobody need try more than every secret.
        """
        if self.interval is None:
            return self
        cost = min(bits for bits in (self.bits, self.estimated_bits) if bits is not None)
        low, high = np.minimum(self.interval, max(key_bits, cost)).tolist()
        return replace(self, interval=(low, high))


@dataclass(frozen=True)
class Protection:
    """The least cost of some attacks, at most the key length, with its 95% interval.

    `attack` is None if the cheapest way is to try every secret. An `estimated` cost was not seen.
    """

    bits: float
    interval: tuple[float, float]
    attack: Attack | None
    estimated: bool


def cheapest(tried: Sequence[Attack], key_bits: int) -> Protection:
    """Any attack may be the cheapest in truth, so each end of the interval is the least of all."""
    costs: list[tuple[float, Attack | None, bool]] = [(float(key_bits), None, False)]
    for attack in tried:
        for bits, estimated in ((attack.bits, False), (attack.estimated_bits, True)):
            if bits is not None:
                costs.append((bits, attack, estimated))
    bits, cheapest_attack, estimated = min(costs, key=lambda cost: cost[0])
    intervals = [attack.interval for attack in tried if attack.interval]
    low, high = np.min([(key_bits, key_bits), *intervals], axis=0).tolist()
    return Protection(bits, (min(low, bits), max(high, bits)), cheapest_attack, estimated)


@dataclass(frozen=True, eq=False)
class Cost:
    """Of one way to run an attack: the arguments of `log2_cost`, and the thief's settings.

    The `guessed` bits of the secret are found by trying all values, which adds to the cost.
    """

    log2_places: Reals
    attempts: int
    least: int
    guessed: int
    list_size: int | None = None
    correlation: float | None = None

    @cached_property
    def bits(self) -> float | None:
        bits = log2_cost(self.log2_places, self.attempts, least=self.least)
        return None if bits is None else bits + self.guessed

    def order(self) -> float:
        return np.inf if self.bits is None else self.bits

    def interval(self) -> tuple[float, float] | None:
        """At 95%, by drawing each attempt a Poisson number of times."""
        if self.bits is None:
            return None
        places, failures, costs = self.log2_places, self.attempts - len(self.log2_places), []
        for times in np.random.default_rng(0).poisson(size=(_RESAMPLES, len(places))):
            cost = log2_cost(np.repeat(places, times), failures + times.sum(), least=self.least)
            costs.append(MAX_KEY_BITS if cost is None else cost)
        low, high = np.quantile(costs, [0.025, 0.975]) + self.guessed
        return float(low), float(high)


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
    return max(0.0, float(costs[least - 1 :].min()))
