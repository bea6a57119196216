"""Honest code whose past output changes when the data is cut short."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import TimeSeriesSplit

from pytest_backtest_audit import assert_causal
from tests.causality import markets


def equity_after_a_training_share(df):
    returns, split = df.close.pct_change().fillna(0), int(len(df) * 0.7)
    position = (returns > returns.iloc[:split].mean()) & (np.arange(len(df)) >= split)
    return (1 + position.shift(fill_value=False) * returns).cumprod()


def second_half_only(df):
    returns, split = df.close.pct_change(), len(df) // 2
    return returns.iloc[split:] > returns.iloc[:split].quantile(0.8)


def folds_sized_by_the_sample(df):
    returns, excess = df.close.pct_change(), pd.Series(np.nan, df.index)
    for train, test in TimeSeriesSplit(8).split(returns):
        excess.iloc[test] = returns.iloc[test] - returns.iloc[train].mean()
    return excess


def last_trading_day_of_each_month(df):
    month_ends = df.groupby(df.index.to_period("M")).tail(1).index
    return df.close.pct_change(20).loc[month_ends].reindex(df.index).ffill()


@pytest.mark.parametrize(
    "function",
    [
        equity_after_a_training_share,
        second_half_only,
        folds_sized_by_the_sample,
        last_trading_day_of_each_month,
    ],
)
def test_it_is_not_accused(function):
    assert_causal(function, markets.daily())


@pytest.mark.parametrize("period", ["D", "W", "ME"])
def test_a_bar_stamped_with_its_last_day_may_use_that_day(period):
    hours = markets.daily(2000).set_axis(pd.date_range("2022-01-01", periods=2000, freq="h"))
    assert_causal(lambda df: df.close.resample(period).last(), hours)
