"""Further engines, and PyTorch: their trades are seen, and each flaw is told from its twin."""

from string import Template

import pytest

from tests.analysis.support import (
    CLOSE,
    OUTSIDE,
    TRADE,
    analysed,
    assert_told_apart,
    error_rules,
    with_imports,
)

QLIB_DATA = """
from qlib.utils import init_instance_by_config
label = "Ref($$close, -$horizon) / Ref($$close, -1) - 1"
config = {"feature": (["Mean($$close, 5) / $$close", $feature], ["a", "b"]), "label": [label]}
handler = {"class": "DataHandlerLP", "module_path": "qlib.data.dataset.handler", "kwargs": {
    "data_loader": {"class": "QlibDataLoader", "kwargs": {"config": config}},
    "infer_processors": [{"class": "$scaler", "kwargs": {
        "fit_start_time": "2010-01-01", "fit_end_time": "$fitted"}}]}}
segments = {"train": ("2010-01-01", "$trained"), "valid": ($valid), "test": ($test)}
task = {
    "model": {"class": "LGBModel", "module_path": "qlib.contrib.model.gbdt"},
    "dataset": {"class": "DatasetH", "module_path": "qlib.data.dataset",
                "kwargs": {"handler": handler, "segments": segments}},
}
period = {"start_time": "2018-01-01", "end_time": "2020-12-31",
          "exchange_kwargs": {"open_cost": $fee, "close_cost": $fee}}
"""
QLIB = f"""{QLIB_DATA}
from qlib.workflow.record_temp import PortAnaRecord, SignalRecord
model, dataset = init_instance_by_config(task["model"]), init_instance_by_config(task["dataset"])
model.fit(dataset)
SignalRecord(model, dataset, recorder).generate()
strategy = {{"class": "TopkDropoutStrategy", "kwargs": {{"signal": (model, dataset)}}}}
PortAnaRecord(recorder, {{"strategy": strategy, "backtest": period}}, "day").generate()
"""
QLIB_TASK = f"""{QLIB_DATA}
from qlib.model.trainer import task_train
task["record"] = [{{"class": "PortAnaRecord", "kwargs": {{"config": {{"backtest": period}}}}}}]
task_train(task, experiment_name="trend")
"""
QLIB_HOLES = {
    "horizon": "2",
    "feature": '"Ref($close, 5) / $close"',
    "scaler": "ZScoreNorm",
    "fitted": "2015-12-31",
    "trained": "2015-12-31",
    "valid": '"2016-01-01", "2017-12-31"',
    "test": '"2018-01-01", "2020-12-31"',
    "fee": "0.001",
}
QLIB_SUBCLASS = """
from lightgbm import LGBMRegressor
from qlib.contrib.data.handler import Alpha158
from qlib.contrib.evaluate import backtest_daily
from qlib.contrib.strategy import TopkDropoutStrategy
from qlib.data.dataset import DatasetH
from qlib.data.dataset.processor import Processor
class Calm(Processor):
    def __call__(self, table):
        return table[table["label"].abs() < 0.1]
class Trend(Alpha158):
    def __init__(self, **options):
        super().__init__(learn_processors=[Calm()], **options)
    def get_feature_config(self):
        return [f"Ref($$close, $lag) / $$close" for n in (1, 5)], ["a", "b"]
spans = {"train": ("2010-01-01", "2016-12-31"), "test": ("2018-01-01", "2020-12-31")}
dataset = DatasetH(Trend(instruments="csi300"), spans)
known = dataset.prepare("train", col_set=["feature", "label"], data_key="learn")
model = LGBMRegressor().fit(known["feature"], known["label"])
scores = model.predict(dataset.prepare("test", col_set="feature", data_key="$view"))
backtest_daily("2018-01-01", "2020-12-31", TopkDropoutStrategy(signal=scores, topk=9, n_drop=3))
"""
QLIB_FORMULAS = """
from qlib.data import D
table = D.features(D.instruments("csi300"), ["$formula", "Ref($$close, -1) / $$close - 1"])
table.columns = ["factor", "next"]
print((1 + (table["factor"] > 0) * table["next"]).prod())
"""
JOINQUANT = """
$imports
def initialize(context):
    g.stock = "000001.XSHE"
    set_option("avoid_future_data", $guarded)
    set_order_cost(OrderCost(open_commission=0, close_commission=$fee), type="stock")
    set_slippage(FixedSlippage(0))
    run_daily(trade, time="$time")
def trade(context):
    bars = get_price(g.stock, end_date=$end, count=20, frequency="$frequency")
    if $price > attribute_history(g.stock, 20, "1d", ["close"])["close"].mean():
        order_target_value(g.stock, context.portfolio.total_value)
"""
RQALPHA = f"""
$imports
def init(context):
    context.outside = {OUTSIDE}
def handle_bar(context, bar_dict):
    recent = history_bars("000001.XSHE", 20, "1d", "close")
    if bar_dict["000001.XSHE"].close > $level:
        order_shares("000001.XSHE", 100)
"""
VNPY = f"""
from vnpy_ctastrategy import ArrayManager, CtaTemplate
from vnpy_ctastrategy.backtesting import BacktestingEngine
class Trend(CtaTemplate):
    def on_init(self):
        self.recent, self.outside = ArrayManager(), {OUTSIDE}
    def on_bar(self, bar):
        self.recent.update_bar(bar)
        if bar.close_price < $level:
            self.short(bar.close_price, 1)
engine = BacktestingEngine()
engine.set_parameters(vt_symbol="IF888.CFFEX", rate=0, slippage=$slippage)
engine.add_strategy(Trend, {{}})
engine.run_backtesting()
"""
NAUTILUS = f"""
from nautilus_trader.backtest.engine import BacktestEngine
from nautilus_trader.model import BarType
from nautilus_trader.persistence.wranglers import BarDataWrangler
from nautilus_trader.trading.strategy import Strategy
class Trend(Strategy):
    def on_start(self):
        self.outside = {OUTSIDE}
    def on_bar(self, bar):
        if bar.close > $level:
            self.submit_order(self.order_factory.market(bar.bar_type.instrument_id))
engine = BacktestEngine()
for length in ($lengths):
    table = pd.read_csv(f"{{length}}.csv").set_index("$stamp")
    kind = BarType.from_str(f"ETH.BINANCE-{{length}}-LAST-EXTERNAL")
    engine.add_data(BarDataWrangler(kind, instrument).process(table$delay))
engine.add_strategy(Trend())
engine.run()
"""
FREQAI = """
from freqtrade.strategy import IStrategy
class Learner(IStrategy):
    def feature_engineering_expand_all(self, dataframe, period, metadata, **kwargs):
        dataframe["%-change"] = $feature
        return dataframe
    def set_freqai_targets(self, dataframe, metadata, **kwargs):
        dataframe["&-gain"] = dataframe["close"].shift(-20) / dataframe["close"] - 1
        return dataframe
    def populate_indicators(self, dataframe, metadata):
        dataframe = self.freqai.start(dataframe, metadata, self)
        return dataframe
    def populate_entry_trend(self, df, metadata):
        df.loc[df["&-gain"] > $level, ["enter_long", "enter_tag"]] = (1, "long")
        return df
"""
BT = f"""
import bt
class Strongest(bt.Algo):
    def __init__(self, outside):
        self.outside = outside
    def __call__(self, target):
        strength = $strength
        target.temp["weights"] = (strength > 0) / 10
        return True
algos = [Strongest({OUTSIDE}.pct_change()), bt.algos.Rebalance()]
bt.run(bt.Backtest(bt.Strategy("strong", algos), bt.get("spy,agg")))
"""
QSTRADER = f"""
from qstrader.alpha_model.alpha_model import AlphaModel
class Trend(AlphaModel):
    def __call__(self, dt):
        return {{"SPY": float({OUTSIDE}.diff($bars).loc[dt] > 0)}}
"""
MOONSHOT = """
from moonshot import Moonshot
class Trend(Moonshot):
    def prices_to_signals(self, prices):
        closes = prices.loc["Close"]
        return (closes > $level).astype(int)
    def target_weights_to_positions(self, weights, prices):
        return weights.shift()
"""
TORCH_DATA = """
import torch
from torch.utils.data import DataLoader, Dataset, Subset, TensorDataset, random_split
close = pd.read_csv("prices.csv", index_col="date", parse_dates=True)["close"]
raw = torch.tensor(pd.DataFrame({"fast": close.pct_change(5), "slow": $feature}).values)
y = torch.as_tensor(close.pct_change($horizon).shift(-$horizon).values)
cut = int(len(raw) * 0.7)
x = $scaled
class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(2, 1)
    def forward(self, batch):
        return self.layer(batch - batch.mean(dim=1, keepdim=True))
class Windows(Dataset):
    def __init__(self, inputs, targets):
        self.inputs, self.targets = inputs, targets
    def __len__(self):
        return len(self.inputs) - 20
    def __getitem__(self, i):
        return self.inputs[i : i + 20], self.targets[i + 19]
net, criterion = $net, torch.nn.MSELoss()
"""
TORCH = f"""{TORCH_DATA}
whole = TensorDataset(x, y)
known, held_out = $split
for epoch in range(10):
    for inputs, targets in DataLoader(known, batch_size=32, shuffle=True):
        loss = criterion(net(inputs.to("cpu")).squeeze(), targets)
        loss.backward()
for inputs, targets in DataLoader(held_out, batch_size=10_000):
    print((torch.sign(net(inputs).squeeze()) * targets).sum())
"""
PROGRAMS = {
    "qlib": (QLIB, QLIB_HOLES),
    "qlib task": (QLIB_TASK, QLIB_HOLES),
    "qlib subclass": (QLIB_SUBCLASS, {"lag": "{n}", "view": "infer"}),
    "qlib formulas": (QLIB_FORMULAS, {"formula": "Delta($close, 5)"}),
    "JoinQuant": (
        JOINQUANT,
        {
            "imports": "from jqdata import *",
            "guarded": "False",
            "fee": "0.0003",
            "time": "09:30",
            "end": "context.previous_date",
            "frequency": "daily",
            "price": 'bars["close"][-1]',
        },
    ),
    "RQAlpha": (RQALPHA, {"imports": "from rqalpha.apis import *", "level": "recent.mean()"}),
    "vnpy": (VNPY, {"level": "self.recent.sma(20)", "slippage": "0.2"}),
    "nautilus": (
        NAUTILUS,
        {
            "level": "bar.open",
            "lengths": '"1-MINUTE", "1-HOUR"',
            "stamp": "close_time",
            "delay": "",
        },
    ),
    "bt": (BT, {"strength": "target.universe.pct_change().mean()"}),
    "qstrader": (QSTRADER, {"bars": "5"}),
    "Moonshot": (MOONSHOT, {"level": "closes.rolling(20).mean()"}),
    "FreqAI": (FREQAI, {"feature": 'dataframe["close"].pct_change(period)', "level": "0.01"}),
    "torch": (
        TORCH,
        {
            "feature": "close.pct_change(60)",
            "horizon": "1",
            "scaled": "(raw - raw[:cut].mean(dim=0)) / torch.std(raw[:cut], dim=0)",
            "net": 'Net().to("cpu")',
            "split": "TensorDataset(x[:cut], y[:cut]), TensorDataset(x[cut:], y[cut:])",
        },
    ),
}
TODAY = {"end": "context.current_dt"}
QLIB_CASES = [
    ({}, None),
    ({"feature": '"Ref(Ref($close, -1), 1)"'}, None),
    ({"feature": '"Ref($close, %d)" % window'}, None),
    ({"feature": '"Ref($close, -"'}, None),
    ({"feature": '"Ref($close, -1) / $close"'}, "future-shift"),
    ({"feature": '"Mean(Ref($volume, -3), 5)"'}, "future-shift"),
    ({"feature": 'f"If($open > 0, Delta($close, -{window}), 0)"'}, "future-shift"),
    ({"fitted": "2017-12-31"}, None),
    ({"fitted": "2020-12-31", "scaler": "CSZScoreNorm"}, None),
    ({"fitted": "2020-12-31"}, "whole-sample-statistic"),
    ({"fitted": "2019-06-30", "scaler": "RobustZScoreNorm"}, "whole-sample-statistic"),
    ({"trained": "2019-06-30"}, "in-sample-model"),
    ({"trained": "2020-12-31"}, "in-sample-model"),
    ({"valid": '"2018-01-01", "2020-12-31"'}, "chosen-on-reported-rows"),
    ({"trained": "2017-12-31"}, None),
    ({"trained": "2017-12-31", "horizon": "21"}, "missing-gap"),
    ({"fee": "0"}, "zero-costs"),
]
# What fills the holes in place of the sound program's, and the rule that it breaks.
CASES = [
    *[(name, *case) for name in ("qlib", "qlib task") for case in QLIB_CASES],
    *[(name, {}, None) for name in list(PROGRAMS)[2:]],
    ("qlib subclass", {"lag": "-{n}"}, "future-shift"),
    ("qlib subclass", {"view": "learn"}, "future-shift"),
    ("qlib formulas", {"formula": "Ref($close, -2) - $close"}, "future-shift"),
    ("JoinQuant", {"imports": ""}, None),
    ("JoinQuant", TODAY, "future-row"),
    ("JoinQuant", TODAY | {"imports": "", "time": "every_bar"}, "future-row"),
    ("JoinQuant", {"end": 'context.current_dt.strftime("%Y-%m-%d")'}, "future-row"),
    ("JoinQuant", {"end": "context.current_dt.date()"}, "future-row"),
    ("JoinQuant", TODAY | {"price": "bars.close.mean()"}, "future-row"),
    ("JoinQuant", {"end": "context.current_dt - pd.Timedelta(days=1)"}, None),
    ("JoinQuant", TODAY | {"price": 'bars["close"].iloc[-2]'}, None),
    ("JoinQuant", TODAY | {"price": 'bars["close"][:-1].mean()'}, None),
    ("JoinQuant", TODAY | {"price": 'bars["open"][-1]'}, None),
    ("JoinQuant", TODAY | {"time": "after_close"}, None),
    ("JoinQuant", TODAY | {"frequency": "1m"}, None),
    ("JoinQuant", TODAY | {"guarded": "True"}, None),
    ("JoinQuant", {"fee": "0"}, "zero-costs"),
    ("RQAlpha", {"imports": ""}, None),
    ("RQAlpha", {"level": "context.outside.loc[: context.now].mean()"}, None),
    ("RQAlpha", {"level": "context.outside.mean()", "imports": ""}, "whole-sample-statistic"),
    ("RQAlpha", {"level": "context.outside.shift(-1).loc[context.now]"}, "future-shift"),
    ("vnpy", {"level": "self.recent.close.mean() + self.recent.high[-1]"}, None),
    ("vnpy", {"level": "self.outside.loc[: bar.datetime].mean()"}, None),
    ("vnpy", {"level": "self.outside.mean()"}, "whole-sample-statistic"),
    ("vnpy", {"level": "self.outside.shift(-1).loc[bar.datetime]"}, "future-shift"),
    ("vnpy", {"slippage": "0"}, "zero-costs"),
    ("nautilus", {"level": "self.outside.loc[pd.Timestamp(bar.ts_event)]"}, None),
    ("nautilus", {"level": "self.outside.shift(-1)[pd.Timestamp(bar.ts_event)]"}, "future-shift"),
    ("nautilus", {"stamp": "open_time"}, "unclosed-bar"),
    ("nautilus", {"stamp": "open_time", "delay": ", ts_init_delta=nanoseconds"}, None),
    ("nautilus", {"stamp": "open_time", "lengths": '"1-HOUR",'}, None),
    ("bt", {"strength": "self.outside.loc[: target.now].mean()"}, None),
    ("bt", {"strength": "self.outside.shift(-1).loc[target.now]"}, "future-shift"),
    ("qstrader", {"bars": "-5"}, "future-shift"),
    ("Moonshot", {"level": "closes.shift(-2)"}, "future-shift"),
    ("Moonshot", {"level": "closes.mean()"}, "whole-sample-statistic"),
    ("FreqAI", {"feature": 'dataframe["close"].shift(-period)'}, "future-shift"),
    ("FreqAI", {"level": 'df["close"].pct_change().shift(-1)'}, "future-shift"),
    ("FreqAI", {"level": 'df["&-gain"].quantile(0.9)'}, "whole-sample-statistic"),
    ("torch", {"net": "torch.nn.Sequential(torch.nn.Linear(2, 1))"}, None),
    ("torch", {"scaled": "raw / raw.std(dim=1, keepdim=True)"}, None),
    ("torch", {"scaled": "(raw - raw.mean(0)).clamp(-3, 3)"}, "whole-sample-statistic"),
    ("torch", {"scaled": "raw / torch.std(raw, dim=0)"}, "whole-sample-statistic"),
    ("torch", {"feature": "close.pct_change().shift(-1)"}, "future-shift"),
    ("torch", {"split": "whole, TensorDataset(x[cut:], y[cut:])"}, "in-sample-model"),
    ("torch", {"split": "Subset(whole, range(cut)), Subset(whole, range(cut, len(x)))"}, None),
    ("torch", {"split": "Windows(x[:cut], y[:cut]), Windows(x[cut:], y[cut:])"}, None),
    ("torch", {"split": "Windows(x, y), Windows(x[cut:], y[cut:])"}, "in-sample-model"),
    ("torch", {"horizon": "10"}, "missing-gap"),
    ("torch", {"horizon": "10", "split": "random_split(whole, [0.8, 0.2])"}, "shuffled-labels"),
    ("torch", {"horizon": "10", "split": "random_split(Windows(x, y), [a, b])"}, "shuffled-labels"),
]


