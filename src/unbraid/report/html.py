"""A page as one self-contained HTML file."""

import base64
import io

import matplotlib
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import escape
from matplotlib.figure import Figure

from unbraid import __version__
from unbraid.report.page import Chart, Page
from unbraid.support.text import printable

_DOTS_PER_INCH = 150


def render(page: Page) -> str:
    """The whole document. It has no scripts and fetches nothing."""
    environment = Environment(
        loader=PackageLoader("unbraid.report", "."), autoescape=True, undefined=StrictUndefined
    )
    template = environment.get_template("page.html")
    return printable(template.render(page=page, picture=_picture, version=__version__))


def framed(document: str) -> str:
    """Wrap a document for a notebook, whose own style must stay apart from it."""
    style = "width:100%;height:720px;border:0"
    return f'<iframe sandbox srcdoc="{escape(document)}" style="{style}"></iframe>'


def _picture(chart: Chart) -> str:
    with matplotlib.rc_context(
        {
            "font.size": 9,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "grid.color": "#e3e6ea",
            "legend.frameon": False,
        }
    ):
        figure = Figure(figsize=chart.size, layout="constrained")
        chart.draw(figure)
        png = io.BytesIO()
        figure.savefig(png, format="png", dpi=_DOTS_PER_INCH, metadata={"Software": None})
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
