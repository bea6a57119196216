"""An engine's orders are trades, whichever hook or imported strategy places them."""

import pytest

from tests.analysis.support import (
    OUTSIDE,
    analysed,
    error_rules,
    flawed,
    repaired,
    with_imports,
)

LEVEL = f"{OUTSIDE}.shift(<<-1|1>>)"
# A strategy, and the script that imports and runs it.
IMPORTED = {
    "backtrader": (
        """
        import backtrader as bt
        class Trend(bt.Strategy):
            def next(self):
                if self.data.close[<<1|0>>] > self.data.close[-1]:
                    self.buy()
        """,
        "import backtrader as bt\nbt.Cerebro().addstrategy(Trend)",
    ),
    "backtesting.py": (
        """
        from backtesting import Strategy
        class Trend(Strategy):
            def next(self):
                if self.data.Close[-1] < self.data.level[-1]:
                    self.buy()
        """,
        "from backtesting import Backtest\nbars = pd.read_csv('spy.csv')\n"
        "bars['level'] = bars['Close'].shift(<<-1|1>>)\nBacktest(bars, Trend).run()",
    ),
    "vnpy": (
        f"""
        from vnpy_ctastrategy import CtaTemplate
        class Trend(CtaTemplate):
            def on_bar(self, bar):
                if bar.close_price < {LEVEL}.loc[bar.datetime]:
                    self.buy(bar.close_price, 1)
        """,
        "from vnpy_ctastrategy.backtesting import BacktestingEngine\n"
        "BacktestingEngine().add_strategy(Trend, {})",
    ),
    "nautilus": (
        f"""
        from nautilus_trader.trading.strategy import Strategy
        class Trend(Strategy):
            def on_bar(self, bar):
                if bar.close < {LEVEL}.loc[bar.ts_event]:
                    self.submit_order(self.order_factory.market())
        """,
        "from nautilus_trader.backtest.engine import BacktestEngine\n"
        "BacktestEngine().add_strategy(Trend())",
    ),
    "RQAlpha": (
        f"""
        from rqalpha.apis import *
        def Trend(context, bars):
            if bars["a"].close < {LEVEL}.loc[context.now]:
                order_shares("a", 100)
        """,
        "from rqalpha import run_func\ndef init(context):\n    pass\n"
        "run_func(init=init, handle_bar=Trend)",
    ),
    "zipline": (
        f"""
        from zipline.api import get_datetime, order
        def Trend(context, data):
            if data.current("a", "price") < {LEVEL}.loc[get_datetime()]:
                order("a", 100)
        """,
        "from zipline import run_algorithm\nrun_algorithm(handle_data=Trend)",
    ),
}


@pytest.mark.parametrize("name", IMPORTED)
@pytest.mark.parametrize("twin", [flawed, repaired])
def test_a_script_is_judged_by_the_strategy_that_it_imports(name, twin):
    strategy, script = map(twin, IMPORTED[name])
    files = {"run.py": f"from trend import Trend\n{script}\n", "trend.py": strategy}
    found, coverage = analysed({path: with_imports(text) for path, text in files.items()})
    assert bool(error_rules(found)) is (twin is flawed)
    assert "trend.py" in {trade.path for trade in coverage.trades}


HOOKS = {
    "signal_add": """
        import backtrader as bt
        class Trend(bt.SignalStrategy):
            def __init__(self):
                self.signal_add(bt.SIGNAL_LONG, self.data.close > self.data.close(<<1|-1>>))
        """,
    "next_open": """
        import backtrader as bt
        class Trend(bt.Strategy):
            def next_open(self):
                if self.data.close[<<0|-1>>] > self.data.open[0]:
                    self.buy()
        """,
    "set_signal": """
        from backtesting.lib import SignalStrategy
        class Trend(SignalStrategy):
            def init(self):
                self.set_signal(self.data.Close.s.diff(<<-1|1>>) > 0)
        """,
    "from_order_func": f"""
        close = {OUTSIDE}
        def decide(c, prices):
            if prices[c.i<< + 1|>>] > prices[c.i - 1]:
                return vbt.portfolio.nb.order_nb(1.0)
        print(vbt.Portfolio.from_order_func(close, decide, close.values).total_return())
        """,
    "custom_exit": """
        from freqtrade.strategy import IStrategy
        class Trend(IStrategy):
            def populate_indicators(self, dataframe, metadata):
                self.kept = dataframe
                return dataframe
            def custom_exit(self, pair, trade, current_time, current_rate, **kwargs):
                candles = <<self.kept|self.dp.get_pair_dataframe(pair, "1h")>>
                return candles["close"].iloc[-1] < candles["open"].iloc[-1]
        """,
}


@pytest.mark.parametrize("name", HOOKS)
@pytest.mark.parametrize("twin", [flawed, repaired])
def test_each_way_of_ordering_is_a_trade(name, twin):
    found, coverage = analysed({"a.py": with_imports(twin(HOOKS[name]))})
    assert bool(error_rules(found)) is (twin is flawed)
    assert coverage.trades
