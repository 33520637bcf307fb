"""The comparison's tables and charts: the paper's Tables 1-3 and Figures 3-5."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from unbraid.report.charts import det_chart, ndc_chart
from unbraid.report.latex import latex_tables
from unbraid.report.page import Chart, Fact, Page, Section, Table
from unbraid.studies.compare.rows import Independence, Row
from unbraid.studies.compare.study import BASELINE, NOISE, NOISE_LEVEL, Comparison, Side
from unbraid.support.text import counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NAMES = {
    BASELINE: "Baseline",
    "pca": "PCA",
    "ica": "ICA",
    "kld": "KLD",
    "srip": "SRIP",
    "decov": "DeCov",
    "select": "Selection",
    "linear": "Linear",
    "hsic": "HSIC",
    NOISE: "Added noise",
}
_CHART_INCHES = (8.0, 4.4)
_TABLED_GAMMAS = (0.0, 0.2, 0.5, 1.0)
# The customary limit, within which a gain in NEC is not mostly bought with noise.
_FAIR_EER_RATIO = 2


def page(result: Comparison) -> Page:
    overview, graphs, binding = tables(result)
    ndc_paper, ndc_grouped, det, capacity = charts(result)
    split = [
        Fact("Fitted on", side_text(result.fitting)),
        Fact("Measured on", side_text(result.measuring), "no method has seen them"),
        Fact("Ideal NEC", f"{1 - result.protocol.alpha:.3f}", "what independent features score"),
    ]
    noise = (
        f"The control adds noise of {NOISE_LEVEL:g} times each feature's spread to the baseline. "
        "It adds no information, so a gain in NEC that costs as much EER as it does is no gain."
    )
    return Page(
        "Comparison of methods",
        _verdict(result),
        [
            Section("Overview", split, [overview], [det], noise if NOISE in result.rows else ""),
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
                "other. Key length is not security: `unbraid assess` measures the guessing cost.",
            ),
        ],
        result.warnings,
    )


def tables(result: Comparison) -> list[Table]:
    """The overview, the independence graphs, and key binding."""
    protocol = result.protocol
    key = f"Key at {100 * protocol.frr:g}% FRR"
    capacities: dict[str, Callable[[Row], str]] = {
        f"γ = {gamma:g}": _capacity_cell(result.gammas.index(gamma)) for gamma in _TABLED_GAMMAS
    }
    return [
        _table(
            result,
            "Independence and recognition on held-out identities",
            {
                "Width": lambda row: str(row.width),
                "Eff. dim.": lambda row: f"{row.participation_ratio:.1f}",
                "NEC, grouped": lambda row: f"{row.grouped.nec:.3f}",
                "EER (%)": lambda row: f"{100 * row.recognition.eer:.2f}",
                "95% interval": _interval,
                key: lambda row: bits_text(row.key_bits),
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
            {**capacities, key: lambda row: bits_text(row.key_bits)},
        ),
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
            axes.plot(result.gammas, row.capacity, label=name)
        axes.set(xlabel="Roll-off γ", ylabel="Bits a feature", xlim=(0, 1), ylim=(0, None))
        axes.grid()
        axes.legend()

    curves = {
        name: (row.recognition.det_far, row.recognition.det_frr) for name, row in rows.items()
    }
    return [
        _legend_beside(chart)
        for chart in (
            Chart(f"Paper's null. {paper.caption}", paper.draw),
            Chart(f"Grouped null. {grouped.caption}", draw_grouped),
            det_chart(curves),
            Chart("Mean capacity of a feature. A larger γ buys privacy with it.", draw_capacity),
        )
    ]


def latex(result: Comparison) -> str:
    return latex_tables(tables(result))


def method_name(method: str) -> str:
    return _NAMES.get(method, method)


def bits_text(bits: int | None) -> str:
    return "n/a" if bits is None else f"{bits} bits" if bits else "none"


def side_text(side: Side) -> str:
    persons = f" of {counted(side.persons, 'person')}" if side.persons != side.identities else ""
    identities = counted(side.identities, "identity", "identities")
    return f"{identities}{persons}, {counted(side.samples, 'row')}"


def joint_fact(p_value: float, alpha: float) -> Fact:
    found = "dependence detected" if p_value <= alpha else "no dependence detected"
    return Fact("Joint test of the selection", f"p = {p_value:.3f}", f"{found}; unseen identities")


def _verdict(result: Comparison) -> str:
    baseline = result.rows[BASELINE]
    methods = [row for name, row in result.rows.items() if name not in (BASELINE, NOISE)]

    def figures(row: Row) -> str:
        return (
            f"grouped NEC {row.grouped.nec:.3f} at EER {row.recognition.eer:.2%}, "
            f"with {row.width:,} features"
        )

    # A baseline that makes no error would otherwise allow the methods none either.
    one_error = 1 / baseline.recognition.n_genuine
    cap = _FAIR_EER_RATIO * max(baseline.recognition.eer, one_error)
    limit = "twice the baseline's EER"
    if baseline.recognition.eer < one_error:
        limit = f"an EER of {cap:.2%}"
    fair = [row for row in methods if row.recognition.eer <= cap]
    best = max([baseline, *fair], key=lambda row: row.grouped.nec)
    if best is baseline:
        return f"The baseline has {figures(baseline)}. No method beats that NEC within {limit}."
    return (
        f"{method_name(best.method)} has the best NEC within {limit}: {figures(best)}. "
        f"The baseline has {figures(baseline)}."
    )


def _remarks(result: Comparison) -> list[Fact]:
    facts = [
        joint_fact(row.joint_p_value, result.protocol.alpha)
        for row in result.rows.values()
        if row.joint_p_value is not None
    ]
    if "hsic" in result.rows and not result.rows["hsic"].settings["steps"]:
        tried = result.rows["hsic"].settings["validation"]
        why = "training did not help on validation" if tried else "too few identities to validate"
        facts.append(Fact("HSIC", "kept its linear start", why))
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
    return f"{graph.nmcs:.3f} ({'' if graph.clique_proven else '≥'}{graph.clique_size})"


def _interval(row: Row) -> str:
    interval = row.recognition.eer_interval
    return "n/a" if interval is None else f"{100 * interval[0]:.2f}–{100 * interval[1]:.2f}"


def _legend_beside(chart: Chart) -> Chart:
    """Ten curves leave no room for a legend inside the axes."""

    def draw(figure: "Figure") -> None:
        chart.draw(figure)
        figure.axes[0].legend(loc="center left", bbox_to_anchor=(1, 0.5))

    return Chart(chart.caption, draw, _CHART_INCHES)
