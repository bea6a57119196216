"""Real scripts, from the command to the verdict."""

import pytest

from tests.proof.scripts import FIRST_LINE, HEAD, HONEST, LEAKY

pytestmark = pytest.mark.slow


def test_a_position_that_knows_its_bar_is_proved_with_a_witness(desk):
    status, module = desk.prove(LEAKY)
    (finding,) = module["findings"]
    assert (status, finding["rule"]) == (1, "earns-own-bar")
    assert [span["line"] - FIRST_LINE for span in finding["evidence"]] == [0, 1, 2]
    assert "moving the close of 2020-" in " ".join(finding["notes"])


def test_its_twin_passes_and_says_what_was_covered(desk):
    status, module = desk.prove(HONEST, "--cuts", "4")
    assert status == 0
    assert "no leak seen in `strategy Sharpe" in module["notes"][0]
    assert "cut on 4 bars" in module["notes"][1]
    assert "altered prices.csv" in module["notes"][1]


def test_a_position_sized_by_its_own_bar_is_found_by_tracing(desk):
    code = """\
risk = np.array([moves[i - 9 : i + 1].std() for i in range(10, len(moves))])
show("strategy", 0.01 / risk * moves[10:])
"""
    status, module = desk.prove(HEAD + code)
    assert status == 1
    assert module["findings"][0]["evidence"][0]["line"] == FIRST_LINE


def test_a_list_of_trades_that_enter_before_their_signal(desk):
    code = """\
trades, i = [], 5
while i < len(closes) - 3:
    if closes[i] > closes[i - 1] * 1.005:
        trades.append(closes[i + 1] / opens[i] - 1)
        i += 1
    i += 1
print("total return", np.prod(1 + np.array(trades)) - 1)
"""
    status, module = desk.prove(HEAD + code)
    assert (status, module["findings"][0]["rule"]) == (1, "earns-own-bar")


def test_options_stops_leverage_and_forward_returns_are_not_accused(desk):
    code = """\
show("calls", np.where(moves > 0, moves, 0) - 0.005)
show("stops", np.where(lows < opens * 0.985, -0.015, closes / opens - 1))
show("levered", np.log1p(3 * np.sign(moves[:-1]) * moves[1:]))
"""
    status, module = desk.prove(HEAD + code)
    assert status == 0
    assert all(name in module["notes"][0] for name in ("calls", "stops", "levered"))


def test_a_leaking_figure_beside_a_clean_one_asks_which_is_meant(desk):
    code = HONEST + 'dream = np.sign(moves) * moves\nshow("dream", dream)\n'
    status, module = desk.prove(code)
    assert (status, module["findings"]) == (3, [])
    assert "`dream Sharpe" in module["errors"][0]
    assert "--result, such as `strategy`" in module["errors"][0]
    assert desk.prove(code, "--result", "strategy")[0] == 0


def test_a_stale_cache_of_signals_is_never_a_pass(desk):
    code = """\
import os
if not os.path.exists("saved.npy"):
    np.save("saved.npy", moves > 0)
show("strategy", np.load("saved.npy") * moves)
"""
    exec(HEAD + code, {"print": lambda *_: None})
    status, module = desk.prove(HEAD + code)
    assert status == 3
    assert "saved.npy" in module["errors"][0]


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("print('Sharpe 1.2')", "it read no data file"),
        (HEAD + "print('Sharpe 1.2')", "did not respond to prices.csv"),
        (HEAD + "moves.nothing", f"raised AttributeError at backtest.py:{FIRST_LINE}"),
        (
            HEAD + "import os\nshow('luck', moves * (np.array([*os.urandom(len(moves))]) > 99))",
            "came out differently on the same data",
        ),
    ],
    ids=["no data", "constant", "crash", "not repeatable"],
)
def test_it_says_why_it_could_not_tell(desk, code, cause):
    status, module = desk.prove(code)
    assert status == 3
    assert cause in module["errors"][0]


def test_backtraders_equity_is_known_and_arguments_reach_the_script(desk):
    code = """\
import sys
import backtrader as bt

class Peek(bt.Strategy):
    def next(self):
        if len(self) < self.data.buflen():
            rises = self.data.close[int(sys.argv[2])] > self.data.close[0]
            self.order_target_size(target=50 * rises)

cerebro = bt.Cerebro(stdstats=False)
data = bt.feeds.GenericCSVData(dataname="short.csv", dtformat="%Y-%m-%d", openinterest=-1)
cerebro.adddata(data)
cerebro.addstrategy(Peek)
cerebro.run()
cerebro.plot()
print("Final value", cerebro.broker.getvalue())
"""
    lines = (desk.root / "prices.csv").read_text().splitlines(keepends=True)
    desk.write({"short.csv": "".join(lines[:150])})
    status, module = desk.prove(code, "--", "--ahead", "1")
    assert (status, module["findings"][0]["evidence"][0]["line"]) == (1, 7)


def test_a_strategy_that_needs_a_gap_is_cut_with_its_real_gaps(desk):
    code = """\
gaps = opens[1:] / closes[:-1] - 1
is_calm = (highs / lows - 1)[1:] < 0.05
show("fade", -np.sign(gaps) * (abs(gaps) > 0.003) * is_calm * (closes / opens - 1)[1:])
"""
    status, module = desk.prove(HEAD + code)
    assert (status, module["findings"][0]["evidence"][0]["line"]) == (1, FIRST_LINE + 1)
