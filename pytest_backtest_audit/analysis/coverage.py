"""The trades that were judged, and the fate of each origin."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING

from pytest_backtest_audit.analysis.domains.facts import Facts
from pytest_backtest_audit.analysis.domains.time import Cause, Phase, Reach
from pytest_backtest_audit.analysis.domains.trails import Step
from pytest_backtest_audit.analysis.ledger import Act, Decision, Ledger
from pytest_backtest_audit.analysis.origins import Origin
from pytest_backtest_audit.analysis.rules.rule import Rule, Verdict
from pytest_backtest_audit.findings import Coverage, Loss, Severity, Trade

if TYPE_CHECKING:
    from pytest_backtest_audit.sources import Parsed

_SEEN = (Act.EARN, Act.FILL, Act.ORDER)


def settle(ledger: Ledger, verdicts: Iterable[Verdict]) -> None:
    """Complete each origin's record, now that the program has ended and the rules have spoken."""
    cited = {step.node for verdict in verdicts for step in verdict.trail}
    for node in cited & ledger.origins.keys():
        ledger.origins[node].traded = True
    for decision in ledger.judged:
        for facts in filter(None, (decision.facts, decision.context)):
            for origin in _origins_in(ledger, facts):
                origin.judged = True
        for reach in decision.facts.reach:
            read = ledger.origins.get(reach.trail[0].node) if reach.cause else None
            if read and read.exposed and _is_undecided(reach, decision):
                reason = "traded, but how early it is by then could not be worked out"
                read.escape = read.escape or decision.step._replace(label=reason)

    @cache
    def mentions(parsed: Parsed) -> Counter[str]:
        return Counter(re.findall(r"\w+", "\n".join(cell.code for cell in parsed.source.cells)))

    for origin, name in ledger.holders.items():
        if origin.kept and name.isidentifier():
            origin.read_again = sum(mentions(parsed)[name] for parsed in ledger.modules) != 1


def _is_undecided(reach: Reach, decision: Decision) -> bool:
    if decision.time is None or reach.cause is Cause.INDEX:
        return False
    return (reach.time - decision.time).sign is None


def _origins_in(ledger: Ledger, facts: Facts) -> list[Origin]:
    via = 0
    for reach in facts.reach:
        via |= reach.via
    marked = (ledger.origins.get(mark.trail[0].node) for mark in facts.marks)
    read = [o for o in ledger.origins.values() if o.bit & via] if via & ledger.origin_bits else []
    return [*read, *filter(None, marked)]


def coverage_of(ledger: Ledger, verdicts: Sequence[tuple[Rule, Verdict]]) -> Coverage:
    """A trade that an error rests on was judged, however little else is known of it."""
    failed = [v.trade for rule, v in verdicts if v.trade and v.severity(rule) is Severity.ERROR]
    understood = [decision for decision in ledger.decisions if decision.is_understood]
    doubts = [verdict.lost_at for _, verdict in verdicts if verdict.lost_at]
    reasons = {_place(step): step.label for step in reversed(doubts)}
    return Coverage(
        trades=_places(decision.step for decision in (*understood, *failed)),
        lost=tuple(
            Loss(at.path, at.cell, at.line, reasons[at]) for at in sorted(reasons, key=_order)
        ),
        followed=_places(_followed(ledger)),
    )


def _followed(ledger: Ledger) -> list[Step]:
    """The statements whose values reach, through known code alone, a trade that has a deadline."""
    timed = [d for d in ledger.trades if d.act in _SEEN and d.time is not None and not d.guessed]
    via, steps = 0, []
    for decision in timed:
        if decision.facts.reach and all(_is_in_time(r, decision) for r in decision.facts.reach):
            steps.append(decision.step)
            for reach in decision.facts.reach:
                via |= reach.via
    return steps + [step for bit, step in ledger.statements.values() if bit & via]


def _is_in_time(reach: Reach, decision: Decision) -> bool:
    """Data whose time within its bar is unknown is surely in time only from an earlier bar."""
    if reach.doubt or decision.time is None:
        return False
    late_by = (reach.time - decision.time).sign
    return late_by == -1 or (late_by == 0 and Phase.UNSURE < reach.phase <= decision.phase)


def _places(steps: Iterable[Step]) -> tuple[Trade, ...]:
    distinct = {step.node: step for step in steps}
    return tuple(sorted(set(map(_place, distinct.values())), key=_order))


def _place(step: Step) -> Trade:
    span = step.parsed.locate(step.node, "")
    return Trade(span.path, span.cell, span.line)


def _order(place: Trade) -> tuple[str, int, int]:
    return place.path, place.cell or 0, place.line
