"""A table that lists images, with each one's identity and person."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from unbraid.data.contents import WITHOUT_SESSIONS
from unbraid.data.labels import from_text, one_spelling
from unbraid.data.readers.delimited import read_text_table
from unbraid.imaging.sets.image_set import ImageSet, check_count
from unbraid.support.errors import InputError
from unbraid.support.text import listed

_PATHS = ("path", "file", "filepath", "filename", "image", "imagepath")
_IDENTITIES = ("identity", "identities", "label", "class", "classes", "finger")
_PERSONS = ("person", "group", "subject", "user")
_SIDES = ("hand", "side", "eye")
_SUFFIXES = (".csv", ".tsv", ".txt")


def read_manifest(path: Path) -> ImageSet:
    """The images that a manifest lists, in its order. Paths are relative to its folder."""
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"{path} is not a folder, an image or a manifest ({listed(_SUFFIXES)}).")
    table = read_text_table(path)
    check_count(len(table), path)
    file, identity, person, side, session = (
        _column(path, table.columns, names)
        for names in (_PATHS, _IDENTITIES, _PERSONS, _SIDES, ("session",))
    )
    if file is None:
        raise InputError(
            f"{path} needs a header with a column named path, and usually identity and person. "
            f"Its columns are: {listed(list(table.columns))}."
        )
    notes: tuple[str, ...] = ()
    # Work can go on without sessions, so a gap in them is only noted.
    if session and (gap := _gap(path, session, list(table[session]), list(table.index))):
        session, notes = None, (f"{gap} {WITHOUT_SESSIONS}",)
    owners = [name for name in (person, side, identity) if name] if person or identity else []
    cells = {
        name: list(map(one_spelling, table[name])) for name in filter(None, (*owners, session))
    }
    cells[file] = list(table[file])
    _check_cells(path, cells, list(table.index))
    names = [_as_on_disk(path.parent, cell.replace("\\", "/")) for cell in cells[file]]
    _check_repeats(path, names)

    labels, joined = _identities({name: cells[name] for name in owners}, identity or person)
    notes += joined
    # Without a person column, an identity that has a left and a right is a person.
    whose = person or identity
    groups = np.array(cells[whose]) if whose and len(owners) > 1 else None
    if unused := [name for name in table.columns if name not in cells]:
        notes += (f"Columns of {path.name} that were not used: {listed(unused)}.",)
    sessions = from_text(np.array(cells[session])).astype(str) if session else None
    return ImageSet(path.parent, np.array(names), labels, groups, "manifest", notes, sessions)


def _as_on_disk(folder: Path, name: str) -> str:
    """File systems differ in how they encode an accent."""
    if name.isascii():
        return name
    spellings = (name, one_spelling(name), unicodedata.normalize("NFD", name))
    return next((each for each in spellings if (folder / each).exists()), name)


def _identities(
    owners: dict[str, list[str]], main: str | None
) -> tuple[NDArray[np.str_] | None, tuple[str, ...]]:
    """The `main` column, unless it only names a finger within its person: "index", or 1 to 6."""
    if main is None:
        return None, ()
    rows = list(zip(*owners.values(), strict=True))
    if len(set(rows)) == len(set(owners[main])):
        return np.array(owners[main]), ()
    labels = np.array(["/".join(row) for row in rows])
    return labels, (f"An identity is {' and '.join(owners)} together, such as {labels[0]}.",)


def _column(path: Path, columns: Iterable[str], names: tuple[str, ...]) -> str | None:
    """The one column with any of these names, in any case, plural, or followed by "id"."""
    pattern = re.compile(f"({'|'.join(names)})(s|id)?")
    found = [name for name in columns if pattern.fullmatch(re.sub(r"[\s_-]", "", name.lower()))]
    if len(found) > 1:
        raise InputError(
            f"In {path}, {' and '.join(found)} could each be the {names[0]} column. Rename one."
        )
    return found[0] if found else None


def _check_cells(path: Path, cells: dict[str, list[str]], lines: list[int]) -> None:
    if not lines:
        raise InputError(f"{path} lists no images.")
    for name, column in cells.items():
        if gap := _gap(path, name, column, lines):
            raise InputError(gap)


def _gap(path: Path, name: str, column: list[str], lines: list[int]) -> str | None:
    if "" not in column:
        return None
    return f"{path} has no {name} on line {lines[column.index('')]:,}. Fill it in, or remove it."


def _check_repeats(path: Path, names: list[str]) -> None:
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise InputError(f"{path} lists {listed(repeated, 3)} more than once; keep one row each.")
