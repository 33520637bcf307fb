"""Progress of long work, on standard error."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")

_QUIET_SECONDS = 2.0
_TERMINAL_INTERVAL = 0.25
_LOG_INTERVAL = 10.0


@contextmanager
def progress(task: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield a function that counts finished steps. Work that ends within two seconds is silent.

    A terminal gets one line that is redrawn; a log gets a new line now and then.
    """
    redraw = sys.stderr.isatty()
    start = end = time.monotonic()
    next_report = start + _QUIET_SECONDS
    done = 0
    drawn = False

    def advance(steps: int) -> None:
        nonlocal done, end, next_report, drawn
        done += steps
        now = time.monotonic()
        if steps:
            end = now + (now - start) * (total - done) / done
        if now < next_report or done >= total:
            return
        next_report = now + (_TERMINAL_INTERVAL if redraw else _LOG_INTERVAL)
        line = f"{task}: {done / total:.0%} ({done:,} of {total:,}), "
        line += f"about {end - now:.0f} s left" if end > now + 1 else f"{now - start:.0f} s so far"
        sys.stderr.write(f"\r\x1b[K{line}" if redraw else f"{line}\n")
        sys.stderr.flush()
        drawn = redraw

    try:
        yield advance
    finally:
        if drawn:
            sys.stderr.write("\r\x1b[K")


def track(items: Iterable[Item], task: str, total: int | None = None) -> Iterator[Item]:
    """Iterate with progress. `total` is needed only where `items` has no length."""
    if total is None:
        total = len(items) if isinstance(items, Sized) else 0
    with progress(task, total) as advance:
        for item in items:
            yield item
            advance(1)
