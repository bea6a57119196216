"""The overlap and split laws in many spellings. Each case is a flaw and its nearest repair."""

import pytest

from tests.analysis.support import BARS, CLOSE, TRADE, assert_told_apart

NET_SHARPE = (
    CLOSE
    + """
side = (close > close.shift(20)).astype(int).shift(1)
def sharpe(fee, lag=0):
    pnl = side.shift(lag) * ret - side.diff().abs() * fee
    return pnl.mean() / pnl.std()
"""
)

TWINS = {
    "buckets of ranks, by date or not": (
        "whole-sample-statistic",
        """
rows = pd.read_csv("panel.csv", parse_dates=["date"])
def fifths(values):
    return pd.qcut(values.rank(method="first"), 5, labels=False)
rows["fifth"] = rows.groupby(<<"ticker"|"date">>)["value"].transform(fifths)
held = (rows["fifth"] == 4).groupby(rows["ticker"]).shift(1)
print((1 + held * rows["ret"]).prod())
""",
    ),
    "a lag that is picked year by year": (
        "chosen-on-reported-rows",
        CLOSE
        + """
results = pd.DataFrame({n: (close > close.shift(n)).shift(1) * ret for n in range(9, 99, 9)})
years, parts = results.index.year, []
for year in range(2010, 2020):
    best = results[years == year<<| - 1>>].mean().idxmax()
    parts.append(results[years == year][best])
print(pd.concat(parts).sum())
""",
    ),
    "the hours that paid": (
        "chosen-on-reported-rows",
        CLOSE
        + """
pnl = (close > close.shift(9)).shift(1) * ret
known = pnl<<|.loc[:"2018"]>>
by_hour = known.groupby(known.index.hour).mean()
pnl = pnl.loc["2019":]
print(pnl[pnl.index.hour.isin(by_hour[by_hour > 0].index)].sum())
""",
    ),
    "a level of significance that is divided by hand": (
        "significance-filter",
        CLOSE
        + """
kept = []
for lag in range(1, 41):
    if ttest_1samp((close > close.shift(lag)).shift(1) * ret, 0).pvalue < 0.05<<| / 40>>:
        kept.append(lag)
""",
    ),
    "a window whose length depends on the year": (
        "dated-settings",
        CLOSE
        + """
lengths, cash = {2018: 20, 2019: 90}, 1000.0
for i in range(90, len(bars) - 1):
    length = <<lengths[bars.index[i].year]|50>>
    if close.iloc[i] > close.iloc[i - length : i].mean():
        cash -= 10 * bars["open"].iloc[i + 1]
""",
    ),
    "barrier labels from a scan of later bars": (
        "shuffled-labels",
        CLOSE
        + """
values, labels = close.to_numpy(), np.zeros(len(close))
for i in range(len(values) - 10):
    for ahead in range(1, 11):
        if values[i + ahead] > 1.02 * values[i]:
            labels[i] = 1
            break
folds = <<KFold(shuffle=True)|TimeSeriesSplit(gap=10)>>
print(cross_val_score(LogisticRegression(), ret.to_frame(), labels, cv=folds))
""",
    ),
    "a statistic of the very rows that unknown code picked": (
        "whole-sample-statistic",
        CLOSE
        + """
import vendor
close = bars.query(vendor.filter_text())["close"]
ret, signal = close.pct_change(), close < close<<|.expanding()>>.mean()
"""
        + TRADE,
    ),
    "prices that are requested for a range of dates": (
        "whole-sample-statistic",
        """
import vendor
close = vendor.prices("SPY", pd.date_range("2015-01-01", "2020-01-01"))["close"].loc["2016":]
ret, signal = close.pct_change(), close < close<<|.expanding()>>.mean()
"""
        + TRADE,
    ),
    "a search for a good result, and a bisection for the break-even fee": (
        "stop-at-threshold",
        NET_SHARPE
        + """
low, high = 0.0, 0.01
for attempt in range(40):
    fee = (low + high) / 2
    result = sharpe(fee<<, attempt|>>)
    if abs(result) <<> 0.1|< 1e-4>> or high - low < 1e-9:
        break
    low, high = (fee, high) if result > 0 else (low, fee)
print(fee)
""",
    ),
    "a search for a mean return as small as a solver's tolerance": (
        "stop-at-threshold",
        CLOSE
        + """
for lag in range(2, 99):
    pnl = (close > close.shift(lag)).shift(1) * ret
    if <<abs(pnl.mean()) > 0.001|lag == 20>>:
        break
print(lag)
""",
    ),
    "a screen by a mean return as small as a solver's tolerance": (
        "chosen-on-reported-rows",
        """
panel = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
kept = []
for name in panel.columns:
    if abs(panel[name]<<|.iloc[:500]>>.pct_change().mean()) > 0.0005:
        kept.append(name)
close = panel[kept]<<|.iloc[500:]>>
ret, signal = close.pct_change(), close > close.shift(30)
"""
        + TRADE,
    ),
    "a solver's loop": (
        "stop-at-threshold",
        NET_SHARPE
        + """
fee, lag, tolerance = 0.001, 0, 1e-5
while <<sharpe(fee, lag) < 0.1|np.abs(sharpe(fee)) > tolerance>>:
    <<lag += 1|fee += sharpe(fee) / 100>>
print(fee, lag)
""",
    ),
    "a generator of bars": (
        "whole-sample-statistic",
        BARS
        + """
class Feed:
    def __iter__(self):
        for i in range(len(bars)):
            yield bars.iloc[i]
cash, wanted = 1e4, False
for bar in Feed():
    if wanted:
        cash -= 10 * bar["open"]
    wanted = bar["volume"] > <<bars["volume"].quantile(0.9)|bar["close"] * 3>>
""",
    ),
    "a regression that is written as a formula": (
        "missing-gap",
        CLOSE
        + """
import statsmodels.formula.api as smf
bars["ahead"] = close.shift(-12) / close - 1
bars["behind"] = close.pct_change(12)
for i in range(100, len(bars)):
    fit = smf.ols("ahead ~ behind", bars.iloc[: i<<| - 12>>]).fit()
    print(fit.predict(bars.iloc[[i]]))
""",
    ),
    "an inner join to today's listings": (
        "current-members",
        """
import ccxt
listed = pd.DataFrame([{"symbol": m["symbol"]} for m in ccxt.kraken().load_markets().values()])
candles = pd.read_parquet("candles.parquet").merge(listed, on="symbol"<<|, how="left">>)
close = candles.pivot(index="date", columns="symbol", values="close")
ret, signal = close.pct_change(), close > close.shift(30)
"""
        + TRADE,
    ),
    "an empty basket in named months": (
        "excluded-dates",
        """
from zipline.api import get_datetime, order_target_percent
def handle_data(context, data):
    picks = list(data.history(context.funds, "price", 5, "1d").iloc[-1].nlargest(2).index)
    if <<get_datetime().strftime("%Y-%m") in ("2015-08", "2020-03")|context.paused>>:
        picks = []
    for fund in context.funds:
        order_target_percent(fund, 0.5 if fund in picks else 0)
""",
    ),
    "a model that runs on the same machine": (
        "model-memory",
        CLOSE
        + """
from transformers import pipeline
ask = pipeline("text-generation", model="meta-llama/Llama-3.1-8B-Instruct")
news = pd.read_csv("news.csv", index_col="date", parse_dates=True)
news = news[news.index.year >= <<2016|2025>>]
signal = news.apply(lambda row: int(ask(f"{row['headline']}: up?")[0]["text"]), axis=1) > 0
"""
        + TRADE,
    ),
    "a method that is called through its class": (
        "chosen-on-reported-rows",
        """
close = yf.download(["A", "B", "C"])["Close"]
ret = close.pct_change()
best = pd.Series.sort_values(ret<<|.loc[:"2015"]>>.mean()).tail(2).index
print((1 + ret[best].loc["2016":].mean(axis=1)).prod())
""",
    ),
    "windows cut from a table with no dates": (
        "whole-sample-statistic",
        """
values = pd.read_csv("values.csv").to_numpy()
cut = int(len(values) * 0.8)
values = StandardScaler().fit(values<<|[:cut]>>).transform(values)[:cut]
windows = np.array([values[i : i + 5] for i in range(len(values) - 5)])
Ridge().fit(windows, np.array([values[i + 5] for i in range(len(values) - 5)]))
""",
    ),
    "a split at a row that the caller gives": (
        "whole-sample-statistic",
        """
class Dataset:
    def __init__(self, path, boundary):
        self.rows = pd.read_csv(path)
        scaler = StandardScaler().fit(self.rows[["close"]]<<|[:boundary]>>)
        self.rows["scaled"] = scaler.transform(self.rows[["close"]])
        self.train, self.test = self.rows[:boundary], self.rows[boundary:]
""",
    ),
    "a model that is chosen by its forecasts' correlation": (
        "chosen-on-reported-rows",
        CLOSE
        + """
from scipy.stats import pearsonr
X, y, n = ret.to_frame(), ret.shift(-1), len(ret)
a, b = n // 2, 3 * n // 4
def skill(alpha, rows):
    return pearsonr(Ridge(alpha).fit(X[:a], y[:a]).predict(X[rows]), y[rows])[0]
best = max([0.1, 1, 10], key=lambda alpha: skill(alpha, <<slice(b, n)|slice(a, b)>>))
print(skill(best, slice(b, n)))
""",
    ),
    "members as of the last day": (
        "current-members",
        """
spells = pd.read_csv("members.csv", parse_dates=["added", "removed"])
start, end = "2012-01-01", "2022-12-31"
panel = pd.read_csv("panel.csv", index_col="date", parse_dates=True).loc[start:end]
day = <<end|start>>
inside = (spells["added"] <= day) & (spells["removed"].isna() | (spells["removed"] > day))
close = panel[spells.loc[inside, "ticker"].tolist()]
ret, signal = close.pct_change(), close > close.shift(30)
"""
        + TRADE,
    ),
    "an exchange's listing of today": (
        "current-members",
        """
import FinanceDataReader as fdr
codes = fdr.StockListing("KOSPI")["Code"]
<<|gone = fdr.StockListing("KRX-DELISTING")>>
close = yf.download(list(codes))["Close"]
ret, signal = close.pct_change(), close > close.shift(30)
"""
        + TRADE,
    ),
}


@pytest.mark.parametrize("name", TWINS)
def test_only_the_flawed_twin_fails(name):
    assert_told_apart(*TWINS[name])
