"""One instrument's daily bars, checked and adjusted."""

from dataclasses import dataclass

import pandas as pd

from fincad.prices.dates import future_notes, has_short_year, parse_dates
from fincad.prices.gaps import spacing_notes
from fincad.prices.layouts import Instrument
from fincad.tables import Table, TableError

_PRICE_FIELDS = ["open", "close", "adjusted open", "adjusted close"]
# A two-for-one split halves the price, give or take the day's own move.
_SPLIT_SIZED = 1.85
_NO_OPENS = "close-only data: orders fill at the next close instead of the next open"
_NO_VOLUME = "no volume: the liquidity cap is off"
TRADING_NOTES = (_NO_OPENS, _NO_VOLUME)


@dataclass(frozen=True, eq=False)
class Prices:
    """Adjusted daily bars, oldest first, on an index of unique dates without a time zone."""

    ticker: str
    close: pd.Series
    open: pd.Series | None = None
    volume: pd.Series | None = None
    """Adjusted as the prices are, so that `close * volume` is the money that changed hands."""
    notes: tuple[str, ...] = ()
    """What a user should be told about this data."""
    origin: str = "the first row"
    """Where the oldest bar stands in its file, for messages."""


def build_prices(instrument: Instrument, ticker: str, dayfirst: bool | None) -> Prices:
    table, cells = instrument.table, instrument.cells
    dates = parse_dates(table, cells["date"], dayfirst)
    values = table.numbers(cells.drop(columns="date"), f"{ticker}'s ").dropna(axis=1, how="all")
    priced = values.filter(_PRICE_FIELDS).notna().any(axis=1)
    notes = _empty_row_notes(dates, priced) + _absent_row_notes(instrument, dates[priced], dayfirst)
    values, dates = values[priced], dates[priced]
    _check(table, ticker, values, dates)

    rows = dates.sort_values().index
    bars = values.loc[rows].set_axis(pd.DatetimeIndex(dates[rows], name="date"))
    close = bars.get("adjusted close", bars.get("close"))
    adjustment = close / bars.get("close", close)
    if "adjusted open" in bars:
        opens = bars["adjusted open"]
    else:
        # Without the plain close there is no telling what the open must be multiplied by.
        opens = bars["open"] * adjustment if "open" in bars and "close" in bars else None
    volume = bars["volume"] / adjustment if "volume" in bars and bars["volume"].any() else None

    if "adjusted close" not in bars:
        notes.append(_unadjusted_note(close, rows))
    if opens is None:
        notes.append(_NO_OPENS)
    if volume is None:
        notes.append(_NO_VOLUME)
    notes += spacing_notes(close.index) + future_notes(dates)
    if _a_day_early(cells["date"], dates):
        notes.append(
            "there are bars on Sundays and none on Fridays: if the times were converted from the "
            "exchange's zone, every date is a day early"
        )
    origin = table.place(rows[0])
    if has_short_year(cells["date"][rows[0]]):
        origin += ", where a two-digit year is read as within the last century"
    return Prices(ticker, close.rename(ticker), opens, volume, tuple(notes), origin)


def _check(table: Table, ticker: str, values: pd.DataFrame, dates: pd.Series) -> None:
    if dates.duplicated().any():
        row = dates.duplicated().idxmax()
        raise table.error(
            f"duplicate date {dates[row].date()} for {ticker}, also in row "
            f"{(dates == dates[row]).idxmax()}. It needs one bar a day",
            row,
        )
    for field, column in values.items():
        wrong = column < 0 if field == "volume" else ~(column > 0)
        if wrong.any():
            row = wrong.idxmax()
            value = "missing" if pd.isna(column[row]) else f"{column[row]:g}"
            rule = "volume cannot be negative" if field == "volume" else "prices must be positive"
            raise table.error(f"{ticker}'s {field} on {dates[row].date()} is {value}; {rule}", row)


def _empty_row_notes(dates: pd.Series, priced: pd.Series) -> list[str]:
    """Empty days before a listing or after a delisting are no gap."""
    gaps = ~priced & dates.between(dates[priced].min(), dates[priced].max())
    if not gaps.any():
        return []
    return [f"dates with no price are left out: {gaps.sum()}, the first in row {gaps.idxmax()}"]


def _absent_row_notes(instrument: Instrument, dates: pd.Series, dayfirst: bool | None) -> list[str]:
    """What is an empty cell in a wide panel is no row at all in a long one."""
    own, calendar = instrument.cells["date"], instrument.calendar
    if calendar is None or (absent := calendar[~calendar.isin(own)]).empty:
        return []
    try:
        days = parse_dates(instrument.table, pd.concat([own, absent]), dayfirst)
    except TableError:  # Only the tickers that were asked for must be sound.
        return []
    days = days[absent.index]
    days = days[days.between(dates.min(), dates.max()) & ~days.isin(dates)]
    if days.empty:
        return []
    return [f"dates that most tickers have are missing: {len(days)}, the first {days.min().date()}"]


def _unadjusted_note(close: pd.Series, rows: pd.Index) -> str:
    note = (
        "no adjusted close column: Close is used as it is. If it is unadjusted, returns miss "
        "dividends and count splits as losses"
    )
    change = close / close.shift()
    jumps = (change > _SPLIT_SIZED) | (change < 1 / _SPLIT_SIZED)
    if jumps.any():
        day = jumps.argmax()
        note += (
            f". The move of {change.iloc[day] - 1:+.0%} on {close.index[day].date()} "
            f"(row {rows[day]}) may be such a split"
        )
    return note


def _a_day_early(written: pd.Series, dates: pd.Series) -> bool:
    weekdays = set(dates.dt.day_name())
    timed = written.str.contains(r":|\d{9}").any()
    return bool(timed) and "Sunday" in weekdays and "Friday" not in weekdays
