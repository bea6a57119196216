"""`# audit-backtests: ignore[FLAW_OR_RULE] reason`, on any line that a finding cites."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from pytest_backtest_audit.config import Settings
from pytest_backtest_audit.findings import Finding, Flaw, NotAuditedError, Waived, Waiver
from pytest_backtest_audit.gate.policy import is_reported, rule_id
from pytest_backtest_audit.gate.routes import Route, along, routes
from pytest_backtest_audit.gate.verdict import Notice
from pytest_backtest_audit.sources import Project, Source
from pytest_backtest_audit.sources.lexical import comments, remarks
from pytest_backtest_audit.tables import unknown

FORM = "# audit-backtests: ignore[FLAW_OR_RULE] reason"
_WAIVER = re.compile(
    # The reason ends where another directive, such as a linter's, begins.
    r"#\s*audit-backtests\s*:\s*(?:ignore\s*\[(?P<targets>[^\]]*)\])?(?P<reason>.*?)(?=\s#\s*\w[\w-]*\s*:|\s#\s*noqa|$)",
    re.IGNORECASE,
)


def waivers_in(source: Source) -> list[Waiver]:
    """Every attempt at a waiver. One with no target or no reason waives nothing."""
    return [
        Waiver(
            path=source.name,
            cell=cell.number,
            line=lines[-1],
            target=target,
            reason=match["reason"].strip(" \t:-\u2013\u2014#"),
            lines_above=len(lines) - 1,
        )
        for cell in source.cells
        if "audit-backtests" in cell.text.lower()
        for lines, comment in (remarks(cell.text) if source.prose else comments(cell.code))
        for match in _WAIVER.finditer(comment)
        for target in (match["targets"] or "").lower().replace(",", " ").split() or [""]
    ]


def waivers_at(paths: Iterable[Path | str], project: Project) -> Iterator[Waiver]:
    for path in dict.fromkeys(paths):
        try:
            yield from waivers_in(project.read_text(path))
        except NotAuditedError:
            continue


def waive(
    findings: Iterable[Finding], waivers: Sequence[Waiver]
) -> tuple[tuple[Finding, ...], tuple[Waived, ...]]:
    """What stands and what is waived. A waiver covers only the routes that pass through it."""
    standing, waived = [], []
    for finding in findings:
        hidden: dict[Waiver | None, list[Route]] = defaultdict(list)
        for route in routes(finding):
            hidden[next((w for w in waivers if lies_on(w, finding, route)), None)].append(route)
        for waiver, kept in hidden.items():
            if waiver:
                waived.append(Waived(along(finding, kept), waiver))
            else:
                standing.append(along(finding, kept))
    return tuple(standing), tuple(waived)


def waivers_near(findings: Iterable[Finding], project: Project) -> list[Waiver]:
    """The well-formed waivers of the files that the findings cite."""
    cited = (span.path for finding in findings for route in routes(finding) for span in route)
    return [waiver for waiver in waivers_at(cited, project) if waiver.reason]


def covers(waiver: Waiver, finding: Finding) -> bool:
    return any(lies_on(waiver, finding, route) for route in routes(finding))


def lies_on(waiver: Waiver, finding: Finding, route: Route) -> bool:
    return waiver.target in (finding.flaw, rule_id(finding.rule, finding.flaw)) and any(
        (span.path, span.cell) == (waiver.path, waiver.cell)
        and span.line <= waiver.line <= span.end_line + waiver.lines_above
        for span in route
    )


def fault(waiver: Waiver, ids: Mapping[str, Flaw | None]) -> str | None:
    """Why a waiver has no effect as it is written."""
    if not waiver.target:
        return f"this waiver is ignored: write `{FORM}`"
    if not waiver.reason:
        return f"this waiver is ignored: give a reason after `ignore[{waiver.target}]`"
    if waiver.target not in ids:
        return f"this waiver is ignored: {unknown('flaw class or rule', waiver.target, ids)}"
    return None


def idle_notice(
    waiver: Waiver, ids: Mapping[str, Flaw | None], settings: Settings, *, conclusive: bool
) -> Notice | None:
    """What to say of a waiver that waived nothing. Only a `conclusive` run can call it stale."""
    from pytest_backtest_audit.gate.change_rules import CHANGE_RULES
    from pytest_backtest_audit.gate.run_rules import RUN_RULES

    message = fault(waiver, ids)
    # Such a lead is raised only once, and its waiver then tells why the change was sound.
    conclusive = conclusive and waiver.target not in CHANGE_RULES
    # Reading the code cannot show that a run would find nothing.
    conclusive = conclusive and waiver.target not in RUN_RULES
    if not message and conclusive and is_reported(waiver.target, ids[waiver.target], settings):
        message = f"stale waiver: no `{waiver.target}` finding cites this line; remove it"
    return Notice(message, waiver.path, waiver.cell, waiver.line) if message else None
