"""What one trial shows of one result."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from pytest_backtest_audit.causality.containers import Array
from pytest_backtest_audit.causality.differences import unequal
from pytest_backtest_audit.proof.cuts import LONGEST_OVERLAP, period_of, stamped_bars
from pytest_backtest_audit.proof.data.market import Market
from pytest_backtest_audit.proof.jobs import Run
from pytest_backtest_audit.proof.payoffs import ENDS, STILL, Form, Payoff
from pytest_backtest_audit.proof.results import Result
from pytest_backtest_audit.proof.timing import Track
from pytest_backtest_audit.proof.trials import Trial

TOLERANCE = 1e-6
_NEARBY = 60
_RECENT = 30  # bars
_DISTANT = 300  # bars, and so longer than nearly any trade is held
_MATERIAL = 0.3  # of a usual profit: more than a cost
_FEWEST_UNDATED = 24
MOVED_START = "where its result starts depends on later data, as when a split is a share of events"


class Change(NamedTuple):
    """A past profit that differs between two of a trial's runs. `bar` is None if it is undated."""

    runs: tuple[int, int]
    element: int
    bar: int | None
    profits: tuple[float, float]
    total: int  # how many differ


@dataclass
class Reading:
    """`past` counts the profits that were compared. `first` is the first element to differ."""

    trial: Trial
    past: int = 0
    responds: bool = False
    change: Change | None = None
    payoff: Payoff | None = None
    form: Form = Form.LINEAR
    doubt: str | None = None
    first: int | None = None
    earners: Sequence[int] = ()  # the elements that earn the trial's bar
    wants_nudges: bool = False


def _differing(one: Array, other: Array) -> Array:
    size = min(len(one), len(other))
    return np.flatnonzero(unequal(one[:size], other[:size], TOLERANCE, one))


def _usual(profits: Array, place: int) -> float:
    traded = np.abs(profits[:place][profits[:place] != 0])[-_NEARBY:]
    traded = traded if len(traded) > 10 else np.abs(profits[profits != 0])
    return float(np.quantile(traded, 0.6)) if len(traded) else 0.0


def _onset(profits: Array) -> int:
    return int(np.argmax(profits != 0))


class Reader:
    """The part that is the same for results of any grain."""

    def __init__(self, result: Result, market: Market) -> None:
        self.result, self._market = result, market

    def elements(self, track: Track) -> Array:
        raise NotImplementedError

    def past(self, trial: Trial) -> int:
        """How many elements are known before the trial's bar."""
        raise NotImplementedError

    def profit(self, reading: Reading, row: Array) -> float:
        """What the trial's bar earned."""
        return float(sum(row[at] for at in reading.earners if at < len(row)))

    def _read(self, reading: Reading, rows: list[Array], tracks: list[Track]) -> None:
        raise NotImplementedError

    def row(self, run: Run) -> Array | None:
        track = None if run.error else self.result.track(run)
        return None if track is None else self.elements(track)

    def read(self, trial: Trial) -> Reading:
        reading = Reading(trial)
        tracks = [t for run in trial.runs if not run.error and (t := self.result.track(run))]
        if len(tracks) == len(trial.runs):
            rows = [self.elements(track) for track in tracks]
            reading.responds = any(
                len(a) != len(b) or len(_differing(a, b)) for a, b in combinations(rows, 2)
            )
            self._read(reading, rows, tracks)
        return reading

    def _nudged(self, trial: Trial) -> list[Array] | None:
        rows = [row for run in trial.nudged if (row := self.row(run)) is not None]
        return rows if len(rows) == len(trial.runs) else None

    def _payoff(self, trial: Trial, profits: Array, usual: float, period: float = 1) -> Payoff:
        full, deviation = self._market.full_move, self._market.deviation * np.sqrt(period)
        moves = full * np.array([course.move for course in trial.courses])
        nudges = full * np.array([course.move for course in trial.nudges])
        return Payoff(moves, profits, usual / (0.6 * deviation), full, deviation, nudges)


