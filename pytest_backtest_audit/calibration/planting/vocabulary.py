"""What a name says of its value. The analyzer has a vocabulary of its own, which this must not use.

A planter that shared it would plant only under names that the analyzer knows.
"""

from __future__ import annotations

import re
from enum import Enum, auto

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def words(text: str) -> frozenset[str]:
    """In lower case and in the singular, roughly: `signalLags` has `signal` and `lag`."""
    found = (word.lower() for word in _WORD.findall(text))
    return frozenset(word.removesuffix("s") if len(word) > 3 else word for word in found)


POSITIONS = words("signal sig position pos weight w holding exposure leverage allocation side")
PRICES = words("open high low close price px volume")
LABELS = words("label y future forward fwd next tomorrow outcome")
RETURNS = words("return ret pnl")
# What is worked out after the trades are made, or to show them.
AFTERMATH = words(
    "drawdown dd mdd peak underwater sharpe sortino calmar turnover benchmark bench ic nav "
    "attribution contribution performance metric"
)
DISPLAY = words("plot plt ax fig draw chart visualize visualise print display logger report render")

_COSTS = words("cost fee commission comm slippage slip brokerage")
_NOT_A_CHARGE = words("max min threshold limit total basis cum ratio weight penalty borrow")
_ROWS = words("bar day period month row size sample step")
_DELAYED = words(
    "signal execution exec trade trading entry fill order position weight rebalance "
    "publication reporting release fundamental implementation"
)


class Safeguard(Enum):
    COST = auto()
    GAP = auto()
    LAG = auto()


def safeguard(name: str) -> Safeguard | None:
    """What a positive number of this name guards against, such that zero guards against nothing."""
    said = words(name)
    if said & _COSTS or {"spread", "bps"} <= said:
        return None if said & _NOT_A_CHARGE else Safeguard.COST
    if said & {"max", "min", "threshold", "second", "sec", "ms", "retry"}:
        return None
    if said & {"embargo", "purge"} or ("gap" in said and said & {"cv", "train", "test", "split"}):
        return Safeguard.GAP
    if said & {"lag", "delay", "shift"} and (said & _DELAYED or ("lag" in said and said & _ROWS)):
        return Safeguard.LAG
    return None
