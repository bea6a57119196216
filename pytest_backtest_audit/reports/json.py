"""The JSON report. Keys may be added within a version, but are never changed or removed."""

from __future__ import annotations

from dataclasses import asdict

from pytest_backtest_audit.gate.verdict import Notice, Run
from pytest_backtest_audit.reports import statistics
from pytest_backtest_audit.reports.escaping import inert_json
from pytest_backtest_audit.reports.masking import masked
from pytest_backtest_audit.reports.wording import NOTHING_JUDGED

VERSION = 1


def render(run: Run) -> str:
    run = masked(run)
    advice = [Notice(NOTHING_JUDGED)] if run.nothing_judged else []
    return inert_json(
        {
            "version": VERSION,
            "modules": [module.to_json() for module in run.modules],
            "notices": [asdict(notice) for notice in (*run.notices, *advice)],
            "usage": run.usage,
            "copies": run.originals,
            "summary": run.counts._asdict(),
            "exit_status": run.exit_status,
        }
        | ({"statistics": statistics.tables(run)} if run.statistics else {})
    )
