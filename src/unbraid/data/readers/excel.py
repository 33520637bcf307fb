"""Rows of cells from Excel and OpenDocument workbooks."""

import re
import zipfile
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from unbraid.data.contents import quoted
from unbraid.data.limits import check_fits_whole
from unbraid.data.names import find
from unbraid.data.readers.delimited import SAMPLE_ROWS, Row, tidy_rows
from unbraid.support.errors import InputError, option
from unbraid.support.progress import track
from unbraid.support.workers import interruptible

_EXTENT = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')
_BYTES_A_CELL = 32


def sheet_rows(
    path: Path, name: str | None, suits: Callable[[list[Row]], bool]
) -> tuple[Iterator[Row], str, list[str]]:
    """The rows of the named sheet, or else of the only one whose first rows suit.

    Also its name for messages, and the other sheets that hold anything.
    """
    _check_size(path)
    sheets = interruptible(lambda: _sheets(path, name))
    samples = {each: list(islice(_rows(sheet), SAMPLE_ROWS)) for each, sheet in sheets.items()}
    filled = [each for each, sample in samples.items() if sample]
    fitting = [each for each in filled if suits(samples[each])] or filled
    if not fitting:
        raise InputError(f"{path} is empty.")
    if len(fitting) > 1:
        raise InputError(
            f"{path} has several sheets that could be meant: {quoted(fitting)}. Choose the "
            f"embeddings with {option('array')}, and keep labels in a column or a file of "
            "their own."
        )
    unread = [each for each in filled if each not in fitting]
    return _rows(sheets[fitting[0]]), f"{path} (sheet '{fitting[0]}')", unread


def _sheets(path: Path, name: str | None) -> dict[str, Any]:
    from python_calamine import CalamineError, CalamineWorkbook

    with CalamineWorkbook.from_path(path) as book:
        names = book.sheet_names
        if name is not None:
            if not (found := find(name, names)):
                raise InputError(f"{path} has no sheet named '{name}'. It has {quoted(names)}.")
            names = [found]
        try:
            return {each: book.get_sheet_by_name(each) for each in names}
        except CalamineError as error:
            if "limit exceeded" not in str(error):
                raise
            raise InputError(
                f"{path} has a sheet that spans too many cells. Delete any stray cell far from "
                "the table, or save the embeddings as .npy or Parquet."
            ) from error


def _rows(sheet: Any) -> Iterator[Row]:
    rows = track(sheet.iter_rows(), "Reading rows", sheet.height) if sheet.end else ()
    return tidy_rows(enumerate((map(_text, row) for row in rows), 1))


def _text(cell: object) -> str:
    # A workbook holds every number as a float; headers and labels need 3 rather than 3.0.
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _check_size(path: Path) -> None:
    """A sheet is read whole, as a rectangle that reaches its farthest cell."""
    check_fits_whole(path.stat().st_size, str(path))
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        check_fits_whole(sum(member.file_size for member in archive.infolist()), str(path))
        for member in archive.namelist():
            with archive.open(member) as stream:
                extent = _EXTENT.search(stream.read(2048))
            if extent:
                # A column's letters are a number in base 26, with A for 1.
                columns = sum((code - 64) * 26**i for i, code in enumerate(extent[1][::-1]))
                corner = (extent[1] + extent[2]).decode()
                size = columns * int(extent[2]) * _BYTES_A_CELL
                check_fits_whole(size, f"{path}, with a sheet that reaches to cell {corner},")
