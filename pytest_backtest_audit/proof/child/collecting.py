"""Collect the series that a script computes, any of which may be its result."""

from __future__ import annotations

import ast
import hashlib
import sys
from collections import defaultdict, deque
from collections.abc import Collection, Hashable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from pytest_backtest_audit.causality.containers import (
    SOLE,
    Array,
    Field,
    collected,
    container_of,
    is_from,
)
from pytest_backtest_audit.causality.records import tabulated
from pytest_backtest_audit.causality.tables import holds_times, stamps_of
from pytest_backtest_audit.causality.tracing.rewriting import Site
from pytest_backtest_audit.proof.jobs import BEST, ENGINE, Key, Series

_PLAIN = {float, int, bool, str, type(None), np.float64, np.int64, np.bool_}
_REDUCTIONS = {"mean", "std", "sum", "prod", "cumsum", "cumprod", "cummax", "cum_prod", "cum_sum"}
_REDUCTIONS |= {"pct_change", "resample", "plot", "agg", "describe"}
_SHORTEST, _WIDEST = 8, 24
_FIRST_KEPT, _FIRST_FRAMES_KEPT, _LAST_KEPT, _MOST_RANKED = 12, 3, 4, 400


def likely_results(tree: ast.Module) -> dict[ast.expr, str]:
    """What is assigned, returned, passed on or reduced, each with a name for it."""
    found: dict[ast.expr, ast.expr] = {}
    for node in ast.walk(tree):
        match node:
            case ast.Assign([target, *_], value) | ast.AnnAssign(target, _, ast.expr() as value):
                found[value] = target
            case ast.Return(ast.expr() as value):
                found[value] = value
            case ast.Subscript(value, ast.UnaryOp(ast.USub()), ast.Load()):
                value = value.value if getattr(value, "attr", "") == "iloc" else value  # type: ignore[attr-defined]
                found.setdefault(value, value)
            case ast.Call(function, arguments):
                reduced = [function.value] if getattr(function, "attr", "") in _REDUCTIONS else []  # type: ignore[attr-defined]
                for value in (*reduced, *arguments[:2]):
                    found.setdefault(value, value)
    unlikely = (ast.Constant, ast.Starred, ast.JoinedStr, ast.Lambda, ast.GeneratorExp, ast.Compare)
    return {
        value: ast.unparse(name) for value, name in found.items() if not isinstance(value, unlikely)
    }


class Collector:
    """Keeps a site's first values, its last ones as they are at the end, and its best."""

    def __init__(self, sites: list[Site], wanted: Collection[Key] | None) -> None:
        self._sites = sites
        self._wanted = wanted
        self._turns = None if wanted is None else {(key.site, key.turn) for key in wanted}
        self._counts: dict[int, int] = defaultdict(int)
        self._last: dict[int, deque[Any]] = defaultdict(lambda: deque(maxlen=_LAST_KEPT))
        self._best: dict[int, tuple[float, Any]] = {}
        self._distinct: dict[bytes, Series] = {}
        self._series: dict[Key, Series] = {}

    def see(self, site: int, value: Any) -> Any:
        if type(value) in _PLAIN:
            return value
        self._last[site].append(value)
        turn = self._counts[site]
        self._counts[site] += 1
        if turn < _MOST_RANKED:
            with suppress(Exception):  # whatever is wrong with an odd value, it is no result
                self._look(site, turn, value)
        return value

    def _look(self, site: int, turn: int, value: Any) -> None:
        is_flat = getattr(value, "ndim", 0) == 1 or (type(value) is list and _is_flat(value))
        if is_flat and len(value) >= _SHORTEST and self._is_wanted(self._sites[site], BEST):
            score = _score(np.asarray(value, float))
            if score > self._best.get(site, (-np.inf,))[0]:
                self._best[site] = score, value
        is_filling = isinstance(value, list | dict) and not is_flat
        if turn < (_FIRST_KEPT if is_flat else _FIRST_FRAMES_KEPT) and not is_filling:
            self._keep(self._sites[site], turn, value, {})

    def _is_wanted(self, site: Site, turn: int | str) -> bool:
        return self._turns is None or (site, turn) in self._turns

    def _keep(self, site: Site, turn: int | str, value: Any, known: dict[int, Any]) -> None:
        if not self._is_wanted(site, turn):
            return
        if id(value) not in known:
            known[id(value)] = [(name, self._once(series)) for name, series in _series_in(value)]
        for column, series in known[id(value)]:
            key = Key(site, turn, column)
            if self._wanted is None or key in self._wanted:
                self._series[key] = series

    def _once(self, series: Series) -> Series:
        stamps = b"" if series.stamps is None else series.stamps.tobytes()
        digest = hashlib.sha1(series.values.tobytes() + stamps, usedforsecurity=False).digest()
        return self._distinct.setdefault(digest, series)

    def rebalancings(self) -> list[Series]:
        """The rows at which each table of several columns changes, if it seldom does."""
        found = []
        for values in list(self._last.values()):
            with suppress(Exception):
                table = values[-1]
                if table.ndim == 2 and table.shape[1] > 1 and (container := container_of(table)):
                    rows = np.nan_to_num(np.asarray(table, float))
                    changes = np.append(False, (rows[1:] != rows[:-1]).any(axis=1))
                    if _SHORTEST < changes.sum() < len(changes) / 4:
                        found.append(Series(changes * 1.0, _latest_dates(container.levels(table))))
        return found

    def finish(self, curves: list[dict[Any, float]]) -> dict[Key, Series]:
        kept: list[tuple[Site, int | str, Any]] = []
        for site, values in list(self._last.items()):
            kept += [(self._sites[site], at - len(values), v) for at, v in enumerate(values)]
        kept += [
            (self._sites[s], BEST, v) for s, (_, v) in self._best.items() if self._counts[s] > 2
        ]
        ends = list(enumerate(curves))[:_FIRST_KEPT]
        ends += [(-at, curves[-at]) for at in range(1, min(len(curves), _LAST_KEPT) + 1)]
        kept += [(ENGINE, turn, curve) for turn, curve in ends]
        known: dict[int, Any] = {}
        for place, turn, value in kept:
            with suppress(Exception):
                self._keep(place, turn, value, known)
        return self._series


