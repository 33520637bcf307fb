"""Independent pieces of work, spread over this machine's cores or a Dask cluster."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from typing import Any, TypeVar

from unbraid.support.errors import InputError, require_extra
from unbraid.support.progress import progress

Shared = TypeVar("Shared")
Piece = TypeVar("Piece")
Outcome = TypeVar("Outcome")

_CONNECT_SECONDS = 10
_WORKER_WAIT_SECONDS = 60
_HEARTBEAT_SECONDS = 0.5
_this_thread = threading.local()


def cores() -> int:
    """The cores that this process may use, container limits counted."""
    from joblib import cpu_count

    return int(os.environ.get("OMP_NUM_THREADS", "").split(",")[0] or 0) or int(cpu_count())


def spread(
    work: Callable[[Shared, Piece], Outcome],
    shared: Shared,
    pieces: Sequence[Piece],
    task: str,
    *,
    scheduler: str | None = None,
    threads: int | None = None,
) -> Iterator[Outcome]:
    """Yield `work(shared, piece)` for each piece in order, showing progress.

    Locally the pieces run on threads, so `work` should release the GIL, and for Ctrl-C's sake end
    or call `checkpoint` within a second. For a cluster it must be a module-level function that may
    be run twice.
    """
    if scheduler is None:
        futures = _on_threads(work, shared, pieces, threads or cores())
    else:
        futures = _on_cluster(work, shared, pieces, scheduler)
    with closing(futures), progress(task, len(pieces)) as advance:
        for future in futures:
            while not future.done():
                with suppress(TimeoutError):
                    future.exception(timeout=_HEARTBEAT_SECONDS)
                advance(0)
            yield future.result()
            advance(1)


def checkpoint() -> None:
    """End a piece early if `spread` has been interrupted."""
    stopping = getattr(_this_thread, "stopping", None)
    if stopping is not None and stopping.is_set():
        raise CancelledError


def _on_threads(
    work: Callable[[Shared, Piece], Outcome], shared: Shared, pieces: Sequence[Piece], threads: int
) -> Generator[Future[Outcome], None, None]:
    from threadpoolctl import threadpool_limits

    stopping = threading.Event()
    pool = ThreadPoolExecutor(
        threads, initializer=setattr, initargs=(_this_thread, "stopping", stopping)
    )
    running: deque[Future[Outcome]] = deque()
    try:
        with threadpool_limits(1, user_api="blas"):
            for piece in pieces:
                running.append(pool.submit(work, shared, piece))
                # A short queue bounds the memory that finished pieces hold.
                if len(running) > 2 * threads:
                    yield running.popleft()
            while running:
                yield running.popleft()
    finally:
        stopping.set()
        # A piece that is compiling its Numba code reaches no checkpoint for seconds.
        pool.shutdown(wait=False, cancel_futures=True)


def _on_cluster(
    work: Callable[[Shared, Piece], Outcome], shared: Shared, pieces: Sequence[Piece], address: str
) -> Generator[Future[Outcome], None, None]:
    with connect(address) as client:
        # A task, unlike scattered data, is rebuilt when the worker that held it dies.
        held = client.submit(_Parcel(shared).open, pure=False)
        futures = deque(client.submit(_run, work, held, _Parcel(p), pure=False) for p in pieces)
        while futures:
            yield futures.popleft()


@contextmanager
def connect(address: str) -> Iterator[Any]:
    """A Dask client whose cluster has at least one worker."""
    require_extra("cluster", "--scheduler")
    from distributed import Client

    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}. Start one with `dask scheduler`."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_WORKER_WAIT_SECONDS)
        except TimeoutError as error:
            raise InputError(
                f"The scheduler at {address} has no workers. Start one with `dask worker`."
            ) from error
        yield client


class _Parcel:
    """Keeps Dask from searching a value for tasks."""

    def __init__(self, content: Any) -> None:
        self.content = content

    def open(self) -> Any:
        return self.content


def _run(work: Callable[[Any, Any], Outcome], shared: Any, piece: _Parcel) -> Outcome:
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, user_api="blas"):
        return work(shared, piece.open())
