"""NumPy's .npy and .npz, and safetensors: a short header, then the bytes of the array."""

import json
import math
import struct
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from unbraid.data.checks import chunk_rows, row_chunks
from unbraid.data.readers.arrays import Stored, mapped, unpacked
from unbraid.data.values import gather
from unbraid.support.errors import InputError

# A smaller member of an archive is read through, which also tests its checksum.
_SMALLEST_MAPPED_MEMBER = 2**24
# A record array names every column in its header.
_LONGEST_HEADER = 2**21
_ZIP_ENTRY = struct.Struct("<26xHH")
_LONGEST_TENSOR_HEADER = 100_000_000
_TENSOR_TYPES = {"BOOL": "?", "BF16": "<u2"} | {
    f"{kind}{8 * size}": f"<{kind.lower()}{size}"
    for kind, sizes in (("F", (2, 4, 8)), ("I", (1, 2, 4, 8)), ("U", (1, 2, 4, 8)))
    for size in sizes
}


class Header(NamedTuple):
    shape: tuple[int, ...]
    by_column: bool
    dtype: np.dtype[Any]

    @property
    def stored_shape(self) -> tuple[int, ...]:
        return self.shape[::-1] if self.by_column else self.shape


def pickled(source: str) -> InputError:
    return InputError(
        f"{source} holds pickled Python objects, which are never opened because they can run "
        "code. Save plain arrays instead: numpy.savez(path, embeddings=numpy.stack(rows), "
        "labels=numpy.asarray(labels, dtype=str)). For tensors, use safetensors."
    )


def _read_header(stream: IO[bytes], source: str) -> Header:
    """The header of a .npy stream, which is left at the first value."""
    start = stream.read(len(npy.MAGIC_PREFIX) + 2)
    if start.startswith(b"\x80"):
        raise pickled(source)
    if not start.startswith(npy.MAGIC_PREFIX):
        raise InputError(f"{source} is not a NumPy array file. Check its extension.")
    read = npy.read_array_header_1_0 if start[-2] == 1 else npy.read_array_header_2_0
    return Header(*read(stream, max_header_size=_LONGEST_HEADER))


@contextmanager
def open_numpy(path: Path) -> Iterator[dict[str, Stored]]:
    """The arrays of a .npy or .npz file, whichever it really is."""
    with path.open("rb") as stream:
        if stream.read(2) != b"PK":
            stream.seek(0)
            header = _read_header(stream, str(path))
            read = partial(_in_place, path, stream.tell(), header, str(path))
            yield {"data": Stored(header.shape, header.dtype, read)}
            return
    with zipfile.ZipFile(path) as archive:
        if {"format.npy", "shape.npy", "data.npy"} <= set(archive.namelist()):
            raise InputError(
                f"{path} holds a SciPy sparse matrix. Save it with numpy.save(path, X.toarray())."
            )
        arrays = {}
        for member in archive.infolist():
            name = member.filename.removesuffix(".npy")
            if name.endswith(".pkl"):
                raise pickled(str(path))
            if name != member.filename:
                source = f"The array '{name}' of {path}"
                with archive.open(member) as entry:
                    header = _read_header(entry, source)
                read = partial(_read_member, path, archive, member, source)
                arrays[name] = Stored(header.shape, header.dtype, read)
        yield arrays


def _in_place(path: Path, offset: int, header: Header, source: str) -> NDArray[Any]:
    if header.dtype.hasobject:
        raise pickled(source)
    values = mapped(path, offset, header.stored_shape, header.dtype)
    return values.T if header.by_column else values


def _read_member(
    path: Path, archive: zipfile.ZipFile, member: zipfile.ZipInfo, source: str
) -> NDArray[Any]:
    with archive.open(member) as entry:
        header = _read_header(entry, source)
        if header.dtype.hasobject:
            raise pickled(source)
        shape, size = header.stored_shape, math.prod(header.shape) * header.dtype.itemsize
        if entry.tell() + size > member.file_size:
            raise InputError(f"{source} is cut short. Save it again.")
        if size < _SMALLEST_MAPPED_MEMBER or header.dtype.kind not in "biuf":
            values = np.frombuffer(bytearray(entry.read(size)), header.dtype)
        elif member.compress_type == zipfile.ZIP_STORED:
            return _in_place(path, _data_offset(path, member) + entry.tell(), header, source)
        else:
            step = chunk_rows(1) * header.dtype.itemsize
            runs = (entry.read(min(step, size - done)) for done in range(0, size, step))
            chunks = (np.frombuffer(run, header.dtype)[:, None] for run in runs)
            values = unpacked(chunks, -(-size // step), size, source)
    return values.reshape(shape).T if header.by_column else values.reshape(shape)


def _data_offset(path: Path, member: zipfile.ZipInfo) -> int:
    with path.open("rb") as stream:
        stream.seek(member.header_offset)
        name_and_extra: tuple[int, int] = _ZIP_ENTRY.unpack(stream.read(_ZIP_ENTRY.size))
    return member.header_offset + _ZIP_ENTRY.size + sum(name_and_extra)


@contextmanager
def open_safetensors(path: Path) -> Iterator[dict[str, Stored]]:
    """The tensors of a safetensors file. Its own library can neither map them nor give bfloat16."""
    with path.open("rb") as stream:
        length = int.from_bytes(stream.read(8), "little")
        if length > _LONGEST_TENSOR_HEADER:
            raise InputError(f"{path} is not a safetensors file. Check its extension.")
        entries = json.loads(stream.read(length))
    entries.pop("__metadata__", None)
    yield {
        name: Stored(
            tuple(entry["shape"]),
            np.dtype("f4" if entry["dtype"] == "BF16" else _TENSOR_TYPES.get(entry["dtype"], "u1")),
            partial(_read_tensor, path, 8 + length, entry),
        )
        for name, entry in entries.items()
    }


def _read_tensor(path: Path, base: int, entry: dict[str, Any]) -> NDArray[Any]:
    if entry["dtype"] not in _TENSOR_TYPES:
        raise InputError(f"{path} holds {entry['dtype']} values. Save them as float16 or float32.")
    dtype, shape = np.dtype(_TENSOR_TYPES[entry["dtype"]]), tuple(entry["shape"])
    start, stop = entry["data_offsets"]
    if start < 0 or stop - start != math.prod(shape) * dtype.itemsize:
        raise InputError(f"{path} is damaged: its header contradicts itself. Save it again.")
    values = mapped(path, base + start, shape, dtype)
    if entry["dtype"] != "BF16":
        return values
    # A bfloat16 is the upper half of a float32.
    halves = (chunk.astype(np.uint32) << 16 for _, chunk in row_chunks(values.reshape(-1, 1)))
    return gather(halves, str(path)).view(np.float32).reshape(shape)
