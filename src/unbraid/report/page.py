"""One description of a report, from which the terminal text and the HTML are both made.

Every string is plain text; the renderers escape it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    import matplotlib.axes
    import matplotlib.figure

    from unbraid.studies.result import Result

# Matplotlib is slow to import, and a terminal needs none of it.
Axes: TypeAlias = "matplotlib.axes.Axes"
Figure: TypeAlias = "matplotlib.figure.Figure"


@dataclass(frozen=True)
class Fact:
    """A figure, and what to compare it with or how to read it."""

    name: str
    value: str
    note: str = ""


@dataclass(frozen=True)
class Table:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Chart:
    """A plot, drawn only when it is asked for. `name` is its file's, and `size` is in inches."""

    name: str
    caption: str
    draw: Callable[[Figure], None]
    size: tuple[float, float] = (5.2, 3.9)

    @classmethod
    def of_lines(cls, name: str, caption: str, plot: Callable[[Axes], None]) -> "Chart":
        """The usual kind: one pair of axes with a grid, and a legend of what `plot` draws."""

        def draw(figure: Figure) -> None:
            axes = figure.subplots()
            plot(axes)
            axes.grid()
            axes.legend()

        return cls(name, caption, draw)


@dataclass(frozen=True)
class Section:
    title: str
    facts: Sequence[Fact] = ()
    tables: Sequence[Table] = ()
    charts: Sequence[Chart] = ()
    text: str = ""


@dataclass(frozen=True)
class Page:
    """The `sections` are the whole report, for the HTML and `--verbose`.

    A terminal shows one screen: the `verdict`, the few facts and tables of the `summary`, the
    `warnings` that fit, and the `advice` on what to do next. Facts and warnings stand in order of
    importance. The `cause` of a failure is left to the command's error message there.
    """

    title: str
    verdict: str
    summary: Section
    sections: Sequence[Section]
    warnings: Sequence[str] = ()
    advice: str = ""
    cause: str = ""


def page_of(result: "Result") -> Page:
    """Lay out any result, through the module named after its kind."""
    page: Page = import_module(f"unbraid.report.{result.kind}").page(result)
    return page
