"""Where to cut a result: across its span, and wherever it seems to trade."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pytest_backtest_audit.causality.clock import DAY
from pytest_backtest_audit.causality.containers import Array
from pytest_backtest_audit.causality.steering import Course
from pytest_backtest_audit.causality.tables import Axis
from pytest_backtest_audit.proof.data.market import Market
from pytest_backtest_audit.proof.results import Result

LONGEST_OVERLAP = 23  # bars, of returns that are listed for every bar
_LONGEST_CALM = 260
_LAST_SHARE = 0.015
_WIDEST_GAPS = 0.01  # a share of the bars, each way
_STRIDES = (5, 10, 20, 21, 22, 63)


class Family(NamedTuple):
    """Bars of one kind. `late` ones leave only a few bars to change, but change them wildly."""

    bars: Array
    course: Course = Course(0)
    late: bool = False
    trades: bool = False  # the strategy is thought to trade on these


def families_for(result: Result, market: Market) -> list[Family]:
    """One for each cut in turn, the most telling first."""
    return _fine_families(result, market) if result.timing else _coarse_families(result, market)


def held_family(result: Result, market: Market) -> Family:
    """The bars that it traded, with their real gaps: a strategy may need one to trade at all.

    If its trades have no dates, the bars with the widest gaps are the best guess.
    """
    course, grid = Course(0, keeps_gap=True), market.grids[0]
    if timing := result.timing:
        traded = np.flatnonzero(timing.profits(result.tracks[0], market.clock)[2:-6]) + 2
        return Family(timing.grid[traded if len(traded) else slice(2, -6)], course, trades=True)
    usual = _coarse_families(result, market)[0]
    if result.is_regular and period_of(result, market) >= 2:
        return usual  # only the first bar of a period can be read
    course = course._replace(calm_after=usual.course.calm_after)
    inside = grid[len(grid) // 10 : -course.calm_after - 2]
    stamped, gaps = stamped_bars(result, market), market.gaps()[inside]
    places = np.flatnonzero(np.isin(inside, () if stamped is None else stamped))
    # A trade that leaves at the open holds nothing on the bar that dates it.
    bars = inside[np.concatenate([places, places, np.maximum(places - 1, 0)])]
    if not len(bars):
        low, high = np.quantile(gaps, [_WIDEST_GAPS, 1 - _WIDEST_GAPS])
        bars = np.concatenate([inside[gaps <= low], inside[gaps >= high]])
    return Family(bars, course, trades=True)


def _fine_families(result: Result, market: Market) -> list[Family]:
    timing = result.timing
    assert timing is not None
    grid = timing.grid
    profits = timing.profits(result.tracks[0], market.clock)[:-6]
    traded = np.abs(profits) > np.quantile(np.abs(profits), 0.99) / 30  # more than cash earns
    active = np.flatnonzero(traded if traded.any() else np.isfinite(profits))

    def family(places: Array, at_open: bool = False, trades: bool = False) -> Family:
        places = places[(places > active[0]) & (places <= active[-1] + 1)]
        bars = grid[places if len(places) else active + 1]
        return Family(bars, Course(0, at_open=at_open and market.has_opens), trades=trades)

    # Labels that overlap the test show at its start, and so do warm-ups filled from later rows.
    start = Family(grid[active[:1] + timing.width + 2])
    gaps = np.concatenate([futures.surprises()[0] for futures in market.sample.futures]) + 1
    after_gaps = family(np.searchsorted(grid, np.unique(gaps)))
    returns = market.returns(None)[:, grid[:-6]]
    sides = np.sign(profits * returns[0]) if len(returns) == 1 else np.ones(len(profits))
    turns = active[1:][(np.diff(active) > 3) | (sides[active[1:]] != sides[active[:-1]])]
    ends, starts = _month_turns(market, grid)
    if len(returns) == 1:
        rest = [family(turns, trades=True), after_gaps, family(ends, trades=True)]
    else:
        stride = _richest_phase(result, market, active)
        held = _rebalancings(result, market, grid)
        turns = held if len(held) else turns if len(turns) > 8 else stride
        rest = [family(each, trades=True) for each in (ends, starts, stride)]
    # A signal that reads its own bar shows at a trade; one that reads ahead, just after it.
    at_open = family(turns, at_open=True, trades=True) if market.has_opens else after_gaps
    anywhere = family(active + 1)
    return [family(turns, trades=True), start, anywhere, family(turns + 1), at_open, *rest]


def _month_turns(market: Market, grid: Array) -> tuple[Array, Array]:
    """The last and the first places of months; of weeks and quarters too, if there are enough."""
    if market.clock.axis is not Axis.NANOSECONDS:
        return grid[:0], grid[:0]
    days = market.clock.stamps[grid] // DAY

    def months(of: Array) -> Array:
        return of.astype("datetime64[D]").astype("datetime64[M]").astype(int)

    starts = np.flatnonzero(np.diff(months(days))) + 1
    exact = starts[months(days[starts - 1] + 1) != months(days[starts - 1])]
    starts = exact if len(exact) > 8 else starts
    weekly = starts[np.diff((days + 3) // 7)[starts - 1] > 0]
    starts = weekly if len(weekly) > 12 else starts
    quarterly = starts[months(days[starts]) % 3 == 0]
    starts = quarterly if len(quarterly) > 8 else starts
    return starts - 1, starts


def _rebalancings(result: Result, market: Market, grid: Array) -> Array:
    """The places at which a table of the script's, such as its weights, takes new values."""
    for changes in result.finder.runs[0].rebalancings[:1]:
        if changes.stamps is None or market.clock.axis is not Axis.NANOSECONDS:
            return np.flatnonzero(changes.values) + len(grid) - len(changes.values)
        bars = market.clock.bars(changes.stamps[changes.values > 0])
        return np.unique(np.searchsorted(grid, bars))
    return grid[:0]


