"""Models on the workers of a Dask cluster, one model to a worker at a time.

The engine and its journal stay on this machine and send out each day's batch. So the workers need
no shared disk, and one that dies costs only the batch that it held.
"""

import contextlib
import datetime
import gc
import threading
import time
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from typing import Any, TypeVar

import distributed

from fincad.backtest.agents import Decision
from fincad.backtest.model_agent import Backend, LocalBackend, ModelSpec, Request
from fincad.errors import FinCADError, FinCADWarning

T = TypeVar("T")

_POLL_SECONDS = 0.5
_CONNECT_SECONDS = 10
_NO_WORKERS_SECONDS = 120
_MOST_DEATHS = 3


def spread(
    address: str, specs: Sequence[ModelSpec], work: Callable[[str, Backend], T]
) -> dict[str, T]:
    """Do `work` for all the models at once, each with its name and a worker that runs it."""
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise FinCADError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    cluster = _Cluster(client)

    def work_remotely(spec: ModelSpec) -> T:
        backend = _RemoteBackend(cluster, spec)
        try:
            return work(spec.name, backend)
        finally:
            cluster.release(backend.worker)

    # After a failure or Ctrl-C the client closes first, which ends the threads that wait on it.
    with ThreadPoolExecutor(len(specs)) as threads, contextlib.closing(client):
        futures = {spec.name: threads.submit(work_remotely, spec) for spec in specs}
        for future in as_completed(futures.values()):
            future.result()
        return {name: future.result() for name, future in futures.items()}


class _Cluster:
    def __init__(self, client: distributed.Client) -> None:
        self.client = client
        self._leased: set[str] = set()
        self._lock = threading.Lock()

    def release(self, worker: str) -> None:
        with self._lock:
            self._leased.discard(worker)

    def workers(self) -> set[str]:
        return set(self.client.nthreads())

    def run_on(self, worker: str, call: "_Call") -> tuple[Any, list[str]] | None:
        """None if the worker dies. Dask by itself would wait for it to return."""
        future = self.client.submit(call.run, workers=[worker], pure=False)
        while True:
            try:
                outcome: tuple[Any, list[str]] = future.result(timeout=_POLL_SECONDS)
            except distributed.KilledWorker:
                return None
            except CancelledError:
                raise FinCADError("lost the Dask scheduler. The same command resumes") from None
            except TimeoutError:
                if worker not in self.workers():
                    future.cancel()
                    return None
            else:
                return outcome

    def lease(self) -> str:
        """Wait for a worker that serves no other model of this sweep."""
        last_seen = time.monotonic()
        while time.monotonic() - last_seen < _NO_WORKERS_SECONDS:
            with self._lock:
                alive = self.workers()
                if worker := min(alive - self._leased, default=None):
                    self._leased.add(worker)
                    return worker
            if alive:
                last_seen = time.monotonic()
            time.sleep(_POLL_SECONDS)
        raise FinCADError(f"the Dask cluster has had no worker for {_NO_WORKERS_SECONDS} seconds")


class _RemoteBackend:
    def __init__(self, cluster: _Cluster, spec: ModelSpec) -> None:
        self._cluster, self._spec = cluster, spec
        self.worker = cluster.lease()

    def identity(self) -> dict[str, str]:
        return dict(self._call("identity"))

    def strengths(self, ticker: str, dates: Sequence[datetime.date]) -> list[float]:
        return list(self._call("strengths", ticker, dates))

    def answer(self, requests: Sequence[Request], decoding: dict[str, Any]) -> list[Decision]:
        return list(self._call("answer", requests, decoding))

    def _call(self, method: str, *arguments: object) -> Any:
        cluster, call = self._cluster, _Call(self._spec, method, arguments)
        for _ in range(_MOST_DEATHS):
            if outcome := cluster.run_on(self.worker, call):
                answer, notices = outcome
                for notice in notices:
                    warnings.warn(f"{self._spec.name}: {notice}", FinCADWarning, stacklevel=2)
                return answer
            notice = f"lost the worker at {self.worker}; {self._spec.name} moves to another"
            warnings.warn(notice, FinCADWarning, stacklevel=2)
            cluster.release(self.worker)  # It may come back at the same address.
            self.worker = cluster.lease()
        raise FinCADError(
            f"{_MOST_DEATHS} workers in a row died running {self._spec.name}. It may not fit in "
            "their memory"
        )


_loaded: list[tuple[ModelSpec, LocalBackend]] = []
"""On a worker: the one model that it holds."""
_worker_lock = threading.Lock()


@dataclass(frozen=True)
class _Call:
    spec: ModelSpec
    method: str
    arguments: tuple[object, ...]

    def run(self) -> tuple[Any, list[str]]:
        with _worker_lock, warnings.catch_warnings(record=True) as caught:
            if not _loaded or _loaded[0][0] != self.spec:
                _loaded.clear()
                gc.collect()
                _loaded.append((self.spec, self.spec.load()))
            answer = getattr(_loaded[0][1], self.method)(*self.arguments)
        return answer, [str(each.message) for each in caught if each.category is FinCADWarning]
