"""Each engine and library in the page's tables has a flaw that is found, and a twin that passes."""

import re
from string import Template

import pytest

from pytest_backtest_audit.analysis.libraries.engines.common import ENGINES
from tests.analysis import test_engines, test_more_engines
from tests.analysis.support import (
    CLOSE,
    OUTSIDE,
    TRADE,
    analysed,
    error_rules,
    flawed,
    repaired,
    with_imports,
)
from tests.docs.pages import DOCS, blocks, first_cells

PAGE = DOCS / "engines.md"
NAMES = [name for cell in first_cells(PAGE, ("Engine", "Library")) for name in cell.split(", ")]


def filled(name, **holes):
    """A program of the analyzer's own tests: with these holes, and as it is when sound."""
    text, sound = (test_more_engines.PROGRAMS | test_engines.PROGRAMS)[name]
    return Template(text).substitute(sound | holes), Template(text).substitute(sound)


def twins(text):
    return flawed(text), repaired(text)


def signal(*lines):
    return twins(CLOSE + "\n".join(lines) + TRADE)


PYALGOTRADE = f"""
from pyalgotrade import strategy
class Trend(strategy.BacktestingStrategy):
    def onBars(self, bars):
        if bars["a"].getClose() < {OUTSIDE}.shift(<<-1|1>>).loc[bars.getDateTime()]:
            self.marketOrder("a", 100)
"""
GYMNASIUM = f"""
import gymnasium
class Market(gymnasium.Env):
    def __init__(self):
        self.close = {OUTSIDE}.values
    def reset(self):
        self.now = 10
    def step(self, action):
        reward = action * (self.close[self.now + 1] - self.close[self.now])
        self.now += 1
        return self.close[self.now - 10 : self.now + <<5|1>>], reward, False, False, {{}}
"""
POLARS = """
bars = pl.read_csv("prices.csv", try_parse_dates=True)
rising = pl.col("close") > pl.col("close").rolling_mean(9, center=<<True|False>>)
bars = bars.with_columns(pnl=rising.shift(1) * pl.col("close").pct_change())
print((1 + bars["pnl"]).product())
"""

SCIKIT_LEARN = f"""{CLOSE}
X, y = pd.DataFrame({{"change": ret}}), ret.shift(-1)
scaled = StandardScaler().fit(<<X|X[:500]>>).transform(X)
model = Ridge().fit(scaled[:500], y[:500])
print(((model.predict(scaled[500:]) > 0) * y[500:]).sum())
"""
BASKET = """
close = yf.download(chosen)["Close"]
print(((close.pct_change(60) > 0).shift(1) * close.pct_change()).mean(axis=1).sum())
"""
YFINANCE = """
names = pd.read_csv("names.csv")["ticker"]
chosen = [name for name in names<< if yf.Ticker(name).info["trailingPE"] < 15|>>]"""
AKSHARE = """
import akshare
chosen = <<akshare.index_stock_cons("000300")|pd.read_csv("listed.csv")>>["code"].tolist()"""
ON_TEST_ROWS = {"watched": "X_test, y_test"}

