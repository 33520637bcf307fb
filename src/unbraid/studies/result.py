"""What every result can do."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    import pandas as pd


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
        from unbraid.report.json import document

        return document(self.kind, self._figures(), self.warnings)

    def to_html(self) -> str:
        """What `--html` writes: one self-contained page."""
        from unbraid.report.html import render
        from unbraid.report.page import page_of

        return render(page_of(self))

    def _repr_html_(self) -> str:
        from unbraid.report.html import framed

        return framed(self.to_html())
