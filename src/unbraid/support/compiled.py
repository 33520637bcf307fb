"""Compiling inner loops with Numba."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from numba import njit
from numba.core.registry import CPUDispatcher

from unbraid.support.code_cache import CodeCache

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(**options: Any) -> Callable[[Function], Function]:
    """Like `njit` with these `options`, for a function that releases the GIL.

    Its code is kept on disk where that is possible, and Ctrl-C in it is KeyboardInterrupt.
    """

    def decorate(function: Function) -> Function:
        dispatcher: Any = njit(nogil=True, **options)(function)
        # With NUMBA_DISABLE_JIT it is the function itself.
        if isinstance(dispatcher, CPUDispatcher):
            # Unlike a wrapper, a subclass can still be called from other compiled code.
            dispatcher.__class__ = _Interruptible
            vars(dispatcher)["_cache"] = CodeCache(function)
        decorated: Function = dispatcher
        return decorated

    return decorate


class _Interruptible(CPUDispatcher):
    """Whatever a signal's handler raises inside Numba comes out as itself."""

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        try:
            return super().__call__(*arguments, **keywords)
        except SystemError as error:
            # Handlers run while the result is converted, and Numba does not look for their errors.
            cause: BaseException | None = error
            while isinstance(cause, SystemError):
                cause = cause.__cause__
            if cause is None:
                raise
            raise cause from None

    def _compile_for_args(self, *arguments: Any, **keywords: Any) -> Any:
        with _interrupt_kept():
            return super()._compile_for_args(*arguments, **keywords)  # type: ignore[misc]


@contextmanager
def _interrupt_kept() -> Iterator[None]:
    """The compiler runs finalisers and callbacks from C, which drop what is raised in them."""
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    raised = []

    def handle(number: int, frame: Any) -> None:
        try:
            handler(number, frame)
        except BaseException as interrupt:
            raised.append(interrupt)
            raise

    try:
        signal.signal(signal.SIGINT, handle)
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if raised:
            raise raised[0] from None
