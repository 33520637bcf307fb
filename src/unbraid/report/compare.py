"""The comparison's tables and charts: the paper's Tables 1-3 and Figures 3-5."""

from collections.abc import Callable
from dataclasses import replace
from math import ceil
from textwrap import fill

from unbraid.report.charts import PROTOCOL_NAMES, det_chart, literal, ndc_chart
from unbraid.report.intervals import bits_within, eer_within
from unbraid.report.page import Axes, Chart, Fact, Figure, Page, Section, Table
from unbraid.report.wording import (
    EER_MEANING,
    joint_fact,
    key_text,
    method_name,
    nec_meaning,
    side_text,
)
from unbraid.studies.compare.result import BASELINE, NOISE, NOISE_LEVEL, Comparison
from unbraid.studies.compare.rows import Independence, Row
from unbraid.support.errors import option
from unbraid.support.text import counted, listed

_LEGEND_CHARACTERS, _LEGEND_LINE_INCHES = 45, 0.16
_TABLED_GAMMAS = (0.0, 0.2, 0.5, 1.0)
_REPEATED = {
    "nec": ("NEC", 1, 3),
    "eer": ("EER (%)", 100, 2),
    "key_bits": ("Key (bits)", 1, 1),
    "guessing_bits": ("Protected bits", 1, 1),
}


def page(result: Comparison) -> Page:
    overview, graphs, binding, *further = tables(result)
    ndc_paper, ndc_grouped, det, capacity = charts(result)
    split = [
        Fact("Fitted on", side_text(result.fitting)),
        Fact("Measured on", side_text(result.measuring), "no method has seen them"),
        nec_meaning(1 - result.protocol.alpha),
    ]
    noise = (
        f"The control adds noise of {NOISE_LEVEL:g} times each feature's standard deviation to "
        "the baseline. It adds no information, so a gain in NEC that costs as much EER is no gain."
    )
    sections = [
        Section(
            "Overview", split, [overview, *further], [det], noise if NOISE in result.rows else ""
        ),
        Section(
            "Independence",
            _remarks(result),
            [graphs],
            [ndc_grouped, ndc_paper],
            "The paper's null takes rows as independent, so repeat samples make it see "
            "dependence that is not there; the grouped null allows for them. In a clique no "
            "pair was found dependent; ≥ marks one that was not proven the largest.",
        ),
        Section(
            "Key binding",
            tables=[binding],
            charts=[capacity],
            text="Capacity takes each feature alone, so it flatters those that repeat each "
            "other. The guessing cost is the least of a few quick attacks, in bits, and an "
            "upper bound; `unbraid assess` tries harder.",
        ),
    ]
    advice = "Next, fit the method of your choice with `unbraid decorrelate`."
    if result.repeats == 1:
        advice = f"One split names no winner: give {option('repeats')}. {advice}"
    title, verdict = "Comparison of methods", _verdict(result)
    return Page(title, verdict, _summary(result), sections, result.warnings, advice)