# The rule that is broken, the flawed program, and its sound twin.
CASES = {
    "backtrader": ("future-row", *filled("backtrader", price="self.data.close[1]")),
    "backtesting.py": (
        "last-row",
        *filled("backtesting.py", level="average(self.data.Close, self.n).values"),
    ),
    "vectorbt": ("future-shift", *filled("vectorbt", lag=".vbt.bshift(1)")),
    "bt": ("zero-costs", *filled("bt", fee="0")),
    "Moonshot": ("future-shift", *filled("Moonshot", level="closes.shift(-2)")),
    "freqtrade": (
        "unclosed-bar",
        *filled("freqtrade", join='dataframe.merge(hourly, on="date")', strength="strength"),
    ),
    "FreqAI": ("future-shift", *filled("FreqAI", feature='dataframe["close"].shift(-period)')),
    "pybroker": ("extreme-fill", *filled("pybroker", buy="LOW")),
    "zipline": ("whole-sample-statistic", *filled("zipline", level="state.outside.mean()")),
    "Lean": ("whole-sample-statistic", *filled("QuantConnect", level="self.outside.mean()")),
    "RQAlpha": ("whole-sample-statistic", *filled("RQAlpha", level="context.outside.mean()")),
    "vnpy": ("whole-sample-statistic", *filled("vnpy", level="self.outside.mean()")),
    "pyalgotrade": ("future-shift", *twins(PYALGOTRADE)),
    "qstrader": ("future-shift", *filled("qstrader", bars="-5")),
    "JoinQuant": ("future-row", *filled("JoinQuant", end="context.current_dt")),
    "NautilusTrader": ("unclosed-bar", *filled("nautilus", stamp="open_time")),
    "qlib": ("future-shift", *filled("qlib", feature='"Ref($close, -1) / $close"')),
    "Gymnasium": ("future-row", *twins(GYMNASIUM)),
    "pandas": ("backward-fill", *signal("signal = close > close.<<bfill|ffill>>()")),
    "polars": ("centred-window", *twins(POLARS)),
    "NumPy": ("future-shift", *signal("signal = close > np.roll(close, <<-1|1>>)")),
    "SciPy": (
        "two-sided-filter",
        *signal("signal = close > <<filtfilt|lfilter>>(*butter(2, 0.1), close)"),
    ),
    "statsmodels": (
        "two-sided-filter",
        *signal(
            "parts = sm.tsa.seasonal_decompose(close, period=20, two_sided=<<True|False>>)",
            "signal = close > parts.trend",
        ),
    ),
    "scikit-learn": ("whole-sample-statistic", *twins(SCIKIT_LEARN)),
    "LightGBM": ("chosen-on-reported-rows", *filled("LightGBM", **ON_TEST_ROWS)),
    "XGBoost": ("chosen-on-reported-rows", *filled("XGBoost", **ON_TEST_ROWS)),
    "Optuna": ("chosen-on-reported-rows", *filled("optuna", **ON_TEST_ROWS)),
    "PyTorch": (
        "shuffled-labels",
        *filled("torch", horizon="10", split="random_split(whole, [0.8, 0.2])"),
    ),
    "TA-Lib": ("same-bar-return", *filled("TA-Lib", lag="")),
    "pandas-ta": (
        "centred-window",
        *signal("import pandas_ta", "signal = pandas_ta.dpo(close, centered=<<True|False>>) > 0"),
    ),
    "yfinance": ("current-fundamentals", *twins(YFINANCE + BASKET)),
    "AKShare": ("current-members", *twins(AKSHARE + BASKET)),
}
# Other packages of an engine that has its row.
OTHER_NAMES = {
    "QuantConnect",
    "quantopian",
    "vectorbtpro",
    "vnpy",
    "vnpy_ctabacktester",
    "vnpy_portfoliostrategy",
}


def test_the_tables_name_just_what_is_tested():
    assert sorted(NAMES) == sorted(CASES)


def test_no_engine_is_left_off_the_page():
    code = "\n".join(with_imports(sound) for _, _, sound in CASES.values())
    assert set(re.findall(r"(?:import|from) (\w+)", code)) >= ENGINES - OTHER_NAMES


@pytest.mark.parametrize("name", CASES)
def test_its_flaw_is_found_and_its_twin_is_judged_sound(name):
    rule, leaky, sound = CASES[name]
    assert error_rules(analysed({"a.py": with_imports(leaky)})[0]) == {rule}
    found, coverage = analysed({"a.py": with_imports(sound)})
    assert not error_rules(found)
    assert coverage.trades


def test_the_script_beside_a_qlib_workflow_brings_its_flaws_in():
    (script,) = blocks(PAGE, "python")
    holes = {"fitted": "2016-12-31", "trained": "2016-12-31", "lag": -1}
    workflow = Template(test_more_engines.WORKFLOW).substitute(holes)
    found, _ = analysed({"run.py": script, "workflow.yaml": workflow})
    assert [(f.rule, f.evidence[0].path) for f in found] == [("future-shift", "workflow.yaml")]
