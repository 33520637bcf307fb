"""Where the audit's matrix products run: in NumPy, or on a PyTorch device."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from unbraid.support.arrays import Singles
from unbraid.support.errors import InputError, require_torch
from unbraid.support.precision import full_precision


@dataclass(frozen=True)
class Device:
    """PyTorch's `name`, or else NumPy. What `put` returns supports slicing, `.T`, `@` and `+=`."""

    name: str | None = None

    def put(self, array: Singles) -> Any:
        if self.name is None:
            return array
        import torch

        return torch.from_numpy(array).to(self.name)

    def fetch(self, array: Any) -> Singles:
        return np.asarray(array if self.name is None else array.cpu())


@contextmanager
def open_device(name: str) -> Iterator[Device]:
    """`cpu` is NumPy; `cuda`, `cuda:N` and `torch:cpu` go through PyTorch."""
    if name == "cpu":
        yield Device()
        return
    if not re.fullmatch(r"cuda(:\d+)?|torch:cpu", name):
        raise InputError(f"device must be cpu, cuda, cuda:N or torch:cpu, not {name!r}.")
    require_torch(f"The device {name}")
    import torch

    if name != "torch:cpu" and int(name.partition(":")[2] or 0) >= torch.cuda.device_count():
        raise InputError(f"PyTorch finds no GPU {name} on this machine. Use the device cpu.")
    with full_precision():
        yield Device(name.removeprefix("torch:"))
