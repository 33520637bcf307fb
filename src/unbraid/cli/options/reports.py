"""Options that say where a report goes."""

import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from typer import Exit

from unbraid.cli.options.common import REJECTED, Screen, panel_flag, panel_option, tell
from unbraid.support.errors import InputError
from unbraid.support.files import check_folder, check_target, write_bytes
from unbraid.support.screen import fitting_warnings, height, labelled

if TYPE_CHECKING:
    from unbraid.studies.result import Result


@dataclass(frozen=True)
class JsonReport:
    """Where a report goes, for commands that have nothing to draw."""

    json: Annotated[
        Path | None, panel_option("Output", "FILE", "Write JSON here; - is standard output.")
    ] = None
    verbose: Annotated[
        bool, panel_flag("Output", "--verbose", "Print every figure and warning, not one screen.")
    ] = False

    # Whether the running command has written its JSON, which a later failure must not follow.
    written: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if self.json is not None and not self.json_is_stdout:
            check_report_target(self.json, ".json")

    @property
    def json_is_stdout(self) -> bool:
        return str(self.json) == "-"

    @property
    def targets(self) -> list[Path]:
        return [value for value in vars(self).values() if isinstance(value, Path)]

    def write_json(self, document: dict[str, Any]) -> None:
        text = json.dumps(document, indent=2, allow_nan=False) + "\n"
        if self.json_is_stdout:
            sys.stdout.write(text)
        elif self.json is not None:
            write_bytes(self.json, text.encode(), overwrite=True)
        JsonReport.written = True

    def conclude(
        self, kind: str, message: str, warnings: Sequence[str] = (), /, **figures: Any
    ) -> None:
        """End a command that has no page: write its JSON, and tell the `message`."""
        from unbraid.report.json import document

        if self.json is not None:
            self.write_json(document(kind, figures, warnings))
        self._warn(warnings, Screen.lines_left - height(message))
        tell(message)

    def emit(self, result: "Result", *closing: str) -> None:
        """Write the files that were asked for, print the page, and tell the `closing` messages."""
        from unbraid.report.page import page_of
        from unbraid.report.terminal import show_all, show_summary

        self._write_files(result)
        lines = Screen.lines_left - height(*closing)
        if self.json_is_stdout:
            self._warn(result.warnings, lines)
        elif self.verbose:
            show_all(page_of(result))
        else:
            show_summary(page_of(result), lines)
        for message in closing:
            tell(message)

    def emit_gated(self, result: "Result", failures: list[str]) -> None:
        """Also exit with status 3 if any condition of a gate failed."""
        self.emit(result, *(f"Gate failed: {failure}" for failure in failures))
        if failures:
            raise Exit(REJECTED)

    def _write_files(self, result: "Result") -> None:
        if self.json is not None:
            self.write_json(result.to_dict())

    def _warn(self, warnings: Sequence[str], lines: int) -> None:
        for message in fitting_warnings(labelled(warnings), sys.maxsize if self.verbose else lines):
            tell(message)


@dataclass(frozen=True)
class Reports(JsonReport):
    """Where a report goes."""

    html: Annotated[
        Path | None, panel_option("Output", "FILE", "Write a self-contained HTML page here.")
    ] = None

    figures: Annotated[
        Path | None, panel_option("Output", "FOLDER", "Save each figure here, as PDF and SVG.")
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_folder(self.figures, overwrite=True)
        if self.html is not None:
            check_report_target(self.html, ".html")
            if self.html == self.json:
                raise InputError("--json and --html name the same file; give each its own.")

    def _write_files(self, result: "Result") -> None:
        if self.html is not None:
            write_bytes(self.html, result.to_html().encode(), overwrite=True)
        if self.figures is not None:
            result.save_figures(self.figures, overwrite=True)
        super()._write_files(result)


def check_report_target(path: Path, suffix: str) -> None:
    """A report replaces an earlier report, but never what may be data, a key or a record."""
    check_target(path, overwrite=True)
    if not (path.exists() and path.stat().st_size):
        return
    if path.suffix.lower() != suffix:
        raise InputError(f"{path} exists and is not a {suffix} file. Choose another name.")
    # Labels come as JSON too.
    with path.open("rb") as stream:
        if suffix == ".json" and b'"unbraid_version"' not in stream.read(256):
            raise InputError(f"{path} exists and is not a report of unbraid. Choose another name.")
