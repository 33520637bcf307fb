"""Running pieces of work on a Dask cluster, with an error wherever Dask would wait for ever."""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from pkgutil import resolve_name
from typing import Any

from unbraid import __version__
from unbraid.support.errors import InputError, option, require_extra

_CONNECT_SECONDS = 10
_ANSWER_SECONDS = 30
_WORKER_WAIT_SECONDS = 60
_POLL_SECONDS = 0.5


def on_cluster(
    work: Callable[[Any, Any], Any],
    shared: Any,
    pieces: Sequence[Any],
    address: str,
    waiting: Callable[[], None],
) -> Generator[Any, None, None]:
    """Yield `work(shared, piece)` for each of `pieces`, from the scheduler at `address`.

    `waiting` is called now and then while nothing finishes.
    """
    with _connect(address) as client:
        cluster = _Cluster(client, address, waiting)
        cluster.check_software(work.__module__)
        # A task, unlike scattered data, is rebuilt when the worker that held it dies.
        held = cluster.submit(_Parcel(shared).open)
        futures = deque(cluster.submit(_run, work, held, _Parcel(piece)) for piece in pieces)
        while futures:
            yield cluster.result(futures.popleft())


@contextmanager
def _connect(address: str) -> Iterator[Any]:
    require_extra("cluster", option("scheduler"))
    from distributed import Client

    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}. Start one with `dask scheduler`."
        ) from error
    try:
        yield client
    finally:
        with suppress(OSError, CancelledError):
            client.close(timeout=_CONNECT_SECONDS)


class _Cluster:
    def __init__(self, client: Any, address: str, waiting: Callable[[], None]) -> None:
        self._client, self._address, self._waiting = client, address, waiting
        self._heartbeats: dict[str, float] = {}
        self._last_alive = time.monotonic()

    def check_software(self, module: str) -> None:
        """Wait for a worker, and refuse machines that lack this unbraid or cannot load `module`."""
        while not self._has_live_worker():
            time.sleep(_POLL_SECONDS)
        # Unlike our own functions, the standard library's arrive where unbraid is missing.
        for name, right in (("unbraid:__version__", __version__), (f"{module}:__name__", module)):
            probes = {
                worker: self.submit(resolve_name, name, workers=[worker], allow_other_workers=True)
                for worker in self._heartbeats
            }
            with self._importing(f"scheduler at {self._address}"), self._connection():
                _expect(self._client.run_on_scheduler(resolve_name, name), right)
            for worker, probe in probes.items():
                with self._importing(f"worker at {worker}"):
                    _expect(self.result(probe), right)

    def submit(self, *call: Any, **options: Any) -> Any:
        with self._connection():
            return self._client.submit(*call, pure=False, **options)

    def result(self, future: Any) -> Any:
        from distributed import KilledWorker

        patience = _ANSWER_SECONDS
        while True:
            # Fetching a finished result can stall too, and a slow network needs longer.
            fetching = False
            with self._connection(), suppress(TimeoutError):
                failure = future.exception(timeout=_POLL_SECONDS)
                if failure is not None:
                    break
                fetching = True
                outcome = future.result(timeout=patience)
                self._last_alive = time.monotonic()
                return outcome
            patience *= 2 if fetching else 1
            self._has_live_worker()
        if isinstance(failure, KilledWorker):
            raise InputError(
                f"Workers of {self._address} died again and again on one piece of work. Their logs "
                "say why; most often they lack memory, or unbraid itself."
            ) from failure
        raise failure

    def _has_live_worker(self) -> bool:
        """Whether one that is not paused has been heard since the last call; raises in the end."""
        self._waiting()
        with self._connection():
            identity = self._client.scheduler.identity
            workers = self._client.sync(identity, callback_timeout=_ANSWER_SECONDS)["workers"]
        before, self._heartbeats = self._heartbeats, {n: w["last_seen"] for n, w in workers.items()}
        if any(
            worker["last_seen"] != before.get(name) and worker.get("status") != "paused"
            for name, worker in workers.items()
        ):
            self._last_alive = time.monotonic()
            return True
        if time.monotonic() - self._last_alive > _WORKER_WAIT_SECONDS:
            raise InputError(
                f"The scheduler at {self._address} has no workers that run, and has had none for "
                f"{_WORKER_WAIT_SECONDS} s. Start one with `dask worker`, or see in their logs why "
                "they stopped."
            )
        return False

    @contextmanager
    def _connection(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            # A client that has closed itself raises all sorts.
            if isinstance(error, OSError | CancelledError) or self._client.status != "running":
                raise InputError(
                    f"The Dask scheduler at {self._address} was lost. Start it and run again."
                ) from error
            raise

    @staticmethod
    @contextmanager
    def _importing(machine: str) -> Iterator[None]:
        try:
            yield
        except (ImportError, AttributeError) as error:
            raise InputError(
                f"The Dask {machine} cannot import unbraid {__version__}: {error}. Install it, "
                "with the 'cluster' extra, on the scheduler and on every worker."
            ) from error


def _expect(found: str, right: str) -> None:
    if found != right:
        raise ImportError(f"it has {found}")


class _Parcel:
    """Keeps Dask from searching a value for tasks."""

    def __init__(self, content: Any) -> None:
        self.content = content

    def open(self) -> Any:
        return self.content


def _run(work: Callable[[Any, Any], Any], shared: Any, piece: _Parcel) -> Any:
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, user_api="blas"):
        return work(shared, piece.open())
