"""Writing a plan's files: all of them or none, and none that changed since it was read."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from pytest_backtest_audit.config import read_file
from pytest_backtest_audit.findings import UsageError
from pytest_backtest_audit.repairs.repairer import Plan
from pytest_backtest_audit.sources import Project
from pytest_backtest_audit.writing import write_bytes


def write(plan: Plan, project: Project) -> None:
    def refuse_if_changed(path: Path) -> None:
        if read_file(path) != plan.originals[path]:
            raise UsageError(f"{project.name(path)} changed during the audit")

    written = []
    try:
        for path in plan.files:
            refuse_if_changed(path)
        for path, content in plan.files.items():
            refuse_if_changed(path)
            write_bytes(path, content, "the repair")
            written.append(path)
    except BaseException as error:
        # A repair may span files, and half of one is worse than none.
        for path in reversed([*written]):
            with suppress(UsageError):
                write_bytes(path, plan.originals[path], "the original")
                written.remove(path)
        if not isinstance(error, UsageError):
            raise
        kept = ", ".join(map(project.name, written))
        outcome = f"only {kept} was repaired" if kept else "nothing was repaired"
        raise UsageError(f"{error}; {outcome}") from error
