"""A job summary or pull-request comment. Users' and models' text appears only as code."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from pytest_backtest_audit.findings import Repair, place
from pytest_backtest_audit.gate.verdict import ExitStatus, Run
from pytest_backtest_audit.reports import advice, statistics
from pytest_backtest_audit.reports.alerts import remarks
from pytest_backtest_audit.reports.escaping import printable
from pytest_backtest_audit.reports.excerpt import changed
from pytest_backtest_audit.reports.locations import Locations
from pytest_backtest_audit.reports.masking import masked
from pytest_backtest_audit.reports.text import diagnostic, usage_lines
from pytest_backtest_audit.reports.wording import (
    CHANGES_RETURNS,
    NOTHING_JUDGED,
    Entry,
    entries,
    totals,
)

COMMENT_BYTES = 65_000  # GitHub refuses a comment of more than 65,536 characters
_LONGEST_LINE = 1000
_MOST_REMARKS = 40
_ROOM_TO_CLOSE = 200
_VERDICTS = {
    ExitStatus.PASSED: "passed",
    ExitStatus.FLAWS_FOUND: "failed",
    ExitStatus.NOT_AUDITED: "not audited in full",
}


def render(run: Run, limit: int = COMMENT_BYTES) -> str:
    """At most `limit` bytes; the least important findings are left out to fit."""
    run = masked(run)
    locations = Locations(run.project)
    found = entries(run)
    text = _heading(run)
    room = limit - _ROOM_TO_CLOSE - len(text)
    # The remarks say what was not audited, so they get their room before the findings do.
    for block in _remarks(run, locations):
        if (size := len(block.encode())) <= room:
            text, room = text + block, room - size
    for shown, entry in enumerate(found):
        block = _finding(entry, run)
        room -= len(block.encode())
        if room < 0:
            return f"{text}\n{len(found) - shown} more findings did not fit; see the job's log.\n"
        text += block
    return text


def _heading(run: Run) -> str:
    if run.nothing_judged and run.exit_status is ExitStatus.NOT_AUDITED:
        return f"## Backtest audit: nothing judged\n\n{totals(run)}\n\n{NOTHING_JUDGED}\n"
    verdict = _VERDICTS[run.exit_status]
    if run.unchecked:
        verdict += f", with {run.counts.unchecked} unchecked"
    paragraphs = f"## Backtest audit: {verdict}", totals(run), advice.repairs(run, code)
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _remarks(run: Run, locations: Locations) -> Iterator[str]:
    said = remarks(run, locations)
    sections = {
        "Not audited": [each.message for each in said if each.kind == "not-audited"],
        "Refused": [str(notice) for notice in run.notices if notice.fails],
        "Unchecked": [each.message for each in said if each.kind == "unchecked"],
        "Notes": [str(notice) for notice in run.notices if not notice.fails],
        "Notes on modules": [f"{m.path}: {note}" for m in run.modules for note in m.notes],
        "Usage": list(usage_lines(run)),
    }
    for title, lines in sections.items():
        if lines:
            more = len(lines) - _MOST_REMARKS
            yield f"\n### {title}\n\n"
            yield from (f"- {code(line)}\n" for line in lines[:_MOST_REMARKS])
            if more > 0:
                yield f"- and {more} more; see the job's log\n"
    for table in statistics.blocks(run) if run.statistics else ():
        yield "\n" + _block("text", table.split("\n"))


def _finding(entry: Entry, run: Run) -> str:
    finding = entry.finding
    where = next((place(s.path, s.cell, s.line) for s in finding.evidence), entry.modules[0])
    body = diagnostic(
        replace(finding, repair=None), run.project, reached_from=entry.modules, keys=run.keys
    )
    level = entry.rank.name.replace("_", " ").capitalize()
    title = f"{level}: `{finding.flaw}` at {code(where)}"
    text = f"\n### {title}\n\n" + _block("text", body.split("\n"))
    return text + _repair(finding.repair) if finding.repair else text


def _repair(repair: Repair) -> str:
    lines = []
    for edit in repair.edits:
        old, new = changed(edit)
        lines.append(printable(f"@@ {place(edit.path, edit.cell, edit.line)} @@"))
        lines += [*(f"-{line}" for line in old), *(f"+{line}" for line in new)]
    return f"\nRepair: {code(repair.summary)} ({CHANGES_RETURNS})\n\n{_block('diff', lines)}"


def _block(language: str, lines: Iterable[str]) -> str:
    body = "\n".join(line[:_LONGEST_LINE] for line in lines)
    fence = _fence(body, shortest=3)
    return f"{fence}{language}\n{body}\n{fence}\n"


def code(text: str) -> str:
    text = printable(text[:_LONGEST_LINE])
    fence = _fence(text, shortest=1)
    return f"{fence} {text} {fence}" if "`" in text else f"{fence}{text}{fence}"


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])
