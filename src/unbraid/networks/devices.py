"""Where a network runs, and at what precision."""

import threading
from collections.abc import Iterator
from contextlib import ContextDecorator, contextmanager
from typing import Any

import torch

from unbraid.support.errors import InputError, option

# On a CPU, PyTorch and oneDNN report a failed allocation as a plain RuntimeError.
_NO_MEMORY = ("allocate memory", "bad_alloc", "could not create a primitive")


def pick_device(name: str = "auto") -> torch.device:
    """`auto` is a CUDA GPU where there is one, else the CPU."""
    name = name.strip().lower()
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, colon, number = name.partition(":")
    if name != "cpu" and (kind != "cuda" or (colon and not number.isdecimal())):
        raise InputError(f"{option('device')} must be auto, cpu, cuda or cuda:N, not {name!r}.")
    if kind == "cpu":
        return torch.device("cpu")
    present = torch.cuda.device_count()
    if int(number or 0) >= present:
        raise InputError(
            f"There is no device {name}: PyTorch finds {present or 'no'} CUDA "
            f"GPU{'s' * (present > 1)} here. Use the device cpu."
        )
    return torch.device("cuda", int(number or 0))


def training_dtype(device: torch.device) -> torch.dtype:
    """A 16-bit type only where the hardware computes in it; emulation is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device) >= (8, 0)
        return torch.bfloat16 if native else torch.float16
    # The public `get_capabilities` is younger than the oldest PyTorch that we support.
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


class _FullPrecision(ContextDecorator):
    """CUDA would otherwise convolve float32 as TF32, which keeps three digits.

    PyTorch's switches are the whole process's, so the first thread in sets them, and the last one
    out puts them back.
    """

    def __init__(self) -> None:
        backends: Any = torch.backends
        self._switches = [
            backends.cuda.matmul,
            backends.cudnn.conv,
            backends.mkldnn.matmul,
            backends.mkldnn.conv,
        ]
        self._lock = threading.Lock()
        self._inside = 0
        self._before: list[str] = []

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._before = [switch.fp32_precision for switch in self._switches]
            self._inside += 1
            for switch in self._switches:
                switch.fp32_precision = "ieee"

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                for switch, setting in zip(self._switches, self._before, strict=True):
                    switch.fp32_precision = setting


_FULL_PRECISION = _FullPrecision()


def full_precision() -> _FullPrecision:
    """A block or a decorator, within which float32 is computed as float32. Threads may share it."""
    return _FULL_PRECISION


def is_out_of_memory(error: Exception) -> bool:
    """Whether this is any device's way of saying so."""
    if isinstance(error, MemoryError | torch.OutOfMemoryError):
        return True
    return any(sign in str(error) for sign in _NO_MEMORY)


@contextmanager
def memory_advice(advice: str) -> Iterator[None]:
    """Turn running out of memory into an error that says what to change."""
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        raise InputError(f"Out of memory. {advice}") from error
