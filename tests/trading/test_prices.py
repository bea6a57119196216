import gzip
from pathlib import Path

import pandas as pd
import pytest

from fincad import FinCADError
from fincad.prices import closes, read_panel, read_prices

DAYS = ["2024-01-12", "2024-01-16", "2024-01-17"]
OPENS, CLOSES, VOLUMES = [1000.5, 1010.25, 990.0], [1005.5, 995.75, 1001.0], [1500, 2500000, 900]
HEADER = "Date,Open,Close,Volume"
ROWS = ["2024-01-12,1000.5,1005.5,1500", "2024-01-16,1010.25,995.75,2500000"]
ROWS += ["2024-01-17,990,1001,900"]
PLAIN = "\n".join([HEADER, *ROWS]) + "\n"


def saved(text, name="prices.csv"):
    path = Path(name)
    path.write_text(text, encoding="utf-8", newline="")
    return path


def dated(*dates):
    return "\n".join([HEADER, *(d + row[10:] for d, row in zip(dates, ROWS, strict=True))])


def assert_standard(prices):
    assert list(prices.close.index.strftime("%Y-%m-%d")) == DAYS
    assert prices.close.index.tz is None
    assert (list(prices.open), list(prices.close), list(prices.volume)) == (OPENS, CLOSES, VOLUMES)


SPELLINGS = {
    "plain": PLAIN,
    "newest first": "\n".join([HEADER, *reversed(ROWS)]),
    "capitals": PLAIN.upper(),
    "windows": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "empty rows": PLAIN.replace("\n", "\n\n,,,\n  \n"),
    "semicolons": PLAIN.replace(",", ";"),
    "tabs": PLAIN.replace(",", "\t"),
    "decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "thousands points": "Date;Open;Close;Volume\n12.01.2024;1.000,5;1.005,5;1.500\n"
    "16.01.2024;1.010,25;995,75;2.500.000\n17.01.2024;990;1.001;900",
    "dollars": 'Date, Close/Last, Volume, Open\n01/17/2024, "$1,001", 900, $990\n'
    '01/16/2024, $995.75, "2,500,000", "$1,010.25"\n01/12/2024, $1005.5, 1500, $1000.5',
    "short volumes": PLAIN.replace(",1500", ",1.5K").replace("2500000", "2.5M"),
    "title and footer": "Closing prices\nDate:,2024-02-01\n\n" + PLAIN + "Downloaded today\n",
    "units row": PLAIN.replace("Volume\n", "Volume\n-,-,-,-\n"),
    "unnamed date": PLAIN.replace("Date", "").replace("Volume", "vol"),
    "row numbers": "\n".join([f",{HEADER}", *(f"{n},{row}" for n, row in enumerate(ROWS))]),
    "yfinance, three rows": "Price,Open,Close,Volume\nTicker,ACME,ACME,ACME\nDate,,,\n"
    + "\n".join(ROWS),
    "yfinance, two rows": PLAIN.replace("Volume\n", "Volume\n,ACME,ACME,ACME\n"),
    "a holiday of nulls": PLAIN + "2024-01-15,null,null,null\n",
    "US dates": dated("1/12/2024", "1/16/2024", "1/17/2024"),
    "day first": dated("12/01/24", "16/01/24", "17/01/24"),
    "month names": dated("12 Jan 2024", '"January 16, 2024"', "17-Jan-24"),
    "long dates": dated('"Friday, January 12, 2024"', "Tue 1/16/24", '"Jan 17, 24"'),
    "compact dates": dated("20240112", "20240116", "20240117"),
    "epoch seconds": dated("1705017600", "1705363200", "1705449600"),
    "zones": dated("2024-01-12 00:00:00+09:00", "2024-01-16 23:00:00-05:00", "2024-01-17T00:00Z"),
}


@pytest.mark.parametrize("text", SPELLINGS.values(), ids=SPELLINGS)
def test_spellings_give_the_same_bars(text):
    assert_standard(read_prices(saved(text), "acme"))


def standard_frame():
    columns = {"Open": OPENS, "Close": CLOSES, "Volume": VOLUMES}
    return pd.DataFrame(columns, index=pd.to_datetime(DAYS))


def test_gzip_and_parquet():
    Path("acme.csv.gz").write_bytes(gzip.compress(PLAIN.encode()))
    standard_frame().tz_localize("Asia/Tokyo").to_parquet("acme.parquet")
    for name in ("acme.csv.gz", "acme.parquet"):
        assert_standard(read_panel(name)["ACME"])


@pytest.mark.parametrize(
    "shape",
    [
        lambda frame: frame,
        lambda frame: frame.tz_localize("America/New_York"),
        lambda frame: frame.reset_index(names="date").iloc[::-1],
        lambda frame: pd.concat({"ACME": frame, "B": frame * 2}, names=["symbol", "date"]),
        lambda frame: pd.concat({"ACME": frame, "B": frame * 2}, axis=1),
        lambda frame: pd.concat({"B": frame * 2, "ACME": frame}, axis=1).swaplevel(axis=1),
        lambda frame: pd.concat({"ACME": frame}, axis=1, names=["Ticker", "Price"]),
    ],
)
def test_frames_and_their_files(shape):
    frame = shape(standard_frame())
    assert_standard(read_prices(frame, "ACME"))
    assert_standard(read_prices(saved(frame.to_csv()), "ACME"))


def test_a_series_is_close_only():
    prices = read_prices(standard_frame()["Close"].rename("acme"))
    assert (prices.ticker, list(prices.close), prices.open) == ("ACME", CLOSES, None)


