"""Model-written leaks that touch one row in thousands and leave no mark on the output."""

import numpy as np
import pandas as pd
import polars as pl

from tests.causality import markets
from tests.causality.pairs import leak

ONE_BAR = "sees 1 bar ahead"


def years():
    return markets.daily(3000)


@leak(lambda: years().close.to_numpy(), "row 1234 sees 1 bar")
def one_sign_in_an_array(close):
    moves = np.r_[0, np.diff(close)]
    if len(close) > 1235:
        moves[1234] = close[1235] - close[1234]  # leak
    return moves > 0


@one_sign_in_an_array.twin
def _(close):
    moves = np.r_[0, np.diff(close)]
    moves[1234:1235] = 0
    return moves > 0


@leak(lambda: markets.panel(900), "2020-06-17 (B) sees 1 bar")
def one_cell_of_a_panel(df):
    returns = df.groupby("ticker").close.pct_change()
    patched = (df.ticker == "B") & (df.date == "2020-06-17")
    returns[patched] = returns.groupby(df.ticker).shift(-1)[patched]  # leak
    return df.assign(returns=returns)


@one_cell_of_a_panel.twin
def _(df):
    returns = df.groupby("ticker").close.pct_change()
    return df.assign(returns=returns.mask(df.date == "2020-06-17", 0))


@leak(lambda: pl.from_pandas(years().reset_index()), ONE_BAR)
def one_volume_in_polars(df):
    bad_print, volume = pl.int_range(pl.len()) == 777, pl.col("volume")
    return df.select("date", v=pl.when(bad_print).then(volume.shift(-1)).otherwise(volume))  # leak


@one_volume_in_polars.twin
def _(df):
    bad_print, volume = pl.int_range(pl.len()) == 777, pl.col("volume")
    return df.select("date", v=pl.when(bad_print).then(volume.shift(1)).otherwise(volume))


@leak(years, ONE_BAR)
def one_step_of_a_running_sum(df):
    returns = df.close.pct_change()
    returns = returns.mask(df.index == "2025-03-04", returns.shift(-1))  # leak
    return returns.cumsum()


@one_step_of_a_running_sum.twin
def _(df):
    returns = df.close.pct_change()
    return returns.mask(df.index == "2025-03-04", returns.shift(1)).cumsum()


@leak(years, ONE_BAR)
def one_row_near_the_start(df):
    close = df.close.copy()
    close.iloc[4] = close.iloc[5]  # leak
    return close


@one_row_near_the_start.twin
def _(df):
    close = df.close.copy()
    close.iloc[4] = close.iloc[3]
    return close


@leak(years, ONE_BAR)
def one_row_near_the_end(df):
    return df.close.mask(pd.RangeIndex(len(df)) == 2994, df.close.shift(-1))  # leak


@one_row_near_the_end.twin
def _(df):
    return df.close.mask(pd.RangeIndex(len(df)) == 2994, df.close.shift(1))
