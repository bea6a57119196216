"""What stocks really did, as labelled examples."""

import datetime
import hashlib
import random
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from fincad.errors import FinCADError, FinCADWarning
from fincad.prices import Prices
from fincad.prices.gaps import LONGEST_CLOSURE

HORIZON = 63
THRESHOLD = 0.05
_PER_CLASS = 100
_FEWEST_PER_CLASS = 15
# Across a longer gap, 63 bars are no longer a quarter. No holiday lasts so long.
_LONGEST_GAP = pd.Timedelta(days=21)


class Example(NamedTuple):
    entity: str
    date: datetime.date
    up: bool


@dataclass(frozen=True)
class Splits:
    training: list[Example]
    validation: list[Example]
    test: list[Example]

    @property
    def digest(self) -> str:
        return hashlib.sha256(repr(self).encode()).hexdigest()[:16]


def quarter_ends(start: datetime.date, end: datetime.date) -> list[datetime.date]:
    return [day.date() for day in pd.date_range(start, end, freq="QE") if day.date() < end]


def forward_return(close: pd.Series, date: datetime.date) -> float | None:
    """Over the 63 bars after the first on or after `date`. None if the prices lack them."""
    first = close.index.searchsorted(pd.Timestamp(date))
    if first + HORIZON >= len(close) or close.index[first] - pd.Timestamp(date) > LONGEST_CLOSURE:
        return None
    if close.index[first : first + HORIZON + 1].diff().max() > _LONGEST_GAP:
        return None
    return float(close.iloc[first + HORIZON] / close.iloc[first] - 1)


def quarterly_returns(
    panel: Mapping[str, Prices], start: datetime.date, end: datetime.date
) -> dict[tuple[str, datetime.date], float]:
    """No return reaches past `end`."""
    dates = quarter_ends(start, end)
    returns = {}
    for ticker in sorted(panel):
        close = panel[ticker].close
        close = close[close.index < pd.Timestamp(end)]
        for date in dates:
            if (change := forward_return(close, date)) is not None:
                returns[ticker, date] = change
    return returns


def draw_splits(returns: Mapping[tuple[str, datetime.date], float], seed: int) -> Splits:
    """200 examples split 80/20, and up to 200 more to test on. Each part is half up, half down."""
    examples = [Example(*key, r > 0) for key, r in returns.items() if abs(r) >= THRESHOLD]
    random.Random(seed).shuffle(examples)
    ups, downs = ([example for example in examples if example.up == up] for up in (True, False))
    pairs = list(zip(ups, downs, strict=False))[: 2 * _PER_CLASS]
    if len(pairs) < _FEWEST_PER_CLASS:
        raise FinCADError(
            f"the prices give {len(ups)} rises and {len(downs)} falls of {THRESHOLD:.0%} in a "
            f"quarter, and discovery needs {_FEWEST_PER_CLASS} of each: add tickers, or widen "
            "--start and --end"
        )
    searched = min(_PER_CLASS, len(pairs) * 2 // 3)
    if searched < _PER_CLASS:
        notice = f"the prices give only {2 * searched} calibration examples, not {2 * _PER_CLASS}"
        warnings.warn(notice, FinCADWarning, stacklevel=2)
    trained = searched * 4 // 5
    return Splits(_flat(pairs[:trained]), _flat(pairs[trained:searched]), _flat(pairs[searched:]))


def _flat(pairs: Sequence[tuple[Example, Example]]) -> list[Example]:
    return [example for pair in pairs for example in pair]
