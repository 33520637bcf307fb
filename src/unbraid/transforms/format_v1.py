"""Version 1 of the transform file: safetensors whose array `header` is JSON.

docs/transforms.md specifies it. Reading takes NumPy alone, since verification does it.
"""

import hashlib
import json
from typing import Any

import numpy as np

from unbraid.support.arrays import Bytes, NamedArrays
from unbraid.support.errors import InputError

FORMAT = "unbraid-transform"
VERSION = 1


def pack(header: dict[str, Any], arrays: NamedArrays) -> bytes:
    """The same contents always give the same bytes."""
    import safetensors.numpy

    header = {**header, "format": FORMAT, "version": VERSION}
    text = json.dumps(header, sort_keys=True, default=lambda value: value.tolist())
    # safetensors writes an array's buffer as it lies, whatever its strides.
    arrays = {key: np.asarray(value, order="C") for key, value in arrays.items()}
    arrays["header"] = np.frombuffer(text.encode(), np.uint8)
    return bytes(safetensors.numpy.save({**arrays, "sha256": _digest(arrays)}))


def unpack(data: bytes, name: str) -> tuple[dict[str, Any], NamedArrays]:
    """Undo `pack`. `name` is what an error calls the data."""
    try:
        arrays = _tensors(bytes(data))
        header = json.loads(arrays["header"].tobytes())
        recognised = header["format"] == FORMAT
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError):
        recognised = False
    if not recognised:
        raise InputError(
            f"{name} is not a saved transform, or is cut short. `unbraid decorrelate` makes one."
        )
    if header.get("version") != VERSION:
        raise too_new(name)
    if not np.array_equal(arrays.pop("sha256", ()), _digest(arrays)):
        raise damaged(name)
    return header, arrays


def too_new(name: str) -> InputError:
    return InputError(f"{name} comes from a newer unbraid, or is damaged. Upgrade unbraid.")


def damaged(name: str) -> InputError:
    return InputError(f"{name} is a damaged transform. Restore it from a copy.")


def _tensors(data: bytes) -> NamedArrays:
    """A size, a JSON index, and buffers that lie end to end, of types such as F64 and U8."""
    end = start = 8 + int.from_bytes(data[:8], "little")
    arrays = {}
    for key, entry in sorted(json.loads(data[8:start]).items(), key=lambda e: e[1]["data_offsets"]):
        first, last = (start + offset for offset in entry["data_offsets"])
        if first != end:
            raise ValueError
        kind = f"<{entry['dtype'][:1].lower()}{int(entry['dtype'][1:]) / 8:g}"
        arrays[key] = np.frombuffer(data[first:last], kind).reshape(entry["shape"]).copy()
        end = last
    if end != len(data):
        raise ValueError
    return arrays


def _digest(arrays: NamedArrays) -> Bytes:
    digest = hashlib.sha256()
    for key, array in sorted(arrays.items()):
        digest.update(f"{key} {array.dtype.name} {list(array.shape)}\n".encode())
        digest.update(array.tobytes())
    return np.frombuffer(digest.digest(), np.uint8)
