"""Model-written leaks whose dates are spelled in other ways, or whose output is not a table."""

import enum
from dataclasses import dataclass
from itertools import pairwise

import pandas as pd
import polars as pl

from tests.causality import markets
from tests.causality.pairs import leak

ONE_BAR = "sees 1 bar ahead"


def short():
    return markets.daily(120)


@leak(short, ONE_BAR)
def list_of_dicts(df):
    orders = []
    for today, tomorrow in pairwise(df.itertuples()):
        if tomorrow.close > today.close:  # leak
            orders.append({"date": today.Index, "side": "buy", "price": today.close})
    return orders


@list_of_dicts.twin
def _(df):
    rises = (today for past, today in pairwise(df.itertuples()) if today.close > past.close)
    return [{"date": bar.Index, "side": "buy", "price": bar.close} for bar in rises]


class Side(enum.Enum):
    BUY = 1
    SELL = -1


@dataclass
class Order:
    placed: pd.Timestamp
    side: Side


def orders_on(moves):
    large = moves[moves.abs() > 0.4]
    return [Order(day, Side.BUY if move > 0 else Side.SELL) for day, move in large.items()]


@leak(short, "sees 2 bars ahead")
def list_of_dataclasses(df):
    return orders_on(df.close.diff().shift(-2))  # leak


@list_of_dataclasses.twin
def _(df):
    return orders_on(df.close.diff())


@leak(short, ONE_BAR)
def positions_by_date(df):
    positions = {}
    for i, day in enumerate(df.index[:-1]):
        positions[day] = int(df.close.iloc[i + 1] > df.close.iloc[i])  # leak
    return positions


@positions_by_date.twin
def _(df):
    return {day: int(move > 0) for day, move in df.close.diff().items()}


@leak(markets.wide, "ahead")
def weights_by_date(prices):
    momentum = prices.pct_change(10).shift(-10)  # leak
    return {day: momentum.loc[day].rank() for day in prices.index[20::20]}


@weights_by_date.twin
def _(prices):
    momentum = prices.pct_change(10)
    return {day: momentum.loc[day].rank() for day in prices.index[20::20]}


@leak(markets.daily, ONE_BAR)
def dates_of_entry(df):
    return df.index[df.close.pct_change().shift(-1) > 0.01]  # leak


@dates_of_entry.twin
def _(df):
    return df.index[df.close.pct_change() > 0.01]


def dated(spell):
    return lambda: short().reset_index().assign(date=lambda df: spell(df.date))


def with_offsets(zone):
    return dated(lambda dates: dates.dt.tz_localize(zone).astype(str))


def by_day(df, **how):
    days = pd.to_datetime(df.date, **how) if how else pd.to_datetime(df.date.astype(str).str[:10])
    return df.close.set_axis(days)


def _parsed_inside(data, **how):
    @leak(data, ONE_BAR)
    def pair(df):
        return by_day(df, **how).shift(-1).dropna()  # leak

    pair.twin(lambda df: by_day(df, **how).diff().dropna())
    return pair


text_in_new_york_time = _parsed_inside(with_offsets("America/New_York"))
text_in_sydney_time = _parsed_inside(with_offsets("Australia/Sydney"))
stamped_at_the_close = _parsed_inside(dated(lambda dates: dates + pd.Timedelta(hours=16)))
written_as_integers = _parsed_inside(dated(lambda dates: dates.dt.strftime("%Y%m%d").astype(int)))
unix_milliseconds = _parsed_inside(dated(lambda d: d.dt.as_unit("ms").astype("int64")), unit="ms")


@leak(lambda: short().set_axis(pd.period_range("2021-01-01", periods=120, freq="h")), ONE_BAR)
def hourly_periods(df):
    return df.close.shift(-1)  # leak


@hourly_periods.twin
def _(df):
    return df.close.diff()


@leak(markets.polars_daily, ONE_BAR)
def polars_column_replaced(df):
    return df.with_columns(
        pl.col("volume").log(),
        pl.col("close").shift(-1),  # leak
    )


@polars_column_replaced.twin
def _(df):
    return df.with_columns(pl.col("volume").log(), pl.col("close").shift(1))
