"""The JSON report. Keys may be added within a version, but are never changed or removed."""

from __future__ import annotations

from dataclasses import asdict

from pytest_backtest_audit.gate.verdict import Run
from pytest_backtest_audit.reports.escaping import inert_json

VERSION = 1


def render(run: Run) -> str:
    return inert_json(
        {
            "version": VERSION,
            "modules": [module.to_json() for module in run.modules],
            "notices": [asdict(notice) for notice in run.notices],
            "usage": run.usage,
            "summary": run.counts._asdict(),
            "exit_status": run.exit_status,
        }
    )
