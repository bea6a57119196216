"""One portfolio, a day at a time.

On day t the agent decides before the open, knowing the closes up to t-1. Its order fills at the
open of t+1, and the portfolio is valued at every close.
"""

import hashlib
import math
import sys
from typing import NamedTuple

import numpy as np
import pandas as pd

from fincad.backtest.agents import Decision, Floats, Observation
from fincad.backtest.metrics import measure
from fincad.backtest.runs import Result, Rules, Run
from fincad.errors import FinCADError
from fincad.prices import Prices

VOLUME_DAYS = 20
REBASED_CLOSE = 100.0


class Portfolio(NamedTuple):
    cash: float
    shares: int

    def limits(self, price: float, cap: int, commission: float) -> tuple[int, int]:
        """The most that can be bought, and sold."""
        affordable = max(0, math.floor(self.cash / (price * (1 + commission))))
        return min(affordable, cap), min(self.shares, cap)

    def trade(self, order: int, price: float, cap: int, commission: float) -> "Portfolio":
        """Fill as much of a signed order as the limits allow. The rest is dropped."""
        most_bought, most_sold = self.limits(price, cap, commission)
        filled = max(-most_sold, min(order, most_bought))
        fee = abs(filled) * price * commission
        return Portfolio(self.cash - filled * price - fee, self.shares + filled)


class Simulation:
    """Call `observe` and `advance` in turn until `finished`."""

    def __init__(self, run: Run, rules: Rules) -> None:
        prices = run.prices
        self.run, self._rules = run, rules
        self._bars = run.window.bars(prices)
        check_history(run)
        self.dates = list(prices.close.index[self._bars.start : self._bars.stop - 1].date)

        unit = prices.close.iloc[self._bars.start - 1] / REBASED_CLOSE
        volume = prices.close * np.nan if prices.volume is None else prices.volume
        self._closes = _read_only(prices.close / unit)
        self._opens = _read_only(_fill_prices(prices) / unit)
        self._dollar_volumes = _read_only(prices.close * volume)
        mean_volume = (volume * unit).rolling(VOLUME_DAYS, min_periods=1).mean()
        self._caps = _read_only(mean_volume.shift(1) * rules.volume_cap)

        self._today = self._bars.start
        self._portfolio = Portfolio(rules.capital, 0)
        self._order = 0
        self._decisions: list[Decision] = []
        self._values: list[float] = []
        self._fills: list[int] = []

    @property
    def finished(self) -> bool:
        """The last day makes no decision: its order would fill outside the window."""
        return len(self._decisions) == len(self.dates)

    def observe(self) -> Observation:
        run, today, commission = self.run, self._today, self._rules.commission
        date = self.dates[len(self._decisions)]
        last_close = float(self._closes[today - 1])
        # The waiting order fills at today's open, a price that the agent must not learn from.
        expected = self._portfolio.trade(self._order, last_close, self._cap(), commission)
        max_buy, max_sell = expected.limits(last_close, self._cap(), commission)
        return Observation(
            ticker=run.prices.ticker,
            date=date,
            condition=run.condition,
            seed=_seed(f"{run.seed} {run.prices.ticker} {date}"),
            closes=self._closes[:today],
            dollar_volumes=self._dollar_volumes[:today],
            cash=expected.cash,
            shares=expected.shares,
            max_buy=max_buy,
            max_sell=max_sell,
        )

    def advance(self, observation: Observation, decision: Decision) -> None:
        self._trade_today()
        self._decisions.append(decision)
        self._order = {
            "buy": min(int(decision.quantity), observation.max_buy),
            "sell": -min(int(decision.quantity), observation.max_sell),
            "hold": 0,
        }[decision.action]
        if self.finished:
            self._trade_today()

    def result(self) -> Result:
        days = self.run.prices.close.index[self._bars.start : self._bars.stop]
        equity = pd.Series(self._values, index=days)
        return Result(
            self.run,
            measure(equity.to_numpy(), self._rules.capital),
            equity,
            tuple(self._decisions),
            pd.Series(self._fills, index=days),
            buy_and_hold(self.run, self._rules),
        )

    def _trade_today(self) -> None:
        before, price = self._portfolio, float(self._opens[self._today])
        after = before.trade(self._order, price, self._cap(), self._rules.commission)
        self._fills.append(after.shares - before.shares)
        self._values.append(after.cash + after.shares * float(self._closes[self._today]))
        self._portfolio = after
        self._today += 1

    def _cap(self) -> int:
        cap = self._caps[self._today]
        return math.floor(cap) if math.isfinite(cap) else sys.maxsize


def buy_and_hold(run: Run, rules: Rules) -> Result:
    """All in at the window's first open, in the file's own shares and with no liquidity cap.

    That is a day before an agent's first fill.
    """
    bars = run.window.bars(run.prices)
    closes = run.prices.close.iloc[bars.start : bars.stop]
    price = float(_fill_prices(run.prices).iloc[bars.start])
    held = Portfolio(rules.capital, 0).trade(sys.maxsize, price, sys.maxsize, rules.commission)
    equity = held.cash + held.shares * closes
    fills = pd.Series([held.shares] + [0] * (len(closes) - 1), index=closes.index)
    return Result(run, measure(equity.to_numpy(), rules.capital), equity, (), fills)


def _fill_prices(prices: Prices) -> pd.Series:
    return prices.close if prices.open is None else prices.open


def check_history(run: Run) -> None:
    prices, earlier_days = run.prices, run.window.bars(run.prices).start
    if earlier_days >= VOLUME_DAYS:
        return
    dates = prices.close.index
    enough = len(dates) > VOLUME_DAYS + 1
    advice = f"Start on {dates[VOLUME_DAYS].date()} or later" if enough else "Use a longer file"
    raise FinCADError(
        f"too little history: an agent needs {VOLUME_DAYS} trading days before the start, and "
        f"{prices.ticker} has {earlier_days}, from {dates[0].date()} ({prices.origin}). {advice}"
    )


def _read_only(series: pd.Series) -> Floats:
    values: Floats = series.to_numpy(dtype=float, copy=True)
    values.flags.writeable = False
    return values


def _seed(label: str) -> int:
    return int.from_bytes(hashlib.sha256(label.encode()).digest()[:4])
