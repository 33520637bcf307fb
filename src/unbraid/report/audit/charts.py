"""The audit's own plots."""

import math

import numpy as np

from unbraid.recognition.evaluation import Recognition
from unbraid.report.charts import literal
from unbraid.report.page import Axes, Chart, Figure
from unbraid.studies.audit.result import AuditResult

_HEAT_CELLS = 400
_NAME_LENGTH = 18


def heat_map(result: AuditResult) -> Chart:
    count = result.n_features
    step = math.ceil(count / _HEAT_CELLS)

    def draw(figure: Figure) -> None:
        starts = np.arange(0, count, step)
        lines = []
        for start in starts:
            band = slice(start, start + step)
            effects = np.where(result.adjacency[band], 0, result.effect_size[band])
            np.fill_diagonal(effects[:, band], 0)
            lines.append(np.maximum.reduceat(effects.max(axis=0), starts))
        cells = np.ma.masked_less_equal(lines, 0)
        top = max(np.quantile(cells.compressed(), 0.995), 0.05) if cells.count() else 1
        axes = figure.subplots()
        edge = len(starts) * step - 0.5
        extent = (-0.5, edge, edge, -0.5)
        image = axes.imshow(cells, cmap="YlOrRd", vmin=0, vmax=top, extent=extent)
        axes.set(xlabel="Feature index", ylabel="Feature index")
        axes.locator_params(integer=True)
        axes.spines[:].set_visible(True)
        figure.colorbar(image, label="Effect size", extend="max")

    pooled = f" Each cell shows the worst of {step} × {step} pairs." if step > 1 else ""
    return Chart(
        "heat-map", f"Pairs that fail the test; white where none was found dependent.{pooled}", draw
    )


def pair_plots(result: AuditResult) -> Chart:
    def draw(figure: Figure) -> None:
        for index, (points, pair) in enumerate(
            zip(result._scatter, result.worst_pairs, strict=False)
        ):
            axes = figure.add_subplot(2, 3, index + 1)
            axes.scatter(points[0], points[1], s=4, alpha=0.4, linewidths=0)
            across, up = (
                _axis_name(result.feature_names[column], column)
                for column in (pair.first, pair.second)
            )
            axes.set(xlabel=across, ylabel=up, xticks=[], yticks=[])
            axes.set_title(f"effect {pair.effect_size:z.2f}", fontsize=9)

    return Chart("worst-pairs", "The pairs with the largest effect sizes, one dot a sample.", draw)


def _axis_name(name: str, column: int) -> str:
    """The name, or the index if the name is too long or the font lacks its letters."""
    from matplotlib.font_manager import FontProperties, findfont, get_font

    font = get_font(findfont(FontProperties()))
    drawable = name.isprintable() and all(font.get_char_index(ord(letter)) for letter in name)
    return literal(name) if drawable and len(name) <= _NAME_LENGTH else f"index {column}"


def evidence_chart(result: AuditResult) -> Chart:
    def plot(axes: Axes) -> None:
        varying = ~np.isnan(result.evidence_centrality)
        member = np.isin(np.arange(result.n_features), result.clique.members)
        for chosen, name, marker in (
            (varying & ~member, "other features", "x"),
            (member, "in the clique", "o"),
        ):
            points = result.degree_centrality[chosen], result.evidence_centrality[chosen]
            axes.scatter(*points, s=10, alpha=0.7, marker=marker, linewidths=0.6, label=name)
        axes.set(xlabel="NDC", ylabel="Evidence centrality")
        axes.set_axisbelow(True)

    return Chart.of_lines(
        "evidence", "Each feature's centrality by verdicts and by evidence; higher is better.", plot
    )


def score_chart(found: Recognition) -> Chart:
    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        histograms = {"impostor": found.impostor_histogram, "genuine": found.genuine_histogram}
        for name, counts in histograms.items():
            shares = 100 * counts / counts.sum()
            axes.stairs(shares, found.score_edges, fill=True, alpha=0.6, label=name)
        axes.axvline(found.eer_threshold, color="grey", linestyle=":", label="EER threshold")
        axes.set(xlabel="Cosine score", ylabel="Pairs (%)")
        axes.legend()

    return Chart(
        "scores", "Scores of pairs of the same identity (genuine) and of different ones.", draw
    )
