"""`pytest --audit-calibrate`: one test for each cell of the grid."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from pytest_backtest_audit.calibration import grid, runner, text
from pytest_backtest_audit.calibration.flags import Request
from pytest_backtest_audit.calibration.results import NONE_APPLIES, labels
from pytest_backtest_audit.findings import UsageError
from pytest_backtest_audit.gate.session import Session
from pytest_backtest_audit.options import PYTEST_PREFIX, Options
from pytest_backtest_audit.reports.escaping import printable_lines

_NAME = "calibration"
_MARKER = "backtest_calibration"


class Calibrations:
    def __init__(self, config: pytest.Config) -> None:
        config.addinivalue_line("markers", f"{_MARKER}: the calibration of one auditor")
        self.request = Request.from_namespace(config.option, PYTEST_PREFIX)
        options = Options.from_namespace(config.option, PYTEST_PREFIX)
        try:
            self.gate = Session(options, config.invocation_params.dir)
            self.cells = grid.plan(self.gate, self.request)
        except UsageError as error:
            raise pytest.UsageError(printable_lines(str(error))) from error
        if self.request.limited and not any(cell.condition.applicable for cell in self.cells):
            raise pytest.UsageError(NONE_APPLIES)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> None:
        collector = _Grid.from_parent(session, name=_NAME, nodeid=_NAME, plugin=self)
        items.extend(session.genitems(collector))

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        # pytest shows a failed test's sections itself.
        for report in terminalreporter.getreports("passed"):
            for _, tables in report.get_sections(f"Captured {_NAME}"):
                terminalreporter.section(report.head_line)
                terminalreporter.line(tables)


class _Grid(pytest.Collector):
    def __init__(self, *, plugin: Calibrations, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._plugin = plugin

    def collect(self) -> Iterator[_Calibration]:
        cells = self._plugin.cells
        for cell, label in zip(cells, labels([cell.condition for cell in cells]), strict=True):
            name = label.replace(" ", "-")
            yield _Calibration.from_parent(self, name=name, cell=cell, plugin=self._plugin)


class _Calibration(pytest.Item):
    def __init__(self, *, cell: grid.Cell, plugin: Calibrations, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._cell = cell
        self._plugin = plugin
        self.add_marker(_MARKER)
        if not cell.condition.applicable:
            self.add_marker(pytest.mark.skip(f"not applicable to {cell.condition.surface}"))

    def runtest(self) -> None:
        problems = self._problems()
        if problems:
            pytest.fail(printable_lines("\n".join(problems)), pytrace=False)

    def _problems(self) -> list[str]:
        settings, cells = self._plugin.gate.settings, [self._cell]
        try:
            (result,) = runner.run(cells, runner.default_log(settings.root, cells))
        except UsageError as error:
            return [str(error)]
        self.add_report_section("call", _NAME, text.render([result]))
        if score := result.score:
            self.user_properties += [("recall", score.recall.value), ("fpr", score.fpr.value)]
        return [*filter(None, [result.shortfall]), *result.breaches(self._plugin.request, settings)]

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"calibration of {self.name}"
