"""Interpret one module, then ask each rule about what was seen."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pytest_backtest_audit.analysis.conventions import Conventions
from pytest_backtest_audit.analysis.coverage import coverage_of
from pytest_backtest_audit.analysis.engine import names
from pytest_backtest_audit.analysis.ledger import Ledger
from pytest_backtest_audit.analysis.libraries import catalogue  # noqa: F401
from pytest_backtest_audit.analysis.passes import under_each_setting
from pytest_backtest_audit.analysis.recognise import holdouts
from pytest_backtest_audit.analysis.semantics import entries
from pytest_backtest_audit.analysis.semantics.machine import Machine
from pytest_backtest_audit.analysis.settings import Reading
from pytest_backtest_audit.analysis.verdicts import findings_from, verdicts_on
from pytest_backtest_audit.findings import Coverage, Finding

if TYPE_CHECKING:
    from pytest_backtest_audit.sources import Project, Source


def interpret(
    source: Source, project: Project, conventions: Conventions, settings: Reading | None = None
) -> Ledger:
    run = Machine(project, Ledger(conventions))
    return run_module(run, source, settings or Reading(project, source))


def run_module(run: Machine, source: Source, settings: Reading) -> Ledger:
    run.settings = settings
    module = names.module_scope(run, source, "__main__")
    assert module is not None
    entries.visit_uncalled(run, module)
    for path in run.ledger.conventions.excluded:
        names.module_scope(run, run.project.read(path))
    holdouts.infer(run.ledger)
    run.settings.steps = run.steps
    if run.ledger.trades:
        run.ledger.unread_calls |= {step.node: step for step in run.settings.doubts.values()}
    return run.ledger


def analyse(
    source: Source, project: Project, conventions: Conventions
) -> tuple[list[Finding], Coverage]:
    def one_pass(settings: Reading) -> tuple[list[Finding], Coverage]:
        ledger = interpret(source, project, conventions, settings)
        verdicts = verdicts_on(ledger)
        return findings_from(verdicts), coverage_of(ledger, verdicts)

    return under_each_setting(source, project, one_pass)
