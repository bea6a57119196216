"""Which doubts excuse a flaw, which orders are in the past, and which trades count as judged."""

import pytest

from tests.analysis.support import (
    BARS,
    CLOSE,
    TRADE,
    analysed,
    assert_told_apart,
    error_rules,
    errors,
    findings,
    flawed,
    repaired,
    with_imports,
)


def outcome(code, **conventions):
    found, coverage = analysed({"backtest.py": with_imports(code)}, **conventions)
    return found, [trade.line for trade in coverage.trades]


OPTIONAL_HOLDOUT = """
import options
returns = pd.read_csv("prices.csv", index_col="date", parse_dates=True).pct_change()
if options.EVALUATE:
    fitted_on, later = returns.iloc[<<:|:{cut}>>], returns.iloc[{cut}:]
else:
    fitted_on, later = returns, None
weights = 1 / fitted_on.std()
print((1 + (later * weights).sum(axis=1)).prod())
"""


@pytest.mark.parametrize("cut", ["-options.DAYS", "-250", "int(len(returns) * 0.8)"])
def test_a_holdout_that_a_setting_switches_on_is_taken_to_be_on(cut):
    assert_told_apart("whole-sample-statistic", OPTIONAL_HOLDOUT.format(cut=cut))


def test_a_setting_that_only_shortens_the_sample_holds_nothing_out():
    code = BARS + "import options\nif options.QUICK:\n    bars = bars.iloc[: len(bars) // 2]\n"
    code += "ret = bars.close.pct_change()\nsignal = bars.close > bars.close.mean()" + TRADE
    assert errors(code) == {"whole-sample-statistic"}


@pytest.mark.parametrize("twin", [flawed, repaired])
def test_fitted_weights_are_a_judged_trade(twin):
    assert outcome(twin(OPTIONAL_HOLDOUT.format(cut=-250)))[1] == [9]


MEMBERS = """
import desk
page = "https://en.wikipedia.org/wiki/List_of_S%26P_500_companies"
members = list(pd.read_html(page)[0]["Symbol"])
"""


def test_a_trade_that_an_error_rests_on_is_judged():
    found, trades = outcome(
        MEMBERS + 'returns = yf.download(members, start="2010-01-01")["Close"].pct_change()\n'
        "print((1 + returns.mean(axis=1)).prod())"
    )
    assert error_rules(found) == {"current-members"}
    assert trades == [6]


def test_no_cost_is_asked_of_a_trade_that_is_not_judged():
    held = "signal = pd.Series(np.random.choice([0, 1], len(bars)), index=bars.index)"
    assert outcome(CLOSE + held + "\nprint((signal * ret).sum())") == ([], [])
    found, trades = outcome(CLOSE + "signal = close > close.shift(5)" + TRADE)
    assert ([finding.rule for finding in found], trades) == (["no-costs"], [6])


@pytest.mark.parametrize(
    ("orders", "expected"),
    [
        (
            "targets = desk.rank(members)\n"
            "for _, row in targets.iterrows():\n"
            "    if row['score'] > 0:\n"
            "        desk.send(row['score'])",
            set(),
        ),
        ("targets = desk.rank(members)\ndesk.send(targets['score'] > 0)", set()),
        (
            "prices = yf.download(members)['Close']\n"
            "for i in range(20, len(prices)):\n"
            "    desk.send(prices.iloc[i] > prices.iloc[i - 20])",
            {"current-members"},
        ),
        ("desk.send(yf.download(members)['Close'].pct_change(20) > 0)", {"current-members"}),
    ],
)
def test_todays_members_are_wrong_only_for_orders_on_past_dates(orders, expected):
    found, _ = outcome(MEMBERS + orders, order_functions=("send",))
    assert error_rules(found) == expected


@pytest.mark.parametrize(
    ("series", "expected"),
    [
        ("vendor.clean(close).shift(-2)", {"future-shift"}),
        ("vendor.clean(close).rolling(9, center=True).mean()", {"centred-window"}),
        ("vendor.clean(close.shift(-2))", set()),
        ("vendor.tidy(vendor.clean(close).shift(-2))", set()),
        ("vendor.displaced_average(close, 5).shift(-5)", set()),
    ],
)
def test_an_unknown_call_excuses_a_read_ahead_only_if_it_may_lag_it(series, expected):
    code = f"import vendor\n{CLOSE}signal = {series} > 100{TRADE}"
    assert errors(code) == expected
    assert expected or any(finding.lead for finding in findings(code))


def test_an_unknown_call_may_still_be_the_lag_once_a_read_ahead_is_undone():
    held = "held = vendor.positions(close).shift(-1).shift(1) > 0\n"
    assert errors(f"import vendor\n{CLOSE}{held}print((1 + held * ret).prod())") == set()


@pytest.mark.parametrize("steps", [9, 90])
@pytest.mark.parametrize("before", ['f"y{k - 1}"', '"y{}".format(k - 1)', '"y" + str(k - 1)'])
def test_labels_that_are_each_shifted_from_the_last_span_many_bars(before, steps):
    twins = f"""
    table = pd.DataFrame({{"x": ret, "y1": ret.shift(-1)}})
    for k in range(2, {steps}):
        table[f"y{{k}}"] = table[{before}].shift(-1)
    y = table[[name for name in table.columns if name.startswith("y")]]
    folds = <<KFold(5, shuffle=True)|TimeSeriesSplit(5, gap=90)>>
    print(cross_val_score(Ridge(), table[["x"]], y, cv=folds))
    """
    assert_told_apart("shuffled-labels", CLOSE + twins.replace("\n    ", "\n"))


@pytest.mark.parametrize(("method", "expected"), [("filter", []), ("smooth", ["two-sided-filter"])])
def test_a_kalman_filter_reads_only_the_past(method, expected):
    code = f"from pykalman import KalmanFilter\n{CLOSE}level, _ = KalmanFilter().{method}(close)\n"
    found = findings(code + "signal = close > level" + TRADE)
    assert [finding.rule for finding in found if finding.rule != "no-costs"] == expected


@pytest.mark.parametrize(
    ("bought", "sold"), [("<<low|open>>", "close"), ("open", "<<high|close>>")]
)
def test_a_round_trip_within_one_pass_is_two_fills(bought, sold):
    twins = f"""{BARS}money = 1000
for day in range(5, len(bars) - 1):
    if bars["close"].iloc[day] > bars["close"].iloc[day - 5]:
        units = money / bars["{bought}"].iloc[day + 1]
        money = bars["{sold}"].iloc[day + 1] * units
"""
    assert_told_apart("extreme-fill", twins)
    assert outcome(repaired(twins))[1] == [6, 7]


def test_sizing_at_the_close_is_no_fill():
    code = f"""{BARS}money = 1000
for day in range(5, len(bars) - 1):
    if bars["close"].iloc[day] > bars["close"].iloc[day - 5]:
        units = money / bars["close"].iloc[day]
        money = money - units * bars["open"].iloc[day + 1]
"""
    assert outcome(code)[1] == [7]


def test_a_basket_that_is_held_for_a_period_is_picked_before_it():
    twins = """
    returns = pd.read_csv("prices.csv", index_col="date", parse_dates=True).pct_change()
    for i in range(12, len(returns) - 12):
        latest = returns.iloc[<<i + 3|i>>]
        winners = latest.index[latest > 0]
        print((1 + returns.iloc[i + 1 : i + 13][winners]).prod().mean())
    """
    assert errors(flawed(twins))
    found, trades = outcome(repaired(twins))
    assert (error_rules(found), trades) == (set(), [6])
