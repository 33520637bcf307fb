"""PyTorch's float32 at its full precision, for networks and for the audit on a GPU."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_lock = threading.Lock()
# For each thread inside, the settings from before the first one came in.
_saved: list[list[str]] = []


@contextmanager
def full_precision() -> Iterator[None]:
    """Products and convolutions might otherwise be in TF32 or bfloat16, which keep three digits.

    The switches are the whole process's, so only the last thread out puts them back.
    """
    import torch

    backends: Any = torch.backends
    cuda, cpu = backends.cuda, backends.mkldnn
    switches = [cuda.matmul, backends.cudnn.conv, cpu.matmul, cpu.conv]
    with _lock:
        _saved.append(_saved[0] if _saved else [switch.fp32_precision for switch in switches])
        for switch in switches:
            switch.fp32_precision = "ieee"
    try:
        yield
    finally:
        with _lock:
            settings = _saved.pop()
            if not _saved:
                for switch, setting in zip(switches, settings, strict=True):
                    switch.fp32_precision = setting
