"""The rules that are shown by running code: by `audit-backtests prove`, or by `assert_causal`."""

from __future__ import annotations

from pytest_backtest_audit.analysis.rules.rule import Rule
from pytest_backtest_audit.findings import Flaw

SEES_AHEAD = Rule(
    id="sees-ahead",
    flaw=Flaw.LOOKAHEAD_BIAS,
    summary="A run shows that the past changes with the next few bars.",
    explanation=(
        "The code was run twice, on data that is the same up to some bar and different after it."
        " What it decided or earned shortly before that bar came out differently."
    ),
    fix="Compute each row from that row and earlier ones.",
    flawed="trend = close.rolling(5, center=True).mean()\n",
    repaired="trend = close.rolling(5).mean()\n",
    lookalike="label = close.shift(-5) / close - 1  # only scored, never traded\n",
    check=lambda _: (),
)
USES_WHOLE_SAMPLE = Rule(
    id="uses-whole-sample",
    flaw=Flaw.FULL_SAMPLE_LEAKAGE,
    summary="A run shows that the distant past changes with later data.",
    explanation=(
        "The code was run twice, on data that is the same up to some bar and different after it."
        " What it decided or earned long before that bar came out differently, so a statistic, a"
        " fit or a choice was made on rows that had not happened yet."
    ),
    fix="Compute this over a trailing or expanding window, or fit and choose on earlier rows only.",
    flawed="z = (close - close.mean()) / close.std()\n",
    repaired="z = (close - close.expanding().mean()) / close.expanding().std()\n",
    lookalike="sharpe = returns.mean() / returns.std()  # a report, not a decision\n",
    check=lambda _: (),
)
EARNS_OWN_BAR = Rule(
    id="earns-own-bar",
    flaw=Flaw.LOOKAHEAD_BIAS,
    summary="A run shows that a position changes with the bar whose move it earns.",
    explanation=(
        "One bar was moved up, hardly at all, and down. The position that earned that bar was"
        " different in those runs, and paid neither a premium nor the distance to a stop for it."
    ),
    fix="Lag the position by one bar, or fill at a price that comes after the signal.",
    flawed="pnl = (close > average) * close.pct_change()\n",
    repaired="pnl = (close > average).shift(1) * close.pct_change()\n",
    lookalike="pnl = (close - strike).clip(lower=0) - premium\n",
    check=lambda _: (),
)
MISSES_LAG = Rule(
    id="misses-lag",
    flaw=Flaw.LOOKAHEAD_BIAS,
    summary="`assert_causal` shows that an output reads a bar that its `lag` rules out.",
    explanation="The output must be known before its bar starts, but it changes with that bar.",
    fix="Shift the output by the lag.",
    flawed="position = close > average\n",
    repaired="position = (close > average).shift(1)\n",
    lookalike="position = close.shift(1) > average.shift(1)\n",
    check=lambda _: (),
)
KNOWS_LATER_ROWS = Rule(
    id="knows-later-rows",
    flaw=Flaw.SURVIVORSHIP_BIAS,
    summary="`assert_causal` shows that an output depends on which rows come later.",
    explanation=(
        "No later value matters, but the past changes when later rows are removed. The code reads"
        " how many rows the sample has, or which instruments still have rows later."
    ),
    fix="Choose the instruments on each date from the rows up to that date.",
    flawed="universe = closes.dropna(axis=1)\n",
    repaired="universe = closes.where(closes.notna().cummin())\n",
    lookalike="train = closes.iloc[: int(0.7 * len(closes))]\n",
    check=lambda _: (),
)
RUN_RULES = {
    rule.id: rule
    for rule in (SEES_AHEAD, USES_WHOLE_SAMPLE, EARNS_OWN_BAR, MISSES_LAG, KNOWS_LATER_ROWS)
}
