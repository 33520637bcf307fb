"""The report of `unbraid calibrate`."""

from types import SimpleNamespace
from typing import TYPE_CHECKING

from unbraid.report.intervals import bits_within, percent, share_within
from unbraid.report.page import Chart, Fact, Page, Section, Table
from unbraid.report.sensor import sensor_section
from unbraid.report.wording import (
    people_text,
)
from unbraid.support.text import counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from unbraid.studies.calibration import Calibration

_TITLE = "Calibration"


def page(result: "Calibration") -> Page:
    sensor = []
    if result.sensor is not None and (examples := result.examples) is not None:
        sensor.append(sensor_section(result.sensor, examples))
    sections = sensor
    if (parts := result.seen.parts) is not None:
        found = SimpleNamespace(**parts.findings)
        sections = [_lengths(result, found), _strangers(result), _scheme(result, found), *sensor]
    if result.failure is not None:
        verdict = "Calibration failed, so there is no scheme."
        return Page(_TITLE, verdict, Section(""), sections, result.warnings, cause=result.failure)

    scheme = result.scheme
    protected = bits_within(found.protected_bits, found.protected_bits_interval, " bits")
    frr = share_within(scheme.expected_frr[scheme.key_bits], found.frr_interval)
    verdict = (
        f"The {scheme.key_bits}-bit key protects an estimated {protected}, and is expected "
        f"to reject {frr} of genuine attempts (the FRR). Brackets hold 95% intervals."
    )
    captures = f"{scheme.enroll_samples} to enrol, and {scheme.probe_samples} to verify"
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


def _lengths(result: "Calibration", found: SimpleNamespace) -> Section:
    scheme = result.scheme
    remarks = {found.feasible_key_bits: " (longest feasible)", scheme.key_bits: " (this scheme)"}
    rows = [
        [
            f"{bits} bits{remarks.get(bits, '')}",
            bits_within(protection.bits, protection.interval),
            f"{scheme.expected_frr[bits]:.1%}",
        ]
        for bits, protection in result.protections.items()
    ]

    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        axes.plot(found.key_lengths, [100 * frr for frr in found.expected_frr], "o-")
        axes.axhline(100 * found.max_frr, color="grey", linestyle=":", label="target")
        axes.axvline(scheme.key_bits, color="grey", linestyle="--", label="this scheme")
        axes.set(xlabel="Key length (bits)", ylabel="False rejects (%)")
        axes.grid()
        axes.legend()

    reached = "" if found.feasible_key_bits else "no key length reaches it"
    facts = [Fact("Acceptable FRR", percent(found.max_frr), reached)]
    if found.within_session_frr is not None:
        facts.append(Fact("FRR within a session", f"{found.within_session_frr:.1%}"))
    if found.across_sessions:
        facts.append(Fact("FRR across sessions", f"{scheme.expected_frr[scheme.key_bits]:.1%}"))
    facts += [
        Fact("Failure to enrol", percent(found.failure_to_enrol), "counted in the FRR"),
        Fact("Failure to acquire", percent(found.failure_to_acquire), "counted in the FRR"),
    ]
    return Section(
        "Key length",
        facts,
        [Table("", ["Key", "Protected bits", "Expected FRR"], rows)],
        [Chart("key-length", "Expected false rejections by key length.", draw)],
        f"From real enrolment and verification of {counted(found.n_probes, 'genuine probe')}, each "
        "under a model fitted without its person. Protected bits are extrapolated from how alike "
        "strangers are, and are an upper bound.",
    )


def _strangers(result: "Calibration") -> Section:
    rows = [
        [pair.identity, pair.stranger, pair.sample, f"{pair.correlation:.2f}"]
        for pair in result.seen.closest
    ]
    assert result.seen.parts is not None
    return Section(
        "Closest strangers",
        tables=[Table("", ["Record of", "Stranger", "Sample", "Correlation"], rows)],
        text=f"A record opens from a correlation of about {result.seen.parts.codec.edge:.2f}.",
    )


def _scheme(result: "Calibration", found: SimpleNamespace) -> Section:
    figures = result.to_dict()
    width_note = (
        found.width_limit if figures["width"] <= found.safe_width else f"{found.safe_width} is safe"
    )
    facts = [
        Fact(
            "Data",
            f"{found.n_samples:,} × {figures['n_features']:,}",
            people_text(found.n_identities, found.n_persons),
        ),
        Fact("Width", str(figures["width"]), width_note),
        Fact("Evenness", f"{found.evenness:.2f}", "of strangers' features; 1 is white"),
        Fact("Opened with no sample", *_rehearsal(found)),
        Fact(
            "Modulation",
            f"{figures['psk_order']}-PSK, γ = {figures['gamma']:g}",
            "rotated for each record" if figures["rotate"] else "not rotated",
        ),
        Fact("Enrol from", counted(figures["enroll_samples"], "sample")),
        Fact("Verify with", counted(figures["probe_samples"], "sample")),
    ]
    if figures["fingerprint"]:
        facts.append(Fact("Fingerprint", figures["fingerprint"][:12]))
    if figures["extractor"]:
        facts.append(Fact("Extractor", figures["extractor"]))
    if figures["traits"]:
        facts.append(Fact("Traits", ", ".join(figures["traits"])))
    if any(figures["transforms"]):
        facts.append(Fact("Transform", ", ".join(name or "none" for name in figures["transforms"])))
    if reserved := figures["n_reserved_samples"]:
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
