"""What every result can do."""

from abc import ABC, abstractmethod
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from unbraid.support.files import PathLike

if TYPE_CHECKING:
    import pandas as pd


def report_module(name: str) -> Any:
    """The one door from results up to their renderers, which import the results in turn."""
    return import_module(f"unbraid.report.{name}")


class Result(ABC):
    """Base of the frozen dataclasses that studies return.

    The module `unbraid.report.<kind>` lays a result out, in a function `page(result)`.
    """

    kind: ClassVar[str]
    warnings: tuple[str, ...]

    @abstractmethod
    def _figures(self) -> dict[str, Any]:
        """The study's own JSON keys. NumPy values and dataclasses may stand in it."""

    @abstractmethod
    def to_frame(self) -> "pd.DataFrame":
        """The result's main table."""

    def to_dict(self) -> dict[str, Any]:
        """What `--json` writes, as plain Python values."""
        document: dict[str, Any] = report_module("json").document(
            self.kind, self._figures(), self.warnings
        )
        return document

    def to_html(self) -> str:
        """What `--html` writes: one self-contained page."""
        return str(report_module("html").render(report_module("page").page_of(self)))

    def save_figures(self, folder: PathLike, overwrite: bool = False) -> list[Path]:
        """Write each figure into `folder` as PDF and SVG, replacing files only with `overwrite`."""
        page = report_module("page").page_of(self)
        return list(report_module("figures").save(page, folder, self.kind, overwrite))

    def _repr_html_(self) -> str:
        return str(report_module("html").framed(self.to_html()))
