"""What one trial shows of a result that is listed by the month or by the trade."""

from __future__ import annotations

from itertools import combinations

import numpy as np

from pytest_backtest_audit.causality.containers import Array
from pytest_backtest_audit.proof.cuts import LONGEST_OVERLAP, period_of, stamped_bars
from pytest_backtest_audit.proof.data.market import Market
from pytest_backtest_audit.proof.payoffs import COSTS, ENDS, LARGEST_POSITION, STILL, Form
from pytest_backtest_audit.proof.readings import (
    MATERIAL,
    MOVED_START,
    NEARBY,
    Change,
    Reader,
    Reading,
    differing,
    usual_profit,
)
from pytest_backtest_audit.proof.results import Result
from pytest_backtest_audit.proof.timing import Track
from pytest_backtest_audit.proof.trials import Trial, Variant

_DISTANT = 300  # bars, and so longer than nearly any trade is held
_FEWEST_UNDATED = 24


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
        firsts = [differing(a, b)[:1] for a, b in combinations(rows, 2)]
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
        usual = usual_profit(rows[STILL], first)
        if self._regular and self._period < 2:  # of overlapping returns, the last to earn the move
            spread = np.ptp([row[first:shortest][:LONGEST_OVERLAP] for row in rows], axis=0)
            first += int(np.flatnonzero(spread >= spread.max() / 4)[-1])
        reading.earners = [first]
        payoff = self._payoff(trial, np.array([row[first] for row in rows]), usual, self._period)
        # Three unrelated trades may lie on a line by chance.
        reading.payoff, reading.wants_nudges = payoff, not (self._regular and payoff.looks_linear)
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
            bars, places = self._bars(tracks[one]), differing(rows[one], rows[other])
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
            a[0] != b[0] and (a[0] in b[:NEARBY] or b[0] in a[:NEARBY])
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
            reading.wants_variants = True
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
            is_material = np.ptp(payoff.profits) > MATERIAL * usual_profit(rows[STILL], first)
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
        places = [first] * len(rows)
        for run in ENDS:  # a trade that was open may have been closed first, to reverse it
            if positions[run] < 1e-6 and min(len(rows[run]), len(nudged[run])) > first + 1:
                profits[run], after[run] = rows[run][first + 1], nudged[run][first + 1]
                places[run] += 1
        payoff = payoff._replace(profits=profits, nudged=after)
        positions = np.abs(payoff.positions)
        earns = positions * np.abs(payoff.moves) > np.abs(profits) / 4
        earns &= positions < LARGEST_POSITION * payoff.usual_position
        earns[STILL] = positions[STILL] > max(positions[ENDS].max() / 20, 1e-6)
        keeps_gap = reading.trial.courses[STILL].keeps_gap
        rest = abs(profits[STILL] - payoff.positions[STILL] * payoff.moves[STILL])
        is_day_trade = rest < COSTS * payoff.full_move * positions[STILL]
        if not earns.any() or (earns[STILL] and not (is_day_trade and keeps_gap)):
            return
        reading.trades = {run: place for run, place in enumerate(places) if earns[run]}
        reading.payoff = payoff._replace(profits=profits * earns, nudged=after * earns)
        reading.form = form = reading.payoff.form()
        if form is Form.FREE or (earns[STILL] and form is not Form.CURVED):
            return
        reading.form, reading.wants_variants = Form.PAID, True
        reading.doubt = (
            "a trade changed with the move that it earned, as with an order or a leak"
            if earns[STILL]
            else "a trade earned the move that set it off, as a stop order or a leak would"
        )

    def _varied(self, reading: Reading, variant: Variant, rows: list[Array]) -> Array:
        if self._regular or variant is Variant.NEARER:
            return super()._varied(reading, variant, rows)
        assert reading.payoff is not None
        profits = reading.payoff.profits[ENDS]
        for at, (end, row) in enumerate(zip(ENDS, rows, strict=True)):
            place = reading.trades.get(end, len(row))
            if variant is Variant.BACK and self._is_same_trade(reading, STILL, row):
                profits[at] = reading.payoff.profits[STILL]
            elif place < len(row):
                profits[at] = row[place]
        return profits

    def _is_same_trade(self, reading: Reading, run: int, row: Array) -> bool:
        """Whether `row` goes on as that of `run` does, where the runs first differ."""
        own, first = self.row(reading.trial.runs[run]), reading.first
        assert own is not None and first is not None
        return first < len(row) and bool(np.isclose(row[first], own[first], 1e-3, 0))

    def _is_an_order(self, reading: Reading) -> bool:
        """A trade that earns none of the move, whatever the future, was stopped and is not gone."""
        further = self._variant_rows(reading.trial, Variant.FURTHER)
        return super()._is_an_order(reading) or any(
            STILL in reading.trades
            and end not in reading.trades
            and self._is_same_trade(reading, end, row)
            for end, row in zip(ENDS, further, strict=False)
        )
