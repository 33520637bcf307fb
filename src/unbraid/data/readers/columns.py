"""Which columns hold the features: one rule for text, workbooks, Parquet and data frames."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unbraid.data.contents import quoted
from unbraid.data.limits import check_shape
from unbraid.data.names import find, names_embedding, role_of
from unbraid.data.readers.delimited import is_vector, vector_parts
from unbraid.support.errors import InputError, option

# Longer text is no name, or no path; a shorter vector may be a box or landmarks.
_LONGEST_NAME, _LONGEST_PATH, _LONGEST_BOX = 60, 250, 16


def feature_columns(
    columns: dict[str, list[Any]],
    is_number: Callable[[Any], bool],
    wanted: Sequence[str],
    array: str | None,
    source: str,
) -> tuple[list[int], bool]:
    """The places of the features, and whether they are one column of whole vectors.

    `columns` has the first cells of each, without the empty ones. Those in `wanted` are never
    features, and `array` is the user's choice among columns of vectors.
    """
    asked = {find(name, columns) for name in wanted}
    numeric, widths, unread = [], {}, {}
    for place, (name, cells) in enumerate(columns.items()):
        if name in asked or role_of(name):
            continue
        if cells and 2 * sum(map(is_number, cells)) >= len(cells):
            numeric.append(place)
        elif cells and 2 * len(found := list(filter(None, map(_width, cells)))) >= len(cells):
            widths[name] = found[0]
        else:
            unread[name] = len(str(cells[0])) if cells else 0
    if vector := _vector_column(widths, len(numeric), unread, array, source):
        return [list(columns).index(vector)], True
    if not numeric:
        raise InputError(
            f"{source} has no columns of numbers, and no column of vectors, to use as features."
        )
    check_shape(0, len(numeric), source)
    return numeric, False


def vector_in(cell: Any) -> NDArray[Any]:
    """The numbers of a list, an array, a batch of one or their printed form; else none."""
    with suppress(ValueError):
        if isinstance(cell, str):
            return np.array(vector_parts(cell) if is_vector(cell) else [], float)
        vector = np.asarray(cell)
        while vector.ndim and len(vector) == 1 and np.ndim(vector[0]):
            vector = np.asarray(vector[0])
        if vector.ndim == 1 and vector.dtype.kind in "biuf":
            return vector
    return np.empty(0)


def _width(cell: Any) -> int:
    # Text with a broken value is still a vector, so that the value can be named.
    if isinstance(cell, str) and is_vector(cell):
        return len(vector_parts(cell))
    return len(vector_in(cell))


def _vector_column(
    widths: dict[str, int], numeric: int, unread: dict[str, int], array: str | None, source: str
) -> str | None:
    """Which of the columns of vectors, of these `widths`, holds the embeddings, if any does.

    There are `numeric` columns of single numbers, and `unread` has the characters in a cell of each
    other one.
    """
    vectors = list(widths)
    if array is not None:
        if chosen := find(array, vectors):
            return chosen
        raise InputError(
            f"{source} has no column of vectors named '{array}'. "
            + (f"It has {quoted(vectors)}." if vectors else f"Leave out {option('array')}.")
        )
    named = list(filter(names_embedding, vectors))
    meant = [
        name
        for name, length in unread.items()
        if (names_embedding(name) and (length > _LONGEST_NAME or (vectors and not length)))
        or (length > _LONGEST_PATH and 0 < max(widths.values(), default=0) <= _LONGEST_BOX)
    ]
    if meant and not named:
        raise InputError(
            f"The column '{meant[0]}' of {source} is empty, or not in a form that can be read. "
            "Save each embedding as a list of numbers, such as [0.1, 0.2], or one number a column."
        )
    # Beside more columns of numbers, a short vector is a box or the like.
    if len(candidates := named or [name for name in vectors if widths[name] >= numeric]) > 1:
        raise InputError(
            f"{source} has several columns of vectors: {quoted(candidates)}. Choose the embeddings "
            f"with {option('array')}."
        )
    return candidates[0] if candidates else None