def _is_flat(items: list[Any]) -> bool:
    return bool(items) and isinstance(items[0], float)


def _score(values: Array) -> float:
    """The Sharpe ratio, by which a search most often chooses."""
    values = values[np.isfinite(values)]
    steps = np.diff(values) / values[:-1] if values.min() > 0 else values
    return float(steps.mean() / (steps.std() or np.inf))


def _series_in(value: Any) -> Iterator[tuple[str, Series]]:
    if isinstance(value, tuple) and len(value) < _SHORTEST:
        for at, part in enumerate(value):
            if container_of(part) and not isinstance(part, list):
                yield from ((f"{at} {name}".strip(), each) for name, each in _series_in(part))
        return
    if (curve := _engines_curve(value)) is not None:
        yield from (
            (f"equity curve {n}".strip(), s._replace(of_engine=True)) for n, s in _series_in(curve)
        )
        return
    if isinstance(value, list | dict | deque) and len(value) >= _SHORTEST:
        value = list(value) if isinstance(value, deque) else value
        value = (
            np.array(value, float)
            if isinstance(value, list) and _is_numbers(value)
            else tabulated(value)
        )
    container = container_of(value := collected(value))
    if not container or len(value) < _SHORTEST or np.prod(np.shape(value)[1:]) > _WIDEST:
        return
    columns = container.columns(value)
    floats = [field for field in columns if field.values.dtype.kind == "f"]
    stamps = _latest_dates(container.levels(value)) if floats else None
    stamps = _latest_dates(columns) if floats and stamps is None else stamps
    for field in floats:
        if len(np.unique(field.values[:: max(len(field.values) // 1500, 1)])) > 3:
            name = "" if field.name == SOLE else str(field.name)
            yield name, Series(field.values.astype(float), stamps)


def _is_numbers(items: list[Any]) -> bool:
    return isinstance(items[0], int | float) and isinstance(items[-1], float)


def _latest_dates(fields: list[Field]) -> Array | None:
    """A trade has two dates, and its profit is known by the later."""
    found = []
    for field in fields:
        if holds_times(field.values):
            with suppress(ValueError):
                found.append(stamps_of(field)[0])
    return np.maximum.reduce(found) if found else None


def _engines_curve(value: Any) -> Any:
    library: Hashable = type(value).__module__.partition(".")[0]
    if library == "vectorbt" and isinstance(value, sys.modules["vectorbt"].Portfolio):
        return value.value()
    if library == "bt" and hasattr(value, "backtests"):
        return value.prices
    is_stats = "backtesting" in sys.modules and is_from("pandas", value, "Series")
    if is_stats and value.dtype == object and "_equity_curve" in value.index:
        return value["_equity_curve"]["Equity"]
    return None
