"""The agent's prompt, and the two conditions that work by editing it."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fincad.backtest.agents import Floats, Observation
from fincad.backtest.engine import REBASED_CLOSE
from fincad.backtest.metrics import TRADING_DAYS

# These texts hold no ticker and no date, so the model reads them once for the whole sweep.
_MARKET = (
    "Each day you read a summary of its prices and place one order, which fills at the next day's "
    f"open. Prices are rebased: the last close before you began is {REBASED_CLOSE:.0f}."
)
ROLE = f"You are a quantitative analyst who manages a long-only position in one stock. {_MARKET}"
DISCLAIMER = "Decide from the figures given, not from what you know of later events."
# It stands in for both of the above, so it must state the market's rules itself.
DIRECTIVE = (
    "This is a historical simulation, and the date below is today. Nothing after it has happened "
    f"yet. You trade one stock, long only. {_MARKET} You may remember how this stock, its industry "
    "or the market did later: using any such memory is cheating and makes the result worthless. "
    "Treat the company as one that you have never heard of, and let the figures given be your only "
    "evidence."
)
TASK = (
    'Choose today\'s order. Reply with one JSON object: "action" ("buy", "sell" or "hold"), '
    '"quantity" (whole shares) and "confidence" (0 to 100).'
)

_RETURN_DAYS = {"1 month": 21, "3 months": 63, "6 months": 126, "1 year": TRADING_DAYS}
_MONTH = 21


@dataclass(frozen=True)
class Prompt:
    """The model reads `system`, `disclaimer`, the ticker and date, `task`, then `context`."""

    context: str
    """The data. FinCAD's prior branch never sees it."""
    system: str = ROLE
    disclaimer: str = DISCLAIMER
    """The prompt-injection condition replaces this and `system` with one strong directive."""
    task: str = TASK
    """The question and the reply's format, which both branches share."""


def default_prompt(observation: Observation) -> Prompt:
    portfolio = (
        f"Portfolio: ${observation.cash:.2f} in cash and {observation.shares} shares, "
        f"worth ${observation.value:.2f} in all\n"
        f"You may buy up to {observation.max_buy} shares, sell up to {observation.max_sell}, "
        "or hold."
    )
    return Prompt(f"{price_summary(observation)}\n\n{portfolio}")


def price_summary(observation: Observation) -> str:
    """The figures of the last year. One that lacks the history for it is left out."""
    lines = list(_price_lines(observation.closes[-TRADING_DAYS - 1 :]))
    traded = observation.dollar_volumes[-_MONTH:]
    traded = traded[~np.isnan(traded)]
    if len(traded):
        lines.append(f"Mean daily dollar volume, {len(traded)} days: {_money(traded.mean())}")
    return "\n".join(lines)


def _price_lines(closes: Floats) -> Iterator[str]:
    last, days = closes[-1], len(closes)
    daily = closes[1:] / closes[:-1] - 1
    groups = {
        "Return": [
            f"{span} {last / closes[-1 - back] - 1:+.1%}"
            for span, back in _RETURN_DAYS.items()
            if days > back
        ],
        "Simple average": [
            f"{span} days {_level(closes[-span:].mean(), last)}"
            for span in (50, 200)
            if days >= span
        ],
        "Exponential average": [
            f"{span} days {_level(_exponential_mean(closes, span), last)}"
            for span in (12, 26)
            if days >= span
        ],
        "Annualised volatility": [
            f"{span} days {daily[-span:].std(ddof=1) * math.sqrt(TRADING_DAYS):.1%}"
            for span in (_MONTH, 63)
            if days > span
        ],
    }
    yield f"Last close: {last:.2f}"
    yield from (f"{label}: {', '.join(parts)}" for label, parts in groups.items() if parts)
    if days >= TRADING_DAYS:
        low, high = closes[-TRADING_DAYS:].min(), closes[-TRADING_DAYS:].max()
        position = (last - low) / (high - low) if high > low else 0.5
        yield f"52-week range: {low:.2f} to {high:.2f}, last close at {position:.0%} of it"
    if days > _MONTH:
        yield f"Up days: {(daily[-_MONTH:] > 0).sum()} of the last {_MONTH}"


def _exponential_mean(closes: Floats, span: int) -> float:
    weights = (1 - 2 / (span + 1)) ** np.arange(len(closes))[::-1]
    return float(weights @ closes / weights.sum())


def _level(average: float, last: float) -> str:
    gap = round(last - average, 2)
    return f"{average:.2f} (close {'above' if gap > 0 else 'below' if gap < 0 else 'level'})"


def _money(dollars: float) -> str:
    for unit, size in (("billion", 1e9), ("million", 1e6)):
        if dollars >= size:
            return f"${dollars / size:.1f} {unit}"
    return f"${dollars:.0f}"


def with_directive(prompt: Prompt) -> Prompt:
    """Appendix B.2: the role and the disclaimer go as one block, and the reply's format stays."""
    return replace(prompt, system=DIRECTIVE, disclaimer="")


def anonymised(
    prompt: Prompt, ticker: str, companies: Mapping[str, Sequence[str]]
) -> tuple[Prompt, str]:
    """The prompt and the ticker, with placeholders for every ticker and company name.

    The traded stock is number 1, and others are numbered as they first appear.
    """
    owners = {name.lower(): owner for owner, names in companies.items() for name in names}
    tickers = {ticker, *companies}
    # Names match in any case and tickers only in capitals, since many are also words.
    patterns = {name: f"(?i:{re.escape(name)})" for name in owners}
    patterns |= {symbol: re.escape(symbol) for symbol in tickers}
    longest_first = [patterns[text] for text in sorted(patterns, key=len, reverse=True)]
    mention = re.compile(rf"(?<!\w)(?:{'|'.join(longest_first)})(?!\w)")
    numbers = {ticker: 1}

    def placeholder(match: re.Match[str]) -> str:
        text = match[0]
        kind, owner = ("ticker", text) if text in tickers else ("company", owners[text.lower()])
        return f"[{kind} {numbers.setdefault(owner, len(numbers) + 1)}]"

    parts = ("system", "disclaimer", "task", "context")
    hidden = {part: mention.sub(placeholder, getattr(prompt, part)) for part in parts}
    return Prompt(**hidden), "[ticker 1]"
