"""Plots that several reports draw."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from unbraid.report.page import Axes, Chart, Figure

Curve = NDArray[Any]

PROTOCOL_NAMES = {
    "within_session": "Within a session",
    "across_sessions": "Across sessions",
    "trial_list": "Trial list",
}

_DET_TICKS = np.array([1e-5, 1e-4, 1e-3, 1e-2, 0.05, 0.2, 0.5])


def literal(text: str) -> str:
    """Keep Matplotlib from reading a user's text as a formula."""
    return text.replace("$", r"\$")


def det_chart(curves: Mapping[str, tuple[Curve, Curve]]) -> Chart:
    """DET curves, each given as (FAR, FRR), on normal-deviate axes."""

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        low, high = _DET_TICKS[0], 0.6
        for name, (far, frr) in curves.items():
            # Rates of zero lie at minus infinity, so they are drawn along the edge.
            deviates = (ndtri(np.clip(rate, low, 0.999)) for rate in (far, frr))
            axes.plot(*deviates, label=literal(name))
        span = tuple(ndtri([0.7 * low, high]))
        axes.plot(span, span, ":", color="grey", linewidth=1)
        labels = [f"{100 * tick:g}" for tick in _DET_TICKS]
        axes.set_xticks(ndtri(_DET_TICKS), labels)
        axes.set_yticks(ndtri(_DET_TICKS), labels)
        axes.set(xlim=span, ylim=span, xlabel="False accepts (%)", ylabel="False rejects (%)")
        axes.grid()
        axes.legend(loc="upper right")

    return Chart(
        "det", "Detection error trade-off. The curve meets the dotted line at the EER.", draw
    )


def ndc_chart(curves: Mapping[str, Curve], ideal: float | Curve) -> Chart:
    """Descending NDC curves of any widths, beside what independent features would score."""

    def plot(axes: Axes) -> None:
        for name, curve in curves.items():
            axes.plot(np.linspace(0, 100, len(curve)), curve, label=literal(name))
        best = np.resize(ideal, max(np.size(ideal), 2))
        places = np.linspace(0, 100, len(best))
        axes.plot(places, best, "-", color="#bbbbbb", lw=2.5, zorder=1, label="ideal features")
        axes.set(ylim=(-0.02, 1.02), xlabel="Features, best first (%)", ylabel="NDC")

    return Chart.of_lines(
        "ndc",
        "Degree centrality: the share of other features on which each shows no dependence.",
        plot,
    )
