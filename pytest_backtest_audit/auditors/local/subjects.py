"""The tickers and dates that a backtest names: what a model might remember about it."""

from __future__ import annotations

import datetime
import re
from contextlib import suppress
from dataclasses import dataclass

_MOST = 8  # of each, since every pair is probed

_SYMBOL = re.compile(r"(?<![\w.^-])\^?[A-Z]{2,5}(?:[.-][A-Z]{1,4})?(?![A-Za-z0-9(])(?!_[A-Z])")
_BOUND_NAMES = re.compile(
    r"^[ \t]*(?:import |from \S+ import |class )(.*)|^[ \t]*([\w, ]+?)(?::[^=\n]*)?=(?!=)", re.M
)
_JARGON = frozenset(
    re.findall(
        r"\S+",
        """
        ADV ADX AI AND API ARIMA ATR AUC AUM BM BME BMS BQE BUY CAGR CLOSE CPI CSV CV DATE DAY EMA
        EOD EPS ETF EUR EWMA FROM FX GARCH GBP GDP GMT GPT HIGH HOLD HTTP IC ID IPO IS JPY JSON LLM
        LONG LOW MA MACD ME ML MS MSE NAN NAV NOT NOTE NYSE OHLC OHLCV OLS OOS OPEN OR PCA PDF PNL
        QE QS RMSE ROC RSI SELL SHORT SMA SQL TODO TWAP UK URL US USD UTC UTF VWAP WHERE YE YS
        AS ASC BY DESC GROUP INNER JOIN LEFT LIMIT ORDER
        """,
    )
)

_YEAR = r"((?:19|20)\d\d)"
_DATES = (
    re.compile(rf"(?<!\d){_YEAR}[-/](\d\d?)(?:[-/](\d\d?))?(?!\d)"),
    re.compile(rf"(?i:date|datetime|timestamp)\(\s*{_YEAR}\s*,\s*(\d\d?)\s*,\s*(\d\d?)"),
    re.compile(rf"[\"']{_YEAR}(?:(\d\d)(\d\d))?[\"']"),
    re.compile(
        rf"(?i)(?:\b(?:in|from|to|since|until|through|between|and) |year\W+){_YEAR}(?![-/\d])()()"
    ),
)


@dataclass(frozen=True)
class Subjects:
    tickers: tuple[str, ...]
    dates: tuple[datetime.date, ...]


def named_in(text: str) -> Subjects:
    bound = set(re.findall(r"\w+", " ".join(map(" ".join, _BOUND_NAMES.findall(text)))))
    tickers = [
        match[0]
        for match in _SYMBOL.finditer(text)
        if match[0].partition("-")[0] not in _JARGON
        # `SPY = load("SPY")` names a ticker; `COST = 0.001` does not.
        and (match[0] not in bound or text[match.start() - 1] in "\"'/")
    ]
    dates = set()
    for pattern in _DATES:
        for parts in pattern.findall(text):
            with suppress(ValueError):
                dates.add(datetime.date(*(int(part or 1) for part in parts)))
    ordered = sorted(dates)
    if len(ordered) > _MOST:
        ordered = [ordered[i * (len(ordered) - 1) // (_MOST - 1)] for i in range(_MOST)]
    return Subjects(tuple(dict.fromkeys(tickers))[:_MOST], tuple(ordered))
