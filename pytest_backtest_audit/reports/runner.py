"""Under GitHub Actions, annotations and the job summary need no flag."""

from __future__ import annotations

import os
from pathlib import Path

from pytest_backtest_audit.findings import UsageError
from pytest_backtest_audit.gate.verdict import Run

_SUMMARY_BYTES = 1024 * 1024 - 1  # for a whole step; the runner drops a longer summary entirely


def annotate(run: Run) -> str:
    """For the log. Elsewhere there are none."""
    if not _on_github():
        return ""
    from pytest_backtest_audit.reports import github

    return github.render(run)


def write_job_summary(run: Run) -> None:
    if not (_on_github() and (summary := os.environ.get("GITHUB_STEP_SUMMARY"))):
        return
    from pytest_backtest_audit.reports import markdown

    try:
        with Path(summary).open("ab") as file:
            room = _SUMMARY_BYTES - file.tell()
            text = f"\n{markdown.render(run, room)}".encode()
            if len(text) <= room:
                file.write(text)
    except OSError as error:
        raise UsageError(f"cannot write the job summary to {summary}: {error.strerror}") from error


def _on_github() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"
