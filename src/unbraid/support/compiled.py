"""Compiling inner loops with Numba.

Numba builds the constants and functions that a loop names into its code, and renews the cached code
only when the loop's own file changes. So a compiled function names nothing from another of our
files, and takes such values as arguments. A test checks that.
"""

import inspect
import zlib
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, TypeVar, cast

from numba import njit
from numba.extending import overload

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(**options: Any) -> Callable[[Function], Function]:
    """Like `njit` with these `options`, for a function that releases the GIL.

    Its code is kept on disk where that is possible, and Ctrl-C in it is KeyboardInterrupt.
    """

    def decorate(function: Function) -> Function:
        uncached = njit(nogil=True, **options)(function)
        try:
            # Numba names its files after the function. Under an old name, a save that a full disk
            # cut short would leave a new index that vouches for old code.
            function.__qualname__ += f"_{zlib.crc32(Path(inspect.getfile(function)).read_bytes())}"
            current = njit(nogil=True, cache=True, **options)(function)
        except (OSError, RuntimeError):  # There is no source, or no folder can be written.
            current = uncached

        @wraps(function)
        def call(*arguments: Any, **keywords: Any) -> Any:
            nonlocal current
            try:
                return current(*arguments, **keywords)
            except (OSError, EOFError, UnpicklingError):  # A full disk, or a damaged cache.
                current = uncached
                return current(*arguments, **keywords)
            except SystemError as error:
                raise _unwrapped(error) from None

        # This lets other compiled functions call it.
        overload(call, jit_options=cast(Any, options), strict=False)(lambda *_, **__: function)
        return cast(Function, call)

    return decorate


def _unwrapped(error: BaseException) -> BaseException:
    """What a signal's handler raised while Numba converted a result, and did not look for."""
    while isinstance(error, SystemError) and error.__cause__:
        error = error.__cause__
    return error
