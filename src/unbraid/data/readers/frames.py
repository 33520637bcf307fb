"""Data frames and record arrays."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unbraid.data.checks import chunk_rows
from unbraid.data.contents import Contents, Extras, vector_column
from unbraid.data.limits import check_shape
from unbraid.data.names import distinct_names, find, role_of
from unbraid.data.readers.delimited import is_vector, vector_parts
from unbraid.data.values import gather, working_dtype
from unbraid.support.errors import InputError

_LEAST_WIDTH_OF_A_CHUNK = 1024


def is_frame(given: Any) -> bool:
    """Whether this is a pandas, Polars or Arrow table, or a NumPy record array."""
    if isinstance(given, np.ndarray):
        return given.dtype.names is not None
    return hasattr(given, "columns") and not hasattr(given, "feature_names")


def frame_contents(given: Any, wanted: Sequence[str], source: str = "X") -> Contents:
    """Split a table into features and the rest. The columns in `wanted` are never features."""
    frame = _as_pandas(given)
    check_shape(len(frame), 0, source)
    if not len(frame):
        raise InputError(f"{source} has no rows.")
    # An index that may name the identities is one more column; any other index is no data.
    for level, given_name in enumerate(frame.index.names):
        index = frame.index.get_level_values(level)
        named = isinstance(given_name, str) and (role_of(given_name) or find(given_name, wanted))
        name = given_name if named else "index"
        if name not in frame and (named or (index.dtype.kind == "O" and index.has_duplicates)):
            frame = frame.assign(**{name: index})
    step = chunk_rows(max(frame.shape[1], _LEAST_WIDTH_OF_A_CHUNK))
    runs = (frame.iloc[start : start + step] for start in range(0, len(frame), step))
    return contents_of_frames(runs, wanted, source)


def _as_pandas(given: Any) -> Any:
    import pandas as pd

    if isinstance(given, np.ndarray):
        fields = {name: given[name] for name in given.dtype.names or ()}
        return pd.DataFrame({name: list(v) if v.ndim > 1 else v for name, v in fields.items()})
    frame = given.to_pandas() if hasattr(given, "to_pandas") else given
    if not isinstance(frame, pd.DataFrame):
        raise InputError("X is a kind of table that cannot be read; convert it to pandas first.")
    return frame


def contents_of_frames(
    frames: Iterable[Any], wanted: Sequence[str], source: str, array: str | None = None
) -> Contents:
    """One table from its runs of rows; the first run tells which columns are features."""
    frames = iter(frames)
    first = next(frames)
    names = distinct_names(first.columns)
    chosen = {find(name, names) for name in wanted}
    free = [i for i, name in enumerate(names) if name not in chosen and not role_of(name)]
    kinds = dict(zip(free, first.dtypes.iloc[free], strict=True))
    cells = {i: next(iter(first.iloc[:, i].dropna()), None) for i in free if kinds[i].kind == "O"}
    widths = {names[i]: len(_bare(cell)) for i, cell in cells.items() if _is_vector(_bare(cell))}
    numeric = [i for i in free if names[i] not in widths and _is_numeric(kinds[i], first, i)]
    unread = {
        names[i]: 0 if cell is None else len(str(cell))
        for i, cell in cells.items()
        if names[i] not in widths and i not in numeric
    }
    vector = vector_column(widths, len(numeric), unread, array, source)
    vectors = [names.index(vector)] if vector else []
    features = vectors or numeric
    if not features:
        raise InputError(f"{source} has no columns of numbers to use as features.")
    others: dict[int, list[NDArray[Any]]] = {
        i: [] for i in sorted(set(range(len(names))).difference(features))
    }

    def chunks() -> Iterator[NDArray[Any]]:
        start, width = 0, 0
        for frame in chain([first], frames):
            for place, parts in others.items():
                parts.append(frame.iloc[:, place].to_numpy())
            if vectors:
                chunk = _stacked(frame.iloc[:, vectors[0]], start, width, source)
            else:
                chunk = _numbers(
                    frame.iloc[:, features], [names[i] for i in features], start, source
                )
            start, width = start + len(chunk), chunk.shape[1]
            check_shape(start, width, source)
            yield chunk

    values = gather(_without_loss(chunks(), source), source)
    extras = Extras(source, {names[i]: np.concatenate(parts) for i, parts in others.items()})
    if vectors:
        return Contents(values, extras)
    return Contents(values, extras, [names[i] for i in features], is_table=True, has_header=True)


def _is_sized(cell: Any) -> bool:
    return (
        hasattr(cell, "__len__")
        and not isinstance(cell, str | bytes | dict)
        and getattr(cell, "ndim", 1) > 0
    )


def _bare(cell: Any) -> Any:
    """A batch of one vector as that vector, and its printed form as numbers."""
    if isinstance(cell, str) and is_vector(cell):
        with suppress(ValueError):
            return np.array(vector_parts(cell), float)
    while _is_sized(cell) and len(cell) == 1 and _is_sized(cell[0]):
        cell = cell[0]
    return cell


def _is_vector(cell: Any) -> bool:
    return _is_sized(cell) and np.asarray(cell).dtype.kind in "biuf"


def _is_numeric(dtype: Any, frame: Any, place: int) -> bool:
    """Numbers, even if held as objects or text with a few cells that are something else."""
    import pandas as pd

    if dtype.kind != "O" or isinstance(dtype, pd.CategoricalDtype):
        return dtype.kind in "biufc"
    column = frame.iloc[:, place]
    if any(map(_is_sized, column.iloc[:8])):
        return False
    return bool(pd.to_numeric(column, errors="coerce").notna().mean() > 0.5)


def _numbers(frame: Any, names: list[str], start: int, source: str) -> NDArray[Any]:
    import pandas as pd

    values: NDArray[Any] = frame.to_numpy()
    if values.dtype != object:
        return values
    coerced = frame.apply(pd.to_numeric, errors="coerce")
    values = np.asarray(coerced.to_numpy(np.float64, na_value=np.nan))
    for row, column in np.argwhere(np.isnan(values))[:1]:
        raise InputError(
            f"{source} has no number in row {start + row} (counting from 0), column "
            f"{names[column]}: it is NaN, missing or text. Mend it, or leave out that row."
        )
    return values


def _stacked(column: Any, start: int, width: int, source: str) -> NDArray[Any]:
    column = list(map(_bare, column))
    lengths = [len(cell) if _is_sized(cell) else 0 for cell in column]
    width = width or max(lengths[0], 1)
    for row, length in enumerate(lengths, start):
        if length != width:
            raise InputError(
                f"{source} is ragged: row {row} (counting from 0) has {length} values, where "
                f"{width} are expected. Give every sample the same features."
            )
    return np.array([np.asarray(cell) for cell in column])


def _without_loss(chunks: Iterator[NDArray[Any]], source: str) -> Iterator[NDArray[Any]]:
    """Whole numbers as floats, since a later batch may hold a gap or a fraction."""
    for chunk in chunks:
        yield chunk.astype(
            np.result_type(working_dtype(chunk.dtype, source), np.float16), copy=False
        )
