"""Opening saved transforms."""

from pathlib import Path
from typing import Any

import numpy as np

from unbraid.support.arrays import NamedArrays
from unbraid.support.errors import InputError, require_file
from unbraid.support.files import PathLike
from unbraid.transforms import format_v1
from unbraid.transforms.base import Transform
from unbraid.transforms.factory import METHODS, transform_class
from unbraid.transforms.own import Affine

# Twice a square projection of the widest input.
_MOST_BYTES = 2**32


def transform_from_bytes(data: bytes, name: str = "The data") -> Transform:
    """Undo `transform_to_bytes`. `name` is what an error calls the data."""
    header, arrays = format_v1.unpack(data, name)
    if header.get("method") not in (*METHODS, Affine.method):
        raise format_v1.too_new(name)
    try:
        return _rebuild(header, arrays)
    except (KeyError, TypeError, ValueError) as error:
        raise format_v1.damaged(name) from error


def load_transform(path: PathLike) -> Transform:
    """Open the transform at `path`, which `.save` or `unbraid decorrelate` wrote."""
    require_file(Path(path))
    if Path(path).stat().st_size > _MOST_BYTES:
        raise InputError(f"{path} is not a saved transform: it is larger than any can be.")
    return transform_from_bytes(Path(path).read_bytes(), str(path))


def _rebuild(header: dict[str, Any], arrays: NamedArrays) -> Transform:
    kind = Affine if header["method"] == Affine.method else transform_class(header["method"])
    transform = kind(**header["parameters"])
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
