"""Restating what a loop wrote, now that its clock has stopped."""

from __future__ import annotations

from functools import partial

from pytest_backtest_audit.analysis.domains.facts import Facts
from pytest_backtest_audit.analysis.domains.linear import STRIDE, ZERO, Linear, Role
from pytest_backtest_audit.analysis.domains.merging import only_marks
from pytest_backtest_audit.analysis.domains.role import Kind
from pytest_backtest_audit.analysis.domains.rows import ALL_ROWS, Root, Rows
from pytest_backtest_audit.analysis.joins import Slots
from pytest_backtest_audit.analysis.operations import timing
from pytest_backtest_audit.analysis.recognise import selection, trades
from pytest_backtest_audit.analysis.run import Loop, Run
from pytest_backtest_audit.analysis.values import (
    KEYS,
    REST,
    Contents,
    Data,
    Instance,
    Items,
    Mapping,
    Value,
    changed,
    influenced,
)


def finish(run: Run, checkpoint: int) -> None:
    loop = run.loops[-1]
    walked = run.ledger.walks.get(loop.clock)
    if walked is not None:
        run.node = loop.step.node
        run.bases[loop.clock] = loop.base or ZERO
        ending = _Ending(run, loop, next(iter(walked.values()), ALL_ROWS), frozenset(walked))
        before = run.heap.replaced(checkpoint)
        for place, (slots, held) in run.heap.written(checkpoint).items():
            restated = ending.restated(slots, place[1], held, before[place])
            if restated is not held:
                run.heap.write(slots, place[1], restated)


class _Ending:
    """The end of a loop through time."""

    def __init__(self, run: Run, loop: Loop, rows: Rows, roots: frozenset[Root]) -> None:
        self.run, self.loop, self.rows, self.roots = run, loop, rows, roots
        self.outermost = not any(outer.clock in run.ledger.walks for outer in run.loops[:-1])

    def restated(self, slots: Slots, key: object, held: object, before: object) -> object:
        if isinstance(held, Contents):
            return self._list(held, before if isinstance(before, Contents) else Contents())
        if isinstance(held, (Data, Items, Mapping, Instance)) and key is REST and self.outermost:
            return changed(held, partial(self._as_row, later_by=self._filed_later_by(slots)))
        if isinstance(held, Data) and len(held.slots) == 1 and key is not KEYS:
            facts = held.facts
            if facts.rows is None and (facts.reach or facts.number):
                return changed(held, self._afterwards)
        return held

    def _filed_later_by(self, entries: Slots) -> Linear:
        """An entry that is filed under a date belongs to that date's row, not to the loop's."""
        dated = [k.facts for k in entries if isinstance(k, Data) and k.facts.kind is Kind.DATE]
        day = dated[-1].number if dated else None
        if day is None or day.weight(self.loop.clock) != 1:
            return ZERO
        offset = day.substitute(self.loop.clock, ZERO).substitute(STRIDE, ZERO)
        offset -= self.loop.base or ZERO
        return offset if offset.sign == 1 else ZERO

    def _list(self, held: Contents, before: Contents) -> Contents:
        if not self.outermost:
            return held._replace(items=tuple(changed(i, self._afterwards) for i in held.items))
        if not held.more or held.presence.rows is not None:
            return held
        presence = only_marks(held.presence, *selection.INHERITED)
        rows = self.rows._replace(first=self.rows.first - self._padded(before))
        as_row = partial(self._as_row, later_by=self._head_start(before), rows=rows)
        items = tuple(changed(_with_reason(i, held.presence), as_row) for i in held.items)
        pieces = any(
            isinstance(i, Items) or (isinstance(i, Data) and i.facts.rows) for i in held.items
        )
        return Contents(items, True, presence if pieces else presence._replace(rows=rows))

    def _head_start(self, before: Contents) -> Linear:
        """Items that a list began with push what the loop adds to later rows."""
        skipped = self.loop.first or ZERO
        if not before.items or skipped.terms:
            return ZERO
        if before.more:
            return ZERO if skipped.constant else Linear.fresh("padding", Role.UNKNOWN)
        return Linear(max(len(before.items) - skipped.constant, 0))

    def _padded(self, before: Contents) -> Linear:
        """How many of the rows that the loop skipped have an item at the start of the list."""
        skipped = (self.loop.first or ZERO) if before.items else ZERO
        if before.more or skipped.terms:
            return skipped
        return Linear(min(len(before.items), skipped.constant))

    def _as_row(self, facts: Facts, later_by: Linear = ZERO, rows: Rows | None = None) -> Facts:
        if facts.rows is not None or facts.kind is Kind.NAME:
            return facts
        clock = self.loop.clock
        times = [r.time for r in facts.reach] + ([facts.number] if facts.number else [])
        second_pass = any(time.weight(STRIDE) > 0 and time.weight(clock) for time in times)
        now = Linear.of(clock) + (Linear.of(STRIDE) if second_pass else ZERO)
        place = now + (self.loop.base or ZERO) + later_by
        return timing.as_row(self.run, facts, place, rows or self.rows)

    def _afterwards(self, facts: Facts) -> Facts:
        if facts.rows is not None:
            return facts
        if not self.outermost:
            return timing.retimed(facts, partial(timing.leave, self.loop))
        if facts.kind in (Kind.CASH, Kind.PNL):
            result = facts._replace(rows=self.rows, roots=self.roots, reach=())
            trades.report(self.run, result)
            return selection.score(self.run, result)
        return facts


def _with_reason(item: Value, presence: Facts) -> Value:
    """A listed position is known only once the test that listed it is."""
    is_position = isinstance(item, Data) and item.facts.kind is Kind.INDEX
    return influenced(item, Facts(reach=presence.reach)) if is_position else item
