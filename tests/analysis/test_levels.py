"""The manual's table of what is an error, what is a warning and what passes."""

import pytest

from pytest_backtest_audit.findings import Flaw, Severity
from tests.analysis.support import errors, findings

BARS = 'bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)\n'
UNKNOWN = "from vendor_toolkit import process\n"


def lookahead(code):
    (finding,) = [f for f in findings(code) if f.flaw is Flaw.LOOKAHEAD_BIAS]
    return finding


def traded(signal):
    return f'{BARS}signal = {signal}\npnl = signal.shift(1) * bars["close"].pct_change()\n'


SMOOTHED = 'bars["close"].interpolate()'
PLAIN = traded(f'{SMOOTHED} > bars["open"]')


def test_an_unknown_call_on_the_chain_lowers_confidence_and_is_named():
    finding = lookahead(UNKNOWN + traded(f'process({SMOOTHED}) > bars["open"]'))
    assert finding.severity is Severity.ERROR
    assert finding.confidence < lookahead(PLAIN).confidence
    assert any("process" in note for note in finding.notes)


def test_a_function_that_nobody_calls_is_an_error_at_lower_confidence():
    finding = lookahead(f"""
        def backtest(bars):
            signal = {SMOOTHED} > bars["open"]
            return signal.shift(1) * bars["close"].pct_change()
    """)
    assert finding.severity is Severity.ERROR
    assert finding.confidence < lookahead(PLAIN).confidence


def test_an_unknown_call_that_could_be_the_lag_makes_a_warning():
    trade = 'pnl = (process(bars["close"]) > bars["open"]) * bars["close"].pct_change()'
    assert lookahead(UNKNOWN + BARS + trade).severity is Severity.WARNING


@pytest.mark.parametrize(
    "pnl", ["signal.shift(1) * close.pct_change()", "signal * close.pct_change().shift(-1)"]
)
def test_deciding_at_the_close_and_earning_the_next_return_passes(pnl):
    code = f'{BARS}close = bars["close"]\nsignal = close > close.rolling(9).mean()\npnl = {pnl}\n'
    assert not errors(code)
    assert errors(code.replace(pnl, "signal * close.pct_change()")) == {"same-bar-return"}


def test_a_shift_beside_a_lagged_series_is_not_taken_for_a_centred_window():
    assert errors(traded('bars["close"].shift(-1) > bars["close"].shift(1)')) == {"future-shift"}


def test_evidence_crosses_into_the_projects_own_modules():
    signals = "def trend(close):\n    return close.rolling(9, center=True).mean()"
    code = "from signals import trend\n" + traded('bars["close"] > trend(bars["close"])')
    (finding,) = [f for f in findings(code, signals=signals) if f.severity is Severity.ERROR]
    origin, *_, decision = finding.evidence
    assert (origin.path, origin.line) == ("signals.py", 3)
    assert (decision.path, decision.line) == ("backtest.py", 5)
