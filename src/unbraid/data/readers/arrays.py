"""Files of named arrays: which one holds the embeddings, and which lie beside it."""

import math
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unbraid.data.checks import row_chunks
from unbraid.data.contents import Contents, Extras, quoted
from unbraid.data.limits import check_fits_whole, check_shape, check_size
from unbraid.data.names import Role, find, plain, role_of_array
from unbraid.data.readers.frames import frame_contents
from unbraid.data.values import as_matrix, gather, matrix_shape, no_room, working_dtype
from unbraid.support.errors import InputError, option
from unbraid.support.progress import track
from unbraid.support.text import listed

_USUAL_NAMES = re.compile(r"(embedding|emb|feature|feat|template|vector|xvector)s?|x|data")
_FEWEST_VECTORS = 3


@dataclass(frozen=True)
class Stored:
    """An array as its header tells of it. `read` maps or unpacks it."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[], Any]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def axes(self) -> int:
        return sum(length > 1 for length in self.shape)

    def transposed(self) -> "Stored":
        return Stored(self.shape[::-1], self.dtype, lambda: self.read().T)


def mapped(path: Path, offset: int, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """An array that stays in its file."""
    if offset + math.prod(shape) * dtype.itemsize > path.stat().st_size:
        raise InputError(f"{path} is cut short. Copy or save it again.")
    if not math.prod(shape):
        return np.empty(shape, dtype)
    return np.memmap(path, dtype, "r", offset, shape or (1,))


def unpacked(chunks: Iterable[NDArray[Any]], count: int, size: int, source: str) -> NDArray[Any]:
    """Gather `count` chunks that come to `size` bytes, if there is room for them."""
    check_size(size, source)
    if size > shutil.disk_usage(tempfile.gettempdir()).free:
        raise no_room(source)
    return gather(track(chunks, "Unpacking", count), source)


def array_contents(
    arrays: dict[str, Stored], array: str | None, wanted: Sequence[str], source: str
) -> Contents:
    """The matrix among `arrays`, with the vectors of its length or with a label's name."""
    asked = {find(name, arrays) for name in wanted}
    free = {
        name: stored
        for name, stored in arrays.items()
        if name not in asked and not (role_of_array(name) and stored.axes < 2)
    }
    numeric = {name: stored for name, stored in free.items() if stored.dtype.kind in "biufcV"}
    if array is None and (samples := _one_vector_a_sample(numeric)):
        check_shape(len(samples), arrays[samples[0]].size, source)
        rows = (as_matrix(arrays[name].read(), source).reshape(1, -1) for name in samples)
        dtype = np.result_type(np.float16, *{arrays[name].dtype for name in samples})
        values = gather(track(rows, "Reading vectors", len(samples)), source, dtype)
        # As in a folder, HDF5 groups one level deep are the identities.
        parents = np.array([name.rpartition("/")[0] for name in samples])
        by_identity = all(name.count("/") == 1 for name in samples) and len(set(parents)) > 1
        extras = Extras(source, {"label": parents} if by_identity else {})
        return Contents(values, extras, keys=np.array(samples))

    chosen = _choose(arrays, numeric or free, array, source)
    where = source if len(arrays) == 1 else f"The array '{chosen}' of {source}"
    if arrays[chosen].dtype.names:
        return frame_contents(arrays[chosen].read(), wanted, source)
    values = _matrix(arrays[chosen], where)
    rest = {name: stored for name, stored in arrays.items() if name != chosen}
    beside = _beside(rest, chosen, len(values))
    columns = {name: read_vector(arrays[name], source) for name in arrays if name in beside | asked}
    return Contents(values, Extras(source, columns, are_arrays=True))


def read_vector(stored: Stored, source: str) -> NDArray[Any]:
    """An array of labels, in memory."""
    check_shape(stored.size, 0, source)
    check_fits_whole(stored.size * stored.dtype.itemsize, source)
    return np.array(stored.read())


def _one_vector_a_sample(numeric: dict[str, Stored]) -> list[str]:
    sizes = {(stored.axes, stored.size) for stored in numeric.values()}
    alike = len(numeric) >= _FEWEST_VECTORS and len(sizes) == 1 and sizes.pop()[0] == 1
    return list(numeric) if alike else []


def _choose(
    arrays: dict[str, Stored], free: dict[str, Stored], wanted: str | None, source: str
) -> str:
    held = listed([f"'{name}' {stored.shape}" for name, stored in arrays.items()]) or "nothing"
    if wanted is not None:
        if name := find(wanted, arrays):
            return name
        raise InputError(f"{source} has no array named '{wanted}'. It holds {held}.")
    usual = [
        name
        for name, stored in arrays.items()
        if stored.axes and _USUAL_NAMES.fullmatch(plain(name.rpartition("/")[2]))
    ]
    matrices = [name for name, stored in free.items() if stored.axes > 1]
    if matrices:
        names = [name for name in matrices if name in usual] or matrices
    else:
        names = usual or [name for name, stored in free.items() if stored.axes or len(arrays) == 1]
    if not names:
        # Reading an array of objects gives the refusal that tells how to save it.
        names = [name for name, stored in arrays.items() if stored.dtype.hasobject][:1]
    if not names:
        raise InputError(f"{source} has no matrix of numbers. It holds {held}.")
    if len(names) > 1:
        raise InputError(
            f"{source} has several arrays that could be the embeddings: {quoted(names)}. "
            f"Choose one with {option('array')}."
        )
    return names[0]


def _matrix(stored: Stored, source: str) -> NDArray[Any]:
    if stored.dtype.hasobject:
        return as_matrix(stored.read(), source)
    shape = matrix_shape(stored.shape, source)
    check_shape(*shape, source)
    dtype = working_dtype(stored.dtype, source)
    values = stored.read()
    if isinstance(values, np.memmap) and values.dtype != dtype:
        return gather((chunk for _, chunk in row_chunks(values.reshape(shape))), source)
    return as_matrix(values, source)


def _beside(arrays: dict[str, Stored], chosen: str, rows: int) -> set[str]:
    """The vectors that may go with the matrix `chosen`."""
    fitting = {name for name, stored in arrays.items() if stored.axes < 2 and stored.size == rows}
    beside = {name for name in fitting if not arrays[name].dtype.hasobject}
    for roles in ((Role.IDENTITY,), (Role.GROUP, Role.PERSON), (Role.ID,), (Role.SESSION,)):
        named = {name for name in arrays if role_of_array(name) in roles}
        # Labels of the wrong length are kept if there are no others, to be refused by name.
        found = named & fitting or (set() if Role.ID in roles else named)
        # With X_train, y_train and y_test, the shared word tells which labels are meant.
        kin = {name for name in found if _words(name) & _words(chosen)}
        beside = beside - named | (kin or found)
    return beside


def _words(name: str) -> set[str]:
    return set(re.split(r"[\W_]+", name.casefold()))
