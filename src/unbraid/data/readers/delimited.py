"""Rows of cells from delimited text, and where the table starts among them."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from unbraid.data.limits import check_shape
from unbraid.data.names import distinct_names, find, role_of
from unbraid.data.readers.streams import check_line_count, text_lines
from unbraid.support.errors import InputError
from unbraid.support.files import PathLike

SAMPLE_ROWS = 60
NUMBER = re.compile(r"[-+−]?(\d+([.,]\d+|\.)?|\.\d+)([eE][-+−]?\d+)?")

_SAMPLE_CHARACTERS = 2**20
_OPENING = re.compile(r"(array\(|tensor\(|[\[{]|\((?=[^)]*,))+")
# Brackets, the names of constructors, and their keyword arguments such as dtype=float32.
_WRAPPING = re.compile(r"\b[a-z][\w.]*\(|\b[a-z_]+=(\([^)]*\)|[^,)]*)|[][{}(),]")
_BRACKETS = str.maketrans("[]{},;|", 7 * " ")
# The earlier wins a tie. A space stands for any run of blanks.
_SEPARATORS = "\t;|, "


class Row(NamedTuple):
    """Cells without the blanks around them, and without empty cells at the end."""

    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")


def tidy_rows(numbered: Iterable[tuple[int, Iterable[str]]]) -> Iterator[Row]:
    """The rows that hold anything."""
    for line, given in numbered:
        cells = list(map(str.strip, given))
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield Row(line, cells)


def text_rows(path: Path) -> tuple[Iterator[Row], str]:
    """The rows of a text file, and the separator that it uses."""
    sample, size = [], 0
    for line in islice(filter(str.strip, text_lines(path)), SAMPLE_ROWS):
        sample.append(line)
        if (size := size + len(line)) > _SAMPLE_CHARACTERS:
            break
    check_line_count(path, size / max(len(sample), 1))
    separator = max(_SEPARATORS, key=lambda separator: _fitness(sample, separator))
    return split_rows(text_lines(path), separator, str(path)), separator


def split_rows(lines: Iterable[str], separator: str, source: str) -> Iterator[Row]:
    return tidy_rows(_split(iter(lines), separator, source))


def _split(lines: Iterator[str], separator: str, source: str) -> Iterator[tuple[int, list[str]]]:
    """Each row with the number of its first line. A quoted cell may run over several."""
    if separator == " ":
        lines = (line.expandtabs(1) for line in lines)
    number = 1
    for line in lines:
        if separator != " " and '"' not in line:
            # The same cells as below, three times as fast.
            yield number, line.split(separator)
            number += 1
            continue
        reader = csv.reader(chain([line], lines), delimiter=separator, skipinitialspace=True)
        try:
            yield number, next(reader)
        except csv.Error:
            raise InputError(
                f"{source} has a cell that never ends, from line {number:,}. Look for an unclosed "
                "quote."
            ) from None
        number += reader.line_num


def _fitness(lines: list[str], separator: str) -> tuple[bool, int, int]:
    """Whether most lines split here, how clear a sign that is, and the numbers laid bare."""
    try:
        rows = [row.cells for row in split_rows(lines, separator, "")]
    except InputError:
        return False, 0, 0
    # Titles come first, so the later lines speak for the table.
    rows = rows[len(rows) // 2 :][-5:]
    cells = [cell for row in rows for cell in row]
    numbers = sum(bool(NUMBER.fullmatch(cell)) for cell in cells)
    # A line whose last cell is empty has lost that cell, but it was split all the same.
    open_ended = sum(line.rstrip("\n ").endswith(separator) for line in lines[-len(rows) :])
    splits = 2 * (sum(len(row) > 1 for row in rows) + open_ended) > len(rows)
    vectors = [cell for cell in cells if is_vector(cell)]
    if any(map(_OPENING.match, vectors)) or (vectors and splits and separator != " "):
        return True, 2, 0
    if separator == " ":
        # Blanks also part the words of a name, so they only win where nothing else fits.
        return splits, 0, numbers if 2 * numbers >= len(cells) else 0
    return splits, 2 * numbers > len(cells), numbers


def vector_parts(cell: str) -> list[str]:
    """The numbers of `[1, 2]`, `{1,2}`, `1 2 3` or `[np.float32(1), np.float32(2)]`, as text."""
    return (_WRAPPING.sub(" ", cell) if "(" in cell else cell.translate(_BRACKETS)).split()


def is_vector(cell: str) -> bool:
    """Whether this one cell holds a whole embedding."""
    if _OPENING.match(cell):
        return cell.endswith(("]", ")", "}")) and any(map(NUMBER.fullmatch, vector_parts(cell)[:1]))
    # Without brackets, a date or a number with thousands separators must not pass for one.
    return cell.count(".") > 3 and all(map(NUMBER.fullmatch, vector_parts(cell)))


def usual(counts: Iterable[int]) -> int:
    """The commonest count, and the largest of those."""
    return max((times, count) for count, times in Counter(counts).items())[1]


def roles_in(row: Row) -> int:
    """How many cells are names such as `label`."""
    return sum(bool(role_of(cell)) for cell in row.cells if not cell[:1].isdigit())


def text_table(
    rows: Iterator[Row], wanted: Sequence[str], source: str
) -> tuple[list[str], dict[int, list[str]], bool]:
    """A table of names or labels: its columns, the cells by line, and whether it has a header.

    The names in `wanted` help to find the header. Without one, columns are named by their place.
    """
    sample = list(islice(rows, SAMPLE_ROWS))
    if not sample:
        raise InputError(f"{source} is empty.")
    filled = usual(row.filled for row in sample[len(sample) // 2 :])
    if header := _header(sample, filled, wanted):
        start, names = sample.index(header) + 1, distinct_names(header.cells)
    else:
        start = next(index for index, row in enumerate(sample) if row.filled >= filled)
        names = list(map(str, range(usual(len(row.cells) for row in sample[start:]))))
    body = {}
    for row in chain(sample[start:], rows):
        if not (header and row.cells == header.cells) and not row.cells[0].startswith("# "):
            body[row.line] = padded(row, len(names), source)
            check_shape(len(body), 0, source)
    if not body:
        raise InputError(f"{source} has a header but no rows.")
    return names, body, header is not None


def _header(sample: list[Row], filled: int, wanted: Sequence[str]) -> Row | None:
    """The first full row near the top that names a role, unless the name comes again as a label."""
    header, most = None, 0
    for index, row in enumerate(sample[:10]):
        following = [later.cells for later in sample[index + 1 : index + 2]]
        full = len(row.cells) >= filled and 2 * row.filled >= filled
        named = roles_in(row) + sum(bool(find(n, row.cells)) for n in wanted if not n.isdecimal())
        if full and named > most and following != [row.cells]:
            # A title may name a role too, as "My labels" does; the header is then right below.
            # So may a label, such as the finger "index", but the header names more.
            header, most = row, named if row.filled > 1 else 0
        elif header:
            break
    return header


def read_text_table(path: PathLike) -> Any:
    """`text_table` of a file, as a data frame of strings whose index is the line number."""
    import pandas as pd

    names, body, _ = text_table(text_rows(Path(path))[0], (), str(path))
    return pd.DataFrame(body.values(), list(body), names, dtype=str)


def padded(row: Row, width: int, source: str) -> list[str]:
    """Exactly `width` cells; a row that has more is refused."""
    if len(row.cells) > width:
        raise ragged(row, width, source)
    return row.cells + [""] * (width - len(row.cells))


def ragged(row: Row, width: int, source: str) -> InputError:
    return InputError(
        f"{source} is ragged: line {row.line:,} ends after column {len(row.cells):,}, but the "
        f"table has {width:,} columns. Mend that line or remove it."
    )
