import pytest

from pytest_backtest_audit.auditors.local.subjects import named_in


@pytest.mark.parametrize(
    ("text", "tickers"),
    [
        ('yf.download(["AAPL", "BRK.B", "^GSPC", "BTC-USD", "AAPL"])', "AAPL BRK.B ^GSPC BTC-USD"),
        ('pd.read_csv("data/NVDA.csv")\nread("MSFT_daily.csv")', "NVDA MSFT"),
        ('SPY = load("SPY")\nCOST, FAST = 0.001, 5\nLOOK_BACK: int = FAST * COST', "SPY"),
        ('from x import SVC\nOLS(y).fit(), SVC, np.NINF, s.resample("W-FRI"), "UTC", "ME"', ""),
        ("FROM bars AS b JOIN names WHERE symbol = 'KO' ORDER BY day DESC", "KO"),
        ("The strategy holds QQQ when its RSI is low, and TLT otherwise.", "QQQ TLT"),
    ],
)
def test_tickers(text, tickers):
    assert named_in(text).tickers == tuple(tickers.split())


@pytest.mark.parametrize(
    ("text", "dates"),
    [
        ('start="2010-01-04", end="2019/12/31"', "2010-01-04 2019-12-31"),
        ('datetime(2015, 6, 1); df["2008":"2009-03"]', "2008-01-01 2009-03-01 2015-06-01"),
        ('"20120330"', "2012-03-30"),
        ("It runs from 2005 to 2014.", "2005-01-01 2014-01-01"),
        ('rows = 2000; cash = 20000; "2020-13-45"', ""),
    ],
)
def test_dates(text, dates):
    assert list(map(str, named_in(text).dates)) == dates.split()


def test_many_dates_are_thinned_across_their_span():
    dates = named_in(" ".join(f"{year}-01-02" for year in range(1990, 2020))).dates
    assert (len(dates), dates[0].year, dates[-1].year) == (8, 1990, 2019)
