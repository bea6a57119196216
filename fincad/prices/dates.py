"""The date column of a price file, in whichever spelling it comes."""

import re

import pandas as pd

from fincad.tables import Table

# A bar belongs to the day written in the file, whatever time and zone follow it.
_TIME = r"(?i)[t ,]+\d{1,2}:\d\d.*$"
_YEAR_FIRST = ("%Y %m %d", "%Y %b %d")
_MONTH_NAMED = ("%d %b %Y", "%b %d %Y", "%d %B %Y", "%B %d %Y", "%d %b %y")
_DAY_FIRST = ("%d %m %Y", "%d %m %y")
_MONTH_FIRST = ("%m %d %Y", "%m %d %y")
_EPOCH_UNITS = {r"\d{9,10}": "s", r"\d{12,13}": "ms"}
_DATE_SHAPE = re.compile(r"\d{1,4}([-/. ])\w{1,9}\1\d{1,4}(?!\d)|[A-Za-z]{3,9}\.? \d{1,2},? \d{4}")


def is_date(cell: str) -> bool:
    return bool(_DATE_SHAPE.match(cell))


def parse_dates(table: Table, written: pd.Series, dayfirst: bool | None) -> pd.Series:
    for digits, unit in _EPOCH_UNITS.items():
        if written.str.fullmatch(digits).all():
            return pd.to_datetime(written.astype("int64"), unit=unit).dt.normalize()
    words = written.str.replace(_TIME, "", regex=True).str.replace(r"[-/., ]+", " ", regex=True)
    words = words.str.replace(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", regex=True).str.strip()
    dates = _parse(words, _YEAR_FIRST + _MONTH_NAMED)
    rest = words[dates.isna()]
    if not rest.empty:
        dates = dates.fillna(_in_day_order(table, written, rest, dayfirst))
    if dates.isna().any():
        row = dates.isna().idxmax()
        serial = re.fullmatch(r"\d{5}(\.\d+)?", written[row])
        hint = "If it is a spreadsheet's serial number, format the column as" if serial else "Use"
        raise table.error(f"{written[row]!r} is not a date. {hint} YYYY-MM-DD", row)
    return dates


def _in_day_order(
    table: Table, written: pd.Series, words: pd.Series, dayfirst: bool | None
) -> pd.Series:
    """Dates such as 01/02/2024, read in the one order that fits all of them."""
    by_day, by_month = _parse(words, _DAY_FIRST), _parse(words, _MONTH_FIRST)
    only_day, only_month = by_day.notna() & by_month.isna(), by_month.notna() & by_day.isna()
    if dayfirst is None and not (only_day.any() or only_month.any()):
        differing = by_day.notna() & (by_day != by_month)
        if differing.any():
            row = differing.idxmax()
            raise table.error(
                f"the date {written[row]!r} is ambiguous: nothing in the file shows whether the "
                "day or the month comes first. Give --date-order dmy or mdy (dayfirst= in Python)",
                row,
            )
    if dayfirst is None:
        dayfirst = bool(only_day.sum() > only_month.sum())
    misfit = only_month if dayfirst else only_day
    if misfit.any():
        row = misfit.idxmax()
        first = "day" if dayfirst else "month"
        raise table.error(
            f"the date {written[row]!r} does not have the {first} first, as the others are read",
            row,
        )
    return by_day if dayfirst else by_month


def _parse(words: pd.Series, formats: tuple[str, ...]) -> pd.Series:
    dates = pd.Series(pd.NaT, index=words.index, dtype="datetime64[s]")
    for spelling in formats:
        parsed = pd.to_datetime(words[dates.isna()], format=spelling, errors="coerce")
        dates = dates.fillna(parsed.dt.as_unit("s"))
    return dates
