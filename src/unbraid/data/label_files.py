"""Labels or groups from a second file: a plain list, a table, an utt2spk or an array."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unbraid.data.contents import Contents, Extras, quoted
from unbraid.data.labels import from_text
from unbraid.data.names import Role, distinct_names, find, plain, role_of
from unbraid.data.readers import formats
from unbraid.data.readers.arrays import read_vector
from unbraid.data.readers.delimited import (
    Row,
    is_vector,
    roles_in,
    text_rows,
    text_table,
    vector_parts,
)
from unbraid.data.readers.excel import sheet_rows
from unbraid.data.readers.parquet import ParquetTable
from unbraid.data.sample_names import whole_name
from unbraid.support.errors import InputError, option, require_file


@dataclass
class LabelFile:
    """The columns of a second file. Without a header they are named by their place, from 0."""

    table: Extras
    has_header: bool = True
    key: str | None = None
    is_ordered: bool = True

    @property
    def length(self) -> int:
        return max(column.size for column in self.table.columns.values())

    def align(self, contents: Contents, identities: NDArray[Any] | None = None) -> None:
        """Put the entries in the order of the rows, by a column that names rows or identities."""
        rows = len(contents.values)
        for name, keys in self._possible_joins(contents, identities):
            places = {whole_name(key): i for i, key in enumerate(self.table.columns[name].tolist())}
            order = [places.get(whole_name(key), -1) for key in keys.tolist()]
            if max(order) < 0:
                continue
            if min(order) < 0:
                raise InputError(
                    f"{self.table.source} has no entry for '{keys[order.index(-1)]}', nor for "
                    f"{order.count(-1) - 1:,} more. Add them, or leave out those samples."
                )
            self._check_one_entry_each(name)
            self.table.columns = {n: column[order] for n, column in self.table.columns.items()}
            self.key = name
            return
        if contents.keys is not None and len(self.table.columns) > 1 and not self.table.are_arrays:
            raise InputError(
                f"No column of {self.table.source} names the samples of {contents.extras.source}, "
                f"such as '{contents.keys[0]}'. Each line should be a sample's name and its label."
            )
        if not self.is_ordered:
            contents.notes.append(
                f"The keys of {self.table.source} name no rows of {contents.extras.source}, so its "
                "entries are matched to the rows in the order in which they are written."
            )
        if not self.has_header and self.length == rows + 1:
            self._take_header()
            contents.notes.append(f"The first line of {self.table.source} is taken as a header.")

    def pick(self, wanted: str | None, shape: tuple[int, ...], *, persons: bool) -> str:
        """The column that was asked for, or has the right name, or is the only one left."""
        table, flag = self.table, option("group_column" if persons else "label_column")
        names = [name for name in table.columns if name != self.key]
        if wanted is not None:
            if name := find(wanted, table.columns):
                return name
            raise InputError(
                f"{table.source} has no {table.noun} named '{wanted}'. It has {quoted(names)}."
            )
        choose = table.choose_groups if persons else table.choose_labels
        name = choose(shape, self.key)
        sessions = table.with_role(Role.SESSION)
        repeating = [name for name in names if table.repeats(name) and name not in sessions]
        if name and (name not in table.with_role(Role.ID) or name in repeating or not repeating):
            return name
        if not repeating and set(names) <= set(table.with_role(Role.SAMPLE, Role.SESSION)):
            raise InputError(
                f"{table.source} only names the samples. Add a {table.noun} called "
                f"'{'person' if persons else 'label'}', or choose one with {flag}."
            )
        for left in (names, repeating):
            if len(left) == 1:
                return left[0]
        raise InputError(
            f"{table.source} has the {table.noun}s {quoted(names)}, and no name tells which is "
            f"meant. Choose one with {flag}."
        )

    def _possible_joins(
        self, contents: Contents, identities: NDArray[Any] | None
    ) -> Iterator[tuple[str, NDArray[Any]]]:
        """Pairs of a column here and the names of the rows there."""
        columns = self.table.columns
        if len(columns) < 2 or len({column.shape for column in columns.values()}) > 1:
            return
        named = self.table.with_role(Role.SAMPLE, Role.ID)
        first = next(iter(columns))
        texts = [name for name in columns if columns[name].dtype.kind in "UOS"]
        # A bare index numbers the rows of its own file, and says nothing of another's.
        usable = [n for n in dict.fromkeys([*named, first]) if not _is_bare_index(n)]
        if contents.keys is not None:
            stems = np.array([key.rpartition("/")[2] for key in contents.keys.tolist()])
            distinct = len(set(stems)) == len(stems)
            for keys in (contents.keys, stems) if distinct else (contents.keys,):
                yield from ((name, keys) for name in dict.fromkeys([*usable, *texts]))
        for other, keys in contents.extras.columns.items():
            if keys.shape == (len(contents.values),) and not contents.extras.repeats(other):
                same = [name for name in usable if plain(name) == plain(other)]
                for name in same + texts if keys.dtype.kind in "UOS" else same:
                    yield name, keys
        if identities is not None:
            for name in self.table.with_role(Role.IDENTITY) or ([first] if first in usable else []):
                if not self.table.repeats(name) or self.length != len(identities):
                    yield name, identities

    def _check_one_entry_each(self, key: str) -> None:
        columns = self.table.columns
        entries = set(zip(*(column.tolist() for column in columns.values()), strict=True))
        if len(entries) > len({whole_name(name) for name in columns[key].tolist()}):
            raise InputError(
                f"{self.table.source} has differing entries for one name in its column '{key}'. "
                "Keep one entry for each."
            )

    def _take_header(self) -> None:
        """With one line too many, the first is a header if it cannot be one of the labels."""
        columns = list(self.table.columns.values())
        names = [column[0] for column in columns]
        # pandas heads a column that has no name with 0.
        if not all(c[0] not in c[1:] and (c.dtype.kind == "U" or c[0] == 0) for c in columns):
            raise InputError(
                f"{self.table.source} has {self.length:,} entries, but the embeddings have "
                f"{self.length - 1:,} rows. Give exactly one for each row; if the first line is a "
                "header, remove it or call the column 'label'."
            )
        cells = (from_text(column[1:].astype(str)) for column in columns)
        self.table.columns = dict(zip(distinct_names(names), cells, strict=True))


def read_label_file(path: Path, wanted: Sequence[str]) -> LabelFile:
    """Read a file of any format that embeddings come in; other names are taken as text.

    The names in `wanted` help to find the header.
    """
    require_file(path)
    source = str(path)
    with formats.reading(path) as suffix:
        if suffix in formats.ARRAYS:
            with formats.ARRAYS[suffix](path) as arrays:
                vectors = {n: read_vector(a, source) for n, a in arrays.items() if a.axes < 2}
            if not vectors:
                raise InputError(f"{path} has no array with one entry a row, to use as labels.")
            return LabelFile(Extras(source, {n: v.reshape(-1) for n, v in vectors.items()}, True))
        if suffix in formats.PARQUET:
            return LabelFile(Extras(source, ParquetTable([path], source).columns()))
        if suffix == ".json":
            return _from_json(json.loads(path.read_bytes()), source)
        if suffix in formats.WORKBOOKS:
            rows, sheet, _ = sheet_rows(path, None, lambda top: any(map(roles_in, top[:9])))
            return _from_rows(rows, wanted, sheet)
        rows, separator = text_rows(path)
        return _from_rows(_rejoined(list(rows)) if separator == " " else rows, wanted, source)


def _from_json(document: Any, source: str) -> LabelFile:
    """A list of labels, or an object that gives each sample's name its label."""
    labels = list(document.values()) if isinstance(document, dict) else document
    if not (isinstance(labels, list) and labels) or any(isinstance(x, list | dict) for x in labels):
        raise InputError(f"{source} must hold a list of labels, or a label for each sample's name.")
    columns = {"key": np.array(list(document))} if isinstance(document, dict) else {}
    ordered = not columns or list(document) == list(map(str, range(len(labels))))
    table = Extras(source, columns | {"labels": np.array(labels, object)})
    return LabelFile(table, is_ordered=ordered)


