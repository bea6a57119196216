"""The reports that `--report FORMAT=FILE` asks for."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from pytest_backtest_audit.findings import UsageError
from pytest_backtest_audit.gate.verdict import Run
from pytest_backtest_audit.reports import FORMATS, render
from pytest_backtest_audit.tables import unknown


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
    for format_name, file in destinations(requests):
        path = run.project.cwd / file
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(render(format_name, run), "utf-8", errors="backslashreplace")
        except OSError as error:
            raise UsageError(f"cannot write {file}: {error.strerror}") from error