def tables(result: Comparison) -> list[Table]:
    """The overview, the independence graphs and key binding; then protocols and repeats, if any."""
    criteria = result.protocol

    def key(row: Row) -> dict[str, str]:
        heading = f"Key at {100 * criteria.frr:g}% FRR"
        return {heading: key_text(row.key_bits), "Guessing cost": _guessing(row)}

    def overview(row: Row) -> dict[str, str]:
        return {
            "Width": str(row.width),
            "Eff. dim.": f"{row.participation_ratio:.1f}",
            "NEC, grouped": f"{row.grouped.nec:.3f}",
            "EER": eer_within(row.recognition),
        } | key(row)

    def graphs(row: Row) -> dict[str, str]:
        cells = {}
        for null, graph in (("paper", row.paper), ("grouped", row.grouped)):
            cells[f"NEC, {null}"] = f"{graph.nec:.3f}"
            cells[f"NMCS, {null}"] = f"{graph.nmcs:.3f} ({clique_size(graph)})"
        return cells | {"Effect size": f"{row.grouped.mean_effect_size:.4f}"}

    def binding(row: Row) -> dict[str, str]:
        capacity = dict(zip(result.gammas, row.capacity, strict=True))
        return {f"γ = {gamma:g}": f"{capacity[gamma]:.3f}" for gamma in _TABLED_GAMMAS} | key(row)

    def protocols(row: Row) -> dict[str, str]:
        return {PROTOCOL_NAMES[name]: f"{100 * x.eer:.2f}" for name, x in row.protocols.items()}

    samples = counted(criteria.enroll_samples, "enrolment sample")
    by_caption = {
        "Independence and recognition on held-out identities, with 95% intervals": overview,
        f"NEC and NMCS (clique size in brackets) under each null, α = {criteria.alpha:g}": graphs,
        f"Capacity in bits a feature, and key length with {samples}": binding,
    }
    if any(row.protocols for row in result.rows.values()):
        by_caption["EER (%) by protocol"] = protocols
    return [*(_table(result, *each) for each in by_caption.items()), *_repeats(result)]


def _guessing(row: Row) -> str:
    return bits_within(row.guessing_bits, row.guessing_interval)


def _repeats(result: Comparison) -> list[Table]:
    if not result.spreads:
        return []
    first = next(iter(result.rows))
    found = {(d.first, d.figure): d for d in result.differences if d.second == first}
    means, gaps = [], []
    for name, figures in result.spreads.items():
        means.append([method_name(name)])
        gaps.append([method_name(name)])
        for figure, (_, scale, places) in _REPEATED.items():
            mean, deviation = scale * figures[figure].mean, scale * figures[figure].deviation
            means[-1].append(f"{mean:.{places}f} ± {deviation:.{places}f}")
            if gap := found.get((name, figure)):
                mean, margin = scale * gap.mean, scale * (gap.interval[1] - gap.mean)
                star = " *" if gap.beyond_noise else ""
                gaps[-1].append(f"{mean:+z.{places}f} ± {margin:.{places}f}{star}")
    header = ["Method", *(title for title, _, _ in _REPEATED.values())]
    paired = f"Paired differences from {method_name(first)}, with 95% intervals; * is beyond noise"
    return [
        Table(f"Mean ± standard deviation over {result.repeats} splits", header, means),
        Table(paired, header, gaps[1:]),
    ]


def charts(result: Comparison) -> list[Chart]:
    """NDC under the paper's null and under the grouped one, DET, and capacity."""
    rows = {method_name(method): row for method, row in result.rows.items()}
    ideal = 1 - result.protocol.alpha
    paper = ndc_chart({name: row.paper.ndc for name, row in rows.items()}, ideal)
    grouped = ndc_chart({name: row.grouped.ndc for name, row in rows.items()}, ideal)

    def draw_grouped(figure: Figure) -> None:
        grouped.draw(figure)
        # These curves crowd near 1.
        figure.axes[0].autoscale(axis="y")

    def plot_capacity(axes: Axes) -> None:
        for name, row in rows.items():
            axes.plot(result.gammas, row.capacity, label=literal(name))
        axes.set(xlabel="Roll-off γ", ylabel="Bits a feature", xlim=(0, 1), ylim=(0, None))

    curves = {
        name: (row.recognition.det_far, row.recognition.det_frr) for name, row in rows.items()
    }
    capacity = "Mean capacity of a feature. A larger γ buys privacy with it."
    plain = (
        Chart("ndc-paper", f"Paper's null. {paper.caption}", paper.draw),
        Chart("ndc-grouped", f"Grouped null. {grouped.caption}", draw_grouped),
        det_chart(curves),
        Chart.of_lines("capacity", capacity, plot_capacity),
    )
    return list(map(_legend_below, plain))


