"""Ctrl-C and its like, which must stop a command whatever library they land in."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Timer
from typing import NoReturn

INTERRUPTED = 130
_RETRY_SECONDS = 0.1
_SIGNALS = [s for s in signal.Signals if s.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT")]


@contextmanager
def stoppable() -> Iterator[None]:
    """Each of them raises KeyboardInterrupt, which clears away half-written files."""
    asked = False

    def stop(*_: object) -> NoReturn:
        nonlocal asked
        asked = True
        raise KeyboardInterrupt

    def dropped(lost: "sys.UnraisableHookArgs") -> None:
        # Python drops what is raised in a finaliser or in a callback from C, so ask again.
        if lost.exc_type is KeyboardInterrupt:
            Timer(_RETRY_SECONDS, signal.raise_signal, [signal.SIGTERM]).start()
        else:
            report(lost)

    report, sys.unraisablehook = sys.unraisablehook, dropped
    # A shell has its background jobs ignore Ctrl-C, and nohup a closed terminal.
    signals = [s for s in _SIGNALS if signal.getsignal(s) != signal.SIG_IGN]
    before = {number: signal.signal(number, stop) for number in signals}
    try:
        yield
    except Exception:
        # Libraries disguise an interrupt: Numba as SystemError, an extension as ImportError.
        if asked:
            sys.exit(INTERRUPTED)
        raise
    finally:
        sys.unraisablehook = report
        for number, handler in before.items():
            signal.signal(number, handler)
