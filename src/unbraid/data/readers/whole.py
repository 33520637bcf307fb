"""For libraries that read a file in one long call."""

from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread
from typing import TypeVar

Outcome = TypeVar("Outcome")


def interruptible(work: Callable[[], Outcome]) -> Outcome:
    """Wait for `work` on a thread that the program can leave behind at Ctrl-C."""
    future: Future[Outcome] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    Thread(target=run, daemon=True).start()
    return future.result()
