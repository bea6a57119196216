"""Panels, portfolios and models, as research scripts put them together."""

import pytest

from tests.analysis.support import CLOSE, assert_told_apart, errors

PANEL = """
rows = pd.read_csv("panel.csv", parse_dates=["date"])
rows["ahead"] = rows.groupby("ticker")["close"].shift(-1) / rows["close"] - 1
"""
WIDE = 'ret = pd.read_csv("closes.csv", index_col=0, parse_dates=True).pct_change()\n'
LABELLED = (
    CLOSE
    + """
table = pd.DataFrame({"move": ret, "label": close.shift(-10) / close - 1})
X, y, cut = table[["move"]], table["label"], int(len(table) * 0.8)
"""
)

TWINS = {
    "portfolios of a date and a bucket": (
        "whole-sample-statistic",
        PANEL
        + """
by = rows.groupby(<<"ticker"|"date">>)["value"]
rows["bucket"] = by.transform(lambda values: pd.qcut(values, 5, labels=False))
print(rows.groupby(["date", "bucket"])["ahead"].mean().unstack().mean())
""",
    ),
    "the top few of each date": (
        "centred-window",
        PANEL
        + """
by = rows.groupby("ticker")["value"]
rows["score"] = by.transform(lambda values: values.rolling(9<<, center=True|>>).mean())
print(rows.groupby("date").apply(lambda day: day.nlargest(5, "score")["ahead"].mean()).sum())
""",
    ),
    "weights from a solver": (
        "whole-sample-statistic",
        WIDE
        + """
import cvxpy as cp
weights = cp.Variable(5)
cp.Problem(cp.Minimize(cp.quad_form(weights, ret<<|.loc[:"2018"]>>.cov()))).solve()
print((1 + ret.loc["2019":] @ weights.value).prod())
""",
    ),
    "a basket from a cointegration test": (
        "whole-sample-statistic",
        """
from statsmodels.tsa.vector_ar.vecm import coint_johansen
close = pd.read_csv("closes.csv", index_col=0, parse_dates=True)
basket = close.dot(coint_johansen(close<<|.loc[:"2018"]>>, 0, 1).evec[:, 0])
signal = basket < basket.rolling(20).mean()
print((signal.shift(1) * basket.diff()).loc["2019":].sum())
""",
    ),
    "a search's settings, set on another model": (
        "chosen-on-reported-rows",
        LABELLED
        + """
from sklearn.model_selection import GridSearchCV
search = GridSearchCV(Ridge(), {"alpha": [1, 9]}).fit(<<X[:-10], y[:-10]|X[:cut], y[:cut]>>)
model = Ridge().set_params(**search.best_params_).fit(X[: cut - 10], y[: cut - 10])
print(model.score(X[cut:-10], y[cut:-10]))
""",
    ),
    "complete histories, held a month at a time": (
        "complete-histories",
        WIDE
        + """
ret = ret.dropna(axis=1<<|, how="all">>)
print([(1 + ret.iloc[i + 1 : i + 22]).prod().mean() for i in range(0, len(ret), 21)])
""",
    ),
    "the best of several named rules": (
        "in-sample-winner",
        CLOSE
        + """
rules = {"fast": close > close.shift(5), "slow": close > close.shift(50), "dip": ret < 0}
scores = {name: (rule.shift(1) * ret).sum() for name, rule in rules.items()}
print(<<scores[max(scores, key=scores.get)]|scores>>)
""",
    ),
}

SOUND = {
    "labelled rows that are a whole horizon apart": LABELLED
    + "print(cross_val_score(Ridge(), X.iloc[::11], y.iloc[::11], cv=TimeSeriesSplit()))",
    "features that are picked by name from a table with its label": LABELLED
    + """
names = table[: cut - 10].corr()["label"].drop("label").nlargest(1).index
print(Ridge().fit(table[names][: cut - 10], y[: cut - 10]).score(table[names][cut:], y[cut:]))
""",
    "a full convolution, cut to length": """
close = np.loadtxt("close.txt")
signal = close > np.convolve(close, np.ones(9) / 9)[: len(close)]
print(np.prod(1 + signal[:-1] * (close[1:] / close[:-1] - 1)))
""",
    "a null from rotated positions": CLOSE
    + """
held = (ret > 0).shift(1)
for _ in range(500):
    turn = np.random.randint(100, 900)
    print((np.roll(held, -turn) * ret).sum())
""",
    "a deflated Sharpe ratio": CLOSE
    + """
from scipy.stats import norm
results = pd.DataFrame({n: (close > close.shift(n)).shift(1) * ret for n in range(5, 99)})
scores = results.mean() / results.std()
print(norm.cdf((scores.max() - 2.5 * scores.std()) * len(results) ** 0.5))
""",
    "an opening range of so many bars": CLOSE
    + """
day = bars.index.normalize()
ceiling = bars["high"].where(bars.groupby(day).cumcount() < 6).groupby(day).transform("max")
print((1 + (close > ceiling).shift(1) * ret).prod())
""",
    "a forecast for tomorrow from a model of all the rows": LABELLED
    + "print(Ridge().fit(X, y).predict(X.tail(1)))",
    "features that are a table's columns but one": LABELLED
    + """
names = [name for name in table if name != "label"]
print(Ridge().fit(table[names][: cut - 10], y[: cut - 10]).score(table[names][cut:], y[cut:]))
""",
    "a split at a date, after a start at a date": CLOSE
    + """
table = pd.DataFrame({"move": ret, "ahead": ret.shift(-1)}).loc["2010-01-01":]
train, test = table[table.index < "2018-01-01"], table[table.index >= "2018-01-01"]
forecast = Ridge().fit(train[["move"]], train["ahead"]).predict(test[["move"]])
print((1 + (forecast > 0) * test["ahead"]).prod())
""",
    "the fitted values of an autoregression, which are forecasts": CLOSE
    + """
from statsmodels.tsa.arima.model import ARIMA
expected = ARIMA(ret[:900], order=(2, 0, 0)).fit().apply(ret).fittedvalues
print((np.sign(expected) * ret)[900:].sum())
""",
    "instruments that are picked up to the end of a leap year": WIDE
    + """
results = (ret > 0).shift(1) * ret
best = results.loc[:"2016"].mean().nlargest(5).index
print((1 + results.loc["2017":][best].mean(axis=1)).prod())
""",
    "random weights that are picked on earlier rows": WIDE
    + """
means, draws = ret.loc[:"2018"].mean(), np.random.default_rng(0)
tries = [draws.dirichlet(np.ones(5)) for _ in range(99)]
best = tries[np.argmax([weights @ means for weights in tries])]
print((1 + ret.loc["2019":] @ best).prod())
""",
    "the members on the first day": """
spells, start = pd.read_csv("members.csv"), "2012-01-03"
names = spells.loc[(spells["added"] <= start) & (spells["removed"] > start), "ticker"].tolist()
close = pd.read_csv("closes.csv", index_col=0, parse_dates=True).loc[start:, names]
print((1 + (close > close.shift(9)).shift(1) * close.pct_change()).prod())
""",
}


@pytest.mark.parametrize("name", TWINS)
def test_only_the_flawed_twin_fails(name):
    assert_told_apart(*TWINS[name])


@pytest.mark.parametrize("name", SOUND)
def test_a_lookalike_passes(name):
    assert errors(SOUND[name]) == set()
