"""An assessment's error rates, and what each key length costs and protects."""

from unbraid.report.intervals import bits_within, rate_within
from unbraid.report.page import Axes, Chart, Fact, Figure, Section, Table
from unbraid.security.error_rates import ErrorRates
from unbraid.studies.assess.result import Assessment
from unbraid.support.text import counted


def key_lengths(result: Assessment) -> Section:
    """FRR against protected bits."""
    frrs = {"frr": "FRR across sessions" if result.across_sessions else "FRR"}
    if within := any(row.within_session_frr for row in result.error_rates):
        frrs = {"frr_within_session": "FRR within a session", **frrs}
    rows = [
        [
            _key(result, row),
            bits_within(row.security_bits, row.security_interval),
            *([rate_within(row.within_session_frr)] if within else []),
            rate_within(row.frr),
        ]
        for row in result.error_rates
    ]

    def draw(figure: Figure) -> None:
        axes, frame = figure.subplots(), result.to_frame()
        bits = frame["security_bits"]
        across = [bits - frame["security_bits_low"], frame["security_bits_high"] - bits]
        for (name, label), marker in zip(reversed(frrs.items()), "os", strict=False):
            rate, low, high = (100 * frame[name + end] for end in ("", "_low", "_high"))
            (line,) = axes.plot(bits, rate, marker=marker, label=label)
            down = [(rate - low).clip(0), (high - rate).clip(0)]
            colour = line.get_color()
            axes.errorbar(bits, rate, down, across, fmt="none", color=colour, lw=0.6, alpha=0.5)
        for place, (key_bits, row) in enumerate(frame.iterrows()):
            # On alternate sides, as neighbouring lengths can lie close together.
            offset, side = ((-4, 4), "right") if place % 2 else ((4, -9), "left")
            point = row["security_bits"], 100 * row["frr"]
            axes.annotate(f"{key_bits}-bit key", point, offset, textcoords="offset points", ha=side)
        axes.set(xlabel="Protected bits, at most", ylabel="False rejection rate (%)")
        axes.margins(0.12)
        axes.grid()
        if len(frrs) > 1:
            figure.legend(loc="outside upper center", ncols=2)

    caption = "FRR against protected bits, with 95% intervals."
    return Section(
        "Key lengths",
        tables=[Table("", ["Key", "Protected bits", *frrs.values()], rows)],
        charts=[Chart("frr-protected-bits", caption, draw)] if result.attacks else [],
        text="At the other lengths, the protected bits are from false accepts and the two "
        "extrapolated attacks alone. Brackets hold 95% intervals.",
    )


def error_rates(result: Assessment) -> Section:
    rows = [
        [_key(result, row), rate_within(row.fnmr), rate_within(row.far), _false_accepts(row)]
        for row in result.error_rates
    ]

    def plot(axes: Axes) -> None:
        frame = 100 * result.to_frame()
        for name, label in (("frr", "false rejects"), ("far", "false accepts")):
            axes.plot(frame.index, frame[name], marker="o", label=label)
            axes.fill_between(frame.index, frame[f"{name}_low"], frame[f"{name}_high"], alpha=0.2)
        axes.axvline(result.key_bits, color="grey", linestyle="--", label="this scheme")
        axes.set(xlabel="Key length (bits)", ylabel="Rate (%)")

    caption = "Error rates of real verification, with 95% intervals."
    probes = next(row.frr.trials for row in result.error_rates if row.key_bits == result.key_bits)
    return Section(
        "Error rates",
        [
            Fact("Failure to enrol (FTE)", rate_within(result.failure_to_enrol)),
            Fact("Failure to acquire (FTA)", rate_within(result.failure_to_acquire)),
        ],
        [Table("", ["Key", "FNMR", "FAR (FMR)", "False accepts"], rows)],
        [Chart.of_lines("error-rates", caption, plot)],
        f"From {counted(probes, 'genuine probe')} of {counted(result.probe_samples, 'sample')}, "
        f"after enrolment from {counted(result.enroll_samples, 'sample')}. Every person weighs the "
        "same. The FRR counts refused enrolments and probes as rejections. The false non-match "
        "rate (FNMR) leaves them out, and so does the FAR, which is the false match rate (FMR).",
    )


def _key(result: Assessment, row: ErrorRates) -> str:
    return f"{row.key_bits} bits" + (" (this scheme)" if row.key_bits == result.key_bits else "")


def _false_accepts(row: ErrorRates) -> str:
    if row.far is None:
        return "–"
    pairs = f"{'all ' if row.all_impostor_pairs else ''}{row.far.trials:,}"
    if row.impostor_pairs_run == row.far.trials:
        return f"{row.far.events:,} of {pairs}"
    return f"{row.far.events:,} of {row.impostor_pairs_run:,} run, ranked among {pairs}"
