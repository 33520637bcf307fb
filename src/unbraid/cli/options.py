"""Options that several commands share, so that they are spelled and behave alike."""

import dataclasses
import functools
import inspect
import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from unbraid.support.errors import InputError
from unbraid.support.files import check_target, write_bytes
from unbraid.support.text import printable

if TYPE_CHECKING:
    from unbraid.data.templates import Templates
    from unbraid.studies.result import Result

BAD_INPUT = 2
REJECTED = 3

Force = Annotated[bool, Option("--force", help="Replace output files that already exist.")]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, help="Seed for all but secrets.")]
Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Run on this Dask scheduler; the data travels to its workers."),
]


def _option(panel: str, metavar: str, text: str) -> Any:
    return Option(metavar=metavar, help=text, rich_help_panel=panel)


@dataclass(frozen=True, kw_only=True)
class Reading:
    """Where an embeddings file's values, labels and groups are."""

    labels: Annotated[
        Path | None, _option("Input", "FILE", "Identity labels in a second file, or an utt2spk.")
    ] = None
    label_column: Annotated[
        str | None, _option("Input", "NAME", "The column or array that holds the identities.")
    ] = None
    groups: Annotated[
        Path | None, _option("Input", "FILE", "Persons, where one has several identities.")
    ] = None
    group_column: Annotated[
        str | None, _option("Input", "NAME", "The column or array that holds the persons.")
    ] = None
    array: Annotated[
        str | None, _option("Input", "NAME", "The array or sheet that holds the embeddings.")
    ] = None

    def read(self, path: Path | str) -> "Templates":
        from unbraid.data.loading import load

        return load(
            Path(path),
            labels=self.labels,
            label_column=self.label_column,
            groups=self.groups,
            group_column=self.group_column,
            array=self.array,
        )


@dataclass(frozen=True, kw_only=True)
class Source(Reading):
    """One embeddings file."""

    file: Annotated[Path, Argument(metavar="FILE", help="Embeddings, one row a sample.")]

    @property
    def paths(self) -> list[Path | None]:
        return [self.file, self.labels, self.groups]

    def load(self) -> "Templates":
        return self.read(self.file)


@dataclass(frozen=True)
class JsonReport:
    """Where a report goes, for commands that have nothing to draw."""

    json: Annotated[
        Path | None, _option("Output", "FILE", "Write JSON here; - is standard output.")
    ] = None

    def __post_init__(self) -> None:
        if self.json is not None and not self.json_is_stdout:
            check_report_target(self.json, ".json")

    @property
    def json_is_stdout(self) -> bool:
        return str(self.json) == "-"

    def write_json(self, document: dict[str, Any]) -> None:
        text = json.dumps(document, indent=2, allow_nan=False) + "\n"
        if self.json_is_stdout:
            sys.stdout.write(text)
        elif self.json is not None:
            write_bytes(self.json, text.encode(), overwrite=True)

    def emit(self, result: "Result") -> None:
        """Write the files that were asked for, and print the summary unless JSON is printed."""
        from unbraid.report.page import page_of
        from unbraid.report.terminal import show

        if self.json is not None:
            self.write_json(result.to_dict())
        if self.json_is_stdout:
            for warning in result.warnings:
                tell(f"Warning: {warning}")
        else:
            show(page_of(result))


@dataclass(frozen=True)
class Reports(JsonReport):
    """Where a report goes."""

    html: Annotated[
        Path | None, _option("Output", "FILE", "Write a self-contained HTML page here.")
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.html is not None:
            check_report_target(self.html, ".html")
            if self.html == self.json:
                raise InputError("--json and --html name the same file; give each its own.")

    def emit(self, result: "Result") -> None:
        if self.html is not None:
            write_bytes(self.html, result.to_html().encode(), overwrite=True)
        super().emit(result)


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


def tell(message: str) -> None:
    """Say something on standard error, as plain text."""
    print(printable(message), file=sys.stderr, flush=True)


def close_gate(failures: list[str]) -> None:
    """Exit with status 3 if any condition of a gate failed."""
    for failure in failures:
        tell(f"Gate failed: {failure}")
    if failures:
        raise Exit(REJECTED)


def with_shared_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each dataclass parameter of `command` as the options that its fields declare."""
    bundles: dict[str, Any] = {}
    parameters: list[inspect.Parameter] = []
    for parameter in inspect.signature(command).parameters.values():
        if dataclasses.is_dataclass(parameter.annotation):
            bundles[parameter.name] = parameter.annotation
            parameters += inspect.signature(bundles[parameter.name]).parameters.values()
        else:
            parameters.append(parameter)

    @functools.wraps(command)
    def run(**given: Any) -> None:
        for name, bundle in bundles.items():
            given[name] = bundle(**{f.name: given.pop(f.name) for f in dataclasses.fields(bundle)})
        command(**given)

    flat = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    vars(run)["__signature__"] = inspect.Signature(flat)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run
