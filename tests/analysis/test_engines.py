"""Each engine by its own conventions: one program, with a sound and a flawed way to fill a hole."""

from string import Template

import pytest

from pytest_backtest_audit.findings import Flaw, Severity
from tests.analysis.support import analysed, errors, findings, with_imports

AHEAD, WHOLE, FILLS = Flaw.LOOKAHEAD_BIAS, Flaw.FULL_SAMPLE_LEAKAGE, Flaw.UNREALISTIC_FILLS_COSTS
SNOOPED = Flaw.DATA_SNOOPING

BACKTRADER = """
import backtrader as bt
class Trend(bt.Strategy):
    params = (("period", 30),)
    def __init__(self):
        self.level = $level
    def next(self):
        if not self.position and $price > self.level[0]:
            self.buy()
cerebro = bt.Cerebro()
cerebro.adddata(bt.feeds.PandasData(dataname=pd.read_csv("prices.csv")))
cerebro.addstrategy(Trend)
cerebro.broker.setcommission(commission=$fee)
$switch
cerebro.run()
print(cerebro.broker.getvalue())
"""
BACKTESTING_PY = """
from backtesting import Backtest, Strategy
def average(values, n):
    return pd.Series(values).$window
class Trend(Strategy):
    n = 30
    def init(self):
        self.level = $level
        self.drawn = self.I(lambda: self.data.Close.s.shift(-5))
    def next(self):
        if self.data.Close[-1] > $read:
            self.buy()
test = Backtest(pd.read_csv("prices.csv"), Trend, $options)
print(test.$run)
"""
VECTORBT = """
bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
close = bars["close"]
entries = (close > $level)$lag
portfolio = vbt.Portfolio.from_signals(close, entries, ~entries, $options)
print(portfolio.total_return())
"""
FREQTRADE = """
import talib.abstract as ta
from freqtrade.strategy import IStrategy, merge_informative_pair
class Trend(IStrategy):
    timeframe = "5m"
    def populate_indicators(self, dataframe, metadata):
        hourly = self.dp.get_pair_dataframe(pair=metadata["pair"], timeframe="1h")
        hourly["strength"] = ta.RSI(hourly)
        dataframe = $join
        dataframe["level"] = $level
        return dataframe
    def populate_entry_trend(self, dataframe, metadata):
        rising = (dataframe["close"] > dataframe["level"]) & (dataframe["$strength"] > 50)
        dataframe.loc[rising, "enter_long"] = 1
        return dataframe
    def populate_exit_trend(self, dataframe, metadata):
        dataframe.loc[dataframe["close"] < $exit, "exit_long"] = 1
        return dataframe
    def custom_exit(self, pair, trade, current_time, current_rate, current_profit, **kwargs):
        candles, _ = self.dp.get_analyzed_dataframe(pair, self.timeframe)
        if candles.iloc[-1]["close"] < candles["close"].mean():
            return "weak"
"""
ZIPLINE = """
from zipline.api import get_datetime, order_target_percent, set_commission, set_slippage, symbol
from zipline.finance import commission, slippage
def initialize(state):
    state.asset = symbol("SPY")
    state.outside = pd.read_csv("spy.csv", index_col="date", parse_dates=True)["close"]
    set_commission(commission.PerShare(cost=0))
    set_slippage(slippage.$slippage)
def handle_data(state, data):
    recent = data.history(state.asset, "price", 50, "1d")
    if data.current(state.asset, "price") > $level:
        order_target_percent(state.asset, 1.0)
def analyze(state, results):
    print(results.returns.mean() / results.returns.std())
"""
BT = """
import bt
prices = pd.read_csv("closes.csv", index_col="date", parse_dates=True)
chosen = (prices > $level)$lag
algos = [bt.algos.SelectWhere(chosen), bt.algos.WeighEqually(), bt.algos.Rebalance()]
test = bt.Backtest(bt.Strategy("trend", algos), prices, commissions=lambda size, price: $fee)
bt.run(test).display()
"""
PYBROKER = """
import pybroker
from pybroker import FeeMode, PriceType, Strategy, StrategyConfig, YFinance
level = pybroker.indicator("level", lambda bars: pd.Series(bars.close).$window)
def trade(ctx):
    if ctx.close[-1] > ctx.indicator("level")[-1] and ctx.close[-1] > ctx.close.mean():
        ctx.buy_shares = 100
        ctx.buy_fill_price = PriceType.$buy
    elif ctx.long_pos():
        ctx.sell_shares = 100
        ctx.sell_fill_price = PriceType.$sell
config = StrategyConfig(fee_mode=FeeMode.PER_ORDER, fee_amount=$fee)
strategy = Strategy(YFinance(), "2015-01-01", "2023-01-01", config)
strategy.add_execution(trade, ["SPY"], indicators=level)
print(strategy.backtest().metrics)
"""
QUANTCONNECT = """
from AlgorithmImports import *
class Trend(QCAlgorithm):
    def initialize(self):
        equity = self.add_equity("SPY", Resolution.DAILY)
        $costs
        self.spy, self.window = equity.symbol, RollingWindow[float](5)
        self.outside = pd.read_csv("spy.csv", index_col="date", parse_dates=True)["close"]
    def on_data(self, data):
        self.window.add(data[self.spy].close)
        recent = self.history(self.spy, 50, Resolution.DAILY)["close"]
        if self.window[0] > self.window[1] and self.window[0] > $level:
            self.set_holdings(self.spy, 1)
"""
TALIB = """
import talib
bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
close = bars["close"]
line, trigger, _ = talib.MACD($source)
signal = (line > trigger) & (talib.RSI(close, timeperiod=14) < $threshold)
pnl = signal$lag * close.pct_change()
"""
LEARNING = """
import lightgbm as lgb, optuna, xgboost as xgb
bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
X = pd.DataFrame({"fast": bars["close"].pct_change(5), "slow": $feature})
y = bars["close"].pct_change().shift(-1)
a, b = int(len(X) * 0.6), int(len(X) * 0.8)
X_fit, y_fit, X_check, y_check, X_test, y_test = X[:a], y[:a], X[a:b], y[a:b], X[b:], y[b:]
"""
LIGHTGBM = f"""{LEARNING}
model = lgb.LGBMRegressor(n_estimators=500)
model.fit($fitted, eval_set=[($watched)], callbacks=[lgb.early_stopping(20)])
print(((model.predict(X_test) > 0) * y_test).sum())
"""
XGBOOST = f"""{LEARNING}
watched = [(xgb.DMatrix($watched), "watched")]
model = xgb.train({{}}, xgb.DMatrix($fitted), 500, evals=watched, early_stopping_rounds=20)
print(((model.predict(xgb.DMatrix(X_test)) > 0) * y_test).sum())
"""
OPTUNA = f"""{LEARNING}
def objective(trial):
    model = xgb.XGBRegressor(max_depth=trial.suggest_int("max_depth", 2, 8))
    return model.fit(X_fit, y_fit).score($watched)
study = optuna.create_study(direction="maximize")
study.optimize(objective, n_trials=50)
model = xgb.XGBRegressor(**study.best_params).fit($fitted)
print(((model.predict(X_test) > 0) * y_test).sum())
"""
HONEST_SPLIT = {
    "feature": 'bars["close"].pct_change(60)',
    "fitted": "X_fit, y_fit",
    "watched": "X_check, y_check",
}

