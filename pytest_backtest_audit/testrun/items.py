"""A backtest's audit as a pytest node."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from pytest_backtest_audit.findings import ModuleResult, Severity, Status
from pytest_backtest_audit.gate.session import Session
from pytest_backtest_audit.problems import PROBLEMS, describe
from pytest_backtest_audit.reports.escaping import printable
from pytest_backtest_audit.reports.masking import Mask
from pytest_backtest_audit.reports.text import diagnostic
from pytest_backtest_audit.reports.wording import why_unchecked
from pytest_backtest_audit.secrets import configured_keys
from pytest_backtest_audit.testrun.sharing import Sharing
from pytest_backtest_audit.testrun.summary import OUTCOME

ITEM_NAME = "audit"


class Runner:
    """Audits every selected backtest in one batch, so that auditors can work on several at once."""

    def __init__(self, gate: Session, sharing: Sharing | None) -> None:
        self.gate = gate
        self._sharing = sharing
        self._results: dict[str, ModuleResult] = {}
        self._batch: Iterator[ModuleResult] = iter(())

    def result(self, item: AuditItem) -> ModuleResult:
        name = self.gate.project.name(item.path)
        if name not in self._results and not self._wait_for(name):
            self._batch = self._audit(item)
            self._wait_for(name)
        return self._results[name]

    def close(self) -> None:
        """Drop what an early stop, as by `-x`, left unfinished."""
        self._batch = iter(())

    def _wait_for(self, name: str) -> bool:
        for result in self._batch:
            self._results[result.path] = result
            if result.path == name:
                return True
        return False

    def _audit(self, item: AuditItem) -> Iterator[ModuleResult]:
        if not hasattr(item.config, "workerinput"):
            return self.gate.audit_with_repairs(self._remaining(item))
        if self._sharing:
            return self._sharing.once(lambda: self.gate.audit_with_repairs(self._remaining(item)))
        # An xdist worker is not told which of the items will be its own.
        return self.gate.audit_with_repairs([item.path])

    def _remaining(self, item: AuditItem) -> list[Path]:
        paths = (each.path for each in item.session.items if isinstance(each, AuditItem))
        return [item.path, *(p for p in paths if self.gate.project.name(p) not in self._results)]


class AuditFile(pytest.File):
    def __init__(self, *, runner: Runner, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._runner = runner

    def collect(self) -> Iterator[AuditItem]:
        name = ITEM_NAME
        if not self.path.is_relative_to(self.config.rootpath):
            # pytest gives files outside its root folder ids that may coincide.
            name += f"[{self._runner.gate.project.name(self.path)}]"
        yield AuditItem.from_parent(self, name=name, runner=self._runner)


class NothingToRun(pytest.File):
    """Claims a file that was named but needs no audit, or pytest would call it not found."""

    def collect(self) -> list[pytest.Item]:
        return []


class AuditItem(pytest.Item):
    def __init__(self, *, runner: Runner, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._runner = runner
        self.add_marker("backtest_audit")

    def runtest(self) -> None:
        gate = self._runner.gate
        try:
            result = self._runner.result(self)
        except PROBLEMS as error:
            result = ModuleResult(gate.project.name(self.path), errors=(describe(error),))
            self.session.shouldfail = printable(describe(error))
        self.stash[OUTCOME] = {"module": result.to_json(), "usage": gate.usage()}
        conclude_item(result, gate)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"audit of {printable(self._runner.gate.project.name(self.path))}"


def conclude_item(result: ModuleResult, gate: Session) -> None:
    """Skip or fail the running test, unless the module passed."""
    keys = configured_keys(gate.settings)
    result = Mask(gate.project, keys).module(result)
    if result.status is Status.UNCHECKED:
        pytest.skip(printable(f"unchecked: {why_unchecked(result)}"))
    if result.status in (Status.FAILED, Status.ERROR):
        blocks = [
            diagnostic(finding, gate.project, reached_from=[result.path], keys=keys)
            for finding in result.findings
            if finding.severity is Severity.ERROR
        ]
        blocks += [f"not audited: {printable(error)}" for error in result.errors]
        pytest.fail("\n\n".join(blocks), pytrace=False)
