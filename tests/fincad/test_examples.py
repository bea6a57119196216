import datetime

import numpy as np
import pandas as pd
import pytest

from fincad import FinCADError, FinCADWarning, Probe
from fincad.discovery.agreement import agreement
from fincad.discovery.examples import draw_splits, forward_return, quarterly_returns
from fincad.discovery.scoring import accuracy
from fincad.prices import read_panel

DAYS = pd.bdate_range("2010-01-04", "2011-12-30", name="date")
RISING = pd.Series(100.0 + np.arange(len(DAYS)), index=DAYS)


def returns_for(tickers):
    dates = [datetime.date(year, 3, 31) for year in range(2005, 2015)]
    changes = [0.2, 0.1, 0.1, 0.05, 0.06, -0.05, -0.1, -0.3, 0.049, -0.01]
    return {(f"T{n:03}", d): r for n in range(tickers) for d, r in zip(dates, changes, strict=True)}


def test_a_return_runs_63_bars_from_the_first_trading_day():
    assert forward_return(RISING, datetime.date(2010, 1, 9)) == pytest.approx(168 / 105 - 1)


@pytest.mark.parametrize("date", [datetime.date(2009, 9, 30), datetime.date(2011, 12, 1)])
def test_there_is_no_return_before_the_listing_or_near_the_end(date):
    assert forward_return(RISING, date) is None


def test_no_return_reaches_past_the_period():
    panel = read_panel(pd.DataFrame({"AB": RISING, "CD": RISING}))
    returns = quarterly_returns(panel, datetime.date(2010, 1, 1), datetime.date(2010, 11, 1))
    assert [str(date) for ticker, date in returns if ticker == "AB"] == ["2010-03-31", "2010-06-30"]


def test_splits_are_balanced_disjoint_filtered_and_drawn_from_all_tickers():
    returns = returns_for(100)
    splits = draw_splits(returns, seed=0)
    parts = splits.training, splits.validation, splits.test
    assert [(len(part), sum(e.up for e in part)) for part in parts] == [
        (160, 80),
        (40, 20),
        (200, 100),
    ]
    drawn = {example for part in parts for example in part}
    assert len(drawn) == 400
    assert all(returns[e.entity, e.date] * (1 if e.up else -1) >= 0.05 for e in drawn)
    assert len({example.entity for example in splits.training}) > 70
    assert draw_splits(returns, seed=0) == splits != draw_splits(returns, seed=1)


def test_a_small_panel_keeps_a_test_set_and_says_so():
    with pytest.warns(FinCADWarning, match="only 40 calibration examples"):
        assert len(draw_splits(returns_for(10), seed=0).test) == 20
    with pytest.raises(FinCADError, match="20 rises and 12 falls"):
        draw_splits(returns_for(4), seed=0)


def test_the_interval_is_wilsons():
    found = accuracy([True] * 27 + [False] * 13)
    assert (found.low, found.high) == pytest.approx((0.5202, 0.7992), abs=1e-4)
    assert found.beats_chance
    assert not accuracy([True] * 26 + [False] * 14).beats_chance


def test_always_saying_up_in_a_rising_market_is_not_memory():
    found = agreement([Probe("AB", day.date(), 0.9, 0.47, 0) for day in DAYS], RISING)
    assert found.overall.correct == found.overall.total == 8  # of 520 overlapping dates
    assert found.confident is None
    assert not found.shows_memory
