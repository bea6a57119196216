"""Which bar each element of a result earns, found by experiment.

In the runs on noise each bar is loud or quiet at random, and a profit is large when the bar that
it earns is loud. So the lag at which a result echoes that pattern dates it, whatever its index.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pytest_backtest_audit.causality.clock import Clock
from pytest_backtest_audit.causality.containers import Array
from pytest_backtest_audit.causality.tables import Axis

_SURE, _FAINT, _NO_ECHO = 6.0, 4.0, 3.0  # in standard errors
_EARLIEST_LAG, _LATEST_LAG = -10, 70
_FEWEST_TRADES, _SAME_SIZES, _LIKE_SIZES = 40, 0.98, 0.5
_CLEAR_ECHO = 0.5  # a correlation. One bar's profit has about 0.65; a whole trade's, far less.


class Track(NamedTuple):
    """A result in one run."""

    steps: Array
    stamps: Array | None


class Timing(NamedTuple):
    """Element `k`, or the one stamped at `grid[k]`, earns up to bar `grid[k + lag]`.

    With a `width` of 2 it also earns part of the bar before, as from one open to the next.
    """

    grid: Array
    by_dates: bool
    lag: int = 0
    width: int = 1
    is_loose: bool = False  # a few of its trades may last longer, too few to show

    def places(self, track: Track, clock: Clock) -> Array:
        if not self.by_dates or track.stamps is None:
            return np.arange(len(track.steps)) + self.lag
        found: Array = np.searchsorted(clock.stamps[self.grid], track.stamps, "right") - 1
        return found + self.lag

    def profits(self, track: Track, clock: Clock) -> Array:
        """The profit on each bar of the grid."""
        places = self.places(track, clock)
        inside = (places >= 0) & (places < len(self.grid))
        return np.bincount(places[inside], track.steps[inside], len(self.grid))


def timing_of(
    tracks: Sequence[Track], loudness: Sequence[Array], grids: Sequence[Array], clock: Clock
) -> Timing | None:
    """None unless each element earns a single bar."""
    dated = _are_dated(tracks, clock)
    for by_dates in (True, False) if dated else (False,):
        for grid in grids:
            timing = _fitted(Timing(grid, by_dates), tracks, loudness, clock)
            if timing is not None:
                return timing
    return None


def timing_by_moves(
    tracks: Sequence[Track], moves: Sequence[Array], grid: Array, clock: Clock
) -> Timing | None:
    """A strategy that trades only loud bars has no echo, but its profits follow their moves.

    They follow no other bar's, or else a trade lasts longer than the bar that it is booked on.
    """
    dated = _are_dated(tracks, clock)
    missing = 0 if dated else len(grid) - len(tracks[0].steps)
    rows = np.hstack([each[:, grid] for each in moves])
    for lag in dict.fromkeys([0, 1, missing, missing - 1]):
        timing = Timing(grid, dated, lag)
        sizes = np.abs(np.concatenate([timing.profits(track, clock) for track in tracks]))
        traded = np.flatnonzero(sizes > sizes.max() / 1000)
        if len(traded) < _FEWEST_TRADES:
            continue
        likeness = [_correlation(sizes[traded], row[traded]) for row in rows]
        if max(likeness) > _SAME_SIZES:
            return timing
        if max(likeness) > max(_LIKE_SIZES, _SURE / np.sqrt(len(traded))):
            row = rows[np.argmax(likeness)]
            line = np.polyfit(row[traded], sizes[traded], 1)
            rest = sizes[traded] - np.polyval(line, row[traded])
            near = [_correlation(rest, np.roll(row, -step)[traded]) for step in (-2, -1, 1, 2)]
            if max(near) < _NO_ECHO / np.sqrt(len(traded)):
                return timing._replace(is_loose=True)
    return None


def _are_dated(tracks: Sequence[Track], clock: Clock) -> bool:
    return clock.axis is Axis.NANOSECONDS and all(track.stamps is not None for track in tracks)


def _correlation(one: Array, other: Array) -> float:
    with np.errstate(all="ignore"):
        return float(np.nan_to_num(np.corrcoef(one, other)[0, 1]))


def _fitted(
    timing: Timing, tracks: Sequence[Track], loudness: Sequence[Array], clock: Clock
) -> Timing | None:
    size = len(timing.grid)
    echo, count, elements = np.zeros(2 * size), 0, 0
    for track, loud in zip(tracks, loudness, strict=True):
        sizes = np.abs(timing.profits(track, clock))
        traded = np.flatnonzero(sizes)
        if len(traded) < 2:
            continue
        ranks = np.zeros(size)
        order = np.unique(sizes[traded].astype(np.float32), return_inverse=True)[1]
        ranks[traded] = (order - order.mean()) / (order.std() or 1)
        pattern = np.sign(loud[timing.grid] - loud.mean())
        spectrum = np.fft.rfft(pattern, 2 * size) * np.fft.rfft(ranks, 2 * size).conj()
        echo += np.fft.irfft(spectrum, 2 * size)
        count, elements = count + len(traded), elements + int(np.ptp(traded)) + 1
    if not count:
        return None
    echo /= np.sqrt(count)
    lags = np.arange(_EARLIEST_LAG, min(_LATEST_LAG, size) if timing.by_dates else size)
    peak = int(lags[np.argmax(echo[lags])])
    height, later = echo[peak], echo[np.arange(peak + 2, peak + _LATEST_LAG) % len(echo)]
    if height < _SURE or later.max() > max(_FAINT + 0.5, height / 4):
        return None
    before, after = echo[peak - 1], echo[peak + 1]
    # Trades booked whole, at their entry or their exit, echo on the other bars of the trade too.
    beside = (later[:6].sum() / np.sqrt(6), echo[np.arange(peak - 7, peak - 1)].sum() / np.sqrt(6))
    if beside[1] > height or echo[peak - 2] > 0.6 * height:  # returns that overlap
        return None
    is_sparse = count < elements / 2
    clarity = np.hypot(height, max(before, after, 0)) / np.sqrt(count)
    if is_sparse and (max(beside) > max(3.0, height / 6) or clarity < _CLEAR_ECHO):
        return None
    if after > max(_FAINT, height / 7):
        return timing._replace(lag=peak + 1, width=2)
    return timing._replace(lag=peak, width=2 if before > max(_FAINT, height / 3) else 1)
