"""Interpret one module, then ask each rule about what was seen."""

from __future__ import annotations

import datetime
from collections.abc import Mapping
from typing import TYPE_CHECKING

from pytest_backtest_audit.analysis import holdouts
from pytest_backtest_audit.analysis.coverage import coverage_of
from pytest_backtest_audit.analysis.interpreter import entries, names
from pytest_backtest_audit.analysis.interpreter.machine import Machine
from pytest_backtest_audit.analysis.ledger import Ledger
from pytest_backtest_audit.analysis.libraries import catalogue  # noqa: F401
from pytest_backtest_audit.analysis.verdicts import findings_from
from pytest_backtest_audit.findings import Coverage, Finding

if TYPE_CHECKING:
    from pytest_backtest_audit.sources import Project, Source


def interpret(source: Source, project: Project, cutoffs: Mapping[str, datetime.date]) -> Ledger:
    run = Machine(project, Ledger(cutoffs))
    module = names.module_scope(run, source, "__main__")
    assert module is not None
    entries.visit_uncalled(run, module)
    holdouts.infer(run.ledger)
    return run.ledger


def analyse(
    source: Source, project: Project, cutoffs: Mapping[str, datetime.date]
) -> tuple[list[Finding], Coverage]:
    ledger = interpret(source, project, cutoffs)
    return findings_from(ledger), coverage_of(ledger)
