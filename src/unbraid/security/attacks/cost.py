"""What an attack on one record costs, counted in key checks.

An attempt lists likely secrets for one record, and the thief checks the first m of them. Its cost
is the checks spent for each record opened, at the best m. A better attack may always exist, so
the least cost found is an upper bound on security.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unbraid.support.arrays import Reals

# One lucky rank says little of how often such luck comes.
LEAST_RANKS = 3


@dataclass(frozen=True)
class Attack:
    """One attack, at its best list size and noise level.

    Of its `attempts`, the `decoded` ones that lay closest to their records went to the real
    decoder, and the others count as failures. `bits` is log₂ of the checks for each success, or
    None without one. `estimated_bits` is the same for an ideal list of any length, from ranks.
    `guessed_bits` of the secret are found by trying all values; both costs include that.
    Neither is capped at the key length. An `extrapolated` attack was not run on anybody: its
    estimate comes from a model of the people tested, perhaps with a 95% `interval` over them.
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
    extrapolated: bool = False
    interval: tuple[float, float] | None = None


def extrapolated_attack(
    name: str,
    description: str,
    identities: int,
    bits: float,
    *,
    uses_samples: bool,
    interval: tuple[float, float] | None = None,
) -> Attack:
    nothing_run = 0, 0, 0, None, None, None
    return Attack(
        name, description, uses_samples, identities, *nothing_run, bits, 0, True, interval
    )


def cheapest(tried: Sequence[Attack], key_bits: int) -> tuple[float, Attack | None, bool]:
    """The least cost, the attack unless it is to try every secret, and whether it is
    an estimate.
    """
    costs: list[tuple[float, Attack | None, bool]] = [(float(key_bits), None, False)]
    for attack in tried:
        for bits, estimated in ((attack.bits, False), (attack.estimated_bits, True)):
            if bits is not None:
                costs.append((bits, attack, estimated))
    return min(costs, key=lambda cost: cost[0])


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
