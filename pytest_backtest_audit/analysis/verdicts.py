"""Turning rules' verdicts into findings with located evidence."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from pytest_backtest_audit.analysis.coverage import settle
from pytest_backtest_audit.analysis.facts import Step
from pytest_backtest_audit.analysis.ledger import Ledger
from pytest_backtest_audit.analysis.rules import RULES
from pytest_backtest_audit.analysis.rules.lateness import MAY_BE_A_LAG, ONLY_A_NAME
from pytest_backtest_audit.analysis.rules.rule import Rule, Verdict
from pytest_backtest_audit.findings import THROUGH_CALL, Evidence, Finding, Severity

CERTAIN = 0.95
UNCALLED = 0.8
THROUGH_UNKNOWN_CALL = 0.65
HEDGED = 0.4
MOST_EVIDENCE = 7


def verdicts_on(ledger: Ledger) -> list[tuple[Rule, Verdict]]:
    rules = RULES.values()
    found = [(r, _noting_loss(v)) for r in rules if not r.follows_up for v in r.check(ledger)]
    settle(ledger, (verdict for _, verdict in found))
    return found + [(r, v) for r in rules if r.follows_up for v in r.check(ledger)]


def _noting_loss(verdict: Verdict) -> Verdict:
    if verdict.hedge == ONLY_A_NAME:
        reason = "handed on to code that is not seen to trade it"
        return verdict._replace(lost_at=verdict.trail[-1]._replace(label=reason))
    if verdict.hedge != MAY_BE_A_LAG or verdict.unknown_call is None:
        return verdict
    reason = verdict.unknown_call.label.partition(": ")[2]
    return verdict._replace(lost_at=verdict.unknown_call._replace(label=reason))


def findings_from(verdicts: Iterable[tuple[Rule, Verdict]]) -> list[Finding]:
    """One finding for each place where a flaw enters, by its most certain path."""
    reached: dict[object, dict[object, tuple[Rule, Verdict]]] = defaultdict(dict)
    for rule, verdict in verdicts:
        paths, last = reached[rule.flaw, verdict.trail[0].node], verdict.trail[-1]
        end = last.node, last.called_from and last.called_from.node
        if end not in paths or _confidence(rule, verdict) > _confidence(*paths[end]):
            paths[end] = rule, verdict
    by_line: dict[tuple[str, int, int, str], list[Finding]] = defaultdict(list)
    for paths in reached.values():
        found = sorted((_finding(*pair) for pair in paths.values()), key=_least_certain_last)
        origin = found[0].evidence[0]
        by_line[origin.path, origin.cell or 0, origin.line, found[0].rule] += found
    accused = {place[:3] for place in by_line if not RULES[place[3]].follows_up}
    return [
        _as_one(by_line[place])
        for place in sorted(by_line)
        if not (RULES[place[3]].follows_up and place[:3] in accused)
    ]


def _least_certain_last(finding: Finding) -> float:
    return -finding.confidence


def _as_one(findings: list[Finding]) -> Finding:
    """The most certain path, with those that reach other lines as gravely."""
    best, *rest = sorted(findings, key=_least_certain_last)
    paths: dict[object, tuple[Evidence, ...]] = {}
    for each in (best, *rest):
        if each.severity is best.severity:
            ends = [s for s in each.evidence[:-1] if s.label == THROUGH_CALL] + [each.evidence[-1]]
            paths.setdefault(tuple((s.path, s.cell, s.line) for s in ends), each.evidence)
    return replace(best, other_paths=tuple(paths.values())[1:])


def _confidence(rule: Rule, verdict: Verdict) -> float:
    if verdict.hedge or rule.severity is Severity.WARNING:
        return HEDGED
    return (
        THROUGH_UNKNOWN_CALL if verdict.unknown_call else UNCALLED if verdict.uncalled else CERTAIN
    )


def _finding(rule: Rule, verdict: Verdict) -> Finding:
    steps = list(verdict.trail)
    notes = [f"a warning, because {verdict.hedge}"] if verdict.hedge else []
    if verdict.unknown_call is not None:
        steps.insert(max(len(steps) - 1, 1), verdict.unknown_call)
        notes.append(f"lower confidence: the value {verdict.unknown_call.label.partition(': ')[2]}")
    if verdict.uncalled:
        notes.append("nothing in this module calls this code, so its arguments are assumed")
    return Finding(
        flaw=rule.flaw,
        rule=rule.id,
        severity=Severity.WARNING if verdict.hedge else rule.severity,
        confidence=_confidence(rule, verdict),
        auditor="static",
        message=verdict.message,
        fix=rule.fix,
        evidence=_evidence(steps),
        notes=tuple(notes),
        lead=verdict.lost_at is not None,
    )


def _evidence(steps: list[Step]) -> tuple[Evidence, ...]:
    """The origin, the decision, and one step for each other line between them."""
    first, *rest = [step.parsed.locate(step.node, step.label) for step in steps]
    if not rest:
        return (first,)
    *path, last = rest
    ending = [last]
    if call := steps[-1].called_from:
        ending.insert(0, call.parsed.locate(call.node, THROUGH_CALL))
    lines = {(span.path, span.cell, span.line) for span in (first, *ending)}
    between = []
    for span in path:
        if (span.path, span.cell, span.line) not in lines:
            lines.add((span.path, span.cell, span.line))
            between.append(span)
    return (first, *between[: MOST_EVIDENCE - 1 - len(ending)], *ending)
