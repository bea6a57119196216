"""How a portfolio did, from its value at each close."""

import math
from dataclasses import dataclass

import numpy as np

from fincad.backtest.agents import Floats

TRADING_DAYS = 252
RISK_FREE_RATE = 0.03
_NO_SPREAD = 1e-12


@dataclass(frozen=True)
class Metrics:
    ending_value: float
    total_return: float
    cagr: float
    volatility: float
    sharpe: float
    sortino: float | None
    """None if no day fell short of the risk-free rate."""
    max_drawdown: float
    """The deepest fall from a peak, as a negative fraction."""


def measure(equity: Floats, capital: float) -> Metrics:
    returns = equity[1:] / equity[:-1] - 1
    excess = returns - RISK_FREE_RATE / TRADING_DAYS
    spread = float(returns.std(ddof=1)) if len(returns) > 1 else 0.0
    downside = math.sqrt(np.mean(np.minimum(excess, 0) ** 2))
    reward = float(excess.mean()) * math.sqrt(TRADING_DAYS)
    growth = float(equity[-1]) / capital
    peaks = np.maximum.accumulate(np.maximum(equity, capital))
    # A portfolio that never left cash took no risk to be rewarded for.
    idle = spread <= _NO_SPREAD
    return Metrics(
        ending_value=float(equity[-1]),
        total_return=growth - 1,
        cagr=math.expm1(min(math.log(growth) * TRADING_DAYS / len(returns), 700)),
        volatility=spread * math.sqrt(TRADING_DAYS),
        sharpe=0.0 if idle else reward / spread,
        sortino=0.0 if idle else reward / downside if downside else None,
        max_drawdown=float((equity / peaks).min()) - 1,
    )
