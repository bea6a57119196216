"""One line for each finding, as compilers write them: `path:line:column: level[rule] message`."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pytest_backtest_audit.findings import Evidence
from pytest_backtest_audit.gate.verdict import ExitStatus, Notice, Run
from pytest_backtest_audit.reports import text, wording
from pytest_backtest_audit.reports.escaping import printable
from pytest_backtest_audit.reports.locations import Locations
from pytest_backtest_audit.reports.masking import masked

_OWN_LINE = re.compile(r"(?:syntax error at )?line (\d+)")


def render(run: Run) -> str:
    """With all that fails the run, and every remark about a file."""
    return "".join(f"{printable(line)}\n" for line in _lines(masked(run)))


def closing(run: Run) -> str:
    """The rest of what a terminal would show, which is not for a program to read."""
    run = masked(run)
    notes = [f"note: {notice}" for notice in run.notices if not _is_listed(notice, run)]
    lines = [*notes, *text.usage_lines(run), wording.totals(run)]
    return "".join(f"{printable(line)}\n" for line in lines)


def _lines(run: Run) -> Iterator[str]:
    locations = Locations(run.project)

    def line(span: Evidence, label: str, message: str) -> str:
        if span.cell is None:
            return f"{span.path}:{span.line}:{(span.column or 0) + 1}: {label} {message}"
        # An editor opens a notebook's JSON at a line, and a person looks for the cell.
        in_cell = f"cell {span.cell}, line {span.line}"
        return f"{span.path}:{locations.of(span).line}:1: {label} {in_cell}: {message}"

    for entry in wording.entries(run):
        finding = entry.finding
        lead = "lead: " if entry.rank is wording.Rank.LEAD else ""
        copies = f" (also at {wording.a_few(entry.copies)})" if entry.copies else ""
        label = f"{finding.severity}[{finding.rule}]"
        yield line(entry.origin, label, f"{lead}{finding.message}{copies}")
    for module in run.modules:
        top = Evidence(module.path, 1, 1, "")
        yield from (line(_cited(module.path, e), "error[not-audited]", e) for e in module.errors)
        yield from (line(top, "note[audit]", note) for note in module.notes)
    for notice in (each for each in run.notices if _is_listed(each, run)):
        if notice.path:
            span = Evidence(notice.path, notice.line or 1, notice.line or 1, "", notice.cell)
            yield line(span, "error[refused]" if notice.fails else "note[audit]", notice.message)
        else:
            yield f"audit-backtests: error: {notice.message}"
    if run.nothing_judged:
        yield f"audit-backtests: error: {wording.NOTHING_JUDGED}"


def _cited(path: str, error: str) -> Evidence:
    """An error in another file, or in a cell, opens with that file or cell."""
    line = int(found[1]) if (found := _OWN_LINE.match(error)) else 1
    return Evidence(path, line, line, "")


def _is_listed(notice: Notice, run: Run) -> bool:
    explains_an_empty_run = not run.modules and run.exit_status is not ExitStatus.PASSED
    return bool(notice.path) or notice.fails or explains_an_empty_run
