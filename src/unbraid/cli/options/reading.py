"""Options that say where embeddings and their labels are."""

import os
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from unbraid.cli.options.common import panel_option
from unbraid.support.errors import InputError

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
        str | None,
        panel_option("Input", "NAME", "The array, sheet or column that holds the embeddings."),
    ] = None

    def read(self, path: Path | str) -> "Templates":
        from unbraid.data.loading import load

        return load(path, **{option.name: getattr(self, option.name) for option in fields(Reading)})


@dataclass(frozen=True, kw_only=True)
class Source(Reading):
    """One embeddings file."""

    file: Annotated[Path, Argument(metavar="FILE", help="Embeddings, one row a sample.")]

    @property
    def paths(self) -> list[Path | None]:
        return [self.file, self.labels, self.groups]

    def load(self) -> "Templates":
        return self.read(self.file)


def named(text: str) -> tuple[str, str]:
    """Split NAME=VALUE. The name is empty if there is none, or if the whole text is a file's."""
    name, equals, value = text.partition("=")
    return (name, value) if equals and not os.path.lexists(text) else ("", text)


@dataclass(frozen=True, kw_only=True)
class NamedFiles(Reading):
    files: list[str]

    @property
    def paths(self) -> list[Path | None]:
        return [*(Path(named(text)[1]) for text in self.files), self.labels, self.groups]


@dataclass(frozen=True, kw_only=True)
class Sources(NamedFiles):
    """One embeddings file, or several of the same samples."""

    files: Annotated[
        list[str],
        Argument(
            metavar="FILE...", help="Labelled embeddings; to set several side by side, NAME=FILE."
        ),
    ]

    def load(self) -> "Templates | dict[str, Templates]":
        given = list(map(named, self.files))
        if len(given) == 1 and not given[0][0]:
            return self.read(given[0][1])
        paths = {name or Path(path).stem: path for name, path in given}
        if len(paths) < len(given):
            raise InputError("Give each file a name of its own, as in ours=a.npz theirs=b.npz.")
        return {name: self.read(path) for name, path in paths.items()}
