"""What a backtest is asked to do, and what comes of it."""

import datetime
import itertools
import math
import statistics
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any, TypeAlias

import pandas as pd

from fincad.backtest.agents import Condition, Decision
from fincad.backtest.metrics import Metrics
from fincad.errors import FinCADError, FinCADWarning
from fincad.prices import Prices
from fincad.prices.gaps import LONGEST_CLOSURE, find_gaps, listed

Day: TypeAlias = datetime.date | str
Instruments: TypeAlias = Prices | Iterable[Prices] | Mapping[str, Prices]


@dataclass(frozen=True)
class Rules:
    capital: float = 100_000
    commission: float = 0.001
    """Of each trade's value, on buys and on sells."""
    volume_cap: float = 0.01
    """The largest order, as a share of the mean daily volume of the last 20 days."""

    def __post_init__(self) -> None:
        if not 0 < self.capital < math.inf:
            raise FinCADError(f"the capital must be above 0, not {self.capital}")
        if not 0 <= self.commission < 1:
            raise FinCADError(f"the commission must be from 0 to 100%, not {self.commission:.2%}")
        if not self.volume_cap > 0:
            raise FinCADError(f"the volume cap must be above 0, not {self.volume_cap}")


@dataclass(frozen=True)
class Window:
    start: datetime.date
    end: datetime.date
    """The first day that is left out."""

    @classmethod
    def of(cls, start: Day, end: Day) -> "Window":
        try:
            first, last = (datetime.date.fromisoformat(str(day)[:10]) for day in (start, end))
        except ValueError:
            raise FinCADError(f"{start} to {end}: give dates as YYYY-MM-DD") from None
        if first >= last:
            raise FinCADError(f"the start, {first}, must be before the end, {last}")
        return cls(first, last)

    def __str__(self) -> str:
        return f"{self.start} to {self.end}"

    def bars(self, prices: Prices) -> range:
        """The positions of the window's trading days."""
        dates = prices.close.index
        return range(*dates.searchsorted([pd.Timestamp(self.start), pd.Timestamp(self.end)]))


@dataclass(frozen=True)
class Run:
    prices: Prices
    window: Window
    condition: Condition
    seed: int


@dataclass(frozen=True, eq=False)
class Result:
    run: Run
    metrics: Metrics
    equity: pd.Series
    """The portfolio's value at each close."""
    decisions: tuple[Decision, ...]
    """One for each day but the last; none for buy-and-hold."""
    fills: pd.Series
    """The shares bought (positive) or sold at each day's open."""
    benchmark: "Result | None" = None
    """Buy-and-hold over the same days."""

    @property
    def mean_alpha(self) -> float:
        return statistics.fmean([decision.strength for decision in self.decisions] or [0.0])

    @property
    def unreadable(self) -> int:
        return sum(decision.error is not None for decision in self.decisions)

    def daily(self) -> pd.DataFrame:
        """A row for each day: its decision, the fill of the day before's, and the closing value."""
        names = ["action", "quantity", "confidence", "strength", "retries", "error"]
        decided = pd.DataFrame(
            [[getattr(decision, name) for name in names] for decision in self.decisions],
            columns=names,
            index=self.equity.index[: len(self.decisions)],
        ).convert_dtypes()
        return pd.DataFrame({"value": self.equity, "filled": self.fills}).join(decided)

    def summary(self) -> dict[str, Any]:
        return {
            "ticker": self.run.prices.ticker,
            "condition": str(self.run.condition),
            "seed": self.run.seed,
            "first_day": str(self.equity.index[0].date()),
            "last_day": str(self.equity.index[-1].date()),
            **asdict(self.metrics),
            "mean_alpha": self.mean_alpha,
            "decisions": len(self.decisions),
            "trades": int((self.fills != 0).sum()),
            "unreadable": self.unreadable,
            "buy_and_hold": asdict((self.benchmark or self).metrics),
            "notes": list(self.run.prices.notes),
        }


def plan(
    prices: Instruments,
    windows: Iterable[Window],
    conditions: Iterable[Condition | str],
    seeds: Iterable[int],
) -> list[Run]:
    """Every combination, each once."""
    markets = list(itertools.product(_instruments(prices), windows))
    for instrument, window in markets:
        _check_cover(instrument, window)
    treatments = itertools.product(map(Condition, conditions), map(int, seeds))
    runs = [
        Run(*market, *treatment)
        for market, treatment in itertools.product(markets, dict.fromkeys(treatments))
    ]
    if not runs:
        raise FinCADError("there is nothing to run: give a ticker, a condition and a seed")
    return runs


def _instruments(prices: Instruments) -> list[Prices]:
    if isinstance(prices, Prices):
        return [prices]
    instruments = list(prices.values() if isinstance(prices, Mapping) else prices)
    if not all(isinstance(each, Prices) for each in instruments):
        raise TypeError("prices must come from fincad.prices.read_prices or read_panel")
    return instruments


def _check_cover(prices: Prices, window: Window) -> None:
    first, last = (day.date() for day in prices.close.index[[0, -1]])
    extent = f"{prices.ticker}'s prices run from {first} ({prices.origin}) to {last}"
    gaps = [
        gap
        for gap in find_gaps(prices.close.index)
        if gap.after > window.start and gap.before + datetime.timedelta(days=1) < window.end
    ]
    days = len(window.bars(prices))
    if days < 2:
        raise FinCADError(
            f"too little history: a backtest needs 2 trading days, and {window} has {days}. "
            + (f"{extent}, with none {listed(gaps)}" if gaps else extent)
        )
    if first - window.start > LONGEST_CLOSURE or window.end - last > LONGEST_CLOSURE:
        warnings.warn(f"too little history for all of {window}: {extent}", FinCADWarning, 2)
    if gaps:
        notice = f"{window} is not traded in full: {prices.ticker} has no prices {listed(gaps)}"
        warnings.warn(notice, FinCADWarning, 2)
