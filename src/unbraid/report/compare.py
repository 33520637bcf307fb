"""The comparison's tables and charts: the paper's Tables 1-3 and Figures 3-5."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from math import ceil
from textwrap import fill
from typing import TYPE_CHECKING

from unbraid.report.charts import PROTOCOL_NAMES, det_chart, literal, ndc_chart
from unbraid.report.intervals import bits_within, eer_within
from unbraid.report.latex import latex_tables
from unbraid.report.page import Chart, Fact, Page, Section, Table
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

if TYPE_CHECKING:
    from matplotlib.figure import Figure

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
    protocol = result.protocol
    keys: dict[str, Callable[[Row], str]] = {
        f"Key at {100 * protocol.frr:g}% FRR": lambda row: key_text(row.key_bits),
        "Guessing cost": _guessing,
    }
    capacities: dict[str, Callable[[Row], str]] = {
        f"γ = {gamma:g}": _capacity_cell(result.gammas.index(gamma)) for gamma in _TABLED_GAMMAS
    }
    return [
        _table(
            result,
            "Independence and recognition on held-out identities, with 95% intervals",
            {
                "Width": lambda row: str(row.width),
                "Eff. dim.": lambda row: f"{row.participation_ratio:.1f}",
                "NEC, grouped": lambda row: f"{row.grouped.nec:.3f}",
                "EER": lambda row: eer_within(row.recognition),
                **keys,
            },
        ),
        _table(
            result,
            f"NEC and NMCS (clique size in brackets) under each null, α = {protocol.alpha:g}",
            {
                "NEC, paper": lambda row: f"{row.paper.nec:.3f}",
                "NMCS, paper": lambda row: _clique(row.paper),
                "NEC, grouped": lambda row: f"{row.grouped.nec:.3f}",
                "NMCS, grouped": lambda row: _clique(row.grouped),
                "Effect size": lambda row: f"{row.grouped.mean_effect_size:.4f}",
            },
        ),
        _table(
            result,
            "Capacity in bits a feature, and key length with "
            + counted(protocol.enroll_samples, "enrolment sample"),
            {**capacities, **keys},
        ),
        *_protocols(result),
        *_repeats(result),
    ]


def _guessing(row: Row) -> str:
    return bits_within(row.guessing_bits, row.guessing_interval)


def _protocols(result: Comparison) -> list[Table]:
    def cell(name: str) -> Callable[[Row], str]:
        return lambda row: f"{100 * row.protocols[name].eer:.2f}"

    columns = {
        PROTOCOL_NAMES[name]: cell(name) for name in next(iter(result.rows.values())).protocols
    }
    return [_table(result, "EER (%) by protocol", columns)] if columns else []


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

    def draw_grouped(figure: "Figure") -> None:
        grouped.draw(figure)
        # These curves crowd near 1.
        figure.axes[0].autoscale(axis="y")

    def draw_capacity(figure: "Figure") -> None:
        axes = figure.subplots()
        for name, row in rows.items():
            axes.plot(result.gammas, row.capacity, label=literal(name))
        axes.set(xlabel="Roll-off γ", ylabel="Bits a feature", xlim=(0, 1), ylim=(0, None))
        axes.grid()
        axes.legend()

    curves = {
        name: (row.recognition.det_far, row.recognition.det_frr) for name, row in rows.items()
    }
    return [
        _legend_below(chart)
        for chart in (
            Chart("ndc-paper", f"Paper's null. {paper.caption}", paper.draw),
            Chart("ndc-grouped", f"Grouped null. {grouped.caption}", draw_grouped),
            det_chart(curves),
            Chart(
                "capacity",
                "Mean capacity of a feature. A larger γ buys privacy with it.",
                draw_capacity,
            ),
        )
    ]


def latex(result: Comparison) -> str:
    return latex_tables(tables(result))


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
    columns: dict[str, Callable[[Row], str]] = {
        "NEC": lambda row: f"{row.grouped.nec:.3f}",
        "EER": lambda row: eer_within(row.recognition),
        "Key": lambda row: key_text(row.key_bits),
        "Protected bits": _guessing,
    }
    return Section("", facts, _repeats(result)[:1] or [_table(result, "", columns)])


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


def _table(result: Comparison, caption: str, columns: Mapping[str, Callable[[Row], str]]) -> Table:
    lines = [
        [method_name(method), *(cell(row) for cell in columns.values())]
        for method, row in result.rows.items()
    ]
    return Table(caption, ["Method", *columns], lines)


def _capacity_cell(index: int) -> Callable[[Row], str]:
    return lambda row: f"{row.capacity[index]:.3f}"


def _clique(graph: Independence) -> str:
    return f"{graph.nmcs:.3f} ({clique_size(graph)})"


def clique_size(graph: Independence) -> str:
    return str(graph.clique_size) if graph.clique_proven else f"≥{graph.clique_size}"


def _legend_below(chart: Chart) -> Chart:
    """Ten curves leave no room for a legend inside the axes."""

    def draw(figure: "Figure") -> None:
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
