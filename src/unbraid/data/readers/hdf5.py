"""HDF5 files, and MATLAB's: version 7.3 is HDF5 with each array's axes reversed."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unbraid.data.checks import chunk_rows
from unbraid.data.limits import check_fits_whole
from unbraid.data.readers.arrays import Stored, mapped, unpacked
from unbraid.support.errors import InputError, warn
from unbraid.support.workers import interruptible

_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_TEXT = np.dtype("U1")
_LARGEST_SLAB_BYTES = 2**26
_MATLAB_NUMBERS = ("double", "single", "logical", "sparse", "int", "uint")


@contextmanager
def open_hdf5(path: Path) -> Iterator[dict[str, Stored]]:
    """The datasets of an HDF5 file, by their paths. Links to other files are not followed."""
    if find_spec("h5py") is None:
        raise InputError(f"{path} is HDF5, which needs h5py. Run: pip install h5py")
    import h5py

    arrays: dict[str, Stored] = {}

    def visit(name: str, node: Any) -> None:
        if "pandas_type" in node.attrs:
            raise InputError(
                f"{path} was written by pandas' to_hdf, which pickles part of the table. "
                "Save it with to_parquet instead."
            )
        if "MATLAB_sparse" in node.attrs:
            shape = int(node.attrs["MATLAB_sparse"]), len(node["jc"]) - 1
            arrays[name] = Stored(shape, np.dtype("f8"), partial(_sparse, path, node, shape))
        if "MATLAB_sparse" in node.parent.attrs:
            return
        # MATLAB keeps the contents of cells under #refs#.
        is_array = isinstance(node, h5py.Dataset) and node.shape is not None and name[0] != "#"
        if is_array and (stored := _stored(path, node)):
            arrays[name] = replace(stored, read=partial(_own_values, path, node, stored.read))

    with h5py.File(path, "r") as file:
        file.visititems(visit)
        yield arrays


@contextmanager
def open_matlab(path: Path) -> Iterator[dict[str, Stored]]:
    """The variables of a MATLAB file, each the way round that MATLAB shows it."""
    from scipy.io import loadmat, whosmat

    with path.open("rb") as stream:
        start = stream.read(1024)
    # MATLAB puts 512 bytes of its own first.
    if _HDF5_SIGNATURE in (start[:8], start[512:520]):
        with open_hdf5(path) as arrays:
            yield arrays
        return
    arrays = {}
    try:
        listing = whosmat(path)
    except TypeError:
        # SciPy cannot list a file that holds an object, such as a string, but can load the rest.
        check_fits_whole(path.stat().st_size, str(path))
        variables, listing = interruptible(lambda: loadmat(path)), []
        for name in (name for name in variables if not name.startswith("__")):
            arrays |= _arrays_in(name, variables[name])
        warn(
            f"{path} holds MATLAB objects, such as strings or tables, which cannot be read. If "
            "the labels are among them, save those with cellstr."
        )
    for name, shape, kind in listing:
        read = partial(_read_variable, path, name, shape, kind)
        if kind == "struct" and math.prod(shape) == 1:
            arrays |= _arrays_in(name, read())
        elif kind in ("char", "cell") or kind.startswith(_MATLAB_NUMBERS):
            arrays[name] = Stored(
                shape, _TEXT if kind in ("char", "cell") else np.dtype("f8"), read
            )
    yield arrays


def _read_variable(path: Path, name: str, shape: tuple[int, ...], kind: str) -> Any:
    from scipy.io import loadmat

    check_fits_whole(math.prod(shape) * (8 if kind == "double" else 4), str(path))
    return _plain(interruptible(lambda: loadmat(path, variable_names=[name]))[name])


def _arrays_in(name: str, variable: Any) -> dict[str, Stored]:
    """The variable itself, or for a struct all that lies in it, by path."""
    if not getattr(getattr(variable, "dtype", None), "names", None):
        array = _plain(variable) if hasattr(variable, "dtype") else None
        return {} if array is None else {name: Stored(array.shape, array.dtype, lambda: array)}
    if variable.size != 1 or type(variable) is not np.ndarray:
        return {}
    parts = (
        _arrays_in(f"{name}/{key}", variable[key].item()) for key in variable.dtype.names or ()
    )
    return {key: stored for part in parts for key, stored in part.items()}


def _own_values(path: Path, dataset: Any, read: Callable[[], Any]) -> Any:
    # HDF5 would open whatever files these name, and read a missing one as zeros.
    if dataset.external or dataset.is_virtual:
        raise InputError(
            f"{path} keeps its values in other files or datasets. Save them in the dataset itself."
        )
    return read()


def _sparse(path: Path, group: Any, shape: tuple[int, int]) -> Any:
    from scipy.sparse import csc_array

    check_fits_whole(8 * math.prod(shape), str(path))
    data, rows, starts = (
        _own_values(path, group[key], partial(np.ravel, group[key]))
        if key in group
        else np.zeros(0)
        for key in ("data", "ir", "jc")
    )
    matrix = csc_array((data, rows.astype(np.intp), starts.astype(np.intp)), shape)
    matrix.check_format()
    return matrix.toarray()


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
    by_column = Stored(dataset.shape, dataset.dtype, partial(_read_dataset, path, dataset, -1))
    return by_column.transposed()


def _characters(dataset: Any) -> list[str]:
    return ["".join(map(chr, row)).rstrip(" \0") for row in np.atleast_2d(dataset[()].T)]


def _cells(dataset: Any) -> NDArray[Any]:
    cells = [dataset.file[reference] for reference in dataset[()].flat]
    return np.array(
        [_characters(c)[0] if c.attrs["MATLAB_class"] == b"char" else c[()].item() for c in cells]
    )


def _read_dataset(path: Path, dataset: Any, row_axis: int) -> NDArray[Any]:
    """Map a contiguous dataset. Unpack any other in slabs of whole chunks, rows first if it can."""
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