def _verdict(result: Comparison) -> str:
    def figures(name: str) -> str:
        eer = eer_within(result.rows[name].recognition)
        if name in result.spreads:
            found = result.spreads[name]["eer"]
            eer = f"{found.mean:.2%} ± {found.deviation:.2%}"
        nec, width = result.mean_of(name, "nec"), result.rows[name].width
        return f"NEC {nec:.3f} at EER {eer}, with {width:,} features"

    first, (best, *tied) = next(iter(result.rows)), result.ties
    start = f"{'The baseline' if first == BASELINE else first} has {figures(first)}."
    limit = f"within an EER of {result.eer_limit:.2%}"
    if result.repeats == 1:
        higher = result.contenders[: result.contenders.index(first)]
        if not higher:
            return f"{start} On this split, no method beats that NEC {limit}."
        top, least = (result.mean_of(name, "nec") for name in (higher[0], higher[-1]))
        reach = f"reach {least:.3f} to {top:.3f}" if len(higher) > 1 else f"reaches {top:.3f}"
        names = listed(list(map(method_name, sorted(higher))))
        return f"{start} On this split {names} {reach}, {limit}."
    over = f"Over {result.repeats} splits"
    if tied:
        return (
            f"{over} no winner stands out {limit}: the NEC of "
            f"{listed(list(map(method_name, result.ties)))} differs by no more than noise. {start}"
        )
    end = "" if best == first else f" {start}"
    return (
        f"{over} {method_name(best)} has the best NEC {limit}, beyond noise: {figures(best)}.{end}"
    )


def _summary(result: Comparison) -> Section:
    criteria = result.protocol
    facts = [
        nec_meaning(1 - criteria.alpha),
        EER_MEANING,
        Fact("Key", f"the longest that rejects at most {criteria.frr:.0%} of genuine attempts"),
        Fact("Tested on", side_text(result.measuring), "no method has seen them"),
    ]

    def cells_of(row: Row) -> dict[str, str]:
        return {
            "NEC": f"{row.grouped.nec:.3f}",
            "EER": eer_within(row.recognition),
            "Key": key_text(row.key_bits),
            "Protected bits": _guessing(row),
        }

    return Section("", facts, _repeats(result)[:1] or [_table(result, "", cells_of)])


def _remarks(result: Comparison) -> list[Fact]:
    facts = [
        joint_fact(row.joint_p_value, result.protocol.alpha)
        for row in result.rows.values()
        if row.joint_p_value is not None
    ]
    if "hsic" in result.rows and result.rows["hsic"].settings.get("steps") == 0:
        tried = result.rows["hsic"].settings["validation"]
        why = "training did not help on validation" if tried else "too few identities to validate"
        facts.append(Fact("HSIC", "kept its linear map", why))
    return facts


def _table(result: Comparison, caption: str, cells_of: Callable[[Row], dict[str, str]]) -> Table:
    """A line for each row, whose cells go by heading."""
    lines = [{"Method": method_name(name)} | cells_of(row) for name, row in result.rows.items()]
    return Table(caption, list(lines[0]), [list(line.values()) for line in lines])


def clique_size(graph: Independence) -> str:
    return str(graph.clique_size) if graph.clique_proven else f"≥{graph.clique_size}"


def _legend_below(chart: Chart) -> Chart:
    """Ten curves leave no room for a legend inside the axes."""

    def draw(figure: Figure) -> None:
        chart.draw(figure)
        axes = figure.axes[0]
        lines = [line for line in axes.lines if not str(line.get_label()).startswith("_child")]
        axes.legend().remove()
        names = [fill(str(line.get_label()), _LEGEND_CHARACTERS) for line in lines]
        longest = max(len(part) for name in names for part in name.splitlines())
        columns = max(_LEGEND_CHARACTERS * 4 // 3 // (longest + 8), 1)
        figure.legend(lines, names, loc="outside lower center", ncols=columns)
        width, height = figure.get_size_inches()
        figure.set_size_inches(width, height + _LEGEND_LINE_INCHES * ceil(len(names) / columns))

    return replace(chart, draw=draw)