def _rejoined(rows: list[Row]) -> Iterator[Row]:
    """Blanks part an utt2spk's columns, but in a list of names they are part of the name."""
    body = rows[len(rows) // 2 :]
    widths = {len(row.cells) for row in body}
    keyed = len(widths) == 1 and len({row.cells[0] for row in rows}) > 0.9 * len(rows)
    headed = bool(rows) and len(rows[0].cells) > 1 and all(map(role_of, rows[0].cells))
    if keyed or len(rows) == 1 or (headed and not role_of("".join(rows[0].cells))):
        return iter(rows)
    return (Row(line, [" ".join(cells)]) for line, cells in rows)


def _from_rows(rows: Iterator[Row], wanted: Sequence[str], source: str) -> LabelFile:
    top = list(islice(rows, 2))
    if len(top) == 1 and len(listed := _on_one_line(top[0].cells)) > 2:
        return LabelFile(Extras(source, {"0": from_text(np.array(listed))}), False)
    names, body, has_header = text_table(chain(top, rows), wanted, source)
    columns = {name: np.array([row[i] for row in body.values()]) for i, name in enumerate(names)}
    kept = {name: from_text(cells) for name, cells in columns.items() if (cells != "").any()}
    return LabelFile(Extras(source, kept), has_header)


def _on_one_line(cells: list[str]) -> list[str]:
    """Labels side by side, which may be a list as Python prints it."""
    if len(cells) == 1 and is_vector(cells[0]):
        return vector_parts(cells[0])
    printed = cells[0].startswith("[") and cells[-1].endswith("]")
    return [cell.strip("[]'\"") for cell in cells] if printed else cells


def _is_bare_index(name: str) -> bool:
    return plain(name) in ("unnamed0", "index", "indexlevel0", "level0", "row", "idx", "no")
