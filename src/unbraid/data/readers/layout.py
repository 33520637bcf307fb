"""From the first rows of a table of cells: its header, and which columns hold the features."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from unbraid.data.labels import MISSING_WORDS
from unbraid.data.names import Role, distinct_names, role_of, stem_of
from unbraid.data.readers.columns import feature_columns
from unbraid.data.readers.delimited import NUMBER, Row, is_vector, roles_in, usual
from unbraid.support.errors import InputError

TRUTH = {"true": "1", "false": "0"}
NO_NUMBER = re.compile(rf"[-+]?(nan|inf|infinity)|{MISSING_WORDS}|[-?]", re.IGNORECASE)

_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class Layout:
    """`start` counts the rows before the data. With `vectors`, one cell holds all features."""

    names: list[str]
    header: list[str] | None
    start: int
    features: list[int]
    vectors: bool
    decimal_comma: bool

    @property
    def others(self) -> list[int]:
        return sorted(set(range(len(self.names))).difference(self.features))


def find_layout(sample: list[Row], wanted: Sequence[str], source: str, array: str | None) -> Layout:
    """Work out a table from its first rows. The columns in `wanted` are never features."""
    numbers = [sum(map(_is_number, row.cells)) for row in sample]
    vectors = [any(map(is_vector, row.cells)) for row in sample]
    if not any(numbers) and not any(vectors):
        raise InputError(
            f"{source} has no rows of numbers. It should have one row a sample, and one column a "
            "feature."
        )
    is_data = vectors if any(vectors) else [2 * count > max(numbers) for count in numbers]
    start = is_data.index(True)
    if _names_columns(sample[start], sample[start + 1 :]):
        start += 1
    width = usual([len(row.cells) for row in sample[start:]] or [0])
    header, start = _header(sample, start, width)
    body = sample[start:]
    if not body:
        raise InputError(f"{source} has a header but no rows.")
    names = _names(header, body, width, source)

    columns = [
        [row.cells[place] for row in body if len(row.cells) > place and row.cells[place]]
        for place in range(len(names))
    ]
    by_name = dict(zip(names, columns, strict=True))
    features, in_one_cell = feature_columns(by_name, _is_number_or_gap, wanted, array, source)
    if header and not in_one_cell:
        # An empty column that is named like the features is one of them, with values missing.
        stems = {stem_of(names[place]) for place in features} - {"Unnamed: #"}
        empty = [i for i, cells in enumerate(columns) if not cells and stem_of(names[i]) in stems]
        features = sorted(features + empty)
    cells = [cell for place in features for cell in columns[place]]
    comma = not in_one_cell and _has_decimal_comma(cells, source)
    return Layout(names, header and header.cells, start, features, in_one_cell, comma)


def _is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell)) or cell.lower() in TRUTH


def _is_fraction(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell)) and not cell.lstrip("-").isdecimal()


def _is_number_or_gap(cell: str) -> bool:
    return _is_number(cell) or bool(NO_NUMBER.fullmatch(cell))


def _names_columns(row: Row, later: list[Row]) -> bool:
    """Whether a row of mostly numbers is a header all the same, as pandas writes `0,1,2,label`."""
    numbers = [cell for cell in row.cells if _is_number(cell)]
    if not later or not numbers:
        return False
    # A word such as `target` can be a label too, but then it comes again.
    own = set(row.cells).difference(*(below.cells for below in later))
    if any(role_of(cell) is Role.IDENTITY for cell in own if not cell[:1].isdigit()):
        return True
    if not all(cell.isdecimal() for cell in numbers):
        return False
    counts_up = int(numbers[0]) < 2 and all(int(b) - int(a) == 1 for a, b in pairwise(numbers))
    fractions = sum(map(_is_fraction, later[0].cells))
    # Columns picked from a wider table keep their numbers.
    picked = len(set(numbers)) == len(numbers) > 2 and 2 * fractions > len(numbers)
    return picked or (counts_up and (len(numbers) > 3 or fractions > 0 or roles_in(row) > 0))


def _header(sample: list[Row], first_data: int, width: int) -> tuple[Row | None, int]:
    """The header among the rows above the data, if any, and where the data starts."""
    filled = usual([row.filled for row in sample[first_data:]] or [0])
    full = [
        index
        for index, row in enumerate(sample[:first_data])
        if 2 * row.filled > filled or len(row.cells) == width > 1
    ]
    if not full:
        # A short row of numbers is a broken sample, not a title.
        while first_data and _looks_cut_short(sample[first_data - 1]):
            first_data -= 1
        return None, first_data
    longest = max(len(sample[index].cells) for index in full)
    full = [index for index in full if len(sample[index].cells) >= min(longest, width - 1)]
    named = [index for index in full if roles_in(sample[index])]
    place = (named or full)[-1]
    line, cells = sample[place]
    has_gaps = "" in cells and any(map(_is_fraction, cells))
    if (has_gaps or any(map(NO_NUMBER.fullmatch, cells))) and not named:
        return _header(sample, place, width)
    if cells[0].startswith("#") and cells[0] != "#":
        cells = [cells[0].lstrip("# "), *cells[1:]]
    elif cells[0] == "#" and len(cells) > width:
        cells = cells[1:]
    return Row(line, cells), place + 1


def _looks_cut_short(row: Row) -> bool:
    numbers = sum(map(_is_number_or_gap, row.cells))
    return 2 * numbers > row.filled and not row.cells[0].startswith("#")


def _names(header: Row | None, body: list[Row], width: int, source: str) -> list[str]:
    if header is None:
        return [str(place) for place in range(width)]
    names = header.cells
    firsts = [row.cells[0] for row in body]
    row_names = len(set(firsts)) == len(firsts) and not any(
        "." in c for c in firsts if _is_number(c)
    )
    if len(names) == width - 1 and row_names and names[0]:
        # R writes no name above its row names.
        names = ["", *names]
    if len(names) < width:
        raise InputError(
            f"The header of {source}, on line {header.line}, names {len(names):,} columns, but "
            f"the rows have {width:,}. Name every column, or remove the header."
        )
    margin = min(next(i for i, cell in enumerate(row.cells) if cell) for row in body)
    # A blank name over the first column in use marks an index, wherever the table starts.
    if margin and not names[margin]:
        names = [*names[:margin], "index", *names[margin + 1 :]]
    return distinct_names(names)


def _has_decimal_comma(cells: list[str], source: str) -> bool:
    commas = [cell for cell in cells if "," in cell]
    if len(commas) <= sum("." in cell for cell in cells):
        return False
    if all(map(_THOUSANDS.fullmatch, commas)):
        raise InputError(
            f"The commas in the numbers of {source} could mark decimals or thousands. Save it "
            "with a decimal point, and without thousands separators."
        )
    return True
