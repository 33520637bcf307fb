"""Options that say where embeddings and their labels are."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from unbraid.cli.options.common import panel_option

if TYPE_CHECKING:
    from unbraid.data.templates import Templates


@dataclass(frozen=True, kw_only=True)
class Reading:
    """Where an embeddings file's values, labels and groups are."""

    labels: Annotated[
        Path | None,
        panel_option("Input", "FILE", "Identity labels in a second file, or an utt2spk."),
    ] = None
    label_column: Annotated[
        str | None, panel_option("Input", "NAME", "The column or array that holds the identities.")
    ] = None
    groups: Annotated[
        Path | None, panel_option("Input", "FILE", "Persons, where one has several identities.")
    ] = None
    group_column: Annotated[
        str | None, panel_option("Input", "NAME", "The column or array that holds the persons.")
    ] = None
    session_column: Annotated[
        str | None, panel_option("Input", "NAME", "The column or array that holds the sessions.")
    ] = None
    array: Annotated[
        str | None, panel_option("Input", "NAME", "The array or sheet that holds the embeddings.")
    ] = None

    def read(self, path: Path | str) -> "Templates":
        from unbraid.data.loading import load

        return load(
            Path(path),
            labels=self.labels,
            label_column=self.label_column,
            groups=self.groups,
            group_column=self.group_column,
            session_column=self.session_column,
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
