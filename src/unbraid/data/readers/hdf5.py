"""HDF5 files, and MATLAB's: version 7.3 is HDF5 with each array's axes reversed."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unbraid.data.checks import chunk_rows
from unbraid.data.limits import check_fits_whole
from unbraid.data.readers.arrays import Stored, mapped, unpacked
from unbraid.data.readers.whole import interruptible
from unbraid.support.errors import InputError

_TEXT = np.dtype("U1")
_LARGEST_SLAB_BYTES = 2**26
_MATLAB_NUMBERS = ("double", "single", "logical", "sparse", "int", "uint")


@contextmanager
def open_hdf5(path: Path) -> Iterator[dict[str, Stored]]:
    """The datasets of an HDF5 file, by their paths. Links to other files are not followed."""
    import h5py

    arrays: dict[str, Stored] = {}

    def visit(name: str, node: Any) -> None:
        if "pandas_type" in node.attrs:
            raise InputError(
                f"{path} was written by pandas' to_hdf, which pickles part of the table. "
                "Save it with to_parquet instead."
            )
        # MATLAB keeps the contents of cells under #refs#.
        is_array = isinstance(node, h5py.Dataset) and node.shape is not None and name[0] != "#"
        if is_array and (stored := _stored(path, node)):
            arrays[name] = stored

    with h5py.File(path, "r") as file:
        file.visititems(visit)
        yield arrays


@contextmanager
def open_matlab(path: Path) -> Iterator[dict[str, Stored]]:
    """The variables of a MATLAB file, each the way round that MATLAB shows it."""
    import h5py
    from scipy.io import whosmat

    if h5py.is_hdf5(path):
        with open_hdf5(path) as arrays:
            yield arrays
        return
    arrays = {}
    for name, shape, kind in whosmat(path):
        read = partial(_read_variable, path, name, shape, kind)
        if kind == "struct" and math.prod(shape) == 1:
            arrays |= _fields(name, read())
        elif kind in ("char", "cell") or kind.startswith(_MATLAB_NUMBERS):
            arrays[name] = Stored(
                shape, _TEXT if kind in ("char", "cell") else np.dtype("f8"), read
            )
    yield arrays


def _read_variable(path: Path, name: str, shape: tuple[int, ...], kind: str) -> Any:
    from scipy.io import loadmat

    check_fits_whole(math.prod(shape) * (8 if kind == "double" else 4), str(path))
    return _plain(interruptible(lambda: loadmat(path, variable_names=[name]))[name])


def _fields(name: str, struct: NDArray[Any]) -> dict[str, Stored]:
    fields = {f"{name}/{key}": _plain(struct[key].item()) for key in struct.dtype.names or ()}
    return {
        key: Stored(array.shape, array.dtype, partial(np.asarray, array))
        for key, array in fields.items()
        if isinstance(array, np.ndarray) and not array.dtype.names
    }


def _plain(variable: Any) -> Any:
    """Cells as their contents, and text without the blanks that pad a character matrix."""
    if variable.dtype == object:
        return np.array([np.ravel(c)[0] if np.size(c) == 1 else "" for c in variable.flat])
    return np.strings.rstrip(variable) if variable.dtype.kind == "U" else variable


def _stored(path: Path, dataset: Any) -> Stored | None:
    import h5py

    kind = dataset.attrs.get("MATLAB_class")
    if kind == b"char":
        return Stored(dataset.shape[1:], _TEXT, lambda: np.array(_characters(dataset)))
    if kind == b"cell":
        return Stored(dataset.shape, _TEXT, partial(_cells, dataset))
    if "MATLAB_object_decode" in dataset.attrs or "MATLAB_empty" in dataset.attrs:
        return None
    if h5py.check_string_dtype(dataset.dtype):
        return Stored(dataset.shape, _TEXT, lambda: dataset[()])
    if dataset.dtype.kind == "O":
        return None
    if kind is None:
        return Stored(dataset.shape, dataset.dtype, partial(_read_dataset, path, dataset, 0))
    return Stored(
        dataset.shape, dataset.dtype, partial(_read_dataset, path, dataset, -1)
    ).transposed()


def _characters(dataset: Any) -> list[str]:
    return ["".join(map(chr, row)).rstrip(" \0") for row in np.atleast_2d(dataset[()].T)]


def _cells(dataset: Any) -> NDArray[Any]:
    cells = [dataset.file[reference] for reference in dataset[()].flat]
    return np.array(
        [_characters(c)[0] if c.attrs["MATLAB_class"] == b"char" else c[()].item() for c in cells]
    )


def _read_dataset(path: Path, dataset: Any, row_axis: int) -> NDArray[Any]:
    """Map a contiguous dataset. Unpack any other in slabs of whole chunks, rows first if it can."""
    if dataset.external:
        raise InputError(f"{path} keeps its values in other files. Save them in the file itself.")
    if dataset.dtype.kind not in "biuf" or not dataset.shape or not dataset.size:
        check_fits_whole(dataset.nbytes, str(path))
        return np.asarray(dataset[()])
    if (offset := dataset.id.get_offset()) is not None:
        return mapped(path, offset, dataset.shape, dataset.dtype)

    shape, chunks = dataset.shape, dataset.chunks or (1,) * dataset.ndim
    slab_bytes = [
        dataset.nbytes // length * chunk for length, chunk in zip(shape, chunks, strict=True)
    ]
    fits = slab_bytes[row_axis] <= _LARGEST_SLAB_BYTES
    axis = row_axis % len(shape) if fits else int(np.argmin(slab_bytes))
    step = -(-chunk_rows(dataset.size // shape[axis]) // chunks[axis]) * chunks[axis]
    starts = range(0, shape[axis], step)
    slabs = (dataset[(*[slice(None)] * axis, slice(start, start + step))] for start in starts)
    runs = (np.moveaxis(slab, axis, 0).reshape(slab.shape[axis], -1) for slab in slabs)
    values = unpacked(runs, len(starts), dataset.nbytes, str(path))
    order = [axis, *(other for other in range(len(shape)) if other != axis)]
    return values.reshape([shape[i] for i in order]).transpose(np.argsort(order))
