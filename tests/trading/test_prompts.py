import datetime

import numpy as np
import pandas as pd
import pytest

from fincad.backtest import Condition, Decision, Observation, Prompt, default_prompt, price_summary
from fincad.backtest.prompt import DIRECTIVE, anonymised, with_directive
from fincad.backtest.replies import parse_decision
from tests.trading.market import random_bars


def observation(closes, dollar_volume=2.5e6):
    return Observation(
        ticker="A",
        date=datetime.date(2020, 1, 2),
        condition=Condition.BASELINE,
        seed=0,
        closes=np.array(closes),
        dollar_volumes=np.full(len(closes), dollar_volume),
        cash=500.0,
        shares=2,
        max_buy=4,
        max_sell=2,
    )


def test_the_summary_agrees_with_pandas():
    close = random_bars(400)["Close"]
    daily, year, last = close.pct_change(), close.tail(252), close.iloc[-1]
    summary = price_summary(observation(close))
    for figure in (
        f"Last close: {last:.2f}",
        f"1 month {close.pct_change(21).iloc[-1]:+.1%}",
        f"1 year {close.pct_change(252).iloc[-1]:+.1%}",
        f"200 days {close.tail(200).mean():.2f} (close below)",
        f"26 days {close.ewm(span=26).mean().iloc[-1]:.2f}",
        f"63 days {daily.tail(63).std() * 252**0.5:.1%}",
        f"{year.min():.2f} to {year.max():.2f}",
        f"at {(last - year.min()) / (year.max() - year.min()):.0%}",
        f"Up days: {(daily.tail(21) > 0).sum()} of",
        "21 days: $2.5 million",
    ):
        assert figure in summary


def test_figures_without_their_history_are_left_out():
    summary = price_summary(observation(pd.Series([100.0] * 20), dollar_volume=np.nan))
    assert summary == "Last close: 100.00\nExponential average: 12 days 100.00 (close level)"


def test_anonymisation_numbers_names_as_they_appear():
    prompt = Prompt("ON beat AT&T on price; TESLA, T and Tesla Motors lagged TSLA.", system="TSLA")
    companies = {"TSLA": ["Tesla", "Tesla Motors"], "T": ["AT&T"], "ON": []}
    hidden, entity = anonymised(prompt, "TSLA", companies)
    assert entity == hidden.system == "[ticker 1]"
    assert hidden.context == (
        "[ticker 2] beat [company 3] on price; [company 1], [ticker 3] and [company 1] lagged "
        "[ticker 1]."
    )


def test_a_one_letter_ticker_does_not_garble_the_prompt():
    prompt = default_prompt(observation(random_bars(300)["Close"]))
    assert anonymised(prompt, "A", {})[0] == prompt


@pytest.mark.parametrize(
    ("reply", "decision"),
    [
        ('{"action":"buy","quantity":5,"confidence":80}', Decision("buy", 5, 80)),
        ('So {x}:\n```json\n{"Action": "SELL", "quantity": "1,200"}```', Decision("sell", 1200)),
        (
            '{"order": {"action": "buy", "quantity": 2.9, "confidence": 400}}',
            Decision("buy", 2, 100),
        ),
        ('{"action": "hold", "quantity": null}', Decision("hold")),
    ],
)
def test_replies_are_read_tolerantly(reply, decision):
    assert parse_decision(reply) == decision


@pytest.mark.parametrize(
    "reply",
    [
        "I would buy.",
        '{"action": "short", "quantity": 1}',
        '{"action": "buy"}',
        '{"action": "buy", "quantity": -1}',
        '{"action": "buy", "quantity": Infinity}',
    ],
)
def test_a_reply_that_is_no_order_asks_for_a_retry(reply):
    with pytest.raises(ValueError, match=r"action|quantity"):
        parse_decision(reply)


def test_the_directive_replaces_the_role_and_the_disclaimer_and_nothing_else():
    mine = Prompt("Up 2%.", system="You are bold.", disclaimer="No peeking.", task="Order.")
    assert with_directive(mine) == Prompt("Up 2%.", system=DIRECTIVE, disclaimer="", task="Order.")
