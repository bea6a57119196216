"""What one trial shows of one result."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple

import numpy as np

from pytest_backtest_audit.causality.containers import Array
from pytest_backtest_audit.causality.differences import unequal
from pytest_backtest_audit.proof import orders
from pytest_backtest_audit.proof.data.market import Market
from pytest_backtest_audit.proof.jobs import Run
from pytest_backtest_audit.proof.payoffs import ENDS, STILL, Form, Payoff
from pytest_backtest_audit.proof.results import Result
from pytest_backtest_audit.proof.timing import Track
from pytest_backtest_audit.proof.trials import FURTHER, NEARER, Trial, Variant

TOLERANCE = 1e-6
NEARBY = 60
_RECENT = 30  # bars
MATERIAL = 0.3  # of a usual profit: more than a cost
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
    wants_variants: bool = False
    trades: dict[int, int] = field(default_factory=dict)  # by run, the trade that earns the bar


def differing(one: Array, other: Array) -> Array:
    size = min(len(one), len(other))
    return np.flatnonzero(unequal(one[:size], other[:size], TOLERANCE, one))


def usual_profit(profits: Array, place: int) -> float:
    traded = np.abs(profits[:place][profits[:place] != 0])[-NEARBY:]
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
                len(a) != len(b) or len(differing(a, b)) for a, b in combinations(rows, 2)
            )
            self._read(reading, rows, tracks)
            is_suspect = reading.form in (Form.FREE, Form.CURVED)
            reading.wants_variants |= is_suspect
            if reading.wants_variants and self._is_an_order(reading):
                reading.form, reading.doubt = Form.PAID, None
            elif is_suspect:
                reading.form = self._second_look(reading)
        return reading

    def _varied(self, reading: Reading, variant: Variant, rows: list[Array]) -> Array:
        """What the bar earned in the runs of a variant."""
        return np.array([self.profit(reading, row) for row in rows])

    def _variant_rows(self, trial: Trial, variant: Variant) -> list[Array]:
        rows = [row for run in trial.varied.get(variant, ()) if (row := self.row(run)) is not None]
        return rows if len(rows) == len(trial.varied.get(variant, ())) else []

    def _profits(self, reading: Reading, variant: Variant) -> Array | None:
        rows = self._variant_rows(reading.trial, variant)
        return self._varied(reading, variant, rows) if rows else None

    def _is_an_order(self, reading: Reading) -> bool:
        """Whether the bar's high or low set off a fill, which a leak would not need."""
        assert reading.payoff is not None
        tests = {Variant.BACK: orders.fills_on_the_way, Variant.NO_WICKS: orders.fills_at_the_open}
        return any(
            (profits := self._profits(reading, variant)) is not None
            and test(reading.payoff, profits)
            for variant, test in tests.items()
        )

    def _second_look(self, reading: Reading) -> Form:
        """The form, once a third point shows how each run's profit bends."""
        payoff = reading.payoff
        assert payoff is not None
        nearer, further = (self._profits(reading, v) for v in (Variant.NEARER, Variant.FURTHER))
        slighter, larger = NEARER * payoff.moves[STILL], FURTHER * payoff.moves[ENDS]
        if nearer is not None and orders.only_pays_to_trade(payoff, slighter, nearer[0]):
            return Form.PAID
        if further is None or not (straight := orders.straightened(payoff, larger, further)):
            return reading.form
        if orders.gets_a_better_price(straight):
            return Form.PAID
        return straight.form() if reading.form is Form.FREE else reading.form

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
        usual = usual_profit(rows[STILL], end)
        reading.past = max(int(np.count_nonzero(row[:end])) for row in rows) * reading.responds
        if change := self._past_change(trial, rows, usual):
            if self._start_moved(rows, tracks):
                reading.doubt = MOVED_START
            elif self._timing.is_loose and not self._is_distant(trial, rows):
                reading.doubt = "a profit changed with later bars, as a leak or a long trade would"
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
            places = differing(rows[one][:end], rows[other][:end])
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

    def _is_distant(self, trial: Trial, rows: list[Array]) -> bool:
        end = max(self.past(trial) - _RECENT, 0)
        return any(len(differing(a[:end], b[:end])) > 2 for a, b in combinations(rows, 2))

    def _is_decided(self, trial: Trial, rows: list[Array], place: int, usual: float) -> bool:
        """Whether a lone change is a decision's, not a late cost or a share of the move."""
        profits = np.array([row[place] for row in rows])
        if np.ptp(profits) < MATERIAL * usual:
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
