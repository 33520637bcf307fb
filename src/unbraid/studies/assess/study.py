"""What a scheme really does for people that it was not calibrated on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from unbraid.binding.codec import Codec
from unbraid.binding.limits import MAX_KEY_BITS, MIN_KEY_BITS
from unbraid.binding.scheme import Scheme
from unbraid.calibration.baselines import Baseline, measure_baselines
from unbraid.calibration.lengths import lengths_around
from unbraid.calibration.testbed import Testbed, make_testbed
from unbraid.security.attacks.cost import Attack, cheapest
from unbraid.security.attacks.gallery import DEFAULT_GALLERY
from unbraid.security.attacks.guessing import attacks
from unbraid.security.attacks.no_sample import no_sample_trials
from unbraid.security.attacks.several_records import SeveralRecords, several_records
from unbraid.security.error_rates import ErrorRates, error_rates
from unbraid.security.experiment import EFFORTS, LEAST_PERSONS, Experiment
from unbraid.security.leakage import Leakage, leakage
from unbraid.security.linkability import Linkability, linkability
from unbraid.security.tradeoff import Tradeoff, tradeoff
from unbraid.studies.audit.warnings import MIN_TRUSTED_IDENTITIES
from unbraid.studies.result import Result, report_module
from unbraid.support.checks import as_seed, whole_number
from unbraid.support.errors import InputError, option, warn_of
from unbraid.support.text import counted

if TYPE_CHECKING:
    import pandas as pd

_MOST_KEY_LENGTHS = 16


class TooFewIdentities(InputError):
    """There is not enough data to assess at all."""


@dataclass(frozen=True, eq=False)
class Assessment(Result):
    """`security_bits` is log₂ of the key checks that the cheapest attack found takes, capped at
    the key length. It is an upper bound on security. `cheapest_attack` names that attack, if one
    beat trying every secret, and `estimated` tells that the figure comes from ranks or is
    `extrapolated` from a model. `observed_bits` is the least cost at which a record really opened,
    if one did. The people tested could never show more than `showable_bits`.

    `frr` and `far` are at the scheme's own key length. No figure assumes a device key.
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
    extrapolated: bool
    observed_bits: float | None
    showable_bits: float
    several_records: SeveralRecords
    baselines: tuple[Baseline, ...]
    probe_samples: int
    across_sessions: bool

    def gate_failures(self, min_bits: float) -> list[str]:
        """Why this assessment does not show `min_bits` of security; empty if nothing says so."""
        failures = []
        if not self.security_bits >= min_bits:
            failures.append(
                f"the cheapest attack takes 2^{self.security_bits:.2f} key checks, fewer than "
                f"2^{min_bits:g}."
            )
        if self.n_enrolled_persons < MIN_TRUSTED_IDENTITIES:
            failures.append(
                f"{counted(self.n_enrolled_persons, 'person')} could be enrolled, and a gate needs "
                f"{MIN_TRUSTED_IDENTITIES}."
            )
        if self.on_calibration_data:
            failures.append("the scheme was calibrated on this very data.")
        return failures

    def to_csv(self) -> str:
        """Error rates, attacks and baselines, one a line under a first column `table`."""
        return str(report_module("assessment").csv(self))

    def to_latex(self) -> str:
        """The report's tables, as LaTeX that needs no package."""
        return str(report_module("assessment").latex(self))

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
    probe_samples: int | None = None,
    gallery: int = DEFAULT_GALLERY,
    baselines: bool = False,
    sessions: Any = None,
    enroll_session: Any = None,
    split: Any = None,
    scheduler: str | None = None,
    random_state: int = 0,
) -> Assessment:
    """Enrol, verify and attack on identities that the scheme was not calibrated on.

    `X`, `labels` and `groups` are as in `Scheme.fit`: pictures, if `scheme` has an extractor.
    Each identity is enrolled from its first samples and probed with the rest, `probe_samples` at
    a time. Persons whose rows the scheme was calibrated on are left out, so after `hold_out` give
    the same data. `sessions`, `enroll_session` and `split` are as in `audit`.
    `gallery` is how many samples a well-stocked thief has. `baselines` adds the paper's plain
    scheme and a fuzzy commitment, at the same FRR. `random_state` seeds all trials.
    `key_lengths` are other lengths at which to measure error rates. `effort` is "quick",
    "standard" or "full"; the last tries all impostor pairs, up to a million. `scheduler` is a
    Dask address, and does not change the result.
    """
    if not isinstance(effort, str) or effort not in EFFORTS:
        raise InputError(f"effort must be one of {', '.join(EFFORTS)}, not {effort!r}.")
    seed = as_seed(random_state)
    gallery = whole_number("gallery", gallery, 100, 10**12)
    testbed = make_testbed(
        scheme,
        X,
        labels,
        groups=groups,
        sessions=sessions,
        split=split,
        enroll_session=enroll_session,
        probe_samples=probe_samples,
        seed=seed,
    )
    codecs, notes = _codecs(testbed, key_lengths, EFFORTS[effort].key_lengths)
    trials, seen = testbed.trials, testbed.on_calibration_data
    identities, persons, plan = trials.identities, trials.persons, trials.plan
    enrolled_persons = len(np.unique(persons[trials.records]))
    if enrolled_persons < LEAST_PERSONS:
        raise TooFewIdentities(
            f"Assessment needs at least {LEAST_PERSONS} new persons with a sample to spare after "
            f"enrolment, and better hundreds; it has {enrolled_persons}."
        )
    experiment = Experiment.prepare(testbed.codec, trials, EFFORTS[effort], seed, scheduler)
    rates = [error_rates(experiment, codec) for codec in codecs]
    own = next(row for row in rates if row.key_bits == scheme.key_bits)
    no_sample = no_sample_trials(experiment)
    tried = attacks(experiment, no_sample, own, gallery)
    bits, attack, estimated = cheapest(tried, scheme.key_bits)
    leaks, links = leakage(experiment, no_sample), linkability(experiment)
    others: tuple[Baseline, ...] = ()
    if baselines:
        others = measure_baselines(
            testbed, own.frr.rate, scheme.gamma, EFFORTS[effort], seed, gallery
        )
    wanted = scheme.enroll_samples, probe_samples or scheme.probe_samples
    notes += [*testbed.notes, *_doubts(testbed, enrolled_persons, wanted, leaks, links)]
    impostor_pairs = int(
        (len(identities) - np.bincount(identities)[identities[trials.records]]).sum()
    )
    return Assessment(
        security_bits=bits,
        cheapest_attack=None if attack is None else attack.name,
        extrapolated=bool(attack and attack.extrapolated),
        observed_bits=min((each.bits for each in tried if each.bits is not None), default=None),
        showable_bits=float(np.log2(impostor_pairs)),
        several_records=several_records(experiment),
        baselines=others,
        probe_samples=plan.probe_samples,
        across_sessions=trials.spans_sessions,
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
        enroll_samples=plan.samples,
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


def _doubts(
    testbed: Testbed, persons: int, wanted: tuple[int, int], leaks: Leakage, links: Linkability
) -> Iterator[str]:
    plan = testbed.trials.plan
    if testbed.on_calibration_data:
        yield (
            "The scheme was calibrated on this very data, so every figure is too good. Assess on "
            f"other people, or calibrate with {option('hold_out')}."
        )
    if persons < MIN_TRUSTED_IDENTITIES:
        yield (
            f"With {counted(persons, 'person')} enrolled, rare look-alikes go unseen and the "
            "figures are rough."
        )
    if (plan.samples, plan.probe_samples) != wanted:
        lack = testbed.trials.owners.lack(*wanted)
        yield (
            f"Too few identities have {lack}, so each was enrolled "
            f"from {plan.samples} and probed with {plan.probe_samples} at a time."
        )
    if leaks.fires:
        yield (
            "The helper data leaks the symbols. Calibrate with whitening, a narrower width or more "
            "identities, and on data from the same sensor and network as this."
        )
    if links.linkable:
        yield "Two records of one person can be linked. Use a device key, and keep the rotation."
