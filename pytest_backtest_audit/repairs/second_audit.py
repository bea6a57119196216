"""What an edit may not do: bring a finding, lose sight of a trade, or change what is sound."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import libcst as cst

from pytest_backtest_audit.analysis.domains.facts import Facts
from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.domains.linear import ROW
from pytest_backtest_audit.analysis.domains.trails import Step
from pytest_backtest_audit.analysis.engine.syntax import last_name
from pytest_backtest_audit.analysis.ledger import Act
from pytest_backtest_audit.analysis.operations.vocabulary import is_about_the_future
from pytest_backtest_audit.analysis.values import Scope
from pytest_backtest_audit.findings import Edit, Evidence, Finding, Severity, Trade, Waived
from pytest_backtest_audit.gate.routes import routes
from pytest_backtest_audit.gate.waivers import waive, waivers_near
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

    @cached_property
    def _verdict(self) -> tuple[Sequence[Finding], Sequence[Waived]]:
        findings, project = self.watched.findings, self.watched.passes[0].run.project
        return waive(findings, waivers_near(findings, project))

    @cached_property
    def standing(self) -> set[Key]:
        """The findings that reach a trade for which they are not waived."""
        return {Key.of(each.rule, each.evidence[0], self.edits) for each in self._verdict[0]}

    def new_since(self, before: Outcome) -> list[Key]:
        def is_new(key: Key, finding: Finding) -> bool:
            old = before.findings.get(key)
            return old is None or (old.severity, finding.severity) == (
                Severity.WARNING,
                Severity.ERROR,
            )

        return [key for key, finding in self.findings.items() if is_new(key, finding)]

    def keeps(self, before: Outcome, *, retimed: bool) -> bool:
        """Whether all that was sound, or meant, is as it was, and no signal has become idle."""
        return (
            before.trades <= self.trades
            and before.waived <= self.waived
            and before.idle >= self.idle
            and (retimed or before.labels <= self.labels)
        )

    @cached_property
    def waived(self) -> set[object]:
        """The trades that are meant to look ahead, such as a perfect-foresight benchmark."""
        paths = (route for each in self._verdict[1] for route in routes(each.finding))
        return {_place(route[-1], self.edits) for route in paths}

    @property
    def idle(self) -> int:
        return len(self.watched.passes[0].run.formulas.idle)

    @cached_property
    def trades(self) -> set[object]:
        return {_place(trade, self.edits) for trade in self.watched.coverage.trades}

    @cached_property
    def labels(self) -> set[object]:
        """Each honest use of later data, and each sound trade, with how late its data is."""
        return {
            (_place(step.parsed.locate(step.node, ""), self.edits), timing)
            for each in self.watched.passes[:1]
            for step, timing in (*_labels(each), *_other_callers(each), *_sound_trades(each))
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
    for origin in one.ledger.origins.values():
        if origin.label and not _only_names_a_signal(one, origin.step.node):
            yield origin.step, "label"


def _sound_trades(one: Pass) -> Iterator[tuple[Step, object]]:
    """A signal that is already on time must not be lagged again, as by a helper that it shares."""
    faulty = {verdict.trade for _, verdict in one.verdicts if not verdict.hedge}
    for trade in one.ledger.trades:
        times = [reach.time for reach in trade.facts.reach if reach.time.weight(ROW)]
        if times and trade not in faulty and not trade.guessed and not trade.facts.marks:
            yield trade.step, str(max(times, key=lambda time: time.nominal))


def _only_names_a_signal(one: Pass, origin: object) -> bool:
    """`targets` may be weights. So it is, where it comes of a test and is then traded."""
    named = [
        any(reach.tested for reach in sight.facts.reach) and _decides(one, target, sight.scope)
        for target, sight in one.run.bindings
        if origin in _ahead(sight.facts) and is_about_the_future(last_name(target))
    ]
    return bool(named) and all(named)


def _decides(one: Pass, node: cst.CSTNode, scope: Scope) -> bool:
    """Whether the statement around a node makes a decision, or something that goes into one."""
    statement = sites_of(scope.parsed)[node].statement
    bit, _ = one.ledger.statements.get(statement.node, (0, None))
    within = {site.node for site in statement.walk()}
    return any(
        decision.step.node in within or any(reach.via & bit for reach in decision.facts.reach)
        for decision in one.ledger.judged
    )


def _other_callers(one: Pass) -> Iterator[tuple[Step, object]]:
    """Calls of a helper that looks ahead, whose results decide nothing: labels, plots, exports."""
    traded = {node for node, origin in one.ledger.origins.items() if origin.traded}
    for calls in () if one.ledger.unit_tests else one.run.call_sites.values():
        for call in calls:
            sight = next(iter(one.run.sights.get(call, ())), None)
            origins = _ahead(sight.facts) if sight and not sight.facts.events else []
            is_the_only_use = len(calls) == 1 and traded.issuperset(origins)
            if not (sight and origins) or is_the_only_use or _decides(one, call, sight.scope):
                continue
            if _is_a_label(one, origins) or not _is_a_signal(call, sight.scope):
                yield Step(sight.scope.parsed, call, ""), _timing(sight.facts)


def _is_a_label(one: Pass, origins: Sequence[object]) -> bool:
    known = filter(None, map(one.ledger.origins.get, origins))
    return any(origin.label for origin in known)


def _is_a_signal(call: cst.CSTNode, scope: Scope) -> bool:
    """It is compared, or read at its last row, though we may not see where it is traded."""
    site = sites_of(scope.parsed)[call]
    uses = (site, *site.uses)
    return any(use.within(cst.Comparison) or "[-1]" in use.statement.text for use in uses)


def _ahead(facts: Facts) -> list[object]:
    """The places where a value came to read ahead."""
    reads = [reach.trail[0].node for reach in facts.reach if reach.cause]
    return reads + [mark.trail[0].node for mark in facts.marked(Taint.SMOOTHED)]
