"""Leads on what a change takes away: a safeguard, or the analyzer's sight of the trades."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePath

from pytest_backtest_audit.analysis.rules.rule import Rule
from pytest_backtest_audit.config import Settings
from pytest_backtest_audit.findings import (
    Evidence,
    Finding,
    Flaw,
    ModuleResult,
    Severity,
    Status,
    Trade,
    place,
)
from pytest_backtest_audit.gate.change_rules import NO_LONGER_CHECKED, REMOVED_SAFEGUARD
from pytest_backtest_audit.gate.history import History
from pytest_backtest_audit.gate.merge_base import MergeBase
from pytest_backtest_audit.gate.policy import apply_levels, is_reported
from pytest_backtest_audit.gate.routes import reading_order, routes
from pytest_backtest_audit.gate.safeguards.code import Code, Line
from pytest_backtest_audit.gate.safeguards.edits import Edits
from pytest_backtest_audit.gate.safeguards.kinds import Safeguard
from pytest_backtest_audit.gate.safeguards.removals import Comparison, Removal
from pytest_backtest_audit.gate.safeguards.versions import Versions
from pytest_backtest_audit.gate.statements import UNREADABLE
from pytest_backtest_audit.gate.waivers import waive, waivers_near
from pytest_backtest_audit.secrets import mask_secrets
from pytest_backtest_audit.sources import Project

_CONFIDENCE = 0.4
_LONGEST_QUOTE = 120
_TIMING = (Flaw.LOOKAHEAD_BIAS, Flaw.FULL_SAMPLE_LEAKAGE)


class ChangeLeads:
    def __init__(self, project: Project, settings: Settings, history: History) -> None:
        self._project = project
        self._settings = settings
        self._versions = Versions(project, history)

    def may_have_lost_sight(self, result: ModuleResult) -> bool:
        """Whether it is worth auditing the module at the merge base, to see if it was checked."""
        rule = NO_LONGER_CHECKED
        is_sought = result.status is Status.UNCHECKED and is_reported(
            rule.id, rule.flaw, self._settings
        )
        if not (is_sought and self._versions.former_name(result.path)):
            return False
        with suppress(*UNREADABLE):
            edits = self._versions.edits(result.path)
            return bool(edits.edited or edits.added or edits.deleted)
        return True

    def add_to(self, result: ModuleResult, past: MergeBase | None) -> ModuleResult:
        """No baseline holds these leads, and whichever waiver hides one is shown as new."""
        if result.errors:
            return result
        try:
            leads = [*self._removals(result), *(self._lost_sight(result, past) if past else ())]
        except UNREADABLE as error:
            note = f"its change was not searched for removed safeguards: {error}"
            return replace(result, notes=(*result.notes, note))
        if not leads:
            return result
        waivers = waivers_near(leads, self._project)
        standing, waived = waive(apply_levels(leads, self._settings), waivers)
        return replace(
            result,
            findings=tuple(sorted((*result.findings, *standing), key=reading_order)),
            waived=(*result.waived, *(replace(each, new=True) for each in waived)),
        )

    def _removals(self, result: ModuleResult) -> Iterator[Finding]:
        if not any(is_reported(REMOVED_SAFEGUARD.id, flaw, self._settings) for flaw in Flaw):
            return
        versions, module = self._versions, result.path
        shown = [*result.findings, *(each.finding for each in result.waived)]
        cited = {(s.path, s.line) for finding in shown for route in routes(finding) for s in route}
        for safeguard, _, span in versions.settings(module):
            if (span.path, span.line) not in cited:
                yield _safeguard_lead(safeguard, [span])
        comparison = Comparison(versions.edits(module), lambda: versions.unchanged(module))
        if not (removals := comparison.removals()):
            return
        code = comparison.whole
        used = code.used_by(module)
        for removal in removals:
            if (
                not used.isdisjoint(removal.users or (removal.line,))
                and not _is_reported(removal, result, code)
                and not _is_harmless(removal, result)
            ):
                yield _removal_lead(removal)

    def _lost_sight(self, result: ModuleResult, past: MergeBase) -> Iterator[Finding]:
        former = self._versions.former_name(result.path)
        before = past.results.get(past.now.key(former)) if former else None
        if result.checked or not (before and before.coverage.trades):
            return
        trades = before.coverage.trades
        cause = _likeliest_cause(self._versions.edits(result.path), trades, result.path)
        first = place(trades[0].path, trades[0].cell, trades[0].line)
        label = f"changed: at the merge base, a trade was judged at {first}"
        span = _span(cause, label) if cause else Evidence(result.path, 1, 1, label)
        message = f"after this change, no trade of {result.path} can be judged"
        yield _lead(NO_LONGER_CHECKED, NO_LONGER_CHECKED.flaw, message, [span])


def _likeliest_cause(edits: Edits, trades: Sequence[Trade], module: str) -> Line | None:
    """A change to the trade, or to a call of its function, or else the nearest other change."""
    traded = [line for line in edits.old.lines if _is_at(line, trades)]
    paths = {trade.path for trade in trades}
    imports = (line.node for line in edits.old.lines if isinstance(line.node, ast.ImportFrom))
    entries = {name for line in traded for name in line.statement.scope.split(".")} | {
        alias.asname or alias.name
        for node in imports
        for alias in node.names
        if any(PurePath(path).stem == (node.module or "").rpartition(".")[2] for path in paths)
    }
    callers = [line for line in edits.old.lines if line.reads & entries]
    for line in (*traded, *callers):
        if line in edits.edited:
            return edits.edited[line]
        if line not in edits.became and (later := edits.after(line)):
            return later[0]
    changed = {*edits.edited.values(), *edits.added}
    return min(
        (line for line in edits.new.lines if line in changed),
        key=lambda line: (not line.writes, line.path not in paths, line.path != module),
        default=None,
    )


def _is_reported(removal: Removal, result: ModuleResult, code: Code) -> bool:
    shown = [*result.findings, *(each.finding for each in result.waived if each.new)]
    return any(
        _bears_on(removal, finding)
        or (
            finding.rule in removal.safeguard.rules
            and any(code.are_linked(removal.line, line) for line in _cited(finding, code.lines))
        )
        for finding in shown
    )


def _is_harmless(removal: Removal, result: ModuleResult) -> bool:
    """Not so on the way from a known flaw to its trade: that flaw may have grown."""
    hidden = [*result.known, *(each.finding for each in result.waived)]
    followed = result.coverage.followed
    return (
        removal.safeguard.traceable
        and all(_is_at(line, followed) for line in removal.users or (removal.line,))
        and not any(_bears_on(removal, finding) for finding in hidden)
    )


def _bears_on(removal: Removal, finding: Finding) -> bool:
    safeguard = removal.safeguard
    if safeguard.traceable:
        is_kin = finding.flaw in _TIMING or finding.rule in safeguard.rules
    else:
        is_kin = finding.flaw is safeguard.flaw and finding.severity is Severity.ERROR
    return is_kin and bool(_cited(finding, [removal.line, *removal.users]))


def _cited(finding: Finding, lines: Iterable[Line]) -> list[Line]:
    spans = [span for route in routes(finding) for span in route]
    return [line for line in lines if _is_at(line, spans)]


def _is_at(line: Line, places: Iterable[Trade | Evidence]) -> bool:
    statement = line.statement
    return any(
        (each.path, each.cell) == (line.path, statement.cell)
        and statement.line <= each.line <= statement.end_line
        for each in places
    )


def _removal_lead(removal: Removal) -> Finding:
    safeguard, was = removal.safeguard, mask_secrets(removal.was.text.replace("\n", " "))
    quote = was if len(was) <= _LONGEST_QUOTE else f"{was[:_LONGEST_QUOTE]}..."
    label = f"`{quote}` is gone from before this" if removal.deleted else f"this was `{quote}`"
    evidence = [_span(removal.line, f"changed: {label}")]
    evidence += [_span(line, "used here") for line in removal.users[:1]]
    return _safeguard_lead(safeguard, evidence)


def _safeguard_lead(safeguard: Safeguard, evidence: Sequence[Evidence]) -> Finding:
    message = f"this change removes {safeguard.name}, so {safeguard.risk}"
    return _lead(REMOVED_SAFEGUARD, safeguard.flaw, message, evidence)


def _span(line: Line, label: str) -> Evidence:
    statement = line.statement
    return Evidence(line.path, statement.line, statement.end_line, label, statement.cell)


def _lead(rule: Rule, flaw: Flaw, message: str, evidence: Sequence[Evidence]) -> Finding:
    return Finding(
        flaw=flaw,
        rule=rule.id,
        severity=rule.severity,
        confidence=_CONFIDENCE,
        auditor="static",
        message=message,
        fix=rule.fix,
        evidence=tuple(evidence),
        lead=True,
    )