def shown(value):
    return "; ".join(value.values()) if isinstance(value, dict) else str(value)


@pytest.mark.parametrize(("name", "holes", "rule"), CASES, ids=shown)
def test_trades_are_seen_and_only_a_flaw_is_an_error(name, holes, rule):
    text, sound = PROGRAMS[name]
    assert holes.keys() <= sound.keys()
    found, coverage = analysed({"a.py": with_imports(Template(text).substitute(sound | holes))})
    assert error_rules(found) == ({rule} if rule else set())
    assert coverage.trades
    assert not any(finding.lead for finding in found)


WORKFLOW = """\
handler: &handler
    fit_start_time: 2010-01-01
    fit_end_time: $fitted
    infer_processors: [{class: RobustZScoreNorm}]
    data_loader:
        class: QlibDataLoader
        kwargs:
            config:
                feature:
                    - ["Ref($$close, $lag) / $$close"]
                    - [change]
                label: [["Ref($$close, -2) / Ref($$close, -1) - 1"], [next]]
task:
    model: {class: LGBModel, module_path: qlib.contrib.model.gbdt}
    dataset:
        class: DatasetH
        kwargs:
            handler: {class: DataHandlerLP, kwargs: *handler}
            segments:
                train: [2010-01-01, $trained]
                test: [2018-01-01, 2020-12-31]
    record: [{class: PortAnaRecord, kwargs: {config: {}}}]
"""
RUNS_A_WORKFLOW = """\
import yaml
from qlib.model.trainer import task_train
task_train(yaml.safe_load(open("workflow.yaml"))["task"], experiment_name="trend")
"""


