"""The reports that `--report FORMAT=FILE` asks for, and the job summary."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from pytest_backtest_audit.findings import UsageError
from pytest_backtest_audit.gate.verdict import Run
from pytest_backtest_audit.reports import FORMATS, render
from pytest_backtest_audit.reports.runner import write_job_summary
from pytest_backtest_audit.tables import unknown
from pytest_backtest_audit.writing import write_file


def destinations(requests: Iterable[str]) -> list[tuple[str, Path]]:
    """Call this before auditing too, so that a mistake costs no run."""
    parsed = []
    for request in requests:
        format_name, _, file = request.partition("=")
        if not file:
            raise UsageError(f"a report is FORMAT=FILE, such as json=audit.json, not `{request}`")
        if format_name not in FORMATS:
            raise UsageError(unknown("report format", format_name, FORMATS))
        parsed.append((format_name, Path(file)))
    return parsed


def write_reports(run: Run, requests: Iterable[str]) -> None:
    """One that cannot be written does not hold back the others."""
    failures = []
    for format_name, file in destinations(requests):
        try:
            write_file(run.project.cwd / file, render(format_name, run), "the report")
        except UsageError as error:
            failures.append(str(error))
    try:
        write_job_summary(run)
    except UsageError as error:
        failures.append(str(error))
    if failures:
        raise UsageError("\n".join(failures))
