"""Where data comes from: files, vendors, and lists of today's index members."""

from __future__ import annotations

import re
from collections.abc import Hashable

from pytest_backtest_audit.analysis.domains.facts import Facts
from pytest_backtest_audit.analysis.domains.hindsight import Mark, Taint
from pytest_backtest_audit.analysis.domains.merging import hedged, with_marks
from pytest_backtest_audit.analysis.domains.role import Kind
from pytest_backtest_audit.analysis.domains.rows import Bar
from pytest_backtest_audit.analysis.libraries.table import (
    ANY,
    Call,
    function,
    is_kind,
    method,
    prop,
)
from pytest_backtest_audit.analysis.libraries.unknown_code import fetched, note_dates
from pytest_backtest_audit.analysis.operations import fates
from pytest_backtest_audit.analysis.operations.inputs import note_order, note_time_axis
from pytest_backtest_audit.analysis.recognise import outputs
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import (
    NONE,
    REST,
    Const,
    Data,
    Items,
    Mapping,
    Value,
    facts_of,
    members_of,
    text_of,
)

# Pages that list an index's members as they are today.
_MEMBERS_TODAY = re.compile(
    r"wikipedia\.org/wiki/.*(compan|constituent|component|100|500|50\b|dax|cac|dow_jones|index)"
    r"|slickcharts\.com|s-and-p-500-companies|ind_nifty\w*list|nasdaqlisted|nasdaqtraded"
    r"|^https?://.*(/holdings?\b|/constituents\b|[/_-]constituent)",
    re.IGNORECASE,
)
_LISTED_ONLY = re.compile(
    r"\b(where|and)\s+[\w.]*(delist\w*\s+is\s+null|is_?(active|listed|current)\s*=\s*(1|true|'y'))"
    r"(?!\s+or\b)",
    re.IGNORECASE,
)
# FRED stamps these with the first day of the month or quarter that they measure.
_MONTHLY_SERIES = re.compile(
    r"(CPI|PCE|PPI|GDP|M[12]SL|UNRATE|PAYEMS|INDPRO|RSAFS|HOUST|UMCSENT)\w*"
)
_SNAPSHOT_FIELDS = (
    "marketCap enterpriseValue trailingPE forwardPE priceToBook pegRatio dividendYield beta"
    " returnOnEquity returnOnAssets grossMargins profitMargins operatingMargins debtToEquity"
    " trailingEps bookValue revenueGrowth earningsGrowth freeCashflow"
)
_LISTED_TODAY = "origin: keeps only the instruments that are listed today"
_TODAY = "origin: lists the members as they are today"


def _roster(call: Call) -> Data:
    address = next((v for v in call.values if _MEMBERS_TODAY.search(text_of(v))), None)
    typed = address.step if isinstance(address, Const) else None
    trail = (call.run.step(_TODAY), *([typed._replace(label="path: this page")] if typed else []))
    return Data(Facts(Kind.NAME, marks=(Mark(Taint.ROSTER, trail),)))


@function("pandas polars", "read_csv read_parquet read_excel read_pickle read_feather read_hdf")
@function("pandas polars", "read_json read_sql read_sql_query read_table scan_csv scan_parquet")
@function("pandas", "read_html")
@function("numpy", "load loadtxt genfromtxt")
@function("requests httpx urllib", "get urlopen Request")
@method("get", of="requests httpx")
def _read(call: Call) -> Value:
    if any(_MEMBERS_TODAY.search(text_of(value)) for value in call.values):
        return _roster(call)
    if facts_of(call.arg(0)).marked(Taint.ROSTER) and is_kind(call.arg(0), Kind.NAME):
        return Data(Facts(Kind.NAME, marks=facts_of(call.arg(0)).marks))
    saved = call.run.files.get(text_of(call.arg(0)))
    if isinstance(saved, Data):
        return saved.map(lambda facts: facts)
    table = fetched(call.run, call.values)
    if isinstance(query := call.arg(0, "sql"), Const) and _LISTED_ONLY.search(text_of(query)):
        typed = (query.step or call.run.step(""))._replace(label=_LISTED_TODAY)
        table = Data(
            with_marks(table.facts, Mark(Taint.ROSTER, (typed, call.run.step("path: read here"))))
        )
    for root in table.facts.roots:
        root.from_file = call.name.startswith(("read_", "scan_"))
        root.timed = "parse_dates" in call.kwargs or "try_parse_dates" in call.kwargs
    return table


