"""Run the function on a probe, and see what of its past output changed."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from pytest_backtest_audit.causality.clock import DAY, is_daily
from pytest_backtest_audit.causality.containers import SOLE, Array, Path, leaves
from pytest_backtest_audit.causality.differences import Difference, differences
from pytest_backtest_audit.causality.errors import InconclusiveError
from pytest_backtest_audit.causality.sample import Probe, Sample
from pytest_backtest_audit.causality.tables import (
    Axis,
    Table,
    TimeColumnError,
    borrow_stamps,
    read_table,
)
from pytest_backtest_audit.tables import unknown

Output = dict[Path, Table]


class Change(NamedTuple):
    path: Path
    cell: Difference

    @property
    def name(self) -> str:
        parts = [part for part in (*self.path, self.cell.column) if part != SOLE]
        if parts and isinstance(parts[0], str):
            return f"`{parts[0]}{''.join(f'[{part!r}]' for part in parts[1:])}`"
        return f"`output{''.join(f'[{part!r}]' for part in parts)}`" if parts else "the output"


class FunctionError(Exception):
    """The function raised on a probe; its exception is the cause."""

    def __init__(self, probe: Probe | None) -> None:
        super().__init__()
        self.probe = probe


class Experiment:
    def __init__(
        self,
        function: Callable[[Any], Any],
        sample: Sample,
        ignore: Collection[Hashable],
        lag: int,
        tolerance: float,
    ) -> None:
        self.function = function
        self.sample = sample
        self.clock = sample.clock
        self.lag = lag
        self.tolerance = tolerance
        self.runs = 1
        self.names = sample.names
        self._ignore = ignore
        self._echoes: set[tuple[Path, Hashable]] = set()
        self._due: dict[Path, Callable[[Array], Array]] = {}
        whole = self._place(function(sample.data(None)), sample.rows(None))
        self._check_ignored_names(whole)
        self.names = sample.names.learn(whole.values())
        self._echoes = self._copies_of_input(self._checked(whole))
        if not lag:
            self._due = {p: due for p, t in whole.items() if (due := self._end_of_bar(t))}
        self.baseline = self._checked(whole)

    def call(self, probe: Probe | None) -> Any:
        data = self.sample.data(probe)
        self.runs += 1
        try:
            result = self.function(data)
            return dict(leaves(result))  # a lazy frame runs only now
        except Exception as error:
            raise FunctionError(probe) from error

    def run(self, probe: Probe | None) -> Output:
        return self._read(self.call(probe), self.sample.rows(probe))

    def _read(self, tables: dict[Path, Any], rows: Sequence[Table]) -> Output:
        return self._checked({path: self._timed(value, rows) for path, value in tables.items()})

    def until(self, probe: Probe, lag: int) -> Any:
        """The last moment at which the output must not have changed."""
        stamps = self.clock.stamps
        if probe.turn is None:
            return stamps[probe.cut]
        if lag:
            return stamps[min(probe.cut + lag, len(stamps) - 1)]
        between_bars = self.clock.axis is Axis.NANOSECONDS
        return stamps[probe.cut + 1] - 1 if between_bars else stamps[probe.cut]

    def changes(self, probe: Probe, output: Output, baseline: Output | None = None) -> list[Change]:
        """What changed in the past, earliest first."""
        until = self.until(probe, self.lag)
        if probe.turn is None:
            # Rows lost at the end are those that `dropna` takes for want of a label.
            ends = [table.stamps.max() if len(table) else -np.inf for table in output.values()]
            until = min([until, *ends])
        return self.compare(self.baseline if baseline is None else baseline, output, until)

    def compare(self, one: Output, other: Output, until: float = np.inf) -> list[Change]:
        changes = []
        for path, table in {**one, **other}.items():
            pair = [side.get(path) for side in (one, other)]
            first, second = (table.keys_at(np.arange(0)) if t is None else t for t in pair)
            changes += [Change(path, d) for d in differences(first, second, until, self.tolerance)]
        # Of columns that change together, the last is the nearest to a decision.
        return sorted(reversed(changes), key=lambda change: change.cell.stamp)

    def passes_if_sorted(self, probe: Probe) -> bool:
        """Whether an undated output is causal, given that the function sorted the rows."""
        rows = self.sample.rows(None)
        if not any(table.borrowed for table in self.baseline.values()):
            return False
        if rows[0].instruments is None and (np.diff(rows[0].stamps) >= 0).all():
            return False
        whole, probed = self.call(None), self.call(probe)
        for by_instrument in (False, True):
            baseline = self._read(whole, [_sorted(t, by_instrument) for t in rows])
            output = self._read(
                probed, [_sorted(t, by_instrument) for t in self.sample.rows(probe)]
            )
            if not self.changes(probe, output, baseline):
                return True
        return False

    def _place(self, result: Any, rows: Sequence[Table]) -> Output:
        output = {path: self._timed(value, rows) for path, value in leaves(result)}
        if not output:
            raise InconclusiveError(
                f"returned {'None' if result is None else f'a {type(result).__name__}'}, which "
                "has no rows to compare. Return a frame, a series, an array, or a dict of those"
            )
        return output

    def _timed(self, value: Any, rows: Sequence[Table]) -> Table:
        try:
            table = read_table(value, self.names)
        except TimeColumnError as error:
            raise InconclusiveError(f"returned rows that cannot be timed: {error}") from None
        if not table.columns:  # dates alone: the events are the output
            table = replace(table, columns={SOLE: np.ones(len(table), bool)})
        if not len(table) or table.axis is self.clock.axis is not Axis.ROWS:
            return self.clock.adopt(table)
        borrowed = borrow_stamps(table, rows)
        if borrowed is None:
            raise InconclusiveError(
                f"returned {len(table):,} rows without dates for {len(rows[0]):,} rows of data, so "
                "the bar of each is unknown. Keep the dates, or pad the output to the same length"
            )
        return borrowed

    def _checked(self, output: Output) -> Output:
        checked = {}
        for path, table in output.items():
            columns = {
                name: values
                for name, values in table.columns.items()
                if (path, name) not in self._echoes
                and not any(part in self._ignore for part in _name_parts(path, name))
            }
            if columns:
                stamps = self._due[path](table.stamps) if path in self._due else table.stamps
                checked[path] = replace(table, columns=columns, stamps=stamps)
        return checked

    def _check_ignored_names(self, output: Output) -> None:
        parts = {
            part
            for path, table in output.items()
            for name in table.columns
            for part in _name_parts(path, name)
        }
        for name in self._ignore:
            if name not in parts:
                known = sorted(str(part) for part in parts - {SOLE})
                raise ValueError(f"ignore: {unknown('output column', str(name), known)}")

    def _copies_of_input(self, output: Output) -> set[tuple[Path, Hashable]]:
        """Columns of the data handed back beside the results. They are not decisions."""
        copies = set()
        for path, table in output.items():
            for feed in self.sample.feeds.values():
                shared = [n for n in table.columns if n in feed.table.columns and n != SOLE]
                ours = replace(table, columns={name: table.columns[name] for name in shared})
                kept = np.flatnonzero(np.isin(feed.table.stamps, table.stamps))
                theirs = replace(
                    feed.table.keys_at(kept),
                    columns={name: feed.table.columns[name][kept] for name in shared},
                )
                altered = {cell.column for cell in differences(ours, theirs, np.inf, 0)}
                copies |= {(path, name) for name in shared if name not in altered}
        everything = sum(len(table.columns) for table in output.values())
        return copies if len(copies) < everything else set()

    def _end_of_bar(self, table: Table) -> Callable[[Array], Array] | None:
        """An output on bars that are stamped at their start is due only when they close."""
        for feed in self.sample.feeds.values():
            if feed.stamped_at_start and np.isin(table.stamps, feed.table.stamps).all():
                starts, first = np.unique(feed.table.stamps, return_index=True)
                closes = feed.known[first]
                return lambda stamps: closes[np.searchsorted(starts[:-1], stamps)]
        if self.clock.is_intraday and is_daily(table):
            return lambda stamps: np.maximum(
                stamps, self.clock.stamps[self.clock.bars(stamps + DAY - 1)]
            )
        return None


def _name_parts(path: Path, column: Hashable) -> tuple[Hashable, ...]:
    return (*path, column, *(column if isinstance(column, tuple) else ()))


def _sorted(table: Table, by_instrument: bool) -> Table:
    keys = [table.stamps]
    if table.instruments is not None:
        labels = table.instruments
        keys.insert(int(by_instrument), labels.astype(str) if labels.dtype.kind == "O" else labels)
    return replace(table.keys_at(np.lexsort(keys)), index=None)
