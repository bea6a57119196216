"""A source as the code that a run executes."""

from __future__ import annotations

from pytest_backtest_audit.findings import NotAuditedError
from pytest_backtest_audit.proof.jobs import Part, Script
from pytest_backtest_audit.sources import Source


def script_of(source: Source, arguments: tuple[str, ...]) -> Script:
    if source.prose:
        raise NotAuditedError("not Python: it has no code to run")
    parts = tuple(
        Part(
            str(source.path) if cell.number is None else f"{source.path} cell {cell.number}",
            cell.program,
            cell.number,
            tuple(line.number for line in cell.rearranged or ()),
        )
        for cell in source.cells
    )
    is_notebook = any(
        c.number is not None or c.chunks or "get_ipython" in c.text for c in source.cells
    )
    return Script(str(source.path), parts, arguments, is_notebook)
