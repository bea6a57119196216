"""The values whose past differs between two runs, and how to carry that past across."""

from __future__ import annotations

import pickle
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from pytest_backtest_audit.causality.containers import SOLE, container_of, is_lazy
from pytest_backtest_audit.causality.differences import Difference, differences, unequal
from pytest_backtest_audit.causality.sample import Probe
from pytest_backtest_audit.causality.tables import Table
from pytest_backtest_audit.causality.tracing.recording import (
    Recorder,
    Setting,
    Snapshot,
    is_summary,
    latest_possible,
)
from pytest_backtest_audit.causality.tracing.watcher import Event

_FEW_EVALUATIONS = 8
_FEW_COLUMNS = 32
_MOST_AT_A_SITE = 300


class Suspect(NamedTuple):
    """With a `cell`, the past rows of a table differ; without, a value that belongs to the past."""

    event: Event
    probed: Snapshot
    cell: Difference | None = None
    one_column: bool = False


class Comparison:
    """With `callbacks`, the first value to differ at a site may belong to the past, undated."""

    def __init__(self, setting: Setting, probe: Probe, until: Any, callbacks: bool) -> None:
        self._callbacks = callbacks
        self._setting = setting
        self._probe = probe
        self._until = until
        self._rows = setting.sample.rows(None)[0], setting.sample.rows(probe)[0]

    def suspects(self, baseline: Recorder, probed: Recorder) -> Iterator[Suspect]:
        """In the order in which they were computed."""
        others = probed.snapshots()
        differed_at_once: dict[int, bool] = {}
        differences_at: Counter[int] = Counter()
        for event, before in baseline.snapshots().items():
            after = others.get(event)
            if after is None or (before.table is None) != (after.table is None):
                continue
            if before.table is not None and self._has_rows(before):
                yield from self._differing_rows(event, before, after)
                continue
            if differences_at[event.site] > _MOST_AT_A_SITE:
                continue
            differs = self._differs(before, after)
            differed_at_once.setdefault(event.site, differs)
            if before.now is not None:
                is_past = before.now <= self._until
            else:  # a callback that runs once a row is bound to meet the replaced rows
                few = baseline.evaluations[event.site] <= _FEW_EVALUATIONS and not event.rounds
                is_first = self._callbacks and not differences_at[event.site]
                is_past = few or differed_at_once[event.site] or is_first
            differences_at[event.site] += differs
            if differs and is_past:
                yield Suspect(event, after)

    def _has_rows(self, snapshot: Snapshot) -> bool:
        assert snapshot.table is not None
        if snapshot.timed:
            return True
        return snapshot.now is None and not is_summary(snapshot.table, self._rows[0])

    def _table(self, snapshot: Snapshot, side: int) -> Table:
        assert snapshot.table is not None
        return (
            snapshot.table if snapshot.timed else latest_possible(snapshot.table, self._rows[side])
        )

    def _cells(self, before: Snapshot, after: Snapshot) -> list[Difference]:
        one, other = self._table(before, 0), self._table(after, 1)
        return list(differences(one, other, self._until, self._setting.tolerance))

    def _differing_rows(self, event: Event, before: Snapshot, after: Snapshot) -> Iterator[Suspect]:
        if not before.timed:
            rows = self._rows[0]
            time_runs_across = len(self._table(before, 0).columns) > len(rows) // 2
            if time_runs_across or (np.diff(rows.stamps) < 0).any():
                return
        cells = [cell for cell in self._cells(before, after) if not self._is_mere_input(cell)]
        same_shape = np.shape(before.value) == np.shape(after.value)
        if same_shape and len(cells) <= _FEW_COLUMNS:
            yield from (Suspect(event, after, cell, cell.column != SOLE) for cell in cells)
        elif cells:
            yield Suspect(event, after, min(cells, key=lambda cell: cell.stamp))

    def _is_mere_input(self, cell: Difference) -> bool:
        """With a lag, the bar that must not be used counts as past. Just to load it is no fault."""
        if cell.stamp <= self._setting.clock.stamps[self._probe.cut]:
            return False
        return cell.before not in (-1, 0, 1) and any(
            cell.before in values[feed.known == cell.stamp].tolist()
            for feed in self._setting.sample.feeds.values()
            for values in feed.table.columns.values()
        )

    def _differs(self, before: Snapshot, after: Snapshot) -> bool:
        tolerance = self._setting.tolerance
        if before.table is not None and after.table is not None:
            return next(differences(before.table, after.table, np.inf, tolerance), None) is not None
        is_float = type(before.value) is type(after.value) and isinstance(before.value, float)
        if not is_float or before.value == after.value:
            return bool(before.value != after.value)
        one, other = np.array([before.value]), np.array([after.value])
        return bool(unequal(one, other, tolerance, one)[0])

    def transplant(self, suspects: Sequence[Suspect], live: Any, current: Snapshot) -> Any:
        """`live`, with the past that it had in the probed run. The suspects share an event."""
        probed = suspects[0].probed
        container = container_of(probed.value)
        if suspects[0].cell is None:
            if isinstance(probed.value, bytes):  # a model, which was fitted in place
                vars(live).update(vars(pickle.loads(probed.value)))
                return live
            value = container.copy(probed.value) if container else probed.value
        else:
            assert container is not None
            columns = {suspect.cell.column for suspect in suspects if suspect.cell}
            if not columns & {cell.column for cell in self._cells(current, probed)}:
                return live  # already carried here; a copy would hide it from later writes
            value = self._spliced(suspects, current)
        return value.lazy() if is_lazy(live) else value

    def _spliced(self, suspects: Sequence[Suspect], current: Snapshot) -> Any:
        probed, container = suspects[0].probed, container_of(current.value)
        assert container is not None
        ours, theirs = self._table(current, 0), self._table(probed, 1)
        both = container.stack(probed.value, current.value)
        later = np.flatnonzero(ours.stamps > self._until)
        past = np.flatnonzero(theirs.stamps <= self._until)
        if not ours.has_rows_of(theirs) or ours.positions != theirs.positions:
            return container.take(both, np.concatenate([past, later + len(theirs)]))
        rows = np.arange(len(ours))
        rows[later] += len(theirs)
        spliced, value = container.take(both, rows), current.value
        chosen = [
            suspect.cell.column for suspect in suspects if suspect.cell and suspect.one_column
        ]
        for name in chosen or ours.positions:
            value = container.graft(value, spliced, ours.positions[name])
        return value
