"""Turning rules' verdicts into findings with located evidence."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from pytest_backtest_audit.analysis.coverage import settle
from pytest_backtest_audit.analysis.domains.trails import Step
from pytest_backtest_audit.analysis.ledger import Act, Ledger
from pytest_backtest_audit.analysis.rules import RULES
from pytest_backtest_audit.analysis.rules.lateness import MAY_BE_A_LAG
from pytest_backtest_audit.analysis.rules.rule import Rule, Verdict
from pytest_backtest_audit.findings import THROUGH_CALL, Evidence, Finding, Severity

GUESSED = "only a name or the shape of the arithmetic suggests that this is traded"
RULED_OUT = "no default, caller or settings file selects this branch"
UNCALLED = "nothing in this module calls this code, so its arguments are assumed"
IN_A_TEST = "this is a unit test, and is not seen to trade real data"
CERTAIN = 0.95
DOUBTS = {
    "intent": 0.85,
    "unknown call": 0.75,
    "uncalled": 0.9,
    "hand-written ledger": 0.9,
    "no result": 0.9,
}
HEDGED = 0.4
LEAD = 0.3
MOST_EVIDENCE = 7


def verdicts_on(ledger: Ledger) -> list[tuple[Rule, Verdict]]:
    rules = RULES.values()
    found = [(r, _graded(ledger, r, v)) for r in rules if not r.follows_up for v in r.check(ledger)]
    settle(ledger, (verdict for _, verdict in found))
    return found + [(r, v) for r in rules if r.follows_up for v in r.check(ledger)]


def _graded(ledger: Ledger, rule: Rule, verdict: Verdict) -> Verdict:
    """An error needs an unbroken path, on a branch that runs, to a trade that is seen."""
    if verdict.trade is not None and verdict.trade.guessed:
        reason = f"{verdict.trail[-1].label.partition(': ')[2]}, but no trade is seen"
        return verdict._replace(hedge=GUESSED, lost_at=verdict.trail[-1]._replace(label=reason))
    if verdict.hedge == MAY_BE_A_LAG and (call := verdict.unknown_call):
        return verdict._replace(lost_at=call._replace(label=call.label.partition(": ")[2]))
    if any(step.ruled_out for step in verdict.trail[:-1] or verdict.trail):
        return verdict._replace(hedge=verdict.hedge or RULED_OUT)
    if ledger.unit_tests and not _trades_real_data(ledger, verdict):
        return verdict._replace(hedge=verdict.hedge or IN_A_TEST)
    if rule.inferred and verdict.unknown_call is not None:
        # A flaw of intent is itself inferred, so it cannot also rest on an unknown call.
        return verdict._replace(hedge=verdict.hedge or "an unknown call on its path may cure it")
    return verdict


def _trades_real_data(ledger: Ledger, verdict: Verdict) -> bool:
    trade = verdict.trade
    if trade is None:
        return False
    walked = ledger.walks.get(trade.time.anchor, ()) if trade.time and trade.time.anchor else ()
    roots = (*trade.facts.roots, *walked)
    return any(root.from_file or (root.loaded and not ledger.makes_up_data) for root in roots)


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
    """Each thing that was assumed on the way takes its share."""
    if verdict.severity(rule) is Severity.WARNING:
        return LEAD if verdict.lost_at else HEDGED
    trade = verdict.trade
    doubts = {
        "intent": rule.inferred,
        "unknown call": verdict.unknown_call is not None,
        "uncalled": verdict.uncalled or bool(trade and trade.uncalled),
        "hand-written ledger": bool(trade and trade.act in (Act.FILL, Act.FOLLOW)),
        "no result": bool(trade and trade.act is Act.EARN and not (trade.reports or trade.charged)),
    }
    return round(CERTAIN * math.prod(DOUBTS[doubt] for doubt in DOUBTS if doubts[doubt]), 2)


def _finding(rule: Rule, verdict: Verdict) -> Finding:
    steps = list(verdict.trail)
    notes = [f"a warning, because {verdict.hedge}"] if verdict.hedge else []
    if verdict.unknown_call is not None:
        steps.insert(max(len(steps) - 1, 1), verdict.unknown_call)
        notes.append(f"lower confidence: the value {verdict.unknown_call.label.partition(': ')[2]}")
    if verdict.uncalled or (verdict.trade and verdict.trade.uncalled):
        notes.append(UNCALLED)
    return Finding(
        flaw=rule.flaw,
        rule=rule.id,
        severity=verdict.severity(rule),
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
    given = [each.parsed.locate(each.node, each.label) for step in steps for each in step.given]
    if not rest:
        return (first, *given)
    *path, last = [*given, *rest]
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
