"""What calibration measured, on persons left out of each fit, and what it warns of."""

from collections.abc import Iterator
from typing import Any

from unbraid.binding.codec import Codec
from unbraid.calibration.learners.base import Rehearsal
from unbraid.calibration.lengths import KeyLengths, lengths_around
from unbraid.calibration.samples import CaptureSet
from unbraid.calibration.settings import Settings
from unbraid.calibration.width import FEW_PERSONS, Width, dependence_bits
from unbraid.security.attacks.cost import Protection
from unbraid.security.error_rates import failure_rates
from unbraid.support.progress import track

ADVISED_KEY_BITS = 64

_SHOWN_LENGTHS, _LEAST_SHOWN_LENGTHS = 6, 4


Findings = dict[str, Any]


def findings_of(
    lengths: KeyLengths,
    codec: Codec,
    width: Width,
    check: Rehearsal,
    data: CaptureSet,
    costs: tuple[Protection, float],
    reserved: int,
    settings: Settings,
) -> Findings:
    """The scheme file keeps them, so they name no person and no file.

    Their names are released keys of the JSON report. The three `blind_` figures are the
    rehearsal's, of the attack with no sample. `costs` are those of `Strangers.protection`.
    """
    owners = data.selection.owners
    bits, persons = codec.code.secret_bits, int(owners.persons.max()) + 1
    count = lengths.trials.demands.affordable(_SHOWN_LENGTHS, _LEAST_SHOWN_LENGTHS)
    shown = lengths_around([bits, lengths.longest()], count, lengths.lengths)
    rates = [
        lengths.frr(length) if length == bits else lengths.rough_frr(length)
        for length in track(shown, "Trying key lengths")
    ]
    protection, covariance_bits = costs
    to_enrol, to_acquire = failure_rates(lengths.trials)
    findings = {
        "n_samples": len(owners.persons),
        "n_identities": int(owners.identities.max()) + 1,
        "n_persons": persons,
        "whitened": bool(settings.whiten),
        "safe_width": width.safe,
        "width_limit": width.limit,
        "evenness": width.evenness,
        "dependence_bits": dependence_bits(len(codec.strengths), width.evenness),
        "known_covariance_bits": covariance_bits,
        "protected_bits": protection.bits,
        "protected_bits_interval": protection.interval,
        "max_frr": settings.max_frr,
        "feasible_key_bits": lengths.longest(),
        "key_lengths": tuple(shown),
        "expected_frr": tuple(rates),
        "frr_interval": lengths.promised_frr(bits).interval,
        "failure_to_enrol": to_enrol.rate,
        "failure_to_acquire": to_acquire.rate,
        "n_refused": len(data.faults),
        "across_sessions": lengths.trials.spans_sessions,
        "within_session_frr": lengths.within_session_frr(codec),
        "n_probes": len(lengths.rows),
        "blind_records": check.records,
        "blind_openings": check.openings,
        "blind_prediction_excess": check.excess,
        "rehearsal_conclusive": check.records > 0 and (persons >= FEW_PERSONS or not check.passed),
        "n_reserved_samples": reserved,
    }
    return findings | {"warnings": tuple(_warnings(findings, lengths, codec, check, settings))}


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
    if width > findings["safe_width"]:
        yield (
            f"The width {width} is past the safe width of {findings['safe_width']}. It may reject "
            "fewer genuine probes, and protect less."
        )
    if frr > settings.max_frr:
        advice = lengths.advice()
        yield f"The {bits}-bit key is expected to reject {frr:.1%} of genuine probes. {advice}"
    if bits < ADVISED_KEY_BITS:
        yield (
            f"The {bits}-bit key is below {ADVISED_KEY_BITS} bits, so whoever steals a record can "
            "try every secret. Keep the device key apart from the records, or fuse traits."
        )
    if findings["known_covariance_bits"] < bits / 2:
        yield (
            "Whitening leaves so much dependence that a thief with many people's samples may need "
            f"only 2^{findings['known_covariance_bits']:.0f} key checks. Calibrate on more "
            "identities."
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
            f"Too few identities have {lack}, so the rates are for enrolment from {plan.samples} "
            f"and probes of {plan.probe_samples}, and pessimistic."
        )
    if findings["n_persons"] < FEW_PERSONS:
        yield (
            f"With only {findings['n_persons']} persons, the expected rates are rough, and no "
            "rehearsal can show that records are safe. The width was chosen cautiously. Assess "
            "the scheme on other people."
        )
