"""The date column of a price file, in whichever spelling it comes."""

import datetime
import re

import pandas as pd

from fincad.tables import Table

# A bar belongs to the day written in the file, whatever time and zone follow it.
_TIME = r"(?i)[t ,]+\d{1,2}:\d\d.*$"
_WEEKDAY = r"(?i)^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]* +"
_YEAR_FIRST = ("%Y %m %d", "%Y %b %d")
_SHORT_YEAR_FIRST = ("%y %m %d", "%y %b %d")
_MONTH_NAMED = tuple(
    f"{day} {year}" for year in ("%Y", "%y") for day in ("%d %b", "%b %d", "%d %B", "%B %d")
)
_DAY_FIRST = ("%d %m %Y", "%d %m %y")
_MONTH_FIRST = ("%m %d %Y", "%m %d %y")
_EPOCH_UNITS = {r"\d{9,10}": "s", r"\d{12,13}": "ms"}
_DATE_SHAPE = re.compile(r"\d{1,4}([-/. ])\w{1,9}\1\d{1,4}(?!\d)|[A-Za-z]{3,9}\.? \d{1,2},? \d\d")
_FOUR_DIGITS = "Write the years with four digits, as YYYY-MM-DD"
_HALF_A_CENTURY = pd.Timedelta(days=50 * 365)
_LONGEST_MONTH = 31


def is_date(cell: str) -> bool:
    return bool(_DATE_SHAPE.match(re.sub(_WEEKDAY, "", cell)))


def has_short_year(written: str) -> bool:
    return not re.search(r"\d{4}", re.sub(_TIME, "", written))


def future_notes(dates: pd.Series) -> list[str]:
    ahead = _in_the_future(dates)
    if not ahead.any():
        return []
    return [
        f"{dates[ahead].iloc[0].date()} (row {ahead.idxmax()}) is in the future. A spreadsheet or "
        "pandas may have put a two-digit year in the wrong century"
    ]


def parse_dates(table: Table, written: pd.Series, dayfirst: bool | None) -> pd.Series:
    for digits, unit in _EPOCH_UNITS.items():
        if written.str.fullmatch(digits).all():
            return pd.to_datetime(written.astype("int64"), unit=unit).dt.normalize()
    words = written.str.replace(_WEEKDAY, "", regex=True).str.replace(_TIME, "", regex=True)
    words = words.str.replace(r"[-/., ]+", " ", regex=True)
    words = words.str.replace(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", regex=True).str.strip()
    year_first = _short_year_first(table, written, words)
    dates = _parse(words, _SHORT_YEAR_FIRST if year_first else _YEAR_FIRST + _MONTH_NAMED)
    rest = words[dates.isna()]
    if not rest.empty:
        dates = dates.fillna(_in_day_order(table, written, rest, dayfirst))
    if dates.isna().any():
        row = dates.isna().idxmax()
        serial = re.fullmatch(r"\d{5}(\.\d+)?", written[row])
        hint = "If it is a spreadsheet's serial number, format the column as" if serial else "Use"
        raise table.error(f"{written[row]!r} is not a date. {hint} YYYY-MM-DD", row)
    _check_century(table, written, dates)
    _check_swaps(table, written, dates)
    return dates


def _short_year_first(table: Table, written: pd.Series, words: pd.Series) -> bool:
    """Whether 24-01-12 is in 2024. Read the wrong way round, such rows leap from year to year."""
    if not words.str.fullmatch(r"\d\d \w+ \d\d?").all():
        return False
    readings = (_SHORT_YEAR_FIRST, _DAY_FIRST + _MONTH_NAMED, _MONTH_FIRST)
    by_year, *others = (_parse(words, formats) for formats in readings)
    if by_year.isna().any():
        return False
    travelled = by_year.diff().abs().sum()
    rivals = [dates for dates in others if dates.notna().all()]
    if any(dates.diff().abs().sum() <= 2 * travelled for dates in rivals):
        return False
    if len(words) > _LONGEST_MONTH:
        return True
    if rivals:  # Days of one month, or the same day of many years.
        row = words.index[0]
        raise table.error(f"{written[row]!r} may begin or end with its year. {_FOUR_DIGITS}", row)
    return False


def _check_century(table: Table, written: pd.Series, dates: pd.Series) -> None:
    """Two-digit years that reach back past a hundred years, or on past today, tear in two."""
    ordered = dates.sort_values()
    torn = ordered.diff() > _HALF_A_CENTURY
    if torn.any():
        place = torn.argmax()
        for row in ordered.index[[place, place - 1]]:
            if has_short_year(written[row]):
                raise table.error(
                    f"the century of {written[row]!r} is unclear. {_FOUR_DIGITS}", row
                )


def _check_swaps(table: Table, written: pd.Series, dates: pd.Series) -> None:
    """A spreadsheet of the other convention converts 01/02/2024 wrongly, and leaves 01/13/2024."""
    if len(dates) <= _LONGEST_MONTH or _in_order(dates):
        return
    swapped = _parse(dates.dt.strftime("%Y %d %m"), _YEAR_FIRST).fillna(dates)
    if _in_order(swapped):
        row = (swapped != dates).idxmax()
        raise table.error(
            f"{written[row]!r} seems to have its day and month swapped, as do the other dates up "
            "to the 12th. A spreadsheet may have done that: use the file as it was downloaded",
            row,
        )


def _in_order(dates: pd.Series) -> bool:
    return bool(dates.is_monotonic_increasing or dates.is_monotonic_decreasing)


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
        if dates.notna().all():
            break
        parsed = pd.to_datetime(words[dates.isna()], format=spelling, errors="coerce")
        if "%y" in spelling:
            parsed = parsed.mask(_in_the_future(parsed), parsed - pd.DateOffset(years=100))
        dates = dates.fillna(parsed.dt.as_unit("s"))
    return dates


def _in_the_future(dates: pd.Series) -> pd.Series:
    # It is already tomorrow on some exchanges.
    return dates > pd.Timestamp(datetime.date.today() + datetime.timedelta(days=1))
