"""From files to `Templates`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unbraid.data.contents import Contents, quoted
from unbraid.data.label_files import LabelFile, read_label_file
from unbraid.data.names import find, role_of_array
from unbraid.data.readers import formats
from unbraid.data.readers.arrays import Stored, array_contents
from unbraid.data.readers.cells import table_contents
from unbraid.data.readers.delimited import NUMBER, Row, is_vector, text_rows
from unbraid.data.readers.excel import sheet_rows
from unbraid.data.readers.kaldi import kaldi_contents
from unbraid.data.readers.parquet import parquet_contents
from unbraid.data.readers.samples import files_in, folder_contents
from unbraid.data.templates import Templates, templates_of
from unbraid.support.errors import InputError, option
from unbraid.support.files import PathLike


def load(
    path: PathLike,
    *,
    labels: PathLike | None = None,
    label_column: str | None = None,
    groups: PathLike | None = None,
    group_column: str | None = None,
    session_column: str | None = None,
    array: str | None = None,
) -> Templates:
    """Read embeddings with their labels and groups. A large file is mapped, not read into memory.

    `labels` and `groups` are second files. `label_column` and `group_column` name a column or an
    array, in those files where given and else in `path`. `session_column` names the sessions, in
    the file of labels or in `path`. `array` names the array, sheet or column that holds the
    embeddings.
    """
    path = Path(path)
    beside = path.parent / "utt2spk"
    found = labels is None and path.suffix.lower() in formats.KALDI and beside.is_file()
    labels = beside if found else labels
    named = [name for name in (label_column, group_column, session_column) if name]
    label_file = None if labels is None else read_label_file(Path(labels), named)
    group_file = None if groups is None else read_label_file(Path(groups), named)
    if not group_file and label_file and find(group_column or "", label_file.table.columns):
        group_file = label_file
    has_sessions = find(session_column or "", label_file.table.columns if label_file else ())
    asked = ((label_column, label_file), (group_column, group_file), (session_column, has_sessions))
    contents = _read(path, array, [name for name, file in asked if name and not file], label_file)

    shape = contents.values.shape
    identities: Any = label_column
    persons: Any = group_column
    sessions: Any = session_column
    if label_file:
        label_file.align(contents)
        contents.joined = label_file.table.columns
        name = label_file.pick(label_column, shape, persons=False)
        table = label_file.table
        identities = table.labels(name, shape)
        if not (group_file or group_column) and (own := table.choose_groups(shape, name)):
            persons = table.labels(own, shape)
        if sitting := has_sessions if session_column else table.choose_sessions(contents, name):
            sessions = table.labels(sitting, shape)
    if group_file:
        if group_file is not label_file:
            group_file.align(contents, _identities(contents, identities))
        persons = group_file.table.labels(group_file.pick(group_column, shape, persons=True), shape)
    return templates_of(contents, identities, persons, sessions)


def _identities(contents: Contents, given: Any) -> NDArray[Any] | None:
    """The labels, for a file of groups that goes by identity."""
    shape = contents.values.shape
    if given is not None and not isinstance(given, str):
        return np.asarray(given)
    name = contents.claim(given) if given else contents.extras.choose_labels(shape, None)
    return contents.extras.labels(name, shape) if name else None


def _read(
    path: Path, array: str | None, wanted: Sequence[str], label_file: LabelFile | None
) -> Contents:
    with formats.reading(path) as suffix:
        if path.is_file() and suffix in formats.ARRAYS:
            with formats.ARRAYS[suffix](path) as arrays:
                notes = _turn_columns_to_rows(arrays, label_file) if suffix == ".mat" else []
                contents = array_contents(arrays, array, wanted, str(path))
            contents.notes += notes
            return contents
        if path.is_file() and suffix in formats.WORKBOOKS:
            rows, source, unread = sheet_rows(path, array, _has_rows_of_numbers)
            contents = table_contents(rows, wanted, source)
            if unread and not (label_file or contents.extras.columns):
                contents.notes.append(
                    f"Not read: {quoted(unread)} of {path}. If labels are on a sheet of their own, "
                    f"give the workbook again as {option('labels')}."
                )
            return contents
        if path.is_dir() and (parts := files_in(path, "*.parquet")):
            return parquet_contents([path / part for part in parts], wanted, str(path), array)
        if path.is_file() and suffix in formats.TEXT:
            return table_contents(text_rows(path)[0], wanted, str(path), array)
        if path.is_file() and suffix in formats.PARQUET:
            return parquet_contents([path], wanted, str(path), array)
        if array is not None:
            raise InputError(f"{path} has no named arrays or sheets; leave out {option('array')}.")
        if path.is_dir():
            return folder_contents(path, wanted, labelled=label_file is not None)
        if suffix in formats.KALDI:
            return kaldi_contents(path)
    raise InputError(
        f"The format of {path} is not known from its name. It should end in .npy, .npz, .csv, "
        ".tsv, .txt, .parquet, .h5, .mat, .xlsx, .safetensors, .ark or .scp, or be a folder."
    )


def _has_rows_of_numbers(sample: list[Row]) -> bool:
    return any(
        sum(bool(NUMBER.fullmatch(cell)) for cell in cells) > 2 or any(map(is_vector, cells))
        for _, cells in sample
    )


def _turn_columns_to_rows(arrays: dict[str, Stored], label_file: LabelFile | None) -> list[str]:
    """MATLAB code often keeps one column a sample. The number of labels shows it."""
    counts = {stored.size for name, stored in arrays.items() if role_of_array(name)}
    counts = {label_file.length} if label_file else counts
    notes = []
    for name, stored in arrays.items():
        rows, columns = stored.shape if stored.axes == len(stored.shape) == 2 else (0, 0)
        if columns and columns in counts and rows not in counts:
            arrays[name] = stored.transposed()
            notes.append(f"'{name}' has one column for each label, so it is read transposed.")
    return notes