@method("to_csv to_parquet to_pickle write_csv write_parquet")
def _write(call: Call) -> Value:
    outputs.hand_on(call.run, call.data)
    outputs.market_data(call.run, call.data)
    fates.escapes(call.run, call.data, "saved to a file, which other code may read")
    if path := text_of(call.arg(1)):
        call.run.files[path] = call.data.map(lambda facts: facts)
    return NONE


@function("bs4 io lxml")
@method(ANY, of="bs4")
def _page(call: Call) -> Value:
    return call.made(Facts(Kind.NAME, marks=call.inputs().marks))


@function(
    "yfinance pandas_datareader quandl nasdaqdatalink", "download DataReader get get_data_yahoo"
)
@function("yfinance", "Ticker")
@method("history", of="yfinance")
@method("get_series", of="fredapi")
def _download(call: Call) -> Value:
    note_dates(call.run, call.args, call.kwargs)
    prices = fetched(call.run, call.values)
    if call.name == "Ticker":
        prices.maker = call.path
    else:
        note_time_axis(prices.facts)
    if call.path.startswith("yfinance") or call.name == "history":
        note_order(prices.facts)
    asked = call.arg(0, "tickers")
    for root in prices.facts.roots if isinstance(asked, Items) and not asked.contents.more else ():
        root.few = len(members_of(asked)) <= 2
    codes = [text_of(code) for value in call.args[:2] for code in members_of(value)]
    if not call.path.startswith("yfinance") and any(map(_MONTHLY_SERIES.fullmatch, codes)):
        stamped = call.run.step("origin: stamped at the start of the period that it measures")
        return Data(prices.facts._replace(bar=Bar(stamped, stamped_at_start=True)))
    return prices


@prop("info fast_info")
def _snapshot(run: Run, ticker: Data, name: str) -> Value | None:
    if not ticker.maker.startswith("yfinance"):
        return None
    today = Mark(Taint.SNAPSHOT, (run.step("origin: the company's figures as they are today"),))
    figure = Facts(marks=(*ticker.facts.marks, today))
    figures: dict[Hashable, Value] = {field: Data(figure) for field in _SNAPSHOT_FIELDS.split()}
    return Mapping({**figures, REST: Data(Facts(marks=ticker.facts.marks))})


@function("yahoo_fin", "tickers_sp500 tickers_dow tickers_nasdaq tickers_ftse100 tickers_nifty50")
@function("akshare", "index_stock_cons index_stock_cons_csindex stock_zh_a_spot_em")
@function("akshare", "stock_info_a_code_name")
def _current_members(call: Call) -> Value:
    return _roster(call)


@function("FinanceDataReader", "StockListing")
def _exchange_listing(call: Call) -> Value:
    if "DELISTING" not in text_of(call.arg(0, "market")).upper():
        return _roster(call)
    call.run.ledger.lists_the_delisted = True
    return Data(Facts(Kind.NAME))


@function("baostock", "query_hs300_stocks query_sz50_stocks query_zz500_stocks")
def _members_on_a_date(call: Call) -> Value | None:
    return None if call.values else _roster(call)


@method("futures_exchange_info exchange_info get_exchange_info", of=ANY)
def _markets(call: Call) -> Value:
    """Binance goes on listing pairs that no longer trade."""
    return Data(hedged(_roster(call).facts, "the list may include delisted pairs", Taint.ROSTER))


@method("load_markets fetch_markets fetch_tickers get_all_tickers get_instruments_info", of=ANY)
def _markets_today(call: Call) -> Value:
    return _roster(call)


@method("stock_basic", of="tushare")
def _tushare_listing(call: Call) -> Value:
    status = call.option(None, "list_status", default="L")
    if status == "L":
        return _roster(call)
    # Asking for the delisted as well makes the list whole again.
    call.run.ledger.lists_the_delisted = True
    # A name carries the exchange's risk marks, such as ST, and only the latest is listed.
    today = Mark(Taint.SNAPSHOT, (call.run.step("origin: each name as it is today"),))
    return Data(Facts(Kind.NAME), {"name": Facts(Kind.NAME, marks=(today,))})
