"""Trades made within a bar: resting orders, which are honest, and day trades that may not be."""

import pytest

from tests.proof.scripts import FIRST_LINE, HEAD, bars

pytestmark = pytest.mark.slow

ORDERS = """\
before, opens, highs, lows, closes = closes[:-1], opens[1:], highs[1:], lows[1:], closes[1:]
for distance in (0.002, 0.015):
    bid, offer = before * (1 - distance), before * (1 + distance)
    show("buy limit", (lows < bid) * (closes / np.minimum(opens, bid) - 1.0005))
    show("sell limit", (highs > offer) * np.log(np.maximum(opens, offer) / closes))
    show("buy stop", (highs >= offer) * (closes / np.maximum(opens, offer) - 1))
    show("stop loss", np.where(lows < bid, np.minimum(opens, bid), closes) / before - 1)
"""
GAPS = """\
gaps, days = np.append(0, opens[1:] / closes[:-1] - 1), closes / opens - 1
ranges = np.convolve(highs / lows - 1, np.ones(5) / 5)[: len(days)]
rising = closes > np.convolve(closes, np.ones(10) / 10)[: len(days)]
"""
LISTED = 'show("fade", np.array([{} for i in range(10, len(days)) if gaps[i] < -0.002 and {}]))\n'


def test_resting_orders_on_either_side_are_not_accused(desk):
    status, module = desk.prove(HEAD + ORDERS, "--cuts", "5")  # the fifth moves an open
    assert (status, module["errors"]) == (0, [])
    assert "and 5 more" in module["notes"][0]


def test_nor_is_a_limit_order_where_there_are_only_closes(desk):
    bars()["Close"].to_csv("closes.csv")
    code = HEAD.replace("prices.csv", "closes.csv").replace("opens, highs, lows, closes", "closes,")
    code += 'show("limit", (moves < -0.008) * ((1 + moves) / 0.992 - 1.0005))\n'
    assert desk.prove(code)[0] == 0


def test_a_stop_does_not_hide_a_position_that_knows_the_high(desk):
    code = """\
strong = highs > opens * 1.015
show("day", strong * (np.where(lows < opens * 0.98, 0.98, closes / opens) - 1.0004))
"""
    status, module = desk.prove(HEAD + code)
    assert (status, module["findings"][0]["rule"]) == (1, "earns-own-bar")


def test_a_gap_trade_that_is_sized_by_its_own_range(desk):
    code = GAPS + 'show("fade", -np.sign(gaps) * (abs(gaps) > 0.004) * 0.015 / ranges * days)\n'
    status, module = desk.prove(HEAD + code)
    assert (status, module["findings"][0]["evidence"][-1]["line"]) == (1, FIRST_LINE + 3)


def test_the_cost_of_a_trade_on_a_small_gap_is_no_position(desk):
    code = GAPS + 'show("fade", (gaps > 0.0025) * (-days - 0.001))\n'
    status, module = desk.prove(HEAD + code, "--cuts", "5")
    assert status == 0
    assert "position on 0" not in module["notes"][1]


@pytest.mark.parametrize(
    ("profit", "condition", "expected"),
    [
        ("days[i]", "rising[i]", 1),
        ("days[i] / ranges[i] / 50", "True", 3),
        ("-0.02 if lows[i] < opens[i] * 0.98 else days[i]", "rising[i - 1]", 0),
    ],
    ids=["filtered on its close", "sized by its range", "honest, with a stop"],
)
def test_an_undated_list_of_gap_trades(desk, profit, condition, expected):
    assert desk.prove(HEAD + GAPS + LISTED.format(profit, condition))[0] == expected


def test_it_is_no_pass_if_no_moved_bar_was_ever_held(desk):
    code = """\
upper, lower = highs / np.maximum(opens, closes), np.minimum(opens, closes) / lows
show("hammer", (lower > upper * 1.004) * (closes / opens - 1))
"""
    status, module = desk.prove(HEAD + code)
    assert status == 3
    assert "held no position on any of the bars that were moved" in module["errors"][0]


def test_a_trade_that_leaves_at_the_top_is_not_taken_for_a_limit_order(desk):
    code = """\
trades, entry = [], None
for i in range(5, len(closes) - 6):
    near = closes[i - 5 : i + 6]
    if entry is None and closes[i] == near.min():
        entry = opens[i + 1]
    elif entry and closes[i] == near.max():
        trades.append(opens[i + 1] / entry - 1)
        entry = None
print("total return", np.prod(1 + np.array(trades)) - 1)
"""
    assert desk.prove(HEAD + code)[0] == 3
