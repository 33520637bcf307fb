"""From whatever Python holds to a checked matrix of real numbers."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unbraid.data.checks import chunk_rows, first_non_finite, row_chunks
from unbraid.data.limits import check_fits_whole, check_shape
from unbraid.support.arrays import at_most
from unbraid.support.errors import InputError
from unbraid.support.progress import track

_MOST_BYTES_IN_MEMORY = 2**26


def as_array(given: Any, source: str) -> NDArray[Any]:
    """An array from a tensor, a sparse matrix or nested lists, without a copy where possible."""
    if hasattr(given, "detach"):
        tensor = given.detach().cpu()
        # NumPy has no bfloat16 and no 8-bit floats.
        foreign = any(kind in str(tensor.dtype) for kind in ("bfloat", "float8"))
        given = (tensor.float() if foreign else tensor).to_dense().numpy()
    elif hasattr(given, "toarray"):
        check_fits_whole(int(np.prod(given.shape, dtype=float)) * given.dtype.itemsize, source)
        given = given.toarray()
    elif isinstance(given, list | tuple) and given and hasattr(given[0], "detach"):
        given = [as_array(row, source) for row in given]
    if np.ma.is_masked(given):
        raise InputError(f"{source} has masked entries. Leave out the rows that hold them.")
    try:
        return given if isinstance(given, np.memmap) else np.asarray(given)
    except ValueError:
        raise _ragged(given, source) from None


def as_matrix(given: Any, source: str) -> NDArray[Any]:
    """Rows of real numbers in the machine's byte order. One vector becomes one row."""
    if hasattr(given, "chunks") and len(getattr(given, "shape", ())) == 2:
        return _from_chunked(given, source)
    values = as_array(given, source)
    if values.dtype == object and values.ndim == 1 and len(values):
        values = as_array(list(values), source)
    shape = matrix_shape(values.shape, source)
    check_shape(*shape, source)
    values = values.reshape(shape)
    if values.dtype == object and not any(isinstance(cell, str | bytes) for cell in values.flat):
        try:
            values = values.astype(np.float64)
        except (TypeError, ValueError):
            raise InputError(f"{source} must hold real numbers only.") from None
    return values.astype(working_dtype(values.dtype, source), copy=False)


def _from_chunked(given: Any, source: str) -> NDArray[Any]:
    """An h5py, Zarr or Dask array, which may not fit in memory."""
    rows, width = matrix_shape(given.shape, source)
    check_shape(rows, width, source)
    step = 8 * chunk_rows(width)
    starts = track(range(0, rows, step), "Reading rows")
    return gather((np.asarray(given[start : start + step]) for start in starts), source)


def matrix_shape(shape: tuple[int, ...], source: str) -> tuple[int, int]:
    """Rows and features of an array of this shape, whose spare axes of length one are dropped."""
    if not shape:
        raise InputError(
            f"{source} must be a matrix with one row a sample, not a single value or object. "
            "To read a file, use unbraid.load(path)."
        )
    if 0 in shape:
        raise InputError(f"{source} is empty: its shape is {shape}.")
    if len(shape) == 1:
        return 1, shape[0]
    widths = [length for length in shape[1:] if length > 1] or [1]
    if len(widths) > 1:
        raise InputError(
            f"{source} has shape {shape}, but must be a matrix with one row a sample. Reshape it "
            "to (samples, features), with one label a row."
        )
    return shape[0], widths[0]


def working_dtype(dtype: np.dtype[Any], source: str) -> np.dtype[Any]:
    """The nearest type that every later step can compute with."""
    if dtype.kind not in "biuf":
        held = "text" if dtype.kind in "OSUT" else f"{dtype.name} values"
        raise InputError(f"{source} must hold real numbers only, but it holds {held}.")
    if dtype.kind == "b":
        return np.dtype(np.uint8)
    return np.dtype(np.float64) if dtype.itemsize > 8 else dtype.newbyteorder("=")


