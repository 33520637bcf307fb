"""What calibration measured, on persons left out of each fit, and what it warns of."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from unbraid.binding.codec import Codec
from unbraid.calibration.learners.embeddings.rehearsal import Rehearsal
from unbraid.calibration.learners.embeddings.whitening import dependence_bits
from unbraid.calibration.lengths import KeyLengths, lengths_around
from unbraid.calibration.settings import Settings
from unbraid.calibration.width import FEW_PERSONS, Width
from unbraid.security.attacks.covariance import covariance_cost
from unbraid.security.trials import Owners
from unbraid.support.progress import track

ADVISED_KEY_BITS = 64

_THIEF_RECORDS = 24


@dataclass(frozen=True)
class Findings:
    """The scheme file keeps it. Its names are released keys of the JSON report.

    The three `blind_` figures are the rehearsal's, of the attack with no sample.
    """

    n_samples: int
    n_identities: int
    n_persons: int
    whitened: bool
    safe_width: int
    width_limit: str
    evenness: float
    dependence_bits: float
    known_covariance_bits: float
    max_frr: float
    feasible_key_bits: int
    key_lengths: tuple[int, ...]
    expected_frr: tuple[float, ...]
    across_sessions: bool
    within_session_frr: float | None
    n_probes: int
    blind_records: int
    blind_openings: int
    blind_prediction_excess: float
    rehearsal_conclusive: bool
    n_reserved_samples: int = 0
    warnings: tuple[str, ...] = ()


def findings_of(
    lengths: KeyLengths,
    codec: Codec,
    width: Width,
    check: Rehearsal,
    owners: Owners,
    settings: Settings,
) -> Findings:
    bits, persons = codec.code.secret_bits, int(owners.persons.max()) + 1
    shown = lengths_around(bits, lengths.longest(), count=6, span=lengths.lengths)
    rng = np.random.default_rng(settings.random_state)
    findings = Findings(
        n_samples=len(owners.persons),
        n_identities=int(owners.identities.max()) + 1,
        n_persons=persons,
        whitened=bool(settings.whiten),
        safe_width=width.safe,
        width_limit=width.limit,
        evenness=width.evenness,
        dependence_bits=dependence_bits(len(codec.strengths), width.evenness),
        known_covariance_bits=min(
            covariance_cost(codec, width.evenness, rng, _THIEF_RECORDS), bits
        ),
        max_frr=settings.max_frr,
        feasible_key_bits=lengths.longest(),
        key_lengths=tuple(shown),
        expected_frr=tuple(lengths.frr(length) for length in track(shown, "Trying key lengths")),
        across_sessions=lengths.trials.spans_sessions,
        within_session_frr=lengths.within_session_frr(bits),
        n_probes=lengths.n_probes,
        blind_records=check.records,
        blind_openings=check.openings,
        blind_prediction_excess=check.excess,
        rehearsal_conclusive=check.records > 0 and (persons >= FEW_PERSONS or not check.passed),
    )
    return replace(findings, warnings=tuple(_warnings(findings, lengths, codec, check, settings)))


def _warnings(
    findings: Findings, lengths: KeyLengths, codec: Codec, check: Rehearsal, settings: Settings
) -> Iterator[str]:
    bits, width, plan = codec.code.secret_bits, len(codec.strengths), lengths.trials.plan
    frr = lengths.frr(bits)
    if not check.passed:
        yield (
            f"This scheme is unsafe: with no sample at all, {check.openings} of {check.records} "
            f"trial records opened, and symbols were guessed {100 * check.excess:.1f} points above "
            "chance. Let calibration whiten and choose the width."
        )
    if width > findings.safe_width:
        yield (
            f"The width {width} is past the safe width of {findings.safe_width}. It may "
            f"reject fewer "
            "genuine probes, and protect less."
        )
    if frr > settings.max_frr:
        advice = lengths.advice()
        yield f"The {bits}-bit key is expected to reject {frr:.1%} of genuine probes. {advice}"
    if bits < ADVISED_KEY_BITS:
        yield (
            f"The {bits}-bit key is below {ADVISED_KEY_BITS} bits, so whoever steals a record can "
            "try every secret. Add a device key or a passphrase, or fuse traits."
        )
    if findings.known_covariance_bits < bits / 2:
        yield (
            "Whitening leaves so much dependence that a thief with many people's samples may need "
            f"only 2^{findings.known_covariance_bits:.0f} key checks. Calibrate on more "
            "identities, or add a device key."
        )
    if not settings.rotate:
        yield "Without the rotation, two records of one person are easy to link."
    elif settings.gamma < 0.2:
        yield (
            f"At γ = {settings.gamma:g}, below 0.2, two records of one person can be linked even "
            "when rotated."
        )
    if (plan.samples, plan.probe_samples) != (settings.enroll_samples, settings.probe_samples):
        lack = lengths.trials.owners.lack(settings.enroll_samples, settings.probe_samples)
        yield (
            f"Too few identities have {lack}, so the rates are for enrolment from "
            f"{plan.samples} and probes of "
            f"{plan.probe_samples}, and pessimistic."
        )
    if findings.n_persons < FEW_PERSONS:
        yield (
            f"With only {findings.n_persons} persons, the expected rates are rough, and no "
            "rehearsal can show that records are safe. The width was chosen cautiously. Assess "
            "the scheme on other people, and use a device key."
        )
