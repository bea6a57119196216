"""Run a script many times, side by side, within a budget, and leave nothing behind."""

from __future__ import annotations

import json
import os
import pickle
import queue
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

from pytest_backtest_audit.proof.jobs import Job, Run
from pytest_backtest_audit.proof.request import CannotTellError, Limits

_LONGEST_OUTPUT = 400_000
_ONE_THREAD = ("OMP", "OPENBLAS", "MKL", "NUMBA", "NUMEXPR")
_ENVIRONMENT = {f"{library}_NUM_THREADS": "1" for library in _ONE_THREAD} | {
    "POLARS_MAX_THREADS": "1",
    "JOBLIB_MULTIPROCESSING": "0",
    "MPLBACKEND": "Agg",
    "PYTHONHASHSEED": "0",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONIOENCODING": "utf-8",
    "PYTHONWARNINGS": "ignore",
    "OBJC_DISABLE_INITIALIZE_FORK_SAFETY": "YES",
}

Prepare = Callable[[Path], Job]


class OutOfBudgetError(CannotTellError):
    pass


class Runner:
    """A context manager. `modules` are imported ahead, if they belong to installed libraries."""

    def __init__(
        self, cwd: Path, modules: Sequence[str], limits: Limits, on_run: Callable[[], None]
    ) -> None:
        self._cwd, self._modules, self._limits, self._on_run = cwd, modules, limits, on_run
        self._deadline = time.monotonic() + limits.seconds
        self._slots: queue.SimpleQueue[tuple[int, int]] = queue.SimpleQueue()
        self.jobs = limits.jobs or min(os.cpu_count() or 1, 8)
        self.count = 0

    def __enter__(self) -> Runner:
        if not hasattr(os, "fork"):
            raise CannotTellError("a proof needs Linux or macOS; on Windows, use WSL")
        with ExitStack() as stack:
            self.scratch = Path(tempfile.mkdtemp(prefix="audit-backtests-proof-")).resolve()
            stack.callback(shutil.rmtree, self.scratch, ignore_errors=True)
            (self.scratch / "downloads").mkdir()
            theirs = []
            for _ in range(self.jobs):
                (asked, ask), (hear, answer) = os.pipe(), os.pipe()
                theirs.append((asked, answer))
                self._slots.put((ask, hear))
                stack.callback(os.close, ask)
                stack.callback(os.close, hear)
            self._pool = ThreadPoolExecutor(self.jobs + 1)  # one more prepares the next run's data
            stack.callback(self._pool.shutdown, cancel_futures=True)
            stack.callback(_stop, self._start(theirs))
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def _start(self, slots: list[tuple[int, int]]) -> subprocess.Popen[bytes]:
        descriptors = [each for slot in slots for each in slot]
        order = json.dumps([str(self.scratch), slots, list(self._modules)])
        try:
            with (self.scratch / "log").open("wb") as log:
                return subprocess.Popen(
                    [sys.executable, "-P", "-m", f"{__package__}.child.server", order],
                    cwd=self._cwd,
                    env=os.environ | _ENVIRONMENT | {"TMPDIR": str(self.scratch)},
                    stdin=subprocess.PIPE,
                    stdout=log,
                    stderr=log,
                    pass_fds=descriptors,
                    start_new_session=True,
                )
        finally:
            for descriptor in descriptors:
                os.close(descriptor)

    @property
    def left(self) -> int:
        return self._limits.runs - self.count

    def submit(self, prepare: Prepare) -> Future[Run]:
        """`prepare` writes the run's data into the folder that it is given."""
        if self.count >= self._limits.runs:
            raise OutOfBudgetError(
                f"its budget of {self._limits.runs} runs was spent; raise --runs"
            )
        self.count += 1
        return self._pool.submit(self._run, prepare, self.scratch / f"run-{self.count}")

    def _run(self, prepare: Prepare, folder: Path) -> Run:
        folder.mkdir()
        (folder / "job").write_bytes(pickle.dumps(prepare(folder)))
        ask, hear = slot = self._slots.get()
        try:
            with suppress(BrokenPipeError):
                os.write(ask, json.dumps(str(folder)).encode() + b"\n")
            if not select.select([hear], [], [], max(self._deadline - time.monotonic(), 0))[0]:
                limit = f"{self._limits.seconds:g} seconds"
                raise OutOfBudgetError(f"its time limit of {limit} ran out; raise --time-limit")
            status = os.read(hear, 64).decode().strip()
        finally:
            self._slots.put(slot)
        if not status:
            raise CannotTellError(f"it could not be started: {_tail(self.scratch / 'log')[-300:]}")
        printed = _tail(folder / "printed")
        try:
            run: Run = pickle.loads((folder / "run").read_bytes())
        except Exception:  # the child died, or what it recorded cannot be loaded here
            run = Run(error=f"it stopped with status {status}: {printed.strip()[-200:]}")
        run.printed = printed
        shutil.rmtree(folder, ignore_errors=True)
        self._on_run()
        return run


def _stop(server: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(server.pid, signal.SIGKILL)
    server.communicate()


def _tail(file: Path) -> str:
    with file.open("rb") as opened:
        opened.seek(max(file.stat().st_size - _LONGEST_OUTPUT, 0))
        return opened.read().decode(errors="replace")
