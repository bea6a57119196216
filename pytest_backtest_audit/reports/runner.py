"""Under GitHub Actions, annotations and the job summary need no flag."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from pytest_backtest_audit.gate.verdict import Run

_SUMMARY_BYTES = 1024 * 1024 - 1  # for a whole step; the runner drops a longer summary entirely


def announce(run: Run) -> str:
    """Write the job summary, and return the annotations for the log. Elsewhere, do nothing."""
    if os.environ.get("GITHUB_ACTIONS") != "true":
        return ""
    from pytest_backtest_audit.reports import github, markdown

    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        # The log has the whole report, so a summary that cannot be written changes no verdict.
        with suppress(OSError), Path(summary).open("ab") as file:
            room = _SUMMARY_BYTES - file.tell()
            text = f"\n{markdown.render(run, room)}".encode()
            if len(text) <= room:
                file.write(text)
    return github.render(run)
