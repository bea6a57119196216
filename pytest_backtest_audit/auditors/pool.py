"""Worker processes that outlive one another: a crash or a hang costs one task, not the run.

`concurrent.futures` would break the whole pool, and could not say which task was to blame.
"""

from __future__ import annotations

import gc
import multiprocessing
import os
import signal
import sys
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from typing import Any, Generic, TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")

MAX_DEFAULT_JOBS = 8
# A forked worker starts with libcst and the sources already loaded. Elsewhere, fork is unsafe.
START_METHOD = "fork" if sys.platform == "linux" else "spawn"


@dataclass(frozen=True)
class Lost:
    """In place of a result, when the worker died or ran out of time."""

    cause: str


def default_jobs() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MAX_DEFAULT_JOBS)


def run_tasks(
    work: Callable[[Task], Result], batches: Iterable[Sequence[Task]], jobs: int, seconds: float
) -> Iterator[tuple[Task, Result | Lost]]:
    """Yield results as they finish. A batch stays with one worker until another falls idle."""
    if multiprocessing.current_process().daemon:
        # A worker can start no workers, and its own parent already guards it.
        for task in (task for batch in batches for task in batch):
            result = work(task)
            gc.collect()  # or the next task would freeze this one's garbage
            yield task, result
        return
    waiting = deque(deque(batch) for batch in batches)
    workers = [_Worker(work, seconds) for _ in range(jobs)]

    def feed(worker: _Worker[Task, Result]) -> None:
        if not worker.queue and waiting:
            worker.queue = waiting.popleft()
        if queue := worker.queue or max((other.queue for other in workers), key=len):
            worker.start(queue.popleft())

    try:
        for worker in workers:
            feed(worker)
        while busy := [worker for worker in workers if worker.deadline is not None]:
            soonest = min(worker.deadline or 0 for worker in busy)
            wait([worker.pipe for worker in busy], timeout=max(soonest - time.monotonic(), 0))
            for worker in busy:
                if finished := worker.poll():
                    feed(worker)
                    yield finished
    finally:
        for worker in workers:
            worker.stop()


class _Worker(Generic[Task, Result]):
    """One process, started on demand and again after it is lost."""

    pipe: Connection
    _task: Task

    def __init__(self, work: Callable[[Task], Result], seconds: float) -> None:
        self.queue: deque[Task] = deque()
        self.deadline: float | None = None
        self._work = work
        self._seconds = seconds
        self._process: Any = None

    def start(self, task: Task) -> None:
        if self._process is None:
            context: Any = multiprocessing.get_context(START_METHOD)
            self.pipe, theirs = context.Pipe()
            process = context.Process(
                target=_serve, args=(self._work, theirs, self.pipe), daemon=True
            )
            with _safe_start():
                process.start()
            self._process = process
            theirs.close()
        self._task, self.deadline = task, time.monotonic() + self._seconds
        with suppress(OSError):  # `poll` reports a worker that is already dead
            self.pipe.send(task)

    def poll(self) -> tuple[Task, Result | Lost] | None:
        result: Result | Lost
        try:
            if self.pipe.poll():
                result = self.pipe.recv()
            elif time.monotonic() < (self.deadline or 0):
                return None
            else:
                self.stop()
                result = Lost(f"did not finish within the limit of {self._seconds:g} s")
        except (EOFError, OSError):
            self._process.join(timeout=1)
            code = self._process.exitcode or 0
            self.stop()
            result = Lost(
                f"died ({signal.strsignal(-code) if code < 0 else f'exit status {code}'})"
            )
        self.deadline = None
        return self._task, result

    def stop(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.join()
            self.pipe.close()
            self._process = None


@contextmanager
def _safe_start() -> Iterator[None]:
    """Keep the working directory off a spawned worker's path: `signal.py` there must not run."""
    was_set = "PYTHONSAFEPATH" in os.environ
    os.environ.setdefault("PYTHONSAFEPATH", "1")
    try:
        # Python warns of forking beside threads, but a worker takes none of their locks.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            yield
    finally:
        if not was_set:
            del os.environ["PYTHONSAFEPATH"]


def _serve(work: Callable[[Task], Result], pipe: Connection, parents_end: Connection) -> None:
    import faulthandler

    parents_end.close()  # or a worker would never notice that its parent has gone
    faulthandler.disable()  # the parent reports a crash, as one line
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Syntax trees are millions of objects with no cycles: collecting often only rescans them.
    gc.freeze()
    gc.set_threshold(2_000_000)
    with suppress(EOFError, OSError):
        while True:
            pipe.send(work(pipe.recv()))
            gc.collect()