# Each program, with what fills its holes when it is sound.
PROGRAMS = {
    "backtrader": (
        BACKTRADER,
        {
            "level": "bt.ind.SMA(period=self.p.period)",
            "price": "self.data.close[0]",
            "fee": "0.001",
            "switch": "",
        },
    ),
    "backtesting.py": (
        BACKTESTING_PY,
        {
            "window": "rolling(n).mean()",
            "level": "self.I(average, self.data.Close, self.n)",
            "read": "self.level[-1]",
            "options": "commission=0.001",
            "run": "run()",
        },
    ),
    "vectorbt": (
        VECTORBT,
        {"level": "vbt.MA.run(close, 30).ma", "lag": ".vbt.fshift(1)", "options": "fees=0.001"},
    ),
    "freqtrade": (
        FREQTRADE,
        {
            "join": 'merge_informative_pair(dataframe, hourly, self.timeframe, "1h", ffill=True)',
            "strength": "strength_1h",
            "level": "ta.EMA(dataframe, timeperiod=30)",
            "exit": 'dataframe["level"].shift(1)',
        },
    ),
    "zipline": (ZIPLINE, {"slippage": "VolumeShareSlippage()", "level": "recent.mean()"}),
    "bt": (BT, {"level": "prices.rolling(50).mean()", "lag": ".shift(1)", "fee": "1.0"}),
    "pybroker": (
        PYBROKER,
        {"window": "rolling(30).mean()", "buy": "OPEN", "sell": "OPEN", "fee": "1"},
    ),
    "QuantConnect": (QUANTCONNECT, {"costs": "", "level": "recent.mean()"}),
    "TA-Lib": (TALIB, {"source": "close", "threshold": "70", "lag": ".shift(1)"}),
    "LightGBM": (LIGHTGBM, HONEST_SPLIT),
    "XGBoost": (XGBOOST, HONEST_SPLIT),
    "optuna": (OPTUNA, HONEST_SPLIT),
}

