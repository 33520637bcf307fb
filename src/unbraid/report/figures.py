"""Charts as pictures: PNG for a page, and PDF and SVG for one column of a paper."""

import io
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from unbraid.report.page import Chart, Page
from unbraid.support.files import PathLike, write_together

_COLUMN_INCHES = 3.4
_DASHES = ["-", (0, (4, 1.5)), (0, (1, 1)), (0, (5, 1, 1, 1)), (0, (2, 2))]
_SCREEN: dict[Any, Any] = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "#e3e6ea",
    "legend.edgecolor": "none",
    "legend.framealpha": 0.9,
    "savefig.dpi": 150,
}
# Dashes tell five curves apart in grey, and the next five are lighter.
_PRINT: dict[Any, Any] = {
    **_SCREEN,
    "font.size": 7.5,
    "lines.linewidth": 1.1,
    "lines.markersize": 3,
    "legend.handlelength": 2.6,
    "legend.columnspacing": 1,
    "pdf.fonttype": 42,
    "savefig.dpi": 400,
    "svg.hashsalt": "unbraid",
    "axes.prop_cycle": cycler(
        color=[
            "#000000",
            "#0b4f8a",
            "#9c2a00",
            "#14602e",
            "#5b2a86",
            "#e6a23c",
            "#6fb7e9",
            "#e88fb0",
            "#8cc084",
            "#a9a9a9",
        ],
        linestyle=2 * _DASHES,
    ),
}
_UNDATED = {"png": {"Software": None}, "pdf": {"CreationDate": None}, "svg": {"Date": None}}


def picture(chart: Chart, kind: str) -> bytes:
    """The chart as a "png", "pdf" or "svg" file."""
    width, height = chart.size
    scale = 1 if kind == "png" else _COLUMN_INCHES / width
    with matplotlib.rc_context(_SCREEN if kind == "png" else _PRINT), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(width * scale, height * scale), layout="constrained")
        chart.draw(figure)
        figure.savefig(stream := io.BytesIO(), format=kind, metadata=_UNDATED[kind])
    return stream.getvalue()


def save(page: Page, folder: PathLike, kind: str, overwrite: bool) -> list[Path]:
    files, seen = dict[Path, bytes](), Counter[str]()
    for chart in (chart for section in page.sections for chart in section.charts):
        seen[chart.name] += 1
        stem = f"{kind}-{chart.name}" + (f"-{seen[chart.name]}" if seen[chart.name] > 1 else "")
        files |= {Path(folder, f"{stem}.{end}"): picture(chart, end) for end in ("pdf", "svg")}
    Path(folder).mkdir(parents=True, exist_ok=True)
    write_together(files, overwrite=overwrite)
    return list(files)
