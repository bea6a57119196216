"""The manual's table of what is an error, what is a warning and what passes."""

import pytest

from pytest_backtest_audit.analysis.rules import RULES
from pytest_backtest_audit.findings import Flaw, Severity
from tests.analysis.support import analysed, errors, findings, with_imports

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


@pytest.mark.parametrize(
    ("result", "is_seen"),
    [
        ("pnl", False),
        ("pnl.sum()", False),
        ("(1 + pnl).cumprod()", False),
        ("pnl - signal.diff().abs() * 0.001", True),
        ("pnl.mean() / pnl.std()", True),
    ],
)
def test_in_a_function_that_nobody_calls_a_product_is_a_trade_once_charged_or_scored(
    result, is_seen
):
    finding = lookahead(f"""
        def backtest(bars):
            signal = {SMOOTHED} > bars["open"]
            pnl = signal.shift(1) * bars["close"].pct_change()
            return {result}
    """)
    assert (finding.severity is Severity.ERROR, finding.lead) == (is_seen, not is_seen)
    assert finding.confidence < lookahead(PLAIN + "print(pnl.sum())").confidence


def test_confidence_rises_with_the_evidence_of_a_trade():
    assert lookahead(PLAIN).confidence < lookahead(PLAIN + "print(pnl.sum())").confidence


@pytest.mark.parametrize(("test", "level"), [("==", "warning"), ("!=", "error")])
def test_a_flaw_on_a_branch_that_the_default_does_not_take_is_a_warning(test, level):
    code = f"""
        def backtest(bars, mode="trailing"):
            trend = bars["close"].rolling(9).mean()
            if mode {test} "centred":
                trend = bars["close"].rolling(9, center=True).mean()
            position = (bars["close"] > trend).shift(1)
            return position * bars["close"].pct_change() - position.diff().abs() * 0.001
    """
    assert lookahead(code).severity == level


SIGNAL = BARS + 'close = bars["close"]\nsignal = close > close.rolling(9).mean()\n'
SAME_CLOSE = {
    "a loop": RULES["same-close-fill"].flawed,
    "vectorised": SIGNAL + "print((signal.shift(1) * close.pct_change()).sum())",
    "an engine's default": RULES["engine-same-bar-fill"].flawed,
    "an engine's switch": "import backtrader as bt\nbt.Cerebro().broker.set_coc(True)",
    "the next close": SIGNAL + "print((signal.shift(2) * close.pct_change()).sum())",
    "the next open": RULES["same-close-fill"].repaired,
}


@pytest.mark.parametrize(
    ("policy", "levels"),
    [
        ("warn", ["warning", None, "warning", "error", None, None]),
        ("forbid", ["error", "error", "error", "error", None, None]),
        ("allow", [None] * 6),
    ],
)
def test_one_setting_judges_every_spelling_of_a_fill_at_the_signals_close(policy, levels):
    def level(code):
        found, _ = analysed({"backtest.py": with_imports(code)}, same_close_fills=policy)
        return next((f.severity for f in found if f.rule.endswith("-fill")), None)

    assert list(map(level, SAME_CLOSE.values())) == levels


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
