"""What `calibrate`, `enroll`, `verify` and `assess` share: traits, captures and secrets."""

import getpass
import os
import re
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from unbraid.cli.options.reading import Reading
from unbraid.cli.outputs import STANDARD_OUTPUT
from unbraid.support.errors import InputError
from unbraid.support.files import atomic_file
from unbraid.support.text import counted

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from unbraid.data.templates import Templates


SchemeFile = Annotated[
    Path, Argument(metavar="SCHEME", help="A scheme that `unbraid calibrate` wrote.")
]
KeyOut = Annotated[
    Path | None,
    Option(metavar="FILE", help="Write the key's bytes here, mode 0600; - is standard output."),
]


def named(text: str) -> tuple[str, str]:
    """Split NAME=VALUE. The name is empty if there is none, or if the whole text is a file's."""
    name, equals, value = text.partition("=")
    return (name, value) if equals and not os.path.lexists(text) else ("", text)


def _input(metavar: str, text: str) -> Any:
    return Option(metavar=metavar, help=text, rich_help_panel="Input")


@dataclass(frozen=True, kw_only=True)
class Traits(Reading):
    """Embeddings files, one a trait."""

    files: Annotated[
        list[str],
        Argument(
            metavar="FILE...",
            help="Labelled embeddings, one row a sample. To fuse traits, NAME=FILE for each.",
        ),
    ]

    @property
    def paths(self) -> list[Path | None]:
        return [*(Path(named(text)[1]) for text in self.files), self.labels, self.groups]

    def load(self) -> dict[str, "Templates"]:
        names = [named(text)[0] for text in self.files]
        if len(names) > 1 and (not all(names) or len(set(names)) < len(names)):
            raise InputError(
                "Give one file, or name each trait to fuse, as in face=faces.npz voice=voices.npz."
            )
        return {name: self.read(path) for name, path in map(named, self.files)}


@dataclass(frozen=True, kw_only=True)
class Captures(Traits):
    """Files that hold one identity's samples."""

    files: Annotated[
        list[str],
        Argument(
            metavar="SAMPLES...",
            help="Files of one vector, or of rows of repeat captures. For fused traits, NAME=FILE.",
        ),
    ]
    identity: Annotated[str | None, _input("LABEL", "Use only the rows with this label.")] = None
    rows: Annotated[
        str | None, _input("LIST", "Use only these of a file's or identity's rows: 1-3 or 4,6.")
    ] = None

    def samples(self) -> dict[str, "NDArray[Any]"]:
        """Each trait's captures, as rows."""
        import numpy as np

        found: dict[str, list[NDArray[Any]]] = {}
        for name, path in map(named, self.files):
            found.setdefault(name, []).append(self._chosen(self.read(path), path))
        if any(len({rows.shape[1] for rows in each}) > 1 for each in found.values()):
            raise InputError("The files of one trait must all have the same number of features.")
        return {name: np.concatenate(each) for name, each in found.items()}

    def _chosen(self, templates: "Templates", path: str) -> "NDArray[Any]":
        import numpy as np

        from unbraid.binding.limits import MAX_SAMPLES

        rows = np.arange(len(templates.values))
        if self.identity is not None:
            rows = rows[templates.require_labels("--identity").astype(str) == self.identity]
            if not len(rows):
                raise InputError(f"No row of {path} has the label {self.identity!r}.")
        if self.rows is not None:
            rows = rows[_row_numbers(self.rows, len(rows))]
        if templates.labels is not None and (count := len(np.unique(templates.labels[rows]))) > 1:
            raise InputError(f"{path} holds {count:,} identities. Choose one with --identity.")
        if len(rows) > MAX_SAMPLES:
            raise InputError(
                f"{path} has {len(rows):,} rows. Give up to {MAX_SAMPLES} captures of one identity."
            )
        return templates.values[rows]


def _row_numbers(text: str, count: int) -> list[int]:
    chosen: list[int] = []
    for part in text.split(","):
        span = re.fullmatch(r"\s*([0-9]{1,9})(?:-([0-9]{1,9}))?\s*", part)
        if not span or not 1 <= int(span[1]) <= int(span[2] or span[1]) <= count:
            raise InputError(
                f"--rows takes numbers from 1, as in 1-3 or 4,6, and there "
                f"{'is' if count == 1 else 'are'} {counted(count, 'row')}; {part!r} does not fit."
            )
        chosen += range(int(span[1]) - 1, int(span[2] or span[1]))
    return list(dict.fromkeys(chosen))


@dataclass(frozen=True)
class Passphrase:
    """Where the second factor comes from. It never stands on the command line."""

    ask_passphrase: Annotated[
        bool, Option("--ask-passphrase", help="Prompt for a passphrase, as a second factor.")
    ] = False
    passphrase_file: Annotated[
        Path | None, Option(metavar="FILE", help="Read the passphrase from this one-line file.")
    ] = None

    def read(self, *, confirm: bool = False, needed: bool = False) -> str | None:
        if self.passphrase_file is None:
            return _prompt(confirm) if self.ask_passphrase or needed else None
        if self.ask_passphrase:
            raise InputError("Give --ask-passphrase or --passphrase-file, not both.")
        from unbraid.binding.keys import MAX_PASSPHRASE_BYTES

        try:
            # Not checked to be a plain file, so that a pipe can keep the secret off the disk.
            with self.passphrase_file.open(encoding="utf-8-sig") as stream:
                text = stream.read(2 * MAX_PASSPHRASE_BYTES).strip("\n")
        except UnicodeDecodeError:
            raise InputError(f"{self.passphrase_file} must be UTF-8 text.") from None
        if "\n" in text:
            raise InputError(f"{self.passphrase_file} must hold the passphrase alone, on one line.")
        return text


def _prompt(confirm: bool) -> str:
    if not sys.stdin.isatty():
        raise InputError("A passphrase is needed and there is no terminal; give --passphrase-file.")
    try:
        typed = getpass.getpass("Passphrase: ")
        if confirm and getpass.getpass("The same again: ") != typed:
            raise InputError("The two passphrases differ.")
    except EOFError:
        raise InputError("No passphrase was typed.") from None
    return typed


def write_outputs(contents: dict[Path | None, bytes], *, overwrite: bool) -> None:
    """Write all the files, mode 0600, or none if the disk is full. Skip what has no path."""
    with ExitStack() as files:
        for path, data in contents.items():
            if path is not None and path != STANDARD_OUTPUT:
                stream = files.enter_context(atomic_file(path, overwrite=overwrite, private=True))
                stream.write(data)
                stream.flush()
    if STANDARD_OUTPUT in contents:
        sys.stdout.buffer.write(contents[STANDARD_OUTPUT])
        sys.stdout.buffer.flush()
