"""What a scheme really does for people that it was not calibrated on."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from unbraid.binding.codec import Codec
from unbraid.binding.limits import MAX_KEY_BITS, MIN_KEY_BITS
from unbraid.binding.scheme import Scheme
from unbraid.calibration.search import lengths_around
from unbraid.calibration.testbed import Testbed, make_testbed
from unbraid.security.attacks.guessing import Attack, attacks
from unbraid.security.attacks.no_sample import no_sample_trials
from unbraid.security.error_rates import ErrorRates, error_rates
from unbraid.security.experiment import EFFORTS, Experiment
from unbraid.security.leakage import Leakage, leakage
from unbraid.security.linkability import Linkability, linkability
from unbraid.security.tradeoff import Tradeoff, tradeoff
from unbraid.studies.audit.warnings import MIN_TRUSTED_IDENTITIES
from unbraid.studies.result import Result
from unbraid.support.checks import as_seed, whole_number
from unbraid.support.errors import InputError, warn_of
from unbraid.support.text import counted

if TYPE_CHECKING:
    import pandas as pd

_MOST_KEY_LENGTHS = 16
_LEAST_PERSONS = 3


class TooFewIdentities(InputError):
    """There is not enough data to assess at all."""


@dataclass(frozen=True, eq=False)
class Assessment(Result):
    """`security_bits` is log₂ of the key checks that the cheapest attack found takes, capped at
    the key length. It is an upper bound on security. `cheapest_attack` names that attack, if one
    beat trying every secret, and `estimated` tells that the figure comes from ranks.

    `frr` and `far` are at the scheme's own key length.
    """

    kind: ClassVar[str] = "assessment"

    security_bits: float
    cheapest_attack: str | None
    estimated: bool
    key_bits: int
    frr: float
    far: float
    error_rates: tuple[ErrorRates, ...]
    attacks: tuple[Attack, ...]
    leakage: Leakage
    linkability: Linkability
    tradeoff: Tradeoff
    fingerprint: str
    width: int
    gamma: float
    rotate: bool
    enroll_samples: int
    n_samples: int
    n_identities: int
    n_persons: int
    n_enrolled_persons: int
    on_calibration_data: bool
    effort: str
    random_state: int
    warnings: tuple[str, ...]

    def gate_failures(self, min_bits: float) -> list[str]:
        """Why this assessment does not show `min_bits` of security; empty if nothing says so."""
        failures = {
            f"the cheapest attack takes 2^{self.security_bits:.2f} key checks, fewer than "
            f"2^{min_bits:g}.": not self.security_bits >= min_bits,
            f"{counted(self.n_enrolled_persons, 'person')} could be enrolled, and a gate needs "
            f"{MIN_TRUSTED_IDENTITIES}.": self.n_enrolled_persons < MIN_TRUSTED_IDENTITIES,
            "the scheme was calibrated on this very data.": self.on_calibration_data,
        }
        return [failure for failure, applies in failures.items() if applies]

    def _figures(self) -> dict[str, Any]:
        return {f.name: getattr(self, f.name) for f in fields(self) if f.name != "warnings"}

    def to_frame(self) -> "pd.DataFrame":
        """One row a key length."""
        import pandas as pd

        rows = [
            (row.key_bits, row.frr.rate, *row.frr.interval, row.far.rate, *row.far.interval)
            for row in self.error_rates
        ]
        columns = ["key_bits", "frr", "frr_low", "frr_high", "far", "far_low", "far_high"]
        return pd.DataFrame(rows, columns=columns).set_index("key_bits")


def assess(
    scheme: Scheme,
    X: Any,
    labels: Any = None,
    *,
    groups: Any = None,
    key_lengths: Sequence[int] | None = None,
    effort: str = "standard",
    scheduler: str | None = None,
    random_state: int = 0,
) -> Assessment:
    """Enrol, verify and attack on identities that the scheme was not calibrated on.

    Each identity is enrolled from its first samples and probed with the rest. Persons whose
    rows the scheme was calibrated on are left out, so after `hold_out` give the same data.
    `key_lengths` are other lengths at which to measure error rates. `effort` is "quick",
    "standard" or "full"; the last tries all impostor pairs, up to a million. `scheduler` is a
    Dask address, and does not change the result.
    """
    if not isinstance(effort, str) or effort not in EFFORTS:
        raise InputError(f"effort must be one of {', '.join(EFFORTS)}, not {effort!r}.")
    seed = as_seed(random_state)
    testbed = make_testbed(scheme, X, labels, groups, seed)
    codecs, notes = _codecs(testbed, key_lengths, EFFORTS[effort].key_lengths)
    trials, seen = testbed.trials, testbed.on_calibration_data
    identities, persons, samples = trials.identities, trials.persons, trials.samples
    enrolled_persons = len(np.unique(persons[trials.records]))
    if enrolled_persons < _LEAST_PERSONS:
        raise TooFewIdentities(
            f"Assessment needs at least {_LEAST_PERSONS} new persons with a sample to spare after "
            f"enrolment, and better hundreds; it has {enrolled_persons}."
        )
    experiment = Experiment.prepare(testbed.codec, trials, EFFORTS[effort], seed, scheduler)
    rates = error_rates(experiment, codecs)
    own = next(row for row in rates if row.key_bits == scheme.key_bits)
    no_sample = no_sample_trials(experiment)
    tried = attacks(experiment, no_sample, own)
    bits, cheapest, estimated = _cheapest(tried, scheme.key_bits)
    leaks, links = leakage(experiment, no_sample), linkability(experiment)
    doubts = {
        "The scheme was calibrated on this very data, so every figure is too good. Assess on "
        "other people, or calibrate with --hold-out.": seen,
        f"With {counted(enrolled_persons, 'person')} enrolled, rare look-alikes go unseen and "
        "the figures are rough.": enrolled_persons < MIN_TRUSTED_IDENTITIES,
        f"Too few identities have more than {scheme.enroll_samples} samples, so each was enrolled "
        f"from {samples}.": samples < scheme.enroll_samples,
        "The helper data leaks the symbols. Calibrate with whitening, a narrower width or more "
        "identities, and on data from the same sensor and network as this.": leaks.fires,
        "Two records of one person can be linked. Use the rotation and a larger γ.": links.linkable,
    }
    notes += [*testbed.notes, *(doubt for doubt, applies in doubts.items() if applies)]
    return Assessment(
        security_bits=bits,
        cheapest_attack=cheapest,
        estimated=estimated,
        key_bits=scheme.key_bits,
        frr=own.frr.rate,
        far=own.far.rate,
        error_rates=tuple(rates),
        attacks=tuple(tried),
        leakage=leaks,
        linkability=links,
        tradeoff=tradeoff(testbed.codec, testbed.features, testbed.whitened),
        fingerprint=scheme.fingerprint.hex(),
        width=scheme.width,
        gamma=scheme.gamma,
        rotate=testbed.codec.rotate,
        enroll_samples=samples,
        n_samples=len(identities),
        n_identities=int(identities.max()) + 1,
        n_persons=int(persons.max()) + 1,
        n_enrolled_persons=enrolled_persons,
        on_calibration_data=seen,
        effort=effort,
        random_state=seed,
        warnings=warn_of(notes),
    )


def _codecs(
    testbed: Testbed, asked: Sequence[int] | None, count: int
) -> tuple[list[Codec], list[str]]:
    """The scheme's codec, and the codecs that calibration would have made for other lengths."""
    own = testbed.codec
    if asked is not None and not np.iterable(asked):
        raise InputError(f"key_lengths must be a list of whole numbers, not {asked!r}.")
    lengths = lengths_around(own.code.secret_bits, count=count) if asked is None else list(asked)
    if len(lengths) > _MOST_KEY_LENGTHS:
        raise InputError(f"Give up to {_MOST_KEY_LENGTHS} key lengths, not {len(lengths):,}.")
    lengths = [whole_number("A key length", bits, MIN_KEY_BITS, MAX_KEY_BITS) for bits in lengths]
    codecs, notes = [own], []
    for bits in sorted(set(lengths) - {own.code.secret_bits}):
        if codec := testbed.redesign(bits):
            codecs.append(codec)
        elif asked is not None:
            notes.append(f"{len(own.strengths)} coefficients cannot hold {bits} bits.")
    return sorted(codecs, key=lambda codec: codec.code.secret_bits), notes


def _cheapest(tried: Sequence[Attack], key_bits: int) -> tuple[float, str | None, bool]:
    costs: list[tuple[float, str | None, bool]] = [(float(key_bits), None, False)]
    for attack in tried:
        for bits, estimated in ((attack.bits, False), (attack.estimated_bits, True)):
            if bits is not None:
                costs.append((bits, attack.name, estimated))
    return min(costs, key=lambda cost: cost[0])
