"""Price files that read without trouble, and yet are not what the user takes them for."""

import datetime
import warnings
from pathlib import Path

import pandas as pd
import pytest

from fincad import FinCADError, FinCADWarning
from fincad.backtest import backtest
from fincad.discovery.examples import forward_return
from fincad.prices import read_panel, read_prices
from tests.trading.market import command, prices_of, random_bars

PLAIN = "Date,Open,Close\n2024-01-16,10,11\n2024-01-17,11,12\n"
YEAR = random_bars(260, "2020-01-01").rename(columns={"Close": "Adj Close"})
YEAR["Close"] = YEAR["Adj Close"]


def saved(text, name="prices.csv"):
    path = Path(name)
    path.parent.mkdir(exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def with_column(heading, first, second=None):
    lines = zip(PLAIN.splitlines(), [heading, first, second or first], strict=True)
    return "".join(f"{line},{cell}\n" for line, cell in lines)


def complaint(path, ticker):
    with warnings.catch_warnings(action="error", category=FinCADWarning):
        try:
            read_prices(path, ticker)
        except (FinCADError, FinCADWarning) as error:
            return str(error)
    return None


@pytest.mark.parametrize(
    ("name", "ticker", "other"),
    [
        ("KO.csv", "KO", "PEP"),
        ("F.csv", "F", "GM"),
        ("ko.csv", "KO", "K"),
        ("googl_us_d.csv", "GOOGL", "META"),
        ("KO (1).csv", "KO", "PEP"),
        ("KO Historical Data.csv", "KO", "PEP"),
        ("vendor_layout_KO_2010-2020.csv", "KO", "PEP"),
        ("NYSE_KO, 1D.csv", "KO", "PEP"),
        ("^GSPC.csv", "^GSPC", "SPY"),
        ("BRK-A.csv", "BRK.A", "BRK-B"),
        ("7203.csv", "7203.T", "6758.T"),
        ("RELIANCE.csv", "RELIANCE.NS", "TCS.NS"),
        ("KO/daily.csv", "KO", "PEP"),
        ("symbol=ko/part-0.csv", "KO", "PEP"),
    ],
)
def test_a_ticker_in_the_path(name, ticker, other):
    path = saved(PLAIN, name)
    assert complaint(path, ticker) is None
    assert f"{path.parts[0]!r}, so these prices may not be {other}'s" in complaint(path, other)


NAMED_INSIDE = {
    "under the header": PLAIN.replace("Close\n", "Close\n,KO,KO\n"),
    "over the header": ",KO,KO\n" + PLAIN,
    "in a merged cell": "KO US Equity,,\n" + PLAIN,
    "in a title": "Coca-Cola Co (KO) daily prices\n\n" + PLAIN,
    "in export details": "Exchange:,NYQ\nSymbol:,KO\n" + PLAIN,
    "in a footer": PLAIN + "Prices of KO as of today\n",
    "in a heading": PLAIN.replace("Close", "Close (KO)"),
    "over the dates": PLAIN.replace("Date", "KO"),
    "in a known column": with_column("Symbol", "KO"),
    "as an instrument": with_column("Instrument", "KO.N"),
    "in any other column": with_column("Titel", "KO"),
}


@pytest.mark.parametrize("text", NAMED_INSIDE.values(), ids=NAMED_INSIDE)
def test_a_ticker_in_the_table_counts_for_more_than_the_name_of_the_file(text):
    path = saved(text, "PEP.csv")
    assert complaint(path, "KO") is None
    assert "KO" in complaint(path, "PEP")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        *((name, PLAIN) for name in ("data.csv", "OHLCV.csv", "my stock.csv", "Book1.csv")),
        *((name, PLAIN) for name in ("HistoricalData_1712.csv", "tesla.csv", "prices_v2.csv")),
        ("prices.csv", PLAIN.replace("Close\n", "Close\n,USD,USD\n")),
        ("prices.csv", PLAIN.replace("Close", "Close (EUR)")),
        ("prices.csv", "DAILY SETTLEMENT FIGURES\nSource: ACME feed\n" + PLAIN + "Sheet1\n"),
        ("prices.csv", with_column("Series", "EQ")),
        ("prices.csv", with_column("Security", "Tesla Inc")),
        ("prices.csv", with_column("Order", "BUY", "SELL")),
    ],
)
def test_what_is_no_ticker_gets_no_notice(name, text):
    assert complaint(saved(text, name), "TSLA") is None


@pytest.mark.parametrize("heading", ["Instrument", "Titel"])
def test_two_tickers_under_any_heading_are_not_spliced(heading):
    assert list(read_prices(saved(with_column(heading, "KO", "PEP")), "PEP").close) == [12]


def test_a_price_that_equals_a_numeric_ticker_names_nothing():
    assert len(read_prices(saved(with_column("High", "7203", "7210")), "7203").close) == 2


def test_the_command_says_it_once_and_keeps_it_in_the_report(capsys):
    options = ["--ticker", "PEP", "--agent", "buy-and-hold", "--format", "json"]
    window = ["--start", "2020-01-01", "--end", "2020-12-30"]
    path = saved(YEAR.to_csv(), "KO.csv")
    status, out, err = command(capsys, "backtest", "--prices", path, *options, *window)
    assert (status, err.count("KO.csv"), out.count("KO.csv")) == (0, 1, 1)


def without(first, last):
    return YEAR.drop(YEAR[first:last].index)