@pytest.mark.parametrize(
    ("holes", "lines"),
    [
        ({}, []),
        ({"fitted": "2020-12-31"}, [3]),
        ({"lag": -1}, [10]),
        ({"trained": "2020-12-31"}, [20]),
    ],
)
def test_a_flaw_in_a_workflow_file_is_cited_there(holes, lines):
    sound = {"fitted": "2016-12-31", "trained": "2016-12-31", "lag": 1}
    workflow = Template(WORKFLOW).substitute(sound | holes)
    found, coverage = analysed({"run.py": RUNS_A_WORKFLOW, "workflow.yaml": workflow})
    origins = [(f.severity, f.evidence[0].path, f.evidence[0].line) for f in found]
    assert origins == [("error", "workflow.yaml", line) for line in lines]
    assert coverage.trades


def test_an_entry_filed_under_a_date_belongs_to_that_date():
    loop = """
days = {}
for before, day in zip(close.index[:-20], close.index[20:]):
    days[<<before|day>>] = 1.0 if close[day] > close[before] else 0.0
signal = pd.Series(days)"""
    assert_told_apart("future-row", CLOSE + loop + TRADE)


def test_todays_names_do_not_screen_the_past():
    twins = """
    import tushare
    listed = pd.concat([tushare.pro_api().stock_basic(list_status=s) for s in ("L", "D")])
    codes = listed[~listed["<<name|ts_code>>"].str.contains("ST")]["ts_code"]
    close = pd.read_csv("closes.csv", index_col="date", parse_dates=True)[codes]
    print(((close.pct_change(60) > 0).shift(1) * close.pct_change()).mean(axis=1).sum())
    """
    assert_told_apart("current-fundamentals", twins)
