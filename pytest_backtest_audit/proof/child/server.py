"""A warm process that forks one child for each run, so that libraries are imported only once.

It is started with the scratch folder, the pipes of each slot, and the modules to import. A slot
reads the folder of a job, and answers with the child's exit status.
"""

from __future__ import annotations

import ast
import gc
import json
import os
import pickle
import shutil
import signal
import sys
import tempfile
import traceback
from contextlib import nullcontext, suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, BinaryIO

from pytest_backtest_audit.causality.tracing.patching import library_folders
from pytest_backtest_audit.causality.tracing.rewriting import Rewriter, Site, SparseRewriter
from pytest_backtest_audit.causality.tracing.watcher import Watcher
from pytest_backtest_audit.proof.child.collecting import Collector, likely_results
from pytest_backtest_audit.proof.child.disk import SAMPLES, Disk
from pytest_backtest_audit.proof.child.generators import Generators, seedings
from pytest_backtest_audit.proof.child.libraries import Adapters
from pytest_backtest_audit.proof.child.loading import Importer, run_as_main
from pytest_backtest_audit.proof.child.network import Network
from pytest_backtest_audit.proof.jobs import Job, Run


class Server:
    def __init__(self, scratch: str) -> None:
        libraries = library_folders()
        self._disk = Disk(scratch, libraries)
        self._network = Network(Path(scratch, "downloads"), self._disk)
        self._adapters = Adapters(self._disk, self._network)
        self._importer = Importer(libraries, self._adapters.by_module)
        for part in (self._disk, self._network, self._importer):
            part.install()

    def warm_up(self, modules: list[str]) -> None:
        for name in modules:
            with suppress(Exception):  # the script will meet the same error, or catch it
                spec = find_spec(name.partition(".")[0])
                is_library = spec and spec.origin and self._importer.is_library(spec.origin)
                if is_library and not SAMPLES & set(name.split(".")):
                    import_module(name)
        gc.freeze()

    def serve(self, requests: int, replies: int) -> None:
        with os.fdopen(requests) as lines:
            for line in lines:
                if not (child := os.fork()):
                    os.close(replies)
                    self._run_and_exit(Path(json.loads(line)))
                status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
                os.write(replies, f"{status}\n".encode())

    def _run_and_exit(self, folder: Path) -> None:
        status, own = 1, os.getpid()
        try:
            output = os.open(folder / "printed", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            os.dup2(output, 1)
            os.dup2(output, 2)
            run = self._run(pickle.loads((folder / "job").read_bytes()), folder)
            if os.getpid() == own:
                with (folder / "run").open("wb") as file:
                    _Pickler(file, self._importer).dump(run)
            status = 0
        except BaseException:
            traceback.print_exc()
        finally:
            with suppress(Exception):
                sys.stdout.flush()
                sys.stderr.flush()
            os._exit(status)

    def _run(self, job: Job, folder: Path) -> Run:
        run = Run(listener=job.listener, sites=job.sites)
        self._disk.begin(str(folder / "written"), job.copies | dict(job.script.edited))
        self._network.is_allowed, self._network.refused = job.allow_network, False
        (folder / "temporary").mkdir()
        tempfile.tempdir = str(folder / "temporary")
        observers = _Observers(job, run)
        observers.generators.start()
        self._importer.rewrite, self._importer.watcher = observers.rewrite, observers
        with observers.watcher.reporting_to(job.listener) if job.listener else nullcontext():
            try:
                run_as_main(job.script, self._importer)
            except SystemExit as stop:
                run.error = f"it exited with {stop.code!r}" if stop.code else None
            except BaseException as error:
                run.error = self._describe(error)
        run.read, run.sought = dict(self._disk.read), set(self._disk.sought)
        run.downloads, run.wanted_network = self._network.downloads, self._network.refused
        run.draws = observers.generators.state()
        run.rebalancings = [] if job.copies else observers.collector.rebalancings()
        run.series = observers.collector.finish(self._adapters.curves)
        return run

    def _describe(self, error: BaseException) -> str:
        frames = traceback.extract_tb(error.__traceback__)
        own = [
            f for f in frames if f.filename[0] != "<" and not self._importer.is_library(f.filename)
        ]
        where = f" at {Path(own[-1].filename).name}:{own[-1].lineno}" if own else ""
        return f"it raised {type(error).__name__}{where}: {str(error).strip()[:300]}"


class _Pickler(pickle.Pickler):
    """The prover cannot import the user's classes, so their instances travel as text."""

    def __init__(self, file: BinaryIO, importer: Importer) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._users = {"__main__", *importer.users_modules}

    def reducer_override(self, value: Any) -> Any:
        return (str, (repr(value),)) if type(value).__module__ in self._users else NotImplemented


class _Observers:
    """What the rewritten code calls: the collector and, when a leak is traced, the watcher."""

    def __init__(self, job: Job, run: Run) -> None:
        self._job, self._run = job, run
        self._sites: list[Site] = []
        self._only = None if job.wanted is None else {key.site for key in job.wanted}
        self.collector, self.watcher = Collector(self._sites, job.wanted), Watcher()
        job.sites.clear()
        self.generators = Generators(job.salted)
        self.collect, self.seeded = self.collector.see, self.generators.seeded
        for name in ("see", "wrote", "returned", "loop", "step", "leave"):
            setattr(self, name, getattr(self.watcher, name))

    def __reduce__(self) -> tuple[Any, ...]:
        # Rewritten code may be sent to another process, where nothing listens.
        return _Observers, (Job(self._job.script, wanted=frozenset()), Run())

    def rewrite(self, filename: str, tree: ast.Module) -> ast.Module:
        sparse = SparseRewriter(filename, self._sites)
        chosen, seeds = {}, {node: sparse.place(node) for node in seedings(tree)}
        for node, name in likely_results(tree).items():
            site = sparse.place(node)
            if self._only is None or site in self._only:
                chosen[node], self._run.names[site] = site, name
        if self._job.listener:
            tree = Rewriter(filename, self._job.sites).rewrite(tree)
        tree = sparse.rewrite_only(tree, seeds, "seeded")
        return sparse.rewrite_only(tree, chosen, "collect")


def main() -> None:
    scratch, slots, modules = json.loads(sys.argv[1])
    remove_folder = shutil.rmtree
    server = Server(scratch)
    server.warm_up(modules)
    for own in slots:
        if not os.fork():
            for descriptor in (d for slot in slots if slot is not own for d in slot):
                os.close(descriptor)
            server.serve(*own)
            os._exit(0)
    for descriptor in (each for slot in slots for each in slot):
        os.close(descriptor)
    sys.stdin.read()
    # The prover was killed before it could tidy up. Take its folder and every run along.
    remove_folder(scratch, ignore_errors=True)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main()
