"""Writes that can be undone, so that both arms of a branch start from the same state."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import Any

from pytest_backtest_audit.analysis.domains.facts import NOTHING, Facts
from pytest_backtest_audit.analysis.domains.merging import either
from pytest_backtest_audit.analysis.joins import Slots, choose, join_all, join_contents
from pytest_backtest_audit.analysis.values import Contents, Value

_ABSENT: Any = object()
Writes = dict[tuple[int, Hashable], tuple[Slots, Any]]


class Heap:
    def __init__(self) -> None:
        self._journal: list[tuple[Slots, Hashable, Any]] = []

    def write(self, slots: Slots, key: Hashable, value: object) -> None:
        self._journal.append((slots, key, slots.get(key, _ABSENT)))
        slots[key] = value

    def delete(self, slots: Slots, key: Hashable) -> None:
        if key in slots:
            self._journal.append((slots, key, slots.pop(key)))

    def checkpoint(self) -> int:
        return len(self._journal)

    def forget(self, checkpoint: int) -> None:
        """Make the writes since the checkpoint permanent, whatever branch is under way."""
        del self._journal[checkpoint:]

    def written(self, checkpoint: int) -> Writes:
        return {
            (id(slots), key): (slots, slots.get(key, _ABSENT))
            for slots, key, _ in self._journal[checkpoint:]
        }

    def replaced(self, checkpoint: int) -> dict[tuple[int, Hashable], object]:
        """What each place that was written since the checkpoint held before."""
        return {(id(slots), key): old for slots, key, old in reversed(self._journal[checkpoint:])}

    def undo(self, checkpoint: int) -> Writes:
        writes = self.written(checkpoint)
        while len(self._journal) > checkpoint:
            slots, key, old = self._journal.pop()
            if old is _ABSENT:
                slots.pop(key, None)
            else:
                slots[key] = old
        return writes

    def redo(self, writes: Writes) -> None:
        for (_, key), (slots, value) in writes.items():
            self._put(slots, key, value)

    def merge(self, a: Writes, b: Writes, condition: Facts, *, optional: bool) -> None:
        """Apply two arms' writes as alternatives; what differs depends on the condition."""
        for place, (slots, _) in {**a, **b}.items():
            key = place[1]
            before = slots.get(key, _ABSENT)
            left = a[place][1] if place in a else before
            right = b[place][1] if place in b else before
            if left is _ABSENT or right is _ABSENT:
                self._put(slots, key, right if left is _ABSENT else left)
            elif isinstance(left, Facts):
                self.write(slots, key, either(left, right, optional=optional))
            elif isinstance(left, Contents):
                self.write(slots, key, join_contents(left, right, 0))
            else:
                self.write(slots, key, choose(left, right, condition, optional=optional))

    def alternatives(self, options: Iterable[Value], act: Callable[[Value], Value]) -> Value:
        """Act on each option from the same state, and join what the acts leave and return."""
        results, joined = [], None
        for option in options:
            checkpoint = self.checkpoint()
            results.append(act(option))
            writes = self.undo(checkpoint)
            if joined is not None:
                self.merge(joined, writes, NOTHING, optional=False)
                writes = self.undo(checkpoint)
            joined = writes
        self.redo(joined or {})
        return join_all(results)

    def _put(self, slots: Slots, key: Hashable, value: object) -> None:
        if value is _ABSENT:
            self.delete(slots, key)
        else:
            self.write(slots, key, value)
