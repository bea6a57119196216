"""Add an audit for each backtest, and keep pytest from importing any of them."""

from __future__ import annotations

import re
from collections.abc import Generator
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path

import pytest

from pytest_backtest_audit.findings import NotAuditedError
from pytest_backtest_audit.gate.session import Session
from pytest_backtest_audit.options import PYTEST_PREFIX, Options
from pytest_backtest_audit.problems import PROBLEMS, describe
from pytest_backtest_audit.reports.files import destinations
from pytest_backtest_audit.sources.discovery import choose
from pytest_backtest_audit.sources.kinds import holds_python
from pytest_backtest_audit.sources.project import absolute
from pytest_backtest_audit.testrun.items import (
    ITEM_NAME,
    AuditFile,
    AuditItem,
    NothingToRun,
    Runner,
)
from pytest_backtest_audit.testrun.selection import Selection
from pytest_backtest_audit.testrun.sharing import Sharing

_DEFINED = re.compile(r"^(?:async[ \t]+)?(?:def[ \t]+|class[ \t]+|(?=\w+[ \t]*=))(\w+)", re.M)
_TEST_IMPORT = re.compile(r"^(?:import|from)[ \t]+(?:pytest|unittest)\b|^class .*TestCase", re.M)


class Audits:
    def __init__(self, config: pytest.Config, selection: Selection) -> None:
        self._config = config
        self.selection = selection
        self._alone = bool(config.getoption("audit_only"))
        cwd = config.invocation_params.dir
        arguments = [argument.partition("::") for argument in selection.paths]
        options = Options.from_namespace(config.option, PYTEST_PREFIX)
        try:
            destinations(options.reports)
            self.gate = Session(replace(options, paths=[Path(a[0]) for a in arguments]), cwd)
            self._named: set[Path] = set()
            left_out: set[Path] = set()
            for file, _, test in arguments:
                path = absolute(cwd / file)
                if not path.is_dir():
                    (self._named if self._is_for_us(path, test) else left_out).add(path)
            left_out -= self._named
            self.targets = dict.fromkeys(p for p in self.gate.targets() if p not in left_out)
            # Wrong settings or a damaged baseline stop the run before it starts.
            self.gate.auditors, self.gate.ratchet  # noqa: B018
        except PROBLEMS as error:
            raise pytest.UsageError(describe(error)) from error
        self.only_tests_named = set(self.gate.paths) <= left_out
        sharing = None
        if any(hasattr(auditor, "identity") for auditor in self.gate.auditors):
            config.pluginmanager.register(sharing := Sharing(config), "backtest-audit-sharing")
        self._runner = Runner(self.gate, sharing)

    def _is_for_us(self, path: Path, test: str) -> bool:
        """Whether a file on the command line is to be audited."""
        if test:
            return test.partition("[")[0] == ITEM_NAME
        if self._alone:
            return True
        return holds_python(path) and (self._is_backtest(path) or not self._holds_tests(path))

    def _is_backtest(self, path: Path) -> bool:
        return next(choose([path], self.gate.project, self.gate.settings)).picked

    def _holds_tests(self, path: Path) -> bool:
        try:
            code = self.gate.project.read(path).cells[0].text if path.suffix == ".py" else ""
        except NotAuditedError:
            return False
        ini = self._config.getini
        # `test_size = 0.2` is no test, but `TestMachine = Machine.TestCase` is.
        return bool(_TEST_IMPORT.search(code)) or any(
            match[1].startswith(pattern) or fnmatch(match[1], pattern)
            for match in _DEFINED.finditer(code)
            for pattern in ini(
                "python_functions" if "def" in match[0].split() else "python_classes"
            )
        )

    def _may_run(self, path: Path) -> bool:
        """A test module keeps its tests even when it is audited too; a backtest is never run."""
        if not holds_python(path):
            return True
        if path not in self._named and not self._is_backtest(path):
            return True
        named_as_test = any(path.match(pattern) for pattern in self._config.getini("python_files"))
        return named_as_test and self._holds_tests(path)

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self) -> bool | None:
        return self._alone or None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collect_file(
        self, file_path: Path, parent: pytest.Collector
    ) -> Generator[None, list[pytest.Collector], list[pytest.Collector]]:
        found = yield
        if found and (self._alone or not self._may_run(file_path)):
            found = []
        if file_path in self._named and file_path in self.targets:
            return [*found, self._audit_file(file_path, parent.session)]
        if not found and parent.session.isinitpath(file_path):
            return [NothingToRun.from_parent(parent.session, path=file_path)]
        return found

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> None:
        # By path, because pytest 8 collects a file twice if it is named twice.
        named = {item.path: item for item in items if isinstance(item, AuditItem)}
        items[:] = [item for item in items if not isinstance(item, AuditItem)]
        for path in self.targets:
            if path in named:
                items.append(named[path])
            else:
                file = self._audit_file(path, session)
                # `--lf` hides the files that passed last time from pytest's collection.
                unfiltered = file.collect() if "lf" in self.selection.standing else ()
                items.extend(list(session.genitems(file)) or unfiltered)

    def _audit_file(self, path: Path, session: pytest.Session) -> AuditFile:
        # Under its own package, the item's set-up would import that `__init__.py`.
        return AuditFile.from_parent(session, path=path, runner=self._runner)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if isinstance(item, AuditItem) and isinstance(report.longrepr, tuple):
            # pytest places a skip where it was raised, which is in this package.
            report.longrepr = str(item.path), 1, report.longrepr[2]
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        self._runner.close()
