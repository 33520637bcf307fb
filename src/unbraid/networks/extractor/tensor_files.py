"""Safetensors files with a JSON description: the container of models and checkpoints."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from unbraid.support.errors import InputError, require_file
from unbraid.support.files import write_bytes

_KEY = "unbraid"


def write_tensors(
    path: Path,
    kind: str,
    version: int,
    description: Mapping[str, Any],
    tensors: Mapping[str, Tensor],
    *,
    overwrite: bool,
) -> None:
    """Write the file whole, or not at all."""
    header = json.dumps({"format": kind, "version": version, **description}, allow_nan=False)
    # Copies, because safetensors refuses tensors that share memory or are not contiguous.
    plain = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    write_bytes(path, save(plain, {_KEY: header}), overwrite=overwrite)


def read_tensors(path: Path, kind: str, version: int) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The description and tensors of a file of this kind, up to this version."""
    require_file(path)
    try:
        with safe_open(path, "pt") as stored:
            description = json.loads((stored.metadata() or {})[_KEY])
            if description["format"] != kind:
                raise KeyError(kind)
            newer = description["version"] > version
            tensors = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} is damaged, or is not an {kind} written by `unbraid train`."
        ) from error
    if newer:
        raise InputError(f"{path} was written by a newer unbraid; upgrade to open it.")
    return description, tensors
