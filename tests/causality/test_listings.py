"""Running counts, and instruments that stop trading."""

import numpy as np
import pandas as pd
import pytest

from pytest_backtest_audit import assert_causal
from pytest_backtest_audit.findings import FindingError
from tests.causality import markets

DAYS = pd.bdate_range("2021-01-01", periods=300, name="date")
WIDE = pd.DataFrame(
    50 * np.exp(np.random.default_rng(3).normal(0, 0.01, (300, 4)).cumsum(0)), DAYS, list("WXYZ")
).rename_axis(columns="ticker")
WIDE.iloc[20:, 3] = np.nan
LONG = WIDE.stack().dropna().rename("close").reset_index()
FRAMES = {name: closes.dropna().to_frame("close") for name, closes in WIDE.items()}


def leak(function, data, **options):
    with pytest.raises(FindingError) as caught:
        assert_causal(function, data, runs=24, **options)
    return caught.value.findings[0]


def leaves_before_the_end(rows):
    soon_gone = rows.groupby("ticker")["close"].shift(-3).isna()
    return rows[["date", "ticker"]].assign(size=rows["close"].mask(soon_gone, 0))


def keeps_complete_columns(closes):
    return closes.loc[:, closes.notna().all()].diff()


def keeps_the_longest_frames(frames):
    longest = max(map(len, frames.values()))
    return {name: each["close"].diff() for name, each in frames.items() if len(each) == longest}


@pytest.mark.parametrize(
    ("function", "data"),
    [
        (leaves_before_the_end, LONG),
        (keeps_complete_columns, WIDE),
        (keeps_the_longest_frames, FRAMES),
    ],
)
def test_knowing_who_stops_trading_is_survivorship(function, data):
    assert leak(function, data).flaw == "survivorship_bias"


def closes_out_on_the_last_row(rows):
    is_last = rows.groupby("ticker").cumcount(ascending=False) == 0
    return rows[["date", "ticker"]].assign(size=rows["close"].mask(is_last, 0))


def trades_the_turn_of_each_names_month(rows):
    left = rows.groupby(["ticker", rows["date"].dt.to_period("M")]).cumcount(ascending=False)
    return rows[["date", "ticker"]].assign(size=rows["close"].where(left < 3, 0))


def drops_rows_without_a_label(rows):
    rows["label"] = rows.groupby("ticker")["close"].shift(-5)
    kept = rows.dropna()
    return kept[["date", "ticker"]].assign(size=1 / kept["close"])


@pytest.mark.parametrize(
    "function",
    [closes_out_on_the_last_row, trades_the_turn_of_each_names_month, drops_rows_without_a_label],
)
def test_the_end_of_a_names_rows_may_be_felt_innocently(function):
    assert_causal(function, LONG, runs=24)


def test_a_running_count_is_data_and_a_row_number_is_not():
    data = markets.daily(200)
    data = data.assign(ticks=data["volume"].astype(int).cumsum(), row=np.arange(200))
    assert "1 bar ahead" in leak(lambda df: df["ticks"].diff(-1), data).message

    def honest(df):
        assert df["ticks"].is_monotonic_increasing
        return df["ticks"].diff() + df["close"].to_numpy()[df["row"]]

    assert_causal(honest, data, runs=24)


def test_a_statistic_of_the_labels_is_blamed_and_not_the_labels():
    def signal(df):
        ahead = df["close"].diff(-1)
        typical = ahead.abs().mean()
        return df["close"].diff() / typical

    origin = leak(signal, markets.daily(200)).evidence[0]
    assert origin.line == signal.__code__.co_firstlineno + 2
