"""What an edit may not do: bring a finding, lose sight of a trade, or change a label."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from pytest_backtest_audit.analysis.domains.facts import Facts
from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.domains.trails import Step
from pytest_backtest_audit.analysis.ledger import Act
from pytest_backtest_audit.findings import Edit, Evidence, Finding, Severity, Trade
from pytest_backtest_audit.repairs.files import former_line
from pytest_backtest_audit.repairs.watching import Pass, Watched, sites_of


class Key(NamedTuple):
    """A finding, by where its origin stood before any edit."""

    rule: str
    path: str
    cell: int | None
    line: int

    @classmethod
    def of(cls, rule: str, origin: Evidence, edits: Sequence[Edit] = ()) -> Key:
        return cls(rule, *_place(origin, edits))


def _place(at: Evidence | Trade, edits: Sequence[Edit]) -> tuple[str, int | None, int]:
    return at.path, at.cell, former_line(edits, at.path, at.cell, at.line)


@dataclass(eq=False)
class Outcome:
    """An audit of a module, after these edits."""

    watched: Watched
    edits: Sequence[Edit] = ()

    @cached_property
    def findings(self) -> dict[Key, Finding]:
        found = (each for each in self.watched.findings if each.evidence)
        return {Key.of(each.rule, each.evidence[0], self.edits): each for each in found}

    def new_since(self, before: Outcome) -> list[Key]:
        def is_new(key: Key, finding: Finding) -> bool:
            old = before.findings.get(key)
            return old is None or (finding.severity, old.severity) == tuple(Severity)

        return [key for key, finding in self.findings.items() if is_new(key, finding)]

    def keeps(self, before: Outcome, *, retimed: bool) -> bool:
        """Whether every trade is still judged, and every label and return is what it was."""
        return before.trades <= self.trades and (retimed or before.labels <= self.labels)

    @cached_property
    def trades(self) -> set[object]:
        return {_place(trade, self.edits) for trade in self.watched.coverage.trades}

    @cached_property
    def labels(self) -> set[object]:
        """Each honest use of later data, with how late that data is."""
        return {
            (_place(step.parsed.locate(step.node, ""), self.edits), timing)
            for each in self.watched.passes[:1]
            for step, timing in (*_labels(each), *_other_callers(each))
        }


def _timing(facts: Facts) -> object:
    times = frozenset(str(reach.time) for reach in facts.reach if reach.cause)
    return times, bool(facts.marked(Taint.SMOOTHED))


def _labels(one: Pass) -> Iterator[tuple[Step, object]]:
    for decision in one.ledger.decisions:
        if decision.act is Act.TRAIN and decision.context:
            yield decision.step, _timing(decision.context)
        elif decision.act is Act.EARN and decision.interval and decision.stands:
            yield (
                decision.step,
                (str(decision.interval.start.time), str(decision.interval.end.time)),
            )
    yield from ((each.step, "label") for each in one.ledger.origins.values() if each.label)


def _other_callers(one: Pass) -> Iterator[tuple[Step, object]]:
    """Calls of a helper that looks ahead, whose results decide nothing: labels, plots, exports."""
    ledger, deciding = one.ledger, 0
    for decision in ledger.judged:
        for reach in decision.facts.reach:
            deciding |= reach.via
    traded = {node for node, origin in ledger.origins.items() if origin.traded}
    decided = {decision.step.node for decision in ledger.judged}
    for calls in one.run.call_sites.values():
        for call in calls:
            sight = next(iter(one.run.sights.get(call, ())), None)
            origins = _ahead(sight.facts) if sight and not sight.facts.events else []
            is_traded = traded.issuperset(origins)
            if not (sight and origins) or (is_traded and len(calls) == 1):
                continue
            statement = sites_of(sight.scope.parsed)[call].statement
            bit, _ = ledger.statements.get(statement.node, (0, None))
            if not (bit & deciding or any(each.node in decided for each in statement.walk())):
                yield Step(sight.scope.parsed, call, ""), _timing(sight.facts)


def _ahead(facts: Facts) -> list[object]:
    """The places where a value came to read ahead."""
    reads = [reach.trail[0].node for reach in facts.reach if reach.cause]
    return reads + [mark.trail[0].node for mark in facts.marked(Taint.SMOOTHED)]