def check_finite(values: NDArray[Any], names: tuple[str, ...], source: str) -> None:
    """Refuse NaN and infinity, and say where the first is."""
    if place := first_non_finite(values):
        row, column = place
        fault = "NaN" if np.isnan(values[place]) else "infinity"
        fault = "a value too large to compute with" if np.isfinite(values[place]) else fault
        raise InputError(
            f"{source} holds {fault} in row {row} (counting from 0), column {names[column]}. Leave "
            "out that row or column, or compute the embedding again."
        )


def check_resolved(values: NDArray[Any], names: tuple[str, ...], source: str) -> None:
    """Refuse whole numbers so large that floating point loses their differences."""
    if values.dtype.itemsize < 8 or not values.size:
        return
    sample = np.asarray(at_most(256, values), np.float64)
    sizes = np.abs(sample).max(axis=0)
    for column in np.flatnonzero((sizes > 2**53) & (sizes <= 2**64)):
        if np.ptp(sample[:, column]) < sizes[column] / 2**36:
            raise InputError(
                f"In column {names[column]} of {source}, the values are too large for their small "
                "differences, which floating point would lose. Subtract their common offset."
            )


def gather(chunks: Iterable[NDArray[Any]], source: str, dtype: Any = None) -> NDArray[Any]:
    """Stack runs of rows, in the first one's type unless `dtype` is given.

    A large matrix goes to a temporary file that has no name, so nothing is left after a crash.
    """
    held, rows, width, spill = bytearray(), 0, 0, None
    with ExitStack() as stack:
        for chunk in chunks:
            dtype = working_dtype(chunk.dtype, source) if dtype is None else dtype
            rows, width = rows + len(chunk), chunk.shape[1]
            held += np.ascontiguousarray(chunk, dtype).data
            if spill is None and len(held) > _MOST_BYTES_IN_MEMORY:
                spill = stack.enter_context(tempfile.TemporaryFile())
            if spill is not None:
                try:
                    spill.write(held)
                    spill.flush()
                except OSError as error:
                    # Closing tries the same write again.
                    with suppress(OSError):
                        spill.close()
                    raise no_room(source) from error
                held.clear()
        if not rows * width:
            raise InputError(f"{source} has no rows of numbers.")
        if spill is None:
            return np.frombuffer(held, dtype).reshape(rows, width)
        return np.memmap(spill, np.dtype(dtype), "r", shape=(rows, width))


def stack_vectors(vectors: Iterable[tuple[str, NDArray[Any]]], source: str) -> NDArray[Any]:
    """A matrix of `vectors`, each of which comes with the words that say where it stands."""

    def rows() -> Iterator[NDArray[Any]]:
        for count, (place, vector) in enumerate(vectors, 1):
            if count == 1:
                first, width = place, len(vector)
            check_shape(count, len(vector), source)
            if len(vector) != width:
                raise InputError(
                    f"{source} is ragged: {place} has {len(vector):,} values and {first} has "
                    f"{width:,}. Give every sample the same features."
                )
            # The first sample sets the type, and a later one may be finer.
            yield vector[None].astype(np.result_type(vector.dtype, np.float32))

    return gather(rows(), source)


def take_columns(values: NDArray[Any], places: list[int], source: str) -> NDArray[Any]:
    """`values[:, places]`, for a matrix that may not fit in memory."""
    return gather((chunk[:, places] for _, chunk in row_chunks(values)), source)


def no_room(source: str) -> InputError:
    return InputError(
        f"{tempfile.gettempdir()} has no room to unpack {source}. Set TMPDIR to a folder that "
        "has, or save the embeddings as .npy, which is read in place."
    )


def _ragged(rows: Any, source: str) -> InputError:
    lengths = [len(row) if hasattr(row, "__len__") else 1 for row in rows]
    odd = next((row for row, length in enumerate(lengths) if length != lengths[0]), None)
    if odd is None:
        return InputError(f"{source} must be a matrix of numbers, but its cells hold lists.")
    return InputError(
        f"{source} is ragged: row {odd} (counting from 0) has {lengths[odd]} values and row 0 has "
        f"{lengths[0]}. Give every sample the same features."
    )