class FineReader(Reader):
    """For a result with an element for each bar."""

    def __init__(self, result: Result, market: Market) -> None:
        super().__init__(result, market)
        assert result.timing is not None
        self._timing = result.timing

    def elements(self, track: Track) -> Array:
        return self._timing.profits(track, self._market.clock)

    def past(self, trial: Trial) -> int:
        # A return from open to open may take in so little of the next gap that no echo showed it.
        spared = trial.courses[0].at_open and self._timing.width == 1
        return max(int(np.searchsorted(self._timing.grid, trial.bar)) - spared, 0)

    def _earning(self, trial: Trial) -> slice:
        place = int(np.searchsorted(self._timing.grid, trial.bar))
        return slice(self.past(trial), place + self._timing.width)

    def _read(self, reading: Reading, rows: list[Array], tracks: list[Track]) -> None:
        trial, end = reading.trial, self.past(reading.trial)
        usual = _usual(rows[STILL], end)
        reading.past = max(int(np.count_nonzero(row[:end])) for row in rows) * reading.responds
        if change := self._past_change(trial, rows, usual):
            if self._start_moved(rows, tracks):
                reading.doubt = MOVED_START
            else:
                reading.change = change
            return
        grid, place = self._timing.grid, self._earning(trial).stop - self._timing.width
        is_calm = (
            place + 1 < len(grid) and grid[place + 1] <= trial.bar + trial.courses[0].calm_after
        )
        if not (is_calm and grid[place] == trial.bar and usual):
            return
        window = range(len(grid))[self._earning(trial)]
        varied = [at for at in window if np.ptp([row[at] for row in rows]) > TOLERANCE * usual]
        reading.earners = varied or window[-1:]
        payoff = self._payoff(trial, np.array([self.profit(reading, row) for row in rows]), usual)
        reading.payoff, reading.wants_nudges = payoff, not payoff.looks_linear
        if reading.wants_nudges and (nudged := self._nudged(trial)):
            payoff = payoff._replace(nudged=np.array([self.profit(reading, row) for row in nudged]))
            reading.payoff, reading.form = payoff, payoff.form()
            if reading.form is Form.FREE and self._is_booked_later(trial, payoff, rows, nudged):
                reading.form = Form.PAID

    def _past_change(self, trial: Trial, rows: list[Array], usual: float) -> Change | None:
        end, changes = self.past(trial), []
        for one, other in combinations(range(len(rows)), 2):
            places = _differing(rows[one][:end], rows[other][:end])
            kept = [
                p
                for p in places.tolist()
                if len(places) > 2 or self._is_decided(trial, rows, p, usual)
            ]
            if kept:
                sizes = np.abs(rows[one][kept] - rows[other][kept])
                place = kept[int(np.argmax(sizes >= sizes.max() / 10))]
                profits = rows[one][place], rows[other][place]
                bar = int(self._timing.grid[place])
                changes.append(Change((one, other), place, bar, profits, len(kept)))
        return max(changes, key=lambda change: change.total, default=None)

    def _is_decided(self, trial: Trial, rows: list[Array], place: int, usual: float) -> bool:
        """Whether a lone change is a decision's, not a late cost or a share of the move."""
        profits = np.array([row[place] for row in rows])
        if np.ptp(profits) < _MATERIAL * usual:
            return False
        payoff = self._payoff(trial, profits, usual)
        earns = (
            payoff.looks_linear or np.ptp(profits) > 0.4 * payoff.usual_position * payoff.full_move
        )
        return self.past(trial) - place > _RECENT or not (payoff.is_exposed and earns)

    def _start_moved(self, rows: list[Array], tracks: list[Track]) -> bool:
        places = [self._timing.places(track, self._market.clock) for track in tracks]
        onsets, firsts = [_onset(row) for row in rows], [int(each.min()) for each in places]
        if not self._timing.by_dates and np.ptp([len(each) for each in places]):
            return True
        is_padded = min(onsets) - min(firsts) > len(places[0]) / 4
        lead = [row[min(onsets) : max(onsets)] for row in rows]
        return bool(
            np.ptp(firsts) or (is_padded and max(np.count_nonzero(each) for each in lead) > 3)
        )

    def _is_booked_later(
        self, trial: Trial, payoff: Payoff, rows: list[Array], nudged: list[Array]
    ) -> bool:
        """Equity that is booked at the exit shows nothing of a trade that stays open."""
        assert payoff.nudges is not None
        later, change = self._earning(trial).stop, np.ptp(payoff.positions[ENDS])
        for run in ENDS:
            slopes = (nudged[run] - rows[run])[later:] / (payoff.nudges - payoff.moves)[run]
            felt = slopes[np.abs(slopes) > change / 20]
            if len(felt) == 1 and change / 2 < abs(felt[0]) < change * 1.6:
                return True
        return False


