"""Where a network runs, and at what precision."""

from collections.abc import Iterator
from contextlib import contextmanager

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