SOUND = [
    *[(name, {}) for name in PROGRAMS],
    ("backtrader", {"price": "self.data.close[-1]"}),
    ("backtrader", {"price": "max(self.data.high.get(size=20))"}),
    ("backtrader", {"level": "self.data.close(-1)"}),
    ("backtrader", {"switch": "cerebro.broker.set_coc(False)"}),
    ("backtrader", {"fee": "0", "switch": "cerebro.broker.set_slippage_perc(0.001)"}),
    ("backtesting.py", {"read": "self.data.Close[-2]"}),
    ("backtesting.py", {"read": "self.data.Close.mean()"}),
    ("backtesting.py", {"options": "commission=0, spread=0.001"}),
    ("vectorbt", {"options": 'price=bars["open"], fees=0.001'}),
    ("vectorbt", {"lag": "", "options": 'price=bars["open"].shift(-1), fees=0.001'}),
    ("vectorbt", {"options": "fees=0, slippage=0.001"}),
    ("freqtrade", {"level": 'dataframe["close"].expanding().mean()'}),
    ("zipline", {"level": "recent.iloc[-1]"}),
    ("zipline", {"level": "state.outside.loc[: get_datetime()].mean()"}),
    ("pybroker", {"buy": "HIGH", "sell": "LOW"}),
    ("QuantConnect", {"costs": "equity.set_fee_model(ConstantFeeModel(1))"}),
    ("QuantConnect", {"level": "recent.iloc[-1]"}),
    ("QuantConnect", {"level": "self.outside.loc[: self.time].mean()"}),
    ("TA-Lib", {"source": "close.values"}),
    ("optuna", {"fitted": "X[:b], y[:b]"}),
]

