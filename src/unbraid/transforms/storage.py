"""Saved transforms: safetensors whose array `header` is JSON. docs/transforms.md has the format."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError
from sklearn.utils.validation import check_is_fitted

from unbraid.support.errors import InputError, require_file
from unbraid.support.files import PathLike
from unbraid.transforms.base import Transform
from unbraid.transforms.factory import METHODS, transform_class

FORMAT = "unbraid-transform"
VERSION = 1
# Twice a square projection of the widest input.
_MOST_BYTES = 2**32

Arrays = dict[str, NDArray[Any]]


def transform_to_bytes(transform: Transform) -> bytes:
    """The same transform always gives the same bytes."""
    if not isinstance(transform, Transform):
        raise InputError(
            f"Only a transform from make_transform can be saved, not a {type(transform).__name__}."
        )
    check_is_fitted(transform)
    arrays, plain = _split_state(transform)
    header = {
        "format": FORMAT,
        "version": VERSION,
        "method": transform.method,
        "parameters": transform.get_params(),
        "n_features": transform.n_features_in_,
        "n_components": transform.n_components_,
        "feature_names": list(getattr(transform, "feature_names_in_", ())),
        "fitted": plain,
    }
    text = json.dumps(header, sort_keys=True, default=lambda value: value.tolist())
    arrays["header"] = np.frombuffer(text.encode(), np.uint8)
    return bytes(safetensors.numpy.save({**arrays, "sha256": _digest(arrays)}))


def transform_from_bytes(data: bytes, name: str = "The data") -> Transform:
    """Undo `transform_to_bytes`. `name` is what an error calls the data."""
    try:
        arrays = safetensors.numpy.load(bytes(data))
        header = json.loads(arrays["header"].tobytes())
        recognised = header["format"] == FORMAT
    except (SafetensorError, KeyError, TypeError, ValueError):
        recognised = False
    if not recognised:
        raise InputError(
            f"{name} is not a saved transform, or is cut short. `unbraid decorrelate` makes one."
        )
    if header.get("version") != VERSION or header.get("method") not in METHODS:
        raise InputError(f"{name} comes from a newer unbraid, or is damaged. Upgrade unbraid.")
    damaged = InputError(f"{name} is a damaged transform. Restore it from a copy.")
    if not np.array_equal(arrays.pop("sha256", ()), _digest(arrays)):
        raise damaged
    try:
        return _rebuild(header, arrays)
    except (KeyError, TypeError, ValueError) as error:
        raise damaged from error


def load_transform(path: PathLike) -> Transform:
    """Open a transform that `.save` or `unbraid decorrelate` wrote."""
    require_file(Path(path))
    if Path(path).stat().st_size > _MOST_BYTES:
        raise InputError(f"{path} is not a saved transform: it is larger than any can be.")
    return transform_from_bytes(Path(path).read_bytes(), str(path))


def _split_state(transform: Transform) -> tuple[Arrays, dict[str, Any]]:
    """Arrays, with a mapping of them as `attribute/key`; and all else, for the header."""
    arrays: Arrays = {}
    plain = {}
    for attribute in transform._stored:
        value = getattr(transform, attribute)
        if isinstance(value, np.ndarray):
            arrays[attribute] = value
        elif isinstance(value, Mapping) and any(isinstance(v, np.ndarray) for v in value.values()):
            arrays |= {f"{attribute}/{key}": item for key, item in value.items()}
        else:
            plain[attribute] = value
    # safetensors writes an array's buffer as it lies, whatever its strides.
    return {key: np.asarray(value, order="C") for key, value in arrays.items()}, plain


def _rebuild(header: dict[str, Any], arrays: Arrays) -> Transform:
    transform = transform_class(header["method"])(**header["parameters"])
    state = dict(header["fitted"])
    for key, array in arrays.items():
        attribute, nested, part = key.partition("/")
        if nested:
            state.setdefault(attribute, {})[part] = array
        else:
            state[attribute] = array
    for attribute in transform._stored:
        setattr(transform, attribute, state[attribute])
    transform.n_features_in_ = int(header["n_features"])
    transform.n_components_ = int(header["n_components"])
    if header["feature_names"]:
        transform.feature_names_in_ = np.array(header["feature_names"], dtype=object)
    return transform


def _digest(arrays: Arrays) -> NDArray[np.uint8]:
    digest = hashlib.sha256()
    for key, array in sorted(arrays.items()):
        digest.update(f"{key} {array.dtype.name} {list(array.shape)}\n".encode())
        digest.update(array.tobytes())
    return np.frombuffer(digest.digest(), np.uint8)
