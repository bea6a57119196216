"""Gather results from test reports, where xdist's workers leave them too, and sum up the run.

This is loaded in every pytest run, so it imports the rest only when there is something to say.
"""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Generator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pytest

from pytest_backtest_audit.findings import FindingError, ModuleResult, Status
from pytest_backtest_audit.options import PYTEST_PREFIX, Options

if TYPE_CHECKING:
    from pytest_backtest_audit.gate.session import Session
    from pytest_backtest_audit.gate.verdict import Run, Usage
    from pytest_backtest_audit.testrun.collection import Audits
    from pytest_backtest_audit.testrun.proofs import Proofs

OUTCOME = pytest.StashKey[dict[str, Any]]()
_ATTRIBUTE = "backtest_audit"


class Summary:
    def __init__(self, config: pytest.Config) -> None:
        self.audits: Audits | None = None
        self.proofs: Proofs | None = None
        self._config = config
        self._modules: dict[str, ModuleResult] = {}
        self._ran: list[ModuleResult] = []  # of proofs, and of tests that use `assert_causal`
        self._gate: Session | None = None
        self._usage_by_worker: dict[str, Usage] = {}
        self._run: Run | None = None
        self._problem: str | None = None

    def gate(self) -> Session:
        from pytest_backtest_audit.gate.session import Session

        if self._gate is None:
            options = Options.from_namespace(self._config.option, PYTEST_PREFIX)
            cwd = self._config.invocation_params.dir
            self._gate = self.audits.gate if self.audits else Session(options, cwd)
        return self._gate

    def _screen(self, error: FindingError, report: pytest.TestReport) -> list[ModuleResult]:
        """A leak that is waived, known or only a warning is an expected failure."""
        from pytest_backtest_audit.gate.runs import screen_raised
        from pytest_backtest_audit.problems import PROBLEMS, describe

        try:
            results = screen_raised(self.gate(), error.findings)
        except PROBLEMS as problem:
            report.sections.append(("backtest audit", describe(problem)))
            return []
        if results and not any(result.status is Status.FAILED for result in results):
            report.outcome = "skipped"
            report.wasxfail = "the leak is waived, in the baseline, or not an error"
        return results

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        outcome = item.stash.get(OUTCOME, None) if call.when == "call" else None
        if report.failed and call.excinfo and isinstance(call.excinfo.value, FindingError):
            outcome = {"ran": [each.to_json() for each in self._screen(call.excinfo.value, report)]}
        if outcome:
            worker = getattr(self._config, "workerinput", {}).get("workerid", "")
            # Only plain values survive the trip from an xdist worker.
            setattr(report, _ATTRIBUTE, json.dumps(outcome | {"worker": worker}))
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not hasattr(report, _ATTRIBUTE):
            return
        outcome = json.loads(getattr(report, _ATTRIBUTE))
        if "module" in outcome:
            module = ModuleResult.from_json(outcome["module"])
            self._modules[module.path] = module
            self._usage_by_worker[outcome["worker"]] = outcome["usage"]
        else:
            self._ran += map(ModuleResult.from_json, outcome["ran"])

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        reports = self._config.getoption("audit_reports") or ()
        if hasattr(self._config, "workerinput") or self._only_lists():
            return
        if not (self.audits or self._ran or reports):
            return
        from pytest_backtest_audit.problems import PROBLEMS, describe
        from pytest_backtest_audit.reports.files import write_reports

        try:
            self._run = self._conclude()
            write_reports(self._run, reports)
            session.exitstatus = self._exit_status(self._run, session.exitstatus)
        except PROBLEMS as error:
            self._problem = describe(error)
            session.exitstatus = pytest.ExitCode.USAGE_ERROR

    def _only_lists(self) -> bool:
        options = self.audits.selection.typed if self.audits else self._config.option
        return bool(options.collectonly)

    def _conclude(self) -> Run:
        from pytest_backtest_audit.gate.runs import conclude
        from pytest_backtest_audit.gate.verdict import Notice, Run
        from pytest_backtest_audit.sources import Project

        if self.audits is None and self._ran:
            return conclude(self.gate(), self._ran)
        if self.audits is None:
            return Run((), Project(self._config.invocation_params.dir))
        usage: dict[str, Counter[str]] = defaultdict(Counter)
        for workers_usage in self._usage_by_worker.values():
            for auditor, counters in workers_usage.items():
                usage[auditor].update(counters)
        gate, total = self.audits.gate, len(self.audits.targets)
        left_out = total - len(self._modules)
        partial = self.audits.only_tests_named or left_out > 0
        run = gate.conclude(self._modules.values(), usage, partial=partial)
        if left_out:
            notice = Notice(f"audits that pytest did not run: {left_out} of {total}")
            run = replace(run, notices=(*run.notices, notice))
        gate.context.cache.prune()
        return conclude(gate, self._ran, run)

    def _exit_status(self, run: Run, status: int) -> int:
        codes = pytest.ExitCode
        if status not in (codes.OK, codes.NO_TESTS_COLLECTED):
            return status
        if any(notice.fails for notice in run.notices):
            return codes.TESTS_FAILED
        if self.audits is None or (self.proofs and self._ran):
            return status
        if run.nothing_changed:
            return codes.OK
        # The user's own tests passing must not hide that there was nothing to audit.
        found_none = not self.audits.targets and not self.audits.only_tests_named
        # Nor that something which the user did not type, such as a conftest.py, dropped them all.
        ran_none = self.audits.targets and not self._modules and not self.audits.selection.narrowed
        return codes.NO_TESTS_COLLECTED if found_none or ran_none or run.nothing_judged else status

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._run is None and self._problem is None:
            return
        from pytest_backtest_audit.reports import colour, runner, text

        terminalreporter.section("backtest audit")
        if self._run is not None:
            paint = colour.ansi if terminalreporter.hasmarkup else colour.plain
            verbose = self._config.get_verbosity() > 0
            report = text.render(self._run, paint, errors_in_full=False, verbose=verbose)
            terminalreporter.write(report + runner.annotate(self._run))
        if self._problem is not None:
            terminalreporter.line(f"ERROR: {self._problem}", red=True)