FLAWED = [
    ("backtrader", {"price": "self.data.close[1]"}, AHEAD),
    ("backtrader", {"price": "max(self.data.high.get(ago=5, size=5))"}, AHEAD),
    ("backtrader", {"level": "self.data.close(1)"}, AHEAD),
    ("backtrader", {"switch": "cerebro.broker.set_coc(True)"}, FILLS),
    ("backtrader", {"fee": "0"}, FILLS),
    ("backtesting.py", {"window": "rolling(n, center=True).mean()"}, AHEAD),
    ("backtesting.py", {"read": "self.drawn[-1]"}, AHEAD),
    ("backtesting.py", {"level": "average(self.data.Close, self.n).values"}, AHEAD),
    ("backtesting.py", {"level": "self.data.Close.mean()", "read": "self.level"}, WHOLE),
    ("backtesting.py", {"options": "commission=0.001, trade_on_close=True"}, FILLS),
    ("backtesting.py", {"options": "commission=0"}, FILLS),
    ("backtesting.py", {"run": "optimize(n=range(10, 90, 5))"}, SNOOPED),
    ("vectorbt", {"lag": ".vbt.bshift(1)"}, AHEAD),
    ("vectorbt", {"level": "vbt.FMEAN.run(close, 30).fmean"}, AHEAD),
    ("vectorbt", {"lag": "", "options": 'price=bars["open"], fees=0.001'}, AHEAD),
    ("vectorbt", {"options": "fees=0, slippage=0"}, FILLS),
    ("freqtrade", {"level": 'dataframe["close"].shift(-1)'}, AHEAD),
    ("freqtrade", {"level": 'dataframe["close"].iloc[-1]'}, AHEAD),
    ("freqtrade", {"exit": 'dataframe["low"].shift(-3)'}, AHEAD),
    ("freqtrade", {"level": 'dataframe["close"].mean()'}, WHOLE),
    ("freqtrade", {"join": 'dataframe.merge(hourly, on="date")', "strength": "strength"}, AHEAD),
    ("zipline", {"level": "state.outside.shift(-1).loc[get_datetime()]"}, AHEAD),
    ("zipline", {"level": "state.outside.mean()"}, WHOLE),
    ("zipline", {"slippage": "NoSlippage()"}, FILLS),
    ("bt", {"lag": ".shift(-1)"}, AHEAD),
    ("bt", {"level": "prices.mean()"}, WHOLE),
    ("bt", {"fee": "0"}, FILLS),
    ("pybroker", {"window": "shift(-1)"}, AHEAD),
    ("pybroker", {"buy": "LOW"}, FILLS),
    ("pybroker", {"sell": "HIGH"}, FILLS),
    ("pybroker", {"fee": "0"}, FILLS),
    ("QuantConnect", {"level": "self.outside.shift(-1).loc[self.time]"}, AHEAD),
    ("QuantConnect", {"level": "self.outside.mean()"}, WHOLE),
    ("QuantConnect", {"costs": "equity.set_fee_model(ConstantFeeModel(0))"}, FILLS),
    ("TA-Lib", {"lag": ""}, AHEAD),
    ("TA-Lib", {"source": "close.shift(-1)"}, AHEAD),
    ("TA-Lib", {"threshold": "talib.RSI(close).quantile(0.9)"}, WHOLE),
    *[
        (name, holes, flaw)
        for name in ("LightGBM", "XGBoost", "optuna")
        for holes, flaw in [
            ({"watched": "X_test, y_test"}, SNOOPED),
            ({"fitted": "X, y"}, WHOLE),
            ({"feature": 'bars["close"].pct_change(5).shift(-2)'}, AHEAD),
        ]
    ],
]


def program(name, holes):
    text, sound = PROGRAMS[name]
    assert holes.keys() <= sound.keys()
    return Template(text).substitute(sound | holes)


def shown(value):
    return "; ".join(value.values()) if isinstance(value, dict) else str(value)


@pytest.mark.parametrize(("name", "holes"), SOUND, ids=shown)
def test_a_sound_use_passes(name, holes):
    assert errors(program(name, holes)) == set()


@pytest.mark.parametrize("name", PROGRAMS)
def test_its_trades_are_counted(name):
    assert analysed({"backtest.py": with_imports(program(name, {}))})[1].trades


@pytest.mark.parametrize(("name", "holes", "flaw"), FLAWED, ids=shown)
def test_a_flawed_use_fails_with_its_class(name, holes, flaw):
    found = findings(program(name, holes))
    assert {finding.flaw for finding in found if finding.severity is Severity.ERROR} == {flaw}


@pytest.mark.parametrize("name", ["vectorbt", "bt"])
def test_a_default_fill_on_the_signals_bar_is_a_warning(name):
    found = findings(program(name, {"lag": ""}))
    assert [(f.rule, f.severity) for f in found] == [("engine-same-bar-fill", Severity.WARNING)]


@pytest.mark.parametrize("name", ["freqtrade", "zipline", "QuantConnect"])
def test_an_engine_that_charges_by_default_needs_no_cost_code(name):
    lines = program(name, {}).splitlines()
    code = "\n".join(line for line in lines if not line.lstrip().startswith("set_"))
    assert findings(code) == []