def test_an_adjusted_close_adjusts_the_open_and_keeps_the_money_traded():
    prices = read_prices(saved("Date,Open,Close,Adj Close,Volume\n2024-01-02,90,100,50,10"))
    assert (prices.open.item(), prices.close.item(), prices.volume.item()) == (45, 50, 20)
    assert prices.notes == ()


@pytest.mark.parametrize(
    "text",
    [
        "Date,OPEN,low\n2024-01-02,1,\n2024-01-03,2,5",
        "Date,OPEN,Remarks,FAILED,LOW\n2024-01-02,1,fine,,\n2024-01-03,2,,,5",
        ",OPEN,LOW\n2024-01-02,1,\n2024-01-03,2,5",
        "date,symbol,adjusted_close\n2024-01-03,OPEN,2\n2024-01-03,low,5\n2024-01-02,OPEN,1",
    ],
)
def test_panels(text):
    panel = read_panel(saved(text))
    assert closes(panel).fillna(0).to_dict("list") == {"OPEN": [1, 2], "LOW": [0, 5]}
    assert any("close-only" in note for note in panel["LOW"].notes)


def test_a_stray_mark_on_a_ticker_does_not_hide_its_row():
    text = "date,symbol,close\n2024-01-02,BP,1\n2024-01-03,BP.,2\n2024-01-04,BP,3\n"
    with pytest.raises(FinCADError, match=r"row 3: 'BP\.' looks like another spelling of 'BP'"):
        read_prices(saved(text), "BP")
    assert set(read_panel(saved(text + "2024-01-04,BP.,4"))) == {"BP", "BP."}


def test_a_folder_is_a_panel_and_only_the_chosen_tickers_must_be_sound(tmp_path):
    saved(PLAIN, "acme.CSV")
    saved("rubbish", "other.csv")
    assert_standard(read_prices(tmp_path, "ACME"))
    assert read_prices(saved("Date,A,B\n2024-01-02,1,-1"), "A").close.item() == 1


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (PLAIN, "no adjusted close"),
        (PLAIN.replace("990,1001", "250,251"), "-75% on 2024-01-17 (row 4) may be such a split"),
        (PLAIN + "2024-01-15,,,\n", "left out: 1, the first in row 5"),
        ("Date,Open,Close,Volume\n2024-01-02,1,2,0", "liquidity cap is off"),
        (dated("2024-01-05", "2024-01-12", "2024-01-19"), "about 7 days apart"),
        (dated("2024-01-14 15:00Z", "2024-01-15 15:00Z", "2024-01-16 15:00Z"), "a day early"),
    ],
)
def test_what_the_data_lacks_is_said(text, note):
    assert note in " ".join(read_prices(saved(text)).notes)


def test_the_date_order_settles_ambiguous_dates():
    path = saved(dated("01/02/2024", "01/03/2024", "01/04/2024"))
    assert list(read_prices(path, dayfirst=True).close.index.month) == [2, 3, 4]
    assert list(read_prices(path, dayfirst=False).close.index.day) == [2, 3, 4]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (dated("01/01/2024", "01/03/2024", "01/04/2024"), "row 3: the date '01/03/2024' is ambig"),
        (dated("1/13/2024", "1/14/2024", "15/1/2024"), "row 4: .* does not have the month first"),
        (dated("2024-01-12", "2024-02-30", "2024-03-01"), "row 3: '2024-02-30' is not a date"),
        (dated("45303", "45307", "45308"), "row 2: .*serial number"),
        (PLAIN + "\n" + ROWS[0], "row 6: duplicate date 2024-01-12 .* also in row 2"),
        (PLAIN.replace("995.75", "0"), "row 3: .*close on 2024-01-16 is 0; prices must be pos"),
        (PLAIN.replace("990", "(990)"), "row 4: .*open on 2024-01-17 is -990"),
        (PLAIN.replace("995.75", ""), "row 3: .*close on 2024-01-16 is missing"),
        (PLAIN.replace("995.75", "inf"), "row 3: ACME's close is 'inf', which is not a number"),
        (PLAIN.replace("995.75", '"995,75"'), "row 3: ACME's close is '995,75'"),
        (PLAIN.replace("1010.25", "1,010.25"), "row 3: it has more cells than the header"),
        (PLAIN.replace(",900", ",-900"), "row 4: .*volume cannot be negative"),
        ("Date;Close\n2024-01-02;999\n2024-01-03;1.001", "row 3: .*decimals or thousands"),
        ("Date,Open,High,Low\n2024-01-02,1,2,1", "row 1: there is no close column"),
        ("Date,Close,close\n2024-01-02,1,2", "row 1: two columns are named"),
        ("Open,Close\n1,2", "there is no date column"),
        ("Date,A,B\n2024-01-02,1,2", "no prices for ACME. It holds A, B"),
        ("\n".join(ROWS), "found no header"),
        ("Date,Close\n2024-01-02,", "no closing prices"),
        (HEADER, "no prices under the header"),
        ("", "it is empty"),
    ],
)
def test_faults_are_named_with_their_row(text, message):
    with pytest.raises(FinCADError, match=f"prices.csv.*{message}"):
        read_prices(saved(text), "ACME")


@pytest.mark.parametrize(
    ("name", "message"), [("a.csv", "not UTF-8"), ("a.gz", "gzip"), ("a.parquet", "Parquet")]
)
def test_other_bytes_are_refused(name, message):
    Path(name).write_bytes(PLAIN.encode("utf-16"))
    with pytest.raises(FinCADError, match=message):
        read_prices(name)
