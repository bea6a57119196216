"""A smoother that reads the whole series feeds a decision."""

from collections.abc import Iterator

from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.ledger import Ledger
from pytest_backtest_audit.analysis.rules.hindsight import leaks
from pytest_backtest_audit.analysis.rules.rule import Rule, Verdict
from pytest_backtest_audit.findings import Flaw


def _check(ledger: Ledger) -> Iterator[Verdict]:
    for leak in leaks(ledger, Taint.SMOOTHED):
        yield leak.verdict("the decision uses a series that was smoothed with later rows")


RULE = Rule(
    id="two-sided-filter",
    flaw=Flaw.LOOKAHEAD_BIAS,
    summary="A smoother that reads the whole series feeds a decision.",
    explanation=(
        "Zero-phase filters, Hodrick-Prescott trends, smoothed state probabilities, wavelets"
        " and peak searches revise every row when later rows arrive."
    ),
    fix=(
        "Use the one-sided form (`lfilter`, filtered probabilities), or rerun it on each"
        " trailing window."
    ),
    flawed="""\
from scipy.signal import butter, filtfilt, lfilter
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
b, a = butter(2, 0.05)
signal = bars["close"] > filtfilt(b, a, bars["close"])
pnl = signal.shift(1) * bars["close"].pct_change()
""",
    repaired="""\
from scipy.signal import butter, filtfilt, lfilter
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
b, a = butter(2, 0.05)
signal = bars["close"] > lfilter(b, a, bars["close"])
pnl = signal.shift(1) * bars["close"].pct_change()
""",
    lookalike="""\
from scipy.signal import butter, filtfilt, lfilter
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
b, a = butter(2, 0.05)
print(filtfilt(b, a, bars["close"]))
signal = bars["close"] > lfilter(b, a, bars["close"])
pnl = signal.shift(1) * bars["close"].pct_change()
""",
    check=_check,
)
