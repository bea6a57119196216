"""Which statement wrote a cell of a table that is filled in place."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from contextlib import suppress
from itertools import zip_longest
from typing import Any

from pytest_backtest_audit.causality.containers import SOLE, pandas_index
from pytest_backtest_audit.causality.tracing.watcher import Event


class WriteLog:
    """Follows one cell in every table that is written to, until `event` shows which one matters."""

    def __init__(self, event: Event, row: int, column: Hashable) -> None:
        self._event, self._row, self._column = event, row, column
        self._logs: dict[int, list[tuple[int, str]]] = defaultdict(list)
        self._alive: dict[int, Any] = {}  # so that no id is used twice
        self.writes: list[tuple[int, str]] = []

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_alive": {}}

    def on_value(self, event: Event, value: Any, items: dict[int, Any]) -> Any:
        if event == self._event:
            self.writes = list(self._logs[id(value)])
        return value

    def on_write(self, site: int, target: Any) -> None:
        with suppress(LookupError, TypeError, ValueError, AttributeError):  # it has no such cell
            cell, log = str(self._cell(target)), self._logs[id(target)]
            self._alive[id(target)] = target
            if not log or log[-1][1] != cell:
                log.append((site, cell))

    def _cell(self, target: Any) -> Any:
        if not isinstance(target, list) and not hasattr(target, "shape"):
            raise TypeError
        if not isinstance(target, list) and pandas_index(target) is not None:
            return (target if self._column == SOLE else target[self._column]).iloc[self._row]
        return target[self._row] if self._column == SOLE else target[self._row, self._column]


def first_unlike_write(one: WriteLog, other: WriteLog) -> int | None:
    """The site of the first write after which the cell differs between the two runs."""
    values: list[str | None] = [None, None]
    for pair in zip_longest(one.writes, other.writes):
        values = [write[1] if write else value for write, value in zip(pair, values, strict=True)]
        if values[0] != values[1]:
            return next(write[0] for write in pair if write)
    return None
