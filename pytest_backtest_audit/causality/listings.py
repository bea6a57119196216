"""The instruments of a panel, and how to end half of them early while the others trade on.

Cutting all the data short cannot show that code knows of a delisting: it looks like the end of the
sample, at which honest code closes out, and which may leave no instrument with a long history.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Mapping

import numpy as np

from pytest_backtest_audit.causality.containers import Array, Path, Rewrite
from pytest_backtest_audit.causality.tables import Table, codes, missing

_FEWEST_COLUMNS = 3
_FIELDS = {"open", "high", "low", "close", "volume", "price", "bid", "ask"}


class Listings:
    """An instrument is a label in a long table, a column of a wide one, or one of like tables."""

    def __init__(self, tables: Mapping[Path, Table], bars: Mapping[Path, Array]) -> None:
        self._tables, self._bars = tables, bars
        self._halves_of_rows: dict[Path, Array] = {}
        self._halves_of_columns: dict[tuple[Path, Hashable], int] = {}
        alike: dict[tuple[Hashable, ...], list[Path]] = defaultdict(list)
        for path, table in tables.items():
            if table.instruments is not None:
                self._deal_labels(path, codes(table.instruments))
            elif not self._deal_columns(path, table):
                alike[(*path[:-1], *table.columns)].append(path)
        for paths in alike.values():
            steps = {float(np.median(np.diff(bars[path]))) for path in paths if len(bars[path]) > 1}
            if len(steps) == 1 and (halves := _halves([bars[path] for path in paths])):
                for path, half in zip(paths, halves, strict=True):
                    self._halves_of_rows[path] = np.full(len(bars[path]), half)

    @property
    def are_uneven(self) -> bool:
        return bool(self._halves_of_rows or self._halves_of_columns)

    def _deal_labels(self, path: Path, labels: Array) -> None:
        order = np.argsort(labels, kind="stable")
        lives = np.split(self._bars[path][order], np.cumsum(np.bincount(labels))[:-1])
        if halves := _halves(lives):
            self._halves_of_rows[path] = np.array(halves)[labels]

    def _deal_columns(self, path: Path, table: Table) -> bool:
        columns = table.columns
        is_wide = all(values.dtype.kind == "f" for values in columns.values())
        if (
            not is_wide
            or len(columns) < _FEWEST_COLUMNS
            or _FIELDS & {str(n).lower() for n in columns}
        ):
            return False
        halves = _halves([self._bars[path][~missing(values)] for values in columns.values()])
        self._halves_of_columns |= {(path, n): h for n, h in zip(columns, halves, strict=False)}
        return True

    def leaving(self, path: Path, half: int) -> Array:
        """Which of a table's rows belong to that half of the instruments."""
        leaving: Array = self._halves_of_rows.get(path, np.zeros(len(self._bars[path]))) == half
        return leaving

    def blanked(self, cut: int, half: int) -> dict[Path, dict[int, Rewrite]]:
        rewrites: dict[Path, dict[int, Rewrite]] = {}
        for (path, name), own in self._halves_of_columns.items():
            if own == half:
                table = self._tables[path]
                numbers = np.where(self._bars[path] > cut, np.nan, table.columns[name])
                rewrites.setdefault(path, {})[table.positions[name]] = Rewrite(numbers=numbers)
        return rewrites


def _halves(lives: list[Array]) -> list[int]:
    """1 or 2 for each instrument, from its bars. None at all if they all begin and end together."""
    spans = [(int(bars.max()), -int(bars.min())) if len(bars) else (-1, 0) for bars in lives]
    if len(set(spans)) < 2:
        return []
    # Those that last longest are dealt first, so that either half keeps the calendar going.
    ranks = np.argsort(sorted(range(len(spans)), key=spans.__getitem__, reverse=True))
    halves = [1 + int(rank) % 2 for rank in ranks]
    if sum(end == max(spans)[0] for end, _ in spans) == 1:
        halves[spans.index(max(spans))] = 0
    return halves
