"""The data that the function is given."""

import copy

import numpy as np
import pandas as pd
import polars as pl
import pytest

from pytest_backtest_audit import assert_causal
from pytest_backtest_audit.findings import FindingError
from tests.causality import markets


def mixed_types():
    prices = markets.with_gaps().astype({"open": "Float64", "volume": "int32"})
    up = (prices.close.diff() > 0).to_numpy()
    return prices.assign(
        up=up,
        mood=pd.Categorical(np.where(up, "greed", "fear")),
        note=pd.Series(np.where(up, "a", None), prices.index, dtype=object),
        month=prices.index.month,
    )


def given_to_function(data):
    seen = []

    def spy(df):
        seen.append(df.to_pandas() if isinstance(df, pl.DataFrame) else df.copy())
        return df["close"] * 2

    assert_causal(spy, data, runs=30)
    return seen


@pytest.mark.parametrize(
    "make",
    [
        markets.daily,
        mixed_types,
        markets.with_delisting,
        markets.multi_index,
        markets.polars_panel,
        lambda: (markets.daily() * 100).round().astype(int),
        lambda: markets.daily().astype("float32"),
        lambda: markets.daily().convert_dtypes(dtype_backend="pyarrow"),
    ],
)
def test_other_futures_are_plausible(make):
    real, *others = given_to_function(make())
    replaced = [df for df in others if len(df) == len(real) and not df.equals(real)]
    assert len(replaced) >= 10
    assert sum(len(df) < len(real) for df in others) >= 8
    for df in others:
        assert df.dtypes.equals(real.dtypes)
        bars = df[["open", "high", "low", "close"]].dropna()
        assert (bars.high == bars.max(axis=1)).all()
        assert (bars.low == bars.min(axis=1)).all()
        assert (bars.low > 0).all()
    for df in replaced:
        assert df.index.equals(real.index)
        assert all(df[name].equals(real[name]) for name in {"date", "ticker", "month"} & {*df})


def test_replaced_prices_carry_on_from_the_cut():
    for df in given_to_function(markets.daily()):
        assert df.close.pct_change().abs().max() < 0.15
        assert df.index.freq == "B"


@pytest.mark.parametrize("bars_ahead", [0, 1])
def test_the_users_data_is_never_modified(bars_ahead):
    data = {"bars": markets.daily(), "array": markets.array().copy(), "settings": {"sizes": {1}}}
    before = copy.deepcopy(data)

    def vandal(data):
        signal = data["bars"].close.shift(-bars_ahead) + data["array"]
        data["bars"].iloc[:, 0] = 0.0
        data["bars"].index.name = "renamed"
        data["array"][:] = 0
        data["settings"]["sizes"].clear()
        data.clear()
        return signal

    if bars_ahead:
        with pytest.raises(FindingError):
            assert_causal(vandal, data)
    else:
        assert_causal(vandal, data)
    pd.testing.assert_frame_equal(data["bars"], before["bars"])
    assert np.array_equal(data["array"], before["array"])
    assert data["settings"] == before["settings"]
