"""Data frames and record arrays."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unbraid.data.checks import chunk_rows
from unbraid.data.contents import Contents, Extras
from unbraid.data.limits import check_shape
from unbraid.data.names import distinct_names, find, role_of
from unbraid.data.readers.columns import feature_columns, vector_in
from unbraid.data.readers.delimited import SAMPLE_ROWS
from unbraid.data.values import gather, stack_vectors, working_dtype
from unbraid.support.errors import InputError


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
    names = distinct_names(frame.columns)
    features, vectors = typed_features(
        frame.dtypes, lambda i: frame.iloc[:, i], wanted, None, source
    )
    others = sorted(set(range(len(names))).difference(features))
    extras = Extras(source, {names[i]: frame.iloc[:, i].to_numpy() for i in others})
    if vectors:
        return Contents(stacked(frame.iloc[:, features[0]], source), extras)
    step = chunk_rows(len(names))
    chunks = (
        numbers_in(frame.iloc[start : start + step].iloc[:, features], start, source)
        for start in range(0, len(frame), step)
    )
    return Contents.of_table(gather(chunks, source), extras, [names[i] for i in features])


def typed_features(
    types: Any, column: Callable[[int], Any], wanted: Sequence[str], array: str | None, source: str
) -> tuple[list[int], bool]:
    """`feature_columns`, given a frame's `types`. A `column` is read only if it holds objects."""
    columns: dict[str, list[Any]] = {name: [] for name in distinct_names(types.index)}
    for place, (name, dtype) in enumerate(zip(columns, types, strict=True)):
        if dtype.kind in "biufc":
            columns[name] = [0]
        elif dtype.kind == "O" and dtype.name != "category":
            columns[name] = column(place).dropna().head(SAMPLE_ROWS).tolist()
    return feature_columns(columns, _is_number, wanted, array, source)


def stacked(cells: Iterable[Any], source: str) -> NDArray[Any]:
    """A column of vectors as a matrix."""
    vectors = ((f"row {row} (counting from 0)", vector_in(cell)) for row, cell in enumerate(cells))
    return stack_vectors(vectors, source)


def numbers_in(frame: Any, first_row: int, source: str) -> NDArray[Any]:
    """A part of a table as floats, even if it holds them as objects or text."""
    import pandas as pd

    values: NDArray[Any] = frame.to_numpy()
    if values.dtype != object:
        # Whole numbers as floats too, since another part may hold a gap or a fraction.
        floats = np.result_type(working_dtype(values.dtype, source), np.float16)
        return values.astype(floats, copy=False)
    values = frame.apply(pd.to_numeric, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    if np.isnan(values).any():
        row, column = np.argwhere(np.isnan(values))[0]
        raise InputError(
            f"{source} has no number in row {first_row + row} (counting from 0), column "
            f"{frame.columns[column]}: it is NaN, missing or text. Mend it, or leave out that row."
        )
    return np.asarray(values)


def _as_pandas(given: Any) -> Any:
    import pandas as pd

    if isinstance(given, np.ndarray):
        fields = {name: given[name] for name in given.dtype.names or ()}
        return pd.DataFrame({name: list(v) if v.ndim > 1 else v for name, v in fields.items()})
    frame = given.to_pandas() if hasattr(given, "to_pandas") else given
    if not isinstance(frame, pd.DataFrame):
        raise InputError("X is a kind of table that cannot be read; convert it to pandas first.")
    return frame


def _is_number(cell: Any) -> bool:
    import pandas as pd

    return bool(pd.api.types.is_scalar(cell) and pd.notna(pd.to_numeric(cell, errors="coerce")))
