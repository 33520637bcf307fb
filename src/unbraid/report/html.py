"""A page as one self-contained HTML file."""

import base64

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import escape

from unbraid import __version__
from unbraid.report.figures import picture
from unbraid.report.page import Chart, Page
from unbraid.support.text import printable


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
    return "data:image/png;base64," + base64.b64encode(picture(chart, "png")).decode()
