"""Run the function on a probe, and see what of its past output changed."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from pytest_backtest_audit.causality.clock import has_whole_days
from pytest_backtest_audit.causality.containers import (
    SOLE,
    Array,
    Path,
    container_of,
    leaves,
    parts_of,
)
from pytest_backtest_audit.causality.differences import Difference, differences
from pytest_backtest_audit.causality.errors import InconclusiveError
from pytest_backtest_audit.causality.records import tabulated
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
        return _spelled((*self.path, self.cell.column))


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
        result = function(sample.data(None))
        whole = self._place(_tables_in(result), sample.rows(None))
        self.names = sample.names.learn(whole.values())
        self._check_names(whole, result)
        self._echoes = self._copies_of_input(whole)
        if not lag:
            self._due = {p: due for p, t in whole.items() if (due := self._end_of_bar(t))}
        self.baseline = self._checked(whole)
        if not self.baseline:
            raise InconclusiveError("returned only ignored columns and copies of its input")

    def call(self, probe: Probe | None) -> Any:
        data = self.sample.data(probe)
        self.runs += 1
        try:
            return dict(leaves(tabulated(self.function(data))))  # a lazy frame runs only now
        except Exception as error:
            raise FunctionError(probe) from error

    def run(self, probe: Probe | None) -> Output:
        return self._read(self.call(probe), self.sample.rows(probe))

    def _read(self, tables: dict[Path, Any], rows: Sequence[Table]) -> Output:
        return self._checked(self._place(tables, rows))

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
        changes.reverse()
        return sorted(changes, key=lambda change: change.cell.stamp)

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

    def _place(self, tables: dict[Path, Any], rows: Sequence[Table]) -> Output:
        return {
            path: self._timed(path, value, rows)
            for path, value in tables.items()
            if not any(key in self._ignore for key in path)
        }

    def _timed(self, path: Path, value: Any, rows: Sequence[Table]) -> Table:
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
                "the bar of each is unknown. Keep the dates or pad the output to the same length"
                + (f", or name {_spelled(path)} in ignore=" if path else "")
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

    def _check_names(self, output: Output, result: Any) -> None:
        for name in set(self.names.asked) - set(self.names.times):
            raise ValueError(f"time: there is no column or index level named {name!r}")
        parts = {
            part
            for path, table in output.items()
            for name in table.columns
            for part in _name_parts(path, name)
        }
        parts |= set(_keys_in(tabulated(result)))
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
        """An output stamped with a bar's start, or with a whole day, is due only at its end."""
        for feed in self.sample.feeds.values():
            if feed.stamped_at_start and np.isin(table.stamps, feed.table.stamps).all():
                starts, first = np.unique(feed.table.stamps, return_index=True)
                closes = feed.known[first]
                return lambda stamps: closes[np.searchsorted(starts[:-1], stamps)]
        between_bars = not np.isin(table.stamps, self.clock.stamps).all()
        if (self.clock.is_intraday or between_bars) and has_whole_days(table):
            return self.clock.ends_of_days
        return None


def _tables_in(result: Any) -> dict[Path, Any]:
    tables = dict(leaves(tabulated(result)))
    if not tables:
        raise InconclusiveError(
            f"returned {'None' if result is None else f'a {type(result).__name__}'}, which "
            "has no rows to compare. Return a frame, a series, an array, or a dict of those"
        )
    return tables


def _keys_in(result: Any) -> Iterator[Hashable]:
    if not container_of(result):
        for key, part in parts_of(result).items():
            yield key
            yield from _keys_in(part)


def _spelled(path: Path) -> str:
    parts = [part for part in path if part != SOLE]
    if parts and isinstance(parts[0], str):
        return f"`{parts[0]}{''.join(f'[{part!r}]' for part in parts[1:])}`"
    return f"`output{''.join(f'[{part!r}]' for part in parts)}`" if parts else "the output"


def _name_parts(path: Path, column: Hashable) -> tuple[Hashable, ...]:
    return (*path, column, *(column if isinstance(column, tuple) else ()))


def _sorted(table: Table, by_instrument: bool) -> Table:
    keys = [table.stamps]
    if table.instruments is not None:
        labels = table.instruments
        keys.insert(int(by_instrument), labels.astype(str) if labels.dtype.kind == "O" else labels)
    return replace(table.keys_at(np.lexsort(keys)), index=None)
