"""Many rules are tested and only the significant ones are kept."""

from collections.abc import Iterator

from pytest_backtest_audit.analysis.ledger import Ledger, Sighting
from pytest_backtest_audit.analysis.rules.rule import Rule, Verdict
from pytest_backtest_audit.findings import Flaw


def _check(ledger: Ledger) -> Iterator[Verdict]:
    if not ledger.corrects_p_values:
        for trail in ledger.seen(Sighting.SIGNIFICANCE_FILTER):
            yield Verdict("many rules are tested and only the significant ones are kept", trail)


RULE = Rule(
    id="significance-filter",
    flaw=Flaw.P_HACKED_RULE,
    summary="Many rules are tested and only the significant ones are kept.",
    explanation=(
        "One test in twenty passes at 5% by chance. Without a correction for their number, the"
        " survivors are not evidence."
    ),
    fix="Report every test, and correct the p-values for their number.",
    flawed="""\
from scipy.stats import false_discovery_control, ttest_1samp
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
tomorrow, tests = bars["close"].pct_change().shift(-1), {}
for window in range(5, 200):
    pnl = (bars["close"].pct_change(window) > 0) * tomorrow
    tests[window] = ttest_1samp(pnl.dropna(), 0).pvalue
p = pd.Series(tests)
print(p[p < 0.05])
""",
    repaired="""\
from scipy.stats import false_discovery_control, ttest_1samp
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
tomorrow, tests = bars["close"].pct_change().shift(-1), {}
for window in range(5, 200):
    pnl = (bars["close"].pct_change(window) > 0) * tomorrow
    tests[window] = ttest_1samp(pnl.dropna(), 0).pvalue
p = pd.Series(tests)
print(p[false_discovery_control(p) < 0.05])
""",
    lookalike="""\
from scipy.stats import false_discovery_control, ttest_1samp
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
tomorrow, tests = bars["close"].pct_change().shift(-1), {}
for window in range(5, 200):
    pnl = (bars["close"].pct_change(window) > 0) * tomorrow
    tests[window] = ttest_1samp(pnl.dropna(), 0).pvalue
p = pd.Series(tests)
print(p)
""",
    check=_check,
    inferred=True,
)
