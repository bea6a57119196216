"""Find the header of a price table, and each instrument's columns or rows under it."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass

import pandas as pd

from fincad.prices.dates import is_date
from fincad.prices.naming import is_ticker
from fincad.tables import Table, heading, is_number

UNNAMED = ""
"""The key of an instrument that the table does not name."""

# Each field's headings, the surest first.
_HEADINGS = {
    "date": ("date", "tradedate", "datetime", "timestamp", "dates", "day", "datum", "time"),
    "ticker": ("ticker", "symbol", "tickers", "symbols", "tic", "stock", "asset", "code", "name"),
    "open": ("open", "openprice", "pxopen"),
    "close": ("close", "closelast", "closeprice", "closingprice", "pxlast", "last", "price"),
    "adjusted open": ("adjopen", "adjustedopen"),
    "adjusted close": ("adjclose", "adjustedclose", "closeadj", "adjcloseprice", "adjusted"),
    "volume": ("volume", "vol", "totalvolume", "pxvolume"),
}
_CLOSES = {*_HEADINGS["close"], *_HEADINGS["adjusted close"]}
_HEADER_SEARCH_ROWS = 50
# Headings that may hold tickers, but also a company's name or a kind of contract.
_MAYBE_TICKER = re.compile("(instrument|security|ticker|symbol|^(sym|ric|secid|isin|tscode))(id)?$")


@dataclass(frozen=True, eq=False)
class Instrument:
    table: Table
    cells: pd.DataFrame
    """By row number, under the field names of `_HEADINGS`."""
    remarks: tuple[str, ...] = ()
    """For one that the table does not name: its text that may say whose prices these are."""
    calendar: pd.Series | None = None
    """In a long panel: the dates, as written, on which most tickers have a row."""


def split_instruments(table: Table, wanted: Collection[str] = ()) -> dict[str, Instrument]:
    # A column of remarks, or the empty columns of a failed download, are no instrument.
    instruments = {name: each for name, each in _split(table, wanted).items() if _has_closes(each)}
    if not instruments:
        raise table.error("there are no closing prices in it")
    return instruments


def _has_closes(instrument: Instrument) -> bool:
    closes = instrument.cells.filter(like="close")
    return any(closes[name].str.contains(r"\d").any() for name in closes)


def ticker_name(written: str) -> str:
    return unicodedata.normalize("NFKC", written).strip().upper()


def _split(table: Table, wanted: Collection[str]) -> dict[str, Instrument]:
    header_row = _header_row(table)
    header = table.cells.loc[header_row]
    names = header.map(_name)
    first_row = _first_data_row(table, header_row)
    date_column = _find(names, "date")
    if date_column is None:
        date_column = _unnamed_date_column(table, header_row, first_row)
    names = names.drop(date_column)
    body = _data_rows(table.cells.loc[first_row:], date_column)
    table.check_width(body, max(date_column, *header.index[header != ""]))

    def fields(among: pd.Series) -> pd.DataFrame:
        found = {field: _find(among, field) for field in _HEADINGS} | {"date": date_column}
        for field, column in found.items():
            if field != "date" and column is not None and (among == among[column]).sum() > 1:
                raise table.error(f"two columns are named {header[column]!r}", header_row)
        return pd.DataFrame({f: body[column] for f, column in found.items() if column is not None})

    if not names.isin(_CLOSES).any():
        return _wide(table, header_row, body, date_column)
    tickers = _ticker_row(table, header_row, first_row, names)
    if tickers is not None:
        owned = names.groupby(tickers)
        return {ticker_name(name): Instrument(table, fields(own)) for name, own in owned if name}
    bars = fields(names)
    if "ticker" in bars:
        return _long(table, bars.drop(columns="ticker"), bars["ticker"])
    others = body[names.index.difference([_find(names, each) for each in _HEADINGS], sort=False)]
    for column, cells in others.items():
        values = set(map(ticker_name, cells.unique())) - {""}
        holds_wanted = any(len(name) > 1 and is_ticker(name) for name in values & set(wanted))
        if len(values) > 1 and (holds_wanted or _MAYBE_TICKER.search(names[column])):
            return _long(table, bars, cells)
    remarks = _remarks(table, header_row, body, others, date_column)
    return {UNNAMED: Instrument(table, bars, remarks)}


def _remarks(
    table: Table, header_row: int, body: pd.DataFrame, others: pd.DataFrame, date_column: int
) -> tuple[str, ...]:
    """Titles and footers, what headings add to their field, and columns that hold one word."""
    header = table.cells.loc[header_row]
    outside = table.cells.drop([header_row, *body.index])
    lines = outside[(outside != header).any(axis=1)].to_numpy().tolist()
    remarks = [" ".join(dict.fromkeys(filter(None, cells))) for cells in lines]
    remarks += [cell for cell in header if _name(cell) in _CLOSES and "(" in cell]
    if _name(header[date_column]) not in _HEADINGS["date"]:
        remarks.append(header[date_column])
    for column, cells in others.items():
        values = set(cells.unique()) - {""}
        labelled = _MAYBE_TICKER.search(_name(header[column]))
        if len(values) == 1 and (labelled or is_ticker(*values)):
            remarks.append(f"{header[column]}: {values.pop()}")
    return tuple(remarks)


def _long(table: Table, bars: pd.DataFrame, tickers: pd.Series) -> dict[str, Instrument]:
    """A row for each ticker and day."""
    stacked = tickers.map(ticker_name)
    if (stacked == "").any():
        raise table.error("the ticker is missing", (stacked == "").idxmax())
    instruments = {str(name): rows for name, rows in bars.groupby(stacked)}
    _check_spellings(table, instruments)
    dates = bars["date"]
    shared = dates[2 * dates.map(dates.value_counts()) >= len(instruments)].drop_duplicates()
    return {name: Instrument(table, rows, calendar=shared) for name, rows in instruments.items()}


def _check_spellings(table: Table, instruments: dict[str, pd.DataFrame]) -> None:
    """A stray mark would take rows from a ticker. `BP` and `BP.` on the same day are two stocks."""
    commonest: dict[str, str] = {}
    for ticker, rows in sorted(instruments.items(), key=lambda item: -len(item[1])):
        usual = commonest.setdefault(re.sub(r"\W", "", ticker), ticker)
        if usual != ticker and not rows["date"].isin(instruments[usual]["date"]).any():
            raise table.error(
                f"{ticker!r} looks like another spelling of {usual!r}. Spell them alike, or "
                "rename one if they are different stocks",
                rows.index[0],
            )


def _name(cell: str) -> str:
    # Alpha Vantage numbers its headings: "4. close".
    return heading(re.sub(r"^\d\. ", "", cell))


def _find(names: pd.Series, field: str) -> int | None:
    columns = (names.index[names == name] for name in _HEADINGS[field])
    return next((int(found[0]) for found in columns if len(found)), None)


def _header_row(table: Table) -> int:
    top = table.cells.head(_HEADER_SEARCH_ROWS)
    filled = (top != "").sum(axis=1)
    candidates = {
        row: {_name(cell) for cell in cells if cell}
        for row, *cells in top.itertuples()
        if not any(map(is_date, cells))
    }
    # A title or a line of export details may hold the same words, so the widest row wins.
    for wanted in (_CLOSES - {"price"}, _HEADINGS["date"]):
        rows = [row for row, names in candidates.items() if names.intersection(wanted)]
        if rows and filled[rows].max() > 1:
            return int(filled[rows].idxmax())
    # A wide panel whose date column has no name.
    dated = top.index[top.iloc[:, 0].map(is_date)]
    above = [row for row in candidates if len(dated) and row < dated[0]]
    if not above:
        raise table.error("found no header. It needs a date column and a close column")
    return int(filled[above].idxmax())


def _first_data_row(table: Table, header_row: int) -> int:
    for row, *cells in table.cells.loc[header_row + 1 :].itertuples():
        if heading(cells[0]) not in _HEADINGS["ticker"] and any(map(_is_value, cells)):
            return int(row)
    raise table.error("there are no prices under the header", header_row)


def _is_value(cell: str) -> bool:
    return is_date(cell) or is_number(cell)


def _unnamed_date_column(table: Table, header_row: int, first_row: int) -> int:
    dated = table.cells.loc[first_row].map(is_date)
    if dated.any():
        return int(dated.idxmax())
    # yfinance names the date column in a header row of its own.
    column = _find(table.cells.loc[: first_row - 1].iloc[-1].map(heading), "date")
    if column is None:
        raise table.error("there is no date column. Head it Date, and write YYYY-MM-DD", header_row)
    return column


def _data_rows(body: pd.DataFrame, date_column: int) -> pd.DataFrame:
    """Leave out footers and repeated headers: rows of words alone."""
    doubtful = body[~body[date_column].str.match(r"\d")]
    return body.drop(
        [row for row, *cells in doubtful.itertuples() if not any(map(_is_value, cells))]
    )


def _ticker_row(
    table: Table, header_row: int, first_row: int, names: pd.Series
) -> pd.Series | None:
    """The header row in which yfinance writes each column's ticker, if there is one."""
    head = table.cells.loc[: first_row - 1]
    several = names[names.isin(_CLOSES)].duplicated().any()
    for row, cells in head.drop(header_row).iloc[::-1].iterrows():
        tickers = cells[names.index[names != ""]]
        labelled = any(heading(cell) in _HEADINGS["ticker"] for cell in cells.drop(names.index))
        # Unlike a currency in a row of units, a ticker stands over the volume as well.
        repeated = tickers.nunique() == 1 and (
            _find(names, "volume") is not None or is_ticker(tickers.iloc[0])
        )
        named = tickers.str.contains(r"\w").mean() >= 0.8
        if named and (labelled or several or (repeated and row > header_row)):
            return tickers
    return None


def _wide(
    table: Table, header_row: int, body: pd.DataFrame, date_column: int
) -> dict[str, Instrument]:
    """One column of closes for each ticker."""
    header = table.cells.loc[header_row].drop(date_column).map(ticker_name)
    # OPEN and LOW are also tickers.
    if header.isin(["HIGH", "VOLUME"]).any() or not (header != "").any():
        raise table.error("there is no close column (Close or Adj Close)", header_row)
    tickers = header[header != ""]
    if tickers.duplicated().any():
        raise table.error(f"two columns are named {tickers.mode()[0]!r}", header_row)
    return {
        ticker: Instrument(table, pd.DataFrame({"date": body[date_column], "close": body[column]}))
        for column, ticker in tickers.items()
    }
