"""A coarse bar that is stamped at its start is known only at its end, however it is looked up."""

import pytest

from tests.analysis.support import CLOSE, TRADE, assert_told_apart

COARSE = CLOSE + 'coarse = close.resample("4h").last()\n'
LOOP = (
    COARSE
    + """
cash = 1000.0
for i in range(len(bars) - 1):
    now = bars.index[i]
    if {} > close.iloc[i]:
        cash -= 10 * bars["open"].iloc[i + 1]
"""
)

TWINS = {
    "an average that a loop computes": COARSE
    + """
values = coarse.to_numpy()
average = np.zeros(len(values))
for i in range(1, len(values)):
    average[i] = 0.1 * values[i] + 0.9 * average[i - 1]
trend = pd.Series(values > average, index=coarse.index)<<|.shift(1)>>
signal = trend.reindex(close.index, method="ffill")
"""
    + TRADE,
    "laid over bars that were resampled too": CLOSE
    + """
daily = close.resample("1D").last()<<|.shift(1)>>
close = close.resample("15min").last()
ret, signal = close.pct_change(), close > daily.reindex(close.index, method="ffill")
"""
    + TRADE,
    "downloaded days joined to resampled hours": """
hours = yf.download("SPY", interval="1h").resample("4h").last()
days = yf.download("SPY", interval="1d")
days["trend"] = (days["Close"] > days["Close"].rolling(9).mean())<<|.shift(1)>>
both = pd.merge_asof(hours, days[["trend"]], left_index=True, right_index=True)
ret, signal = both["Close"].pct_change(), both["trend"]
"""
    + TRADE,
    "a slice up to now": LOOP.format("coarse.loc[: now<<| - pd.Timedelta(hours=4)>>].iloc[-1]"),
    "a slice less its last bar": LOOP.format("coarse.loc[:now].iloc[<<-1|-2>>]"),
    "a mask up to now": LOOP.format(
        "coarse[coarse.index <= now<<| - pd.Timedelta(hours=4)>>].iloc[-1]"
    ),
    "a mask on closing times": LOOP.format(
        "coarse[coarse.index<<| + pd.Timedelta(hours=4)>> <= now].iloc[-1]"
    ),
    "a mask less its last bar": LOOP.format("coarse[coarse.index <= now].iloc[<<-1|-2>>]"),
    "a mask less its last row": LOOP.format("coarse[coarse.index <= now]<<|.iloc[:-1]>>.max()"),
    "a sorted search for now": LOOP.format(
        'coarse.iloc[coarse.index.searchsorted(now, side="right") - <<1|2>>]'
    ),
    "a sorted search for every row": COARSE
    + """
places = np.searchsorted(coarse.index.values, close.index.values, side="right") - <<1|2>>
signal = close > coarse.to_numpy()[np.clip(places, 0, len(coarse) - 1)]
"""
    + TRADE,
}


@pytest.mark.parametrize("name", TWINS)
def test_only_the_unclosed_bar_fails(name):
    assert_told_apart("unclosed-bar", TWINS[name])


def test_a_file_named_for_an_interval_holds_bars_only_if_it_holds_their_prices():
    code = """
bars = pd.read_csv("btc_1h.csv", index_col=0, parse_dates=True)
slow = pd.read_csv("btc_4h.csv", index_col=0, parse_dates=True)["<<close|funding>>"]
ret, signal = bars["close"].pct_change(), slow.diff().reindex(bars.index, method="ffill") > 0
"""
    assert_told_apart("unclosed-bar", code + TRADE)
