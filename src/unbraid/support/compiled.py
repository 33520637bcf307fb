"""Compiling inner loops with Numba."""

from collections.abc import Callable
from typing import Any, TypeVar

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(**options: Any) -> Callable[[Function], Function]:
    """Like `njit`, for a function that releases the GIL and is cached on disk."""
    decorator: Callable[[Function], Function] = njit(cache=True, nogil=True, **options)
    return decorator
