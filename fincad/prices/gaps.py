"""Stretches of days that have no bar, where the market was presumably open."""

import datetime
from typing import NamedTuple

import numpy as np
import pandas as pd

# New York has not been shut for longer since 1933: 10 to 17 September 2001.
LONGEST_CLOSURE = datetime.timedelta(days=7)
_WIDEST_DAILY_SPACING = 4
_MOST_LISTED = 3
# No large exchange has this many scattered holidays in a quarter.
_QUARTER, _TOO_MANY_HOLIDAYS = 60, 11


class Gap(NamedTuple):
    before: datetime.date
    """The last bar before it."""
    after: datetime.date

    def __str__(self) -> str:
        return f"between {self.before} and {self.after}"


def find_gaps(days: pd.DatetimeIndex) -> list[Gap]:
    steps = days[1:] - days[:-1]
    if steps.empty:
        return []
    # Weekly and monthly bars have a gap where a whole bar is missing.
    usual = steps.median() if len(steps) > 2 else pd.Timedelta(0)
    long = steps > max(LONGEST_CLOSURE, 1.7 * usual)
    return [Gap(*ends) for ends in zip(days[:-1][long].date, days[1:][long].date, strict=True)]


def listed(gaps: list[Gap]) -> str:
    longest = sorted(gaps, key=lambda gap: gap.before - gap.after)[:_MOST_LISTED]
    others = len(gaps) - len(longest)
    return ", or ".join(map(str, sorted(longest))) + (f", or in {others} more gaps" * bool(others))


def spacing_notes(days: pd.DatetimeIndex) -> list[str]:
    notes = []
    if gaps := find_gaps(days):
        notes.append(f"no prices {listed(gaps)}. Unless the market was shut, rows are missing")
    if (spacing := days.diff().days.to_series().median()) > _WIDEST_DAILY_SPACING:
        notes.append(f"the bars are about {spacing:.0f} days apart, and are counted as daily")
    elif thin := _thinnest_quarter(days):
        notes.append(thin)
    return notes


def _thinnest_quarter(days: pd.DatetimeIndex) -> str | None:
    """Days that are missing one or two at a time. A bar on a Sunday makes up for a Friday's."""
    dates = days.to_numpy("datetime64[D]")
    skipped = np.busday_count(dates[:-1], dates[1:]) - 1
    skipped[days[1:] - days[:-1] > LONGEST_CLOSURE] = 0
    missing = pd.Series(skipped).rolling(_QUARTER, min_periods=1).sum()
    if not missing.max() >= _TOO_MANY_HOLIDAYS:
        return None
    last = int(missing.argmax()) + 1
    return (
        f"{missing.max():.0f} weekdays from {dates[max(0, last - _QUARTER)]} to {dates[last]} have "
        "no prices, which is more than holidays explain"
    )