@pytest.mark.parametrize(
    ("bars", "note"),
    [
        (without("2020-04", "2020-05"), "no prices between 2020-03-31 and 2020-06-01"),
        (without("2020-03-09", "2020-03-13"), "no prices between 2020-03-06 and 2020-03-16"),
        (YEAR[YEAR.index.month % 2 == 1], ", or in 2 more gaps"),
        (YEAR[YEAR.index.day_of_week != 2], "more than holidays explain"),
        (pd.concat([YEAR[:100:5], YEAR[100:]]), "more than holidays explain"),
        (YEAR[::5].drop(YEAR.index[10]), "no prices between 2020-01-08 and 2020-01-22"),
    ],
)
def test_missing_days_are_named(bars, note):
    assert note in " ".join(read_prices(bars).notes)


@pytest.mark.parametrize(
    "bars",
    [
        without("2020-09-08", "2020-09-11"),
        YEAR.drop(YEAR.index[::20]),
        YEAR.shift(-1, "D"),
        YEAR.asfreq("D").ffill(),
    ],
    ids=["shut for four days", "holidays", "Sunday to Thursday", "every day"],
)
def test_a_markets_own_calendar_has_no_gaps(bars):
    assert read_prices(bars).notes == ()


@pytest.mark.parametrize("layout", ["long", "wide"])
def test_a_panel_says_which_ticker_lacks_days(layout):
    held = {"A": YEAR, "LATE": YEAR[50:], "GAP": without("2020-04", "2020-05")}
    held["DAY"] = without("2020-07-07", "2020-07-07")
    long = pd.concat(held, names=["symbol"])["Adj Close"]
    panel = read_panel(long.to_frame() if layout == "long" else long.unstack(0))
    notes = {ticker: " ".join(prices.notes) for ticker, prices in panel.items()}
    assert "between 2020-03-31 and 2020-06-01" in notes["GAP"]
    assert ": 1, the first" in notes["DAY"]
    assert "the first" not in notes["A"] + notes["LATE"]


@pytest.mark.parametrize(("start", "end"), [(3, 7), (5, 7), (3, 5)], ids=["in", "start", "end"])
def test_a_gap_anywhere_in_the_window_is_warned_of(start, end):
    prices = prices_of(without("2020-04", "2020-05"))
    with pytest.warns(FinCADWarning, match="ACME has no prices between 2020-03-31 and 2020-06-01"):
        backtest(prices, "buy-and-hold", f"2020-0{start}-01", f"2020-0{end}-01")


@pytest.mark.filterwarnings("error")
def test_windows_beside_a_gap_and_within_it():
    prices = prices_of(without("2020-04", "2020-05"))
    backtest(prices, "buy-and-hold", "2020-02-01", "2020-04-01")
    backtest(prices, "buy-and-hold", "2020-06-01", "2020-08-01")
    with pytest.raises(FinCADError, match="with none between 2020-03-31 and 2020-06-01"):
        backtest(prices, "buy-and-hold", "2020-04-10", "2020-05-10")


def test_no_quarters_return_is_taken_across_a_gap():
    close = without("2020-04", "2020-05")["Close"]
    assert forward_return(close, datetime.date(2020, 3, 2)) is None
    assert forward_return(close, datetime.date(2020, 6, 1)) is not None


def spelt(days, spelling):
    return saved("Date;Close\n" + "".join(f"{day:{spelling}};10\n" for day in days))


@pytest.mark.parametrize(
    "spelling", ["%m/%d/%y", "%d.%m.%y", "%d-%b-%y", "%B %d, %y", "%y-%m-%d", "%y-%b-%d"]
)
@pytest.mark.parametrize("start", ["1968-12-02", "1999-12-01", "2012-03-01"])
def test_two_digit_years_are_in_the_last_hundred(start, spelling):
    days = pd.bdate_range(start, periods=45)
    assert list(read_prices(spelt(days, spelling)).close.index) == list(days)


def test_monthly_bars_are_not_taken_to_have_the_year_first():
    days = pd.date_range("2011-01-01", periods=48, freq="MS")
    assert list(read_prices(spelt(days, "%d/%m/%y"), dayfirst=True).close.index) == list(days)


def test_two_digit_years_that_cannot_be_settled_are_refused():
    century_ago = pd.Timestamp.today().normalize() - pd.DateOffset(years=100, days=30)
    with pytest.raises(FinCADError, match=r"century.*four digits"):
        read_prices(spelt(pd.bdate_range(century_ago, periods=45), "%m/%d/%y"))
    with pytest.raises(FinCADError, match=r"row 2: '24-01-15' may begin or end with its year"):
        read_prices(spelt(pd.bdate_range("2024-01-15", periods=5), "%y-%m-%d"))


def test_a_window_in_an_earlier_century_is_told_why_it_is_empty():
    prices = read_prices(spelt(pd.bdate_range("1915-01-04", periods=20), "%m/%d/%y"))
    with pytest.raises(FinCADError, match=r"from 2015-01-04 .*two-digit year"):
        backtest(prices, "buy-and-hold", "1915-01-01", "1915-02-01")


def test_years_that_another_program_put_in_the_future_are_named():
    days = pd.to_datetime(["01/03/67", "01/04/67"], format="%m/%d/%y")
    notes = read_prices(pd.Series([1.0, 2.0], days)).notes
    assert "2067-01-03 (row 1) is in the future" in notes[-1]


def test_dates_that_a_spreadsheet_half_converted_are_refused():
    days = [f"{d:%Y-%d-%m}" if d.day <= 12 else f"{d:%m/%d/%Y}" for d in YEAR.index]
    with pytest.raises(FinCADError, match="row 3: '2020-02-01' seems to have its day and month"):
        read_prices(spelt(days, ""))
