"""Embeddings from a table of cells, which is what both text files and workbooks are."""

from collections.abc import Iterator, Sequence
from itertools import chain, compress, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unbraid.data.contents import Contents, Extras
from unbraid.data.labels import from_text
from unbraid.data.limits import MAX_FEATURES, check_shape
from unbraid.data.names import plain
from unbraid.data.readers.delimited import (
    NUMBER,
    SAMPLE_ROWS,
    Row,
    is_vector,
    padded,
    ragged,
    vector_parts,
)
from unbraid.data.readers.layout import NO_NUMBER, TRUTH, Layout, find_layout
from unbraid.data.values import stack_vectors
from unbraid.support.errors import InputError

_SUMMARIES = (
    *("total", "totals", "grandtotal", "sum", "count", "mean", "average", "avg", "median"),
    *("std", "stdev", "stddev", "sd", "var", "variance", "min", "minimum", "max", "maximum"),
)
# A maximum lies below the row above it only by rounding.
_BEATEN_SHARE = 0.15


def table_contents(
    rows: Iterator[Row], wanted: Sequence[str], source: str, array: str | None = None
) -> Contents:
    """Read the rows once. The columns in `wanted` are never features."""
    sample = []
    for row in islice(rows, SAMPLE_ROWS):
        # A table that is far too wide, as a transposed one is, is refused at its first row.
        if len(row.cells) > 2 * MAX_FEATURES:
            check_shape(0, len(row.cells), source)
        sample.append(row)
    layout = find_layout(sample, wanted, source, array)
    table = _Table(layout, source)
    values = stack_vectors(table.read(chain(sample[layout.start :], rows)), source)
    columns = {layout.names[i]: from_text(np.array(cells)) for i, cells in table.others.items()}
    if layout.header is None:
        if layout.start:
            table.notes.append(f"{source} is read from line {sample[layout.start].line}.")
        if len(layout.names) == 1 and not layout.vectors:
            # This is how numpy.savetxt writes one vector.
            check_shape(1, len(values), source)
            return Contents(values.reshape(1, -1), Extras(source), notes=table.notes)
        if not wanted:
            columns = _with_text_labels(columns, table.notes, source)
    names = [] if layout.vectors else [layout.names[place] for place in layout.features]
    headed = bool(names and layout.header)
    return Contents(values, Extras(source, columns), names, bool(names), None, table.notes, headed)


def _with_text_labels(
    columns: dict[str, NDArray[Any]], notes: list[str], source: str
) -> dict[str, NDArray[Any]]:
    """Without a header, the only column of text that repeats is called `label`."""
    repeating = [name for name, cells in columns.items() if 1 < len(np.unique(cells)) < len(cells)]
    if len(repeating) != 1:
        return columns
    notes.append(f"{source} has no header; its column {repeating[0]} is taken to hold labels.")
    return {"label" if name in repeating else name: cells for name, cells in columns.items()}


class _Table:
    def __init__(self, layout: Layout, source: str) -> None:
        self.layout, self.source = layout, source
        self.notes: list[str] = []
        self.others: dict[int, list[str]] = {place: [] for place in layout.others}
        self._is_feature = [place not in self.others for place in range(len(layout.names))]
        self._latest: NDArray[np.float64] = np.zeros(1)

    def read(self, rows: Iterator[Row]) -> Iterator[tuple[str, NDArray[np.float64]]]:
        """Yield each sample's place and features, and keep its other cells."""
        layout = self.layout
        for row in self._samples(rows):
            # A row has lost its empty last cells. One such feature is reported as missing.
            lacking = layout.features[-1] + 1 - len(row.cells)
            if lacking >= min(2, len(layout.features)):
                raise ragged(row, len(layout.names), self.source)
            cells = padded(row, len(layout.names), self.source)
            self._latest = self._numbers(cells, row.line)
            for place, kept in self.others.items():
                kept.append(cells[place])
            yield f"line {row.line:,}", self._latest

    def _samples(self, rows: Iterator[Row]) -> Iterator[Row]:
        """All but comments, the header where files were joined, and last rows of totals."""
        held: list[Row] = []
        for row in rows:
            if self._is_comment(row.cells) or row.cells == self.layout.header:
                continue
            held.append(row)
            if not self._ends_in_summary(held):
                yield from held
                held.clear()
        # Max and Min are also names, which their values tell.
        if len(held) == 1 and self._is_named_like_an_extreme(held[0]):
            yield held.pop()
        self.notes += [
            f"Line {r.line:,} of {self.source} is a summary, and left out." for r in held
        ]

    def _is_comment(self, cells: list[str]) -> bool:
        """A label can begin with # too. Its row has lost any empty cells at its end."""
        layout = self.layout
        if not cells[0].startswith("#") or len(cells) == len(layout.names):
            return False
        if layout.features[0] == 0 or not layout.features[-1] < len(cells) < len(layout.names):
            return True
        return not (NUMBER.fullmatch(last := cells[layout.features[-1]]) or is_vector(last))

    def _is_named_like_an_extreme(self, row: Row) -> bool:
        words = {plain(word) for _, word in self._words(row)}
        sign = ("max" in words) - ("min" in words)
        if not sign or len(row.cells) <= self.layout.features[-1]:
            return False
        numbers = self._numbers(row.cells, row.line)
        return bool(np.mean(sign * (numbers - self._latest) < 0) > _BEATEN_SHARE)

    def _ends_in_summary(self, rows: list[Row]) -> bool:
        """A word such as Sum can be a label too, but then it comes again."""
        return any(
            (plain(word) in _SUMMARIES or (len(rows) > 1 and word in ("25%", "50%", "75%")))
            and word not in self.others.get(place, ())
            and not any(word in row.cells for row in rows[:-1])
            for place, word in self._words(rows[-1])
        )

    def _words(self, row: Row) -> list[tuple[int, str]]:
        """The first cell in use, and those beside the features."""
        first = next(place for place, cell in enumerate(row.cells) if cell)
        return [(n, row.cells[n]) for n in (first, *self.others) if n < len(row.cells)]

    def _numbers(self, row: list[str], line: int) -> NDArray[np.float64]:
        cells = list(compress(row, self._is_feature))
        if self.layout.vectors:
            cells = vector_parts(cells[0])
        if self.layout.decimal_comma:
            # A point among decimal commas may mark thousands, so it must not parse.
            cells = [cell.replace(".", "..").replace(",", ".") for cell in cells]
        try:
            numbers = np.fromiter(map(float, cells), np.float64, len(cells))
            if np.isfinite(numbers).all():
                return numbers
        except ValueError:
            pass
        return np.array([self._number(cell, index, line) for index, cell in enumerate(cells)])

    def _number(self, cell: str, index: int, line: int) -> float:
        try:
            number = float(TRUTH.get(cell.lower(), cell.replace("−", "-")))
            if np.isfinite(number):
                return number
            fault = "is NaN" if np.isnan(number) else "is infinity"
        except ValueError:
            fault = _fault(cell)
        layout = self.layout
        name = layout.names[layout.features[0 if layout.vectors else index]]
        raise InputError(
            f"In {self.source}, the value on line {line:,} in column '{name}' {fault}. Mend it, "
            "or leave out that row or column."
        )


def _fault(cell: str) -> str:
    if not cell or NO_NUMBER.fullmatch(cell):
        return "is missing (NaN)"
    if cell == "...":
        return "was shortened with '...' when it was saved"
    if "," in cell or ".." in cell:
        return "has a thousands separator, or another decimal mark than the rest"
    return "is not a number"