def _richest_phase(result: Result, market: Market, active: Array) -> Array:
    """Every nth place, for the n and the start at which profits on noise are furthest from zero."""
    assert result.timing is not None
    rows = np.array([result.timing.profits(track, market.clock) for track in result.tracks[1:]])
    scores = (np.sign(rows) - np.sign(rows[:, active]).mean() * (rows != 0)).sum(axis=0)
    phases = [np.arange(start, len(scores), n) for n in _STRIDES for start in range(n)]
    return max(phases, key=lambda places: abs(scores[places].sum()) / np.sqrt(len(places) + 1))


def stamped_bars(result: Result, market: Market) -> Array | None:
    track = result.tracks[0]
    if track.stamps is None or market.clock.axis is not Axis.NANOSECONDS:
        return None
    return np.sort(market.clock.bars(track.stamps[track.steps != 0]))


def period_of(result: Result, market: Market) -> float:
    """The bars that an element covers; at most, if the result has no dates."""
    bars = stamped_bars(result, market)
    if bars is None or len(np.unique(bars)) < 2:
        return len(market.clock) / len(result.tracks[0].steps)
    return float(np.median(np.diff(np.unique(bars))))


def _coarse_families(result: Result, market: Market) -> list[Family]:
    """After the move, prices stand still, so that a whole period or trade earns only that bar."""
    grid, stamped = market.grids[0], stamped_bars(result, market)
    regular, period = result.is_regular, period_of(result, market)
    calm = min(int(1.3 * period) + 2 if regular else _LONGEST_CALM, _LONGEST_CALM, len(grid) // 8)
    calm = max(calm, 2 * LONGEST_OVERLAP) if period < 2 else calm
    starts = grid[len(grid) // 4 :]
    if stamped is not None and len(stamped) > 2:
        starts = grid[np.minimum(np.searchsorted(grid, stamped[1:] + 1), len(grid) - 1)]
    if regular and period > 15 and (stamped is None or _is_monthly(result)):
        months = market.clock.stamps[grid].astype("datetime64[ns]").astype("datetime64[M]")
        firsts = grid[1:][months[1:] != months[:-1]]
        starts = firsts[(firsts >= starts[0]) & (firsts <= starts[-1])] if len(firsts) else starts
    inside = starts[starts < grid[-1] - calm]
    starts = inside if len(inside) else grid[len(grid) // 2 : -calm - 2]
    if stamped is None:  # it may cover only the last part of the data, so lean that way
        starts = np.concatenate([starts, starts[len(starts) // 2 :], starts[-len(starts) // 5 :]])
    usual = Family(np.sort(starts), Course(0, calm_before=2 * regular, calm_after=calm))
    end = grid[-max(int(_LAST_SHARE * len(grid)), 5) :][:1]
    return [usual, Family(end, Course(0, loudness=3), late=True), *[usual] * 6]


def _is_monthly(result: Result) -> bool:
    stamps = result.tracks[0].stamps
    assert stamps is not None
    months = np.unique(stamps).astype("datetime64[ns]").astype("datetime64[M]")
    steps = np.diff(np.unique(stamps)) / DAY
    return bool((np.diff(months).astype(int) == 1).all() and steps.max() < 36)
