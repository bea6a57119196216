"""Under xdist, let one worker audit for all, so that one model and one token budget serve."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from pytest_backtest_audit.findings import ModuleResult
from pytest_backtest_audit.problems import describe

_FOLDER = "backtest_audit_folder"
_LONGEST_WAIT_SECONDS = 7 * 24 * 3600


class Sharing:
    """Register this on the controller and on the workers."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[_FOLDER] = self._folder

    def once(self, audit: Callable[[], Iterable[ModuleResult]]) -> Iterator[ModuleResult]:
        """The first worker to come runs `audit`; the others wait for its results."""
        import sqlite3

        folder = Path(vars(self._config)["workerinput"][_FOLDER])
        file = folder / "results.json"
        # The standard library's only lock that works on every system and ends with its process.
        with closing(sqlite3.connect(folder / "lock", timeout=_LONGEST_WAIT_SECONDS)) as lock:
            lock.execute("BEGIN EXCLUSIVE")
            if not file.exists():
                partial = folder / "partial"
                partial.write_text(json.dumps([result.to_json() for result in audit()]))
                partial.replace(file)
        return map(ModuleResult.from_json, json.loads(file.read_bytes()))

    @cached_property
    def _folder(self) -> str:
        try:
            folder = tempfile.TemporaryDirectory(prefix="audit-backtests-")
        except OSError as error:
            raise pytest.UsageError(describe(error)) from error
        self._config.add_cleanup(folder.cleanup)
        return folder.name