class CoarseReader(Reader):
    """For a result by the month or by the trade. Only its distant past can be compared."""

    def __init__(self, result: Result, market: Market) -> None:
        super().__init__(result, market)
        self._regular, self._period = result.is_regular, period_of(result, market)
        self._dated = stamped_bars(result, market) is not None

    def _kept(self, track: Track) -> Array:
        kept = np.arange(len(track.steps)) if self._regular else np.flatnonzero(track.steps)
        if self._dated and track.stamps is not None:
            return kept[np.argsort(track.stamps[kept], kind="stable")]
        return kept

    def elements(self, track: Track) -> Array:
        return track.steps[self._kept(track)]

    def _bars(self, track: Track) -> Array | None:
        if not self._dated or track.stamps is None:
            return None
        return self._market.clock.bars(track.stamps[self._kept(track)])

    def past(self, trial: Trial) -> int:
        track = self.result.track(trial.runs[STILL])
        assert track is not None
        if (bars := self._bars(track)) is None:
            return len(self._kept(track)) // 3
        return int(np.searchsorted(bars, trial.bar))

    def _read(self, reading: Reading, rows: list[Array], tracks: list[Track]) -> None:
        trial, shortest = reading.trial, min(map(len, rows))
        firsts = [_differing(a, b)[:1] for a, b in combinations(rows, 2)]
        reading.first = first = int(np.concatenate([*firsts, [shortest]]).min())
        reading.past = first * reading.responds
        if change := self._distant_change(trial, rows, tracks):
            if self._start_moved(rows, tracks):
                reading.doubt = MOVED_START
            else:
                reading.change = change
            return
        if (
            trial.family.late
            or trial.courses[0].calm_after < min(self._period, 5)
            or not 0 < first < shortest
        ):
            return
        usual = _usual(rows[STILL], first)
        if self._regular and self._period < 2:  # of overlapping returns, the last to earn the move
            spread = np.ptp([row[first:shortest][:LONGEST_OVERLAP] for row in rows], axis=0)
            first += int(np.flatnonzero(spread >= spread.max() / 4)[-1])
        reading.earners = [first]
        payoff = self._payoff(trial, np.array([row[first] for row in rows]), usual, self._period)
        reading.payoff, reading.wants_nudges = payoff, not payoff.looks_linear
        if (
            reading.wants_nudges
            and (nudged := self._nudged(trial))
            and min(map(len, nudged)) > first
        ):
            reading.payoff = payoff._replace(nudged=np.array([row[first] for row in nudged]))
            if self._regular:
                self._read_period(reading, rows, nudged, self._bars(tracks[STILL]))
            else:
                self._read_trade(reading, rows, nudged)

    def _distant_change(
        self, trial: Trial, rows: list[Array], tracks: list[Track]
    ) -> Change | None:
        for one, other in combinations(range(len(rows)), 2):
            bars, places = self._bars(tracks[one]), _differing(rows[one], rows[other])
            if bars is not None:
                places = places[bars[places] < trial.bar - max(_DISTANT, 3 * self._period)]
                gone = ~np.isin(rows[one][places].round(9), rows[other].round(9))
                is_proof = gone.sum() >= (2 if self._regular else 3)
            else:
                places = places[places < len(rows[one]) // 3]
                gone = ~np.isin(rows[one].round(9), rows[other].round(9))
                enough = len(rows[one]) >= _FEWEST_UNDATED and len(places) >= 2
                is_proof = trial.family.late and enough and gone[: len(gone) // 2].mean() > 0.1
            if is_proof:
                place = int(places[0])
                bar = None if bars is None else int(bars[place])
                profits = rows[one][place], rows[other][place]
                return Change((one, other), place, bar, profits, len(places))
        return None

    def _start_moved(self, rows: list[Array], tracks: list[Track]) -> bool:
        """One run's first trades are missing from another, which then has the same ones."""
        if self._regular:
            return bool(np.ptp([len(row) for row in rows]))
        bars = [self._bars(track) for track in tracks]
        starts = [int(each[0]) for each in bars if each is not None and len(each)]
        if starts:
            return bool(np.ptp(starts) and min(starts) > len(self._market.clock) / 4)
        return any(
            a[0] != b[0] and (a[0] in b[:_NEARBY] or b[0] in a[:_NEARBY])
            for a, b in combinations([row.round(9) for row in rows if len(row)], 2)
        )

    def _read_period(
        self, reading: Reading, rows: list[Array], nudged: list[Array], bars: Array | None
    ) -> None:
        payoff, first = reading.payoff, reading.first
        assert payoff is not None and payoff.nudges is not None and first is not None
        reading.form, positions = payoff.form(), np.abs(payoff.positions)
        least = 0.2 * payoff.usual_position
        if reading.form is not Form.FREE and positions[ENDS].max() > max(
            2 * positions[STILL], least
        ):
            reading.doubt = "it holds more when a period moves far, as an option or a leak would"
        if bars is None or bars[first] >= reading.trial.bar or positions.max() > least / 10:
            return
        # This period did not earn the move. If a later one did, in full, this one came before it.
        for later in range(first + 1, min(first + 13, *map(len, [*rows, *nudged]))):
            after = payoff._replace(
                profits=np.array([row[later] for row in rows]),
                nudged=np.array([row[later] for row in nudged]),
            )
            earned = np.abs(after.positions[ENDS] * after.moves[ENDS])
            in_full = (earned > least * payoff.full_move) & (
                np.abs(after.profits[ENDS]) > earned / 2
            )
            is_material = np.ptp(payoff.profits) > _MATERIAL * _usual(rows[STILL], first)
            if in_full.any() and is_material and self._period >= 4:
                runs = int(np.argmin(payoff.profits)), int(np.argmax(payoff.profits))
                profits = payoff.profits[runs[0]], payoff.profits[runs[1]]
                reading.change = Change(runs, first, int(bars[first]), profits, 1)
                return

    def _read_trade(self, reading: Reading, rows: list[Array], nudged: list[Array]) -> None:
        """The runs' next trades are unrelated, unless one of them earned the move."""
        payoff, first = reading.payoff, reading.first
        assert payoff is not None and payoff.nudges is not None and payoff.nudged is not None
        assert first is not None
        positions, profits, after = (
            np.abs(payoff.positions),
            payoff.profits.copy(),
            payoff.nudged.copy(),
        )
        for run in ENDS:  # a trade that was open may have been closed first, to reverse it
            if positions[run] < 1e-6 and min(len(rows[run]), len(nudged[run])) > first + 1:
                profits[run], after[run] = rows[run][first + 1], nudged[run][first + 1]
        payoff = payoff._replace(profits=profits, nudged=after)
        positions = np.abs(payoff.positions)
        earns = positions * np.abs(payoff.moves) > np.abs(profits) / 4
        if positions[STILL] > positions[ENDS].max() / 20 or not earns[ENDS].any():
            return
        earns[STILL] = False
        reading.payoff = payoff._replace(profits=profits * earns, nudged=after * earns)
        reading.form = reading.payoff.form()
        if reading.form is not Form.FREE:
            reading.form = Form.PAID
            reading.doubt = (
                "a trade earned the move that set it off, as a stop order or a leak would"
            )


def reader_for(result: Result, market: Market) -> Reader:
    return (FineReader if result.timing else CoarseReader)(result, market)
