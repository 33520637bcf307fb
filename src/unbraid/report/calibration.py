"""The report of `unbraid calibrate`."""

from types import SimpleNamespace

from unbraid.calibration.strangers import ClosePair
from unbraid.report.intervals import bits_within, percent, share_within
from unbraid.report.page import Axes, Chart, Fact, Page, Section, Table
from unbraid.report.sensor import sensor_section
from unbraid.report.wording import people_text
from unbraid.studies.calibration import Calibration
from unbraid.support.text import counted

_TITLE = "Calibration"


def page(result: Calibration) -> Page:
    sensor = []
    if result.sensor is not None and (examples := result.examples) is not None:
        sensor.append(sensor_section(result.sensor, examples))
    sections = sensor
    found = SimpleNamespace(**result.to_dict())
    if (parts := result.seen.parts) is not None:
        strangers = _strangers(result.seen.closest, parts.codec.edge)
        sections = [_lengths(result, found), strangers, _scheme(found), *sensor]
    if result.failure is not None:
        verdict = "Calibration failed, so there is no scheme."
        return Page(_TITLE, verdict, Section(""), sections, result.warnings, cause=result.failure)

    protected = bits_within(found.protected_bits, found.protected_bits_interval, " bits")
    frr = share_within(found.frr, found.frr_interval)
    verdict = (
        f"The {found.key_bits}-bit key protects an estimated {protected}, and is expected "
        f"to reject {frr} of genuine attempts (the FRR). Brackets hold 95% intervals."
    )
    captures = f"{found.enroll_samples} to enrol, and {found.probe_samples} to verify"
    refused = (
        f"{percent(found.failure_to_enrol)} of enrolments and "
        f"{percent(found.failure_to_acquire)} of captures"
    )
    facts = [
        Fact("Captures", captures),
        Fact("Refused", refused, "counted in the FRR"),
        Fact("Learnt from", people_text(found.n_identities, found.n_persons)),
    ]
    if sensor:
        settled = ", ".join(f"{fact.name.lower()} {fact.value}" for fact in sensor[0].facts)
        facts.insert(0, Fact("Sensor", settled, "check this in the HTML report"))
    others = "the same data, for those kept back" if found.n_reserved_samples else "other people"
    advice = f"Next, run `unbraid assess` on {others}."
    summary = Section("", facts, sections[0].tables)
    return Page(_TITLE, verdict, summary, sections, result.warnings, advice)


def _lengths(result: Calibration, found: SimpleNamespace) -> Section:
    remarks = {found.feasible_key_bits: " (longest feasible)", found.key_bits: " (this scheme)"}
    rows = [
        [
            f"{bits} bits{remarks.get(bits, '')}",
            bits_within(protection.bits, protection.interval),
            f"{result.scheme.expected_frr[bits]:.1%}",
        ]
        for bits, protection in result.protections.items()
    ]

    def plot(axes: Axes) -> None:
        axes.plot(found.key_lengths, [100 * frr for frr in found.expected_frr], "o-")
        axes.axhline(100 * found.max_frr, color="grey", linestyle=":", label="target")
        axes.axvline(found.key_bits, color="grey", linestyle="--", label="this scheme")
        axes.set(xlabel="Key length (bits)", ylabel="False rejects (%)")

    reached = "" if found.feasible_key_bits else "no key length reaches it"
    facts = [Fact("Acceptable FRR", percent(found.max_frr), reached)]
    if found.within_session_frr is not None:
        facts.append(Fact("FRR within a session", f"{found.within_session_frr:.1%}"))
    if found.across_sessions:
        facts.append(Fact("FRR across sessions", f"{found.frr:.1%}"))
    facts += [
        Fact("Failure to enrol", percent(found.failure_to_enrol), "counted in the FRR"),
        Fact("Failure to acquire", percent(found.failure_to_acquire), "counted in the FRR"),
    ]
    return Section(
        "Key length",
        facts,
        [Table("", ["Key", "Protected bits", "Expected FRR"], rows)],
        [Chart.of_lines("key-length", "Expected false rejections by key length.", plot)],
        f"From real enrolment and verification of {counted(found.n_probes, 'genuine probe')}, each "
        "under a model fitted without its person. Protected bits are extrapolated from how alike "
        "strangers are, and are an upper bound.",
    )


def _strangers(closest: list[ClosePair], edge: float) -> Section:
    rows = [[x.identity, x.stranger, x.sample, f"{x.correlation:.2f}"] for x in closest]
    return Section(
        "Closest strangers",
        tables=[Table("", ["Record of", "Stranger", "Sample", "Correlation"], rows)],
        text=f"A record opens from a correlation of about {edge:.2f}.",
    )


def _scheme(found: SimpleNamespace) -> Section:
    width_note = (
        found.width_limit if found.width <= found.safe_width else f"{found.safe_width} is safe"
    )
    people = people_text(found.n_identities, found.n_persons)
    facts = [
        Fact("Data", f"{found.n_samples:,} × {found.n_features:,}", people),
        Fact("Width", str(found.width), width_note),
        Fact("Evenness", f"{found.evenness:.2f}", "of strangers' features; 1 is white"),
        Fact("Opened with no sample", *_rehearsal(found)),
        Fact(
            "Modulation",
            f"{found.psk_order}-PSK, γ = {found.gamma:g}",
            "rotated for each record" if found.rotate else "not rotated",
        ),
        Fact("Enrol from", counted(found.enroll_samples, "sample")),
        Fact("Verify with", counted(found.probe_samples, "sample")),
    ]
    if found.fingerprint:
        facts.append(Fact("Fingerprint", found.fingerprint[:12]))
    if found.extractor:
        facts.append(Fact("Extractor", found.extractor))
    if found.traits:
        facts.append(Fact("Traits", ", ".join(found.traits)))
    if any(found.transforms):
        facts.append(Fact("Transform", ", ".join(name or "none" for name in found.transforms)))
    if reserved := found.n_reserved_samples:
        facts.append(Fact("Kept back", counted(reserved, "sample"), "give `assess` the same data"))
    return Section("Scheme", facts)


def _rehearsal(found: SimpleNamespace) -> tuple[str, str]:
    if not found.rehearsal_conclusive:
        return "not known", "too few persons to tell" if found.blind_records else "`assess` tells"
    return (
        f"{found.blind_openings} of {found.blind_records}",
        f"in a rehearsal; symbols guessed {100 * found.blind_prediction_excess:+.1f} "
        f"points from chance",
    )
