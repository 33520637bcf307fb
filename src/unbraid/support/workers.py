"""Independent pieces of work, shared among this machine's cores or a Dask cluster."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from functools import partial
from typing import TypeVar

from unbraid.support.progress import progress

Shared = TypeVar("Shared")
Piece = TypeVar("Piece")
Outcome = TypeVar("Outcome")

_HEARTBEAT_SECONDS = 0.5
_this_thread = threading.local()


def cores() -> int:
    """`OMP_NUM_THREADS`, or else the cores that this process may use, container limits counted."""
    asked = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if asked.isdecimal() and int(asked):
        return int(asked)
    from joblib import cpu_count

    return int(cpu_count())


def in_parallel(
    work: Callable[[Shared, Piece], Outcome],
    shared: Shared,
    pieces: Sequence[Piece],
    task: str,
    *,
    scheduler: str | None = None,
    threads: int | None = None,
) -> Iterator[Outcome]:
    """Yield `work(shared, piece)` for each of `pieces` in order, showing the progress of `task`.

    Locally the pieces run on `threads` (by default one a core), so `work` should release the GIL,
    and for Ctrl-C's sake end or call `checkpoint` within a second. For the Dask cluster at the
    address `scheduler`, it must be a module-level function that may be run twice.
    """
    with progress(task, len(pieces)) as advance:
        if scheduler is None:
            outcomes = _on_threads(partial(work, shared), pieces, threads, partial(advance, 0))
        else:
            from unbraid.support.cluster import on_cluster

            outcomes = on_cluster(work, shared, pieces, scheduler, partial(advance, 0))
        with closing(outcomes):
            for outcome in outcomes:
                yield outcome
                advance(1)


def interruptible(work: Callable[[], Outcome]) -> Outcome:
    """Wait for one long call on another thread, so that this one sees Ctrl-C."""
    return next(_on_threads(lambda _: work(), [None], 1, lambda: None))


def checkpoint() -> None:
    """End a piece early if `in_parallel` has been interrupted."""
    stopping = getattr(_this_thread, "stopping", None)
    if stopping is not None and stopping.is_set():
        raise CancelledError


def _on_threads(
    work: Callable[[Piece], Outcome],
    pieces: Sequence[Piece],
    threads: int | None,
    waiting: Callable[[], None],
) -> Generator[Outcome, None, None]:
    def finished(future: Future[Outcome]) -> Outcome:
        while not wait([future], _HEARTBEAT_SECONDS).done:
            waiting()
        return future.result()

    with ExitStack() as stack:
        # A single piece imports nothing more, so that verifying needs only its few libraries.
        if len(pieces) > 1:
            from threadpoolctl import threadpool_limits

            stack.enter_context(threadpool_limits(1, user_api="blas"))
        threads = (threads or cores()) if len(pieces) > 1 else 1
        stopping = threading.Event()
        pool = ThreadPoolExecutor(
            threads, initializer=setattr, initargs=(_this_thread, "stopping", stopping)
        )
        # A piece that is compiling its Numba code reaches no checkpoint for seconds.
        stack.callback(pool.shutdown, wait=False, cancel_futures=True)
        stack.callback(stopping.set)
        running: deque[Future[Outcome]] = deque()
        for piece in pieces:
            running.append(pool.submit(work, piece))
            # A short queue bounds the memory that finished pieces hold.
            if len(running) > 2 * threads:
                yield finished(running.popleft())
        while running:
            yield finished(running.popleft())
