import math
import statistics

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fincad import FinCADError, FinCADWarning
from fincad.backtest import Decision, Rules, backtest, default_prompt
from fincad.backtest.metrics import measure
from tests.trading.market import prices_of, random_bars

START, END = "2020-02-03", "2020-02-08"


def week(opens, closes, volume=1e9):
    """25 flat days at 100, and then the five days from START."""
    columns = {"Open": [100.0] * 25 + opens, "Close": [100.0] * 25 + closes, "Volume": volume}
    return pd.DataFrame(columns, index=pd.bdate_range(end="2020-02-07", periods=30))


def scripted(*orders):
    remaining = iter(orders)
    return lambda observation: Decision(*next(remaining, ("hold",)))


def test_an_order_fills_at_the_next_open_and_pays_each_way():
    bars = week([101, 110, 120, 130, 140], [105, 115, 125, 135, 145])
    (result,) = backtest(
        prices_of(bars), scripted(("buy", 100), ("hold",), ("sell", 40)), START, END
    )
    bought = 100_000 - 11_000 - 11
    sold = bought + 5_200 - 5.2
    assert list(result.fills) == [0, 100, 0, -40, 0]
    assert list(result.equity) == pytest.approx(
        [100_000, bought + 11_500, bought + 12_500, sold + 60 * 135, sold + 60 * 145]
    )
    assert len(result.decisions) == 4


def test_buy_and_hold_buys_at_the_first_open():
    bars = week([101, 110, 120, 130, 140], [105, 115, 125, 135, 145], volume=1.0)
    (held,) = backtest(prices_of(bars), "buy-and-hold", START, END)
    (idle,) = backtest(prices_of(bars), scripted(), START, END)
    assert held.metrics.ending_value == pytest.approx(100_000 + 989 * (145 - 101 * 1.001))
    assert idle.benchmark.metrics == held.metrics


def test_the_end_is_left_out():
    (result,) = backtest(prices_of(week([100] * 5, [100] * 5)), scripted(), START, "2020-02-07")
    assert str(result.equity.index[-1].date()) == "2020-02-06"


def test_orders_are_cut_to_the_cash_and_to_the_holding():
    bars = week([100, 200, 200, 200, 200], [100] * 5)
    agent = scripted(("buy", 10**30), ("sell", 10**30), ("sell", 5))
    (result,) = backtest(prices_of(bars), agent, START, END)
    assert list(result.fills) == [0, 499, -499, 0, 0]


def test_orders_are_capped_by_the_twenty_days_before_the_fill():
    bars = week([100] * 5, [100] * 5, volume=[1e9] * 5 + [10_000.0] * 20 + [0, 1e9, 0, 0, 0])
    (result,) = backtest(prices_of(bars), scripted(("buy", 900)), START, END)
    assert list(result.fills) == [0, 95, 0, 0, 0]


def test_close_only_data_fills_at_the_next_close_with_no_cap():
    bars = week([1] * 5, [100, 125, 150, 150, 150])[["Close"]]
    rules = Rules(commission=0)
    (result,) = backtest(prices_of(bars), scripted(("buy", 800)), START, END, rules=rules)
    assert result.metrics.ending_value == 800 * 150


def test_metrics():
    metrics = measure(np.array([100.0, 110, 88, 132]), 100)
    excess = [change - 0.03 / 252 for change in (0.1, -0.2, 0.5)]
    assert metrics.total_return == pytest.approx(0.32)
    assert metrics.cagr == pytest.approx(1.32**84 - 1)
    assert metrics.volatility == pytest.approx(statistics.stdev(excess) * 252**0.5)
    assert metrics.sharpe == pytest.approx(statistics.mean(excess) * 252 / metrics.volatility)
    assert metrics.sortino == pytest.approx(
        statistics.mean(excess) / math.sqrt(excess[1] ** 2 / 3) * 252**0.5
    )
    assert metrics.max_drawdown == pytest.approx(-0.2)


def test_metrics_without_risk():
    idle = measure(np.full(5, 100.0), 100)
    assert (idle.sharpe, idle.sortino, idle.max_drawdown) == (0, 0, 0)
    assert measure(np.array([100.0, 101, 105]), 100).sortino is None


def seen_by_a_busy_agent(bars, start, **options):
    seen = []

    def trade(observation):
        seen.append(observation)
        return Decision(["buy", "buy", "sell"][observation.seed % 3], observation.seed % 2000)

    backtest(prices_of(bars), trade, bars.index[start], bars.index[-1], **options)
    return seen


def prompts(bars, start):
    return [default_prompt(observation) for observation in seen_by_a_busy_agent(bars, start)]


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(seed=st.integers(0, 999), start=st.sampled_from([20, 60, 260]), day=st.integers(0, 12))
def test_prices_from_a_day_on_change_no_prompt_up_to_that_day(seed, start, day):
    bars = random_bars(start + 16, seed=seed) / [1, 1, 100]  # thin enough for the cap to bind
    other = random_bars(start + 16, seed=seed + 1) * [3, 3, 0.002]
    changed = pd.concat([bars.iloc[: start + day], other.iloc[start + day :]])
    before, after = prompts(bars, start), prompts(changed, start)
    assert before[: day + 1] == after[: day + 1]
    assert before[day + 1] != after[day + 1]


@pytest.mark.parametrize("ratio", [40, 1.5, 0.1])
def test_a_later_split_changes_no_prompt(ratio):
    bars = random_bars(300) / [1, 1, 100]
    assert prompts(bars * [1 / ratio, 1 / ratio, ratio], 270) == prompts(bars, 270)


def test_a_decision_has_its_own_seed_and_keeps_it_under_every_condition():
    seen = seen_by_a_busy_agent(
        random_bars(40), 30, conditions=["baseline", "FinCAD"], seeds=[1, 2]
    )
    baseline = [each.seed for each in seen if each.condition == "baseline"]
    assert baseline == [each.seed for each in seen if each.condition == "fincad"]
    assert len(set(baseline)) == len(baseline) == 16


def test_an_agent_cannot_alter_the_prices():
    with pytest.raises(ValueError, match="read-only"):
        seen_by_a_busy_agent(random_bars(40), 30)[0].closes[-1] = 1


def test_too_little_history():
    prices = prices_of(random_bars(30))
    with pytest.raises(FinCADError, match=r"ACME has 2, from 2009-01-01 .* Start on 2009-01-29"):
        backtest(prices, scripted(), "2009-01-05", "2009-02-05")
    with pytest.raises(FinCADError, match="needs 2 trading days"):
        backtest(prices, "buy-and-hold", "2019-01-01", "2020-01-01")
    with pytest.warns(FinCADWarning, match="too little history for all of"):
        backtest(prices, "buy-and-hold", "2009-01-01", "2020-01-01")


def test_a_share_dearer_than_the_capital_is_noticed():
    with pytest.warns(FinCADWarning, match="does not buy one share"):
        backtest(prices_of(week([2e5] * 5, [2e5] * 5)), "buy-and-hold", START, END)


@pytest.mark.parametrize("order", [("short", 1), ("buy", -1), ("buy", 1.5)])
def test_an_impossible_decision_is_refused(order):
    with pytest.raises(ValueError, match="must be"):
        Decision(*order)


def test_a_bare_frame_is_refused():
    with pytest.raises(TypeError, match="read_prices"):
        backtest(random_bars(30), "buy-and-hold", START, END)


def test_an_agent_that_returns_no_decision_is_refused():
    with pytest.raises(FinCADError, match="on 2020-02-03 the agent must return a Decision"):
        backtest(prices_of(week([100] * 5, [100] * 5)), lambda observation: "buy", START, END)
