"""Turning rules' verdicts into findings with located evidence."""

from __future__ import annotations

from pytest_backtest_audit.analysis.facts import Step
from pytest_backtest_audit.analysis.ledger import Ledger
from pytest_backtest_audit.analysis.rules import RULES
from pytest_backtest_audit.analysis.rules.rule import Rule, Verdict
from pytest_backtest_audit.findings import Evidence, Finding, Severity

CERTAIN = 0.95
UNCALLED = 0.8
THROUGH_UNKNOWN_CALL = 0.65
HEDGED = 0.4
MOST_EVIDENCE = 7


def findings_from(ledger: Ledger) -> list[Finding]:
    """One finding for each place where a flaw enters, by its most certain path."""
    best: dict[tuple[object, object], tuple[Rule, Verdict]] = {}
    for rule in RULES.values():
        for verdict in rule.check(ledger):
            key = (rule.flaw, verdict.trail[0].node)
            if key not in best or _confidence(rule, verdict) > _confidence(*best[key]):
                best[key] = rule, verdict
    by_line: dict[tuple[str, int, int, str], Finding] = {}
    for finding in sorted((_finding(*pair) for pair in best.values()), key=lambda f: -f.confidence):
        origin = finding.evidence[0]
        by_line.setdefault((origin.path, origin.cell or 0, origin.line, finding.rule), finding)
    return [by_line[place] for place in sorted(by_line)]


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
    )


def _evidence(steps: list[Step]) -> tuple[Evidence, ...]:
    """The origin, the decision, and one step for each other line between them."""
    first, *rest = [step.parsed.locate(step.node, step.label) for step in steps]
    if not rest:
        return (first,)
    *path, last = rest
    lines = {(span.path, span.cell, span.line) for span in (first, last)}
    between = []
    for span in path:
        if (span.path, span.cell, span.line) not in lines:
            lines.add((span.path, span.cell, span.line))
            between.append(span)
    return (first, *between[: MOST_EVIDENCE - 2], last)
