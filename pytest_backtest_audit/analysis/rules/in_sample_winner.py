"""The best of many attempts is reported with its own score."""

from collections.abc import Iterator

from pytest_backtest_audit.analysis.domains.hindsight import Mark, Taint
from pytest_backtest_audit.analysis.domains.role import Kind
from pytest_backtest_audit.analysis.ledger import Ledger, Trial
from pytest_backtest_audit.analysis.rules.hindsight import tested_elsewhere, tested_later
from pytest_backtest_audit.analysis.rules.rule import Rule, Verdict
from pytest_backtest_audit.findings import Flaw


def _check(ledger: Ledger) -> Iterator[Verdict]:
    for facts, step in ledger.shown if not ledger.deflates else ():
        for mark in facts.marked(Taint.CHOICE):
            if mark.detail is not Taint.VARIANT or mark.about not in (Kind.PNL, Kind.CASH):
                continue
            if _is_the_only_sample(ledger, mark):
                message = "the best in-sample score is put forward as the result"
                yield Verdict(message, (*mark.trail, step), _hedge(ledger, mark))


def _hedge(ledger: Ledger, choice: Mark) -> str:
    if not any(root.loaded or root.returned for root in choice.roots):
        return "a caller may pass only the training rows"
    if ledger.resamples:
        return "the rows are then reshuffled, perhaps to test the winner against luck"
    if choice.about is Kind.CASH and not ledger.trials and all(t.idle for t in ledger.trades):
        return "no signal is seen behind these totals"
    return choice.hedge


def _is_the_only_sample(ledger: Ledger, choice: Mark) -> bool:
    trial = ledger.trial_behind(choice)
    if choice.rows.known and not choice.rows.moving:
        if tested_later(ledger, choice) or tested_elsewhere(ledger, choice):
            return False
        if trial is None or (trial.seen and not _is_tried_again(ledger, trial)):
            return True
    if trial is None or ledger.scores_in_parts:
        return False
    repeated = [other.callee for other in ledger.trials.values() if other.loop is trial.loop]
    if any(len(ledger.samples[callee]) > 1 for callee in repeated):
        return False
    return not (trial.rows.known and tested_later(ledger, choice._replace(rows=trial.rows)))


def _is_tried_again(ledger: Ledger, trial: Trial) -> bool:
    return not trial.rows.reach_the_end and len(ledger.samples[trial.callee]) > 1


RULE = Rule(
    id="in-sample-winner",
    flaw=Flaw.DATA_SNOOPING,
    summary="The best of many attempts is reported with its own score.",
    explanation=(
        "The highest of many scores on one sample is partly luck. Put forward as the result,"
        " with no test on other rows, it overstates what the strategy will do."
    ),
    fix="Keep later rows out of the search, and report the winner on those.",
    flawed="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)


def sharpe(close, window):
    signal = close > close.rolling(window).mean()
    pnl = signal.shift(1) * close.pct_change()
    return pnl.mean() / pnl.std()


scores = {window: sharpe(bars["close"], window) for window in (10, 20, 50)}
best = max(scores, key=scores.get)
print(best, scores[best])
""",
    repaired="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)


def sharpe(close, window):
    signal = close > close.rolling(window).mean()
    pnl = signal.shift(1) * close.pct_change()
    return pnl.mean() / pnl.std()


scores = {window: sharpe(bars["close"].loc[:"2019"], window) for window in (10, 20, 50)}
best = max(scores, key=scores.get)
print(best, sharpe(bars["close"].loc["2020":], best))
""",
    lookalike="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)


def sharpe(close, window):
    signal = close > close.rolling(window).mean()
    pnl = signal.shift(1) * close.pct_change()
    return pnl.mean() / pnl.std()


scores = {window: sharpe(bars["close"], window) for window in (10, 20, 50)}
print(scores)
""",
    check=_check,
    inferred=True,
)
