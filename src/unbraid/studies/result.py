"""What every result can do."""

from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar

from unbraid.support.files import PathLike


def report_module(name: str) -> Any:
    """The one door from results up to their renderers, which import the results in turn."""
    return import_module(f"unbraid.report.{name}")


def split_intervals(row: dict[str, Any]) -> dict[str, Any]:
    """A row of a table, with each `NAME_interval` as the two columns `NAME_low` and `NAME_high`."""
    cells = {}
    for name, value in row.items():
        if name.endswith("interval"):
            stem = name.removesuffix("interval")
            cells[f"{stem}low"], cells[f"{stem}high"] = value or (None, None)
        else:
            cells[name] = value
    return cells


class Result:
    """Base of the frozen dataclasses that studies return.

    The module `unbraid.report.<kind>` lays a result out, in a function `page(result)`.
    """

    kind: ClassVar[str]
    warnings: tuple[str, ...]

    def _figures(self) -> dict[str, Any]:
        """The study's own JSON keys. NumPy values, dataclasses and results may stand in it."""
        return self._fields_but()

    def _fields_but(self, *left_out: str) -> dict[str, Any]:
        return {name: x for name, x in vars(self).items() if name not in ("warnings", *left_out)}

    def to_dict(self) -> dict[str, Any]:
        """What `--json` writes, as plain Python values."""
        return dict(report_module("json").document(self.kind, self._figures(), self.warnings))

    def to_html(self) -> str:
        """What `--html` writes: one self-contained page."""
        return str(report_module("html").render(report_module("page").page_of(self)))

    def save_figures(self, folder: PathLike, overwrite: bool = False) -> list[Path]:
        """Write each figure into `folder` as PDF and SVG, replacing files only with `overwrite`."""
        page = report_module("page").page_of(self)
        return list(report_module("figures").save(page, folder, self.kind, overwrite))

    def _repr_html_(self) -> str:
        return str(report_module("html").framed(self.to_html()))
