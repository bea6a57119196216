import io
import subprocess
import sys
import warnings
from pathlib import Path

import pandas as pd
import pytest

from tests.trading.market import command, command_json
from tests.trading.planted_trader import BARS
from tests.trading.test_align import TABLE_3

WINDOW = ("--start", "2009-04-01", "--end", "2009-07-01")
HOSTILE, SPELT_OUT = "A\x1b[2J\n::B ##[C]", r"A\x1b[2J\n::B ##\[C]"
POLICY = """
from fincad.backtest import Decision

def follow(observation):
    print("thinking")
    if observation.closes[-1] > observation.closes[-2]:
        return Decision("buy", observation.max_buy)
    return Decision("sell", observation.max_sell)
"""


@pytest.fixture
def backtest(price_file):
    return ("backtest", "--prices", price_file, "--ticker", "acme", *WINDOW)


def test_buy_and_hold(capsys, backtest):
    price, last = BARS.at["2009-04-01", "Open"] * 1.001, BARS.at["2009-06-30", "Close"]
    expected = 100_000 + 100_000 // price * (last - price)
    (run,) = command_json(capsys, *backtest, "--agent", "buy-and-hold")["runs"]
    assert run["ending_value"] == pytest.approx(expected)
    labels = {"ticker": "ACME", "condition": "baseline", "seed": 42, "mean_alpha": 0}
    assert run.items() >= labels.items()
    _, out, err = command(capsys, *backtest, "--agent", "buy-and-hold")
    assert f"${expected:,.0f}" in out
    assert "ACME: no adjusted close" in err


def test_a_policy_from_a_file(capsys, backtest):
    Path("mine.py").write_text(POLICY)
    options = ("--agent", "mine.py:follow", "--seeds", "2", "--csv", "days.csv")
    runs = command_json(capsys, *backtest, *options)["runs"]
    days = pd.read_csv("days.csv").query("seed == 43")
    assert [run["seed"] for run in runs] == [42, 43]
    assert runs[1]["trades"] == (days["filled"] != 0).sum() > 10
    assert runs[1]["ending_value"] == pytest.approx(days["value"].iloc[-1])


def test_commands_without_a_model_do_not_import_torch(backtest):
    Path("table.csv").write_text(TABLE_3)
    commands = [[*map(str, backtest), "--agent", "buy-and-hold"], ["align", "table.csv"]]
    program = (
        "import sys, fincad.testing; from fincad.cli import main\n"
        f"assert not any(main(arguments) for arguments in {commands})\n"
        "assert not {'torch', 'transformers', 'distributed', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--agent buy-and-hold --end 2009-01-01", "must be before the end"),
        ("--agent buy-and-hold --condition placebo", "Choose from baseline"),
        ("--agent buy-and-hold --strength 0", "--strength needs --model"),
        ("--agent buy-and-hold --capital nan", "capital must be above 0"),
        ("--agent buy-and-hold --csv acme.csv", "is the input"),
        ("--agent buy-and-hold --csv no/days.csv", "a folder that exists"),
        ("--agent buy-and-hold --ticker OTHER", "no prices for OTHER"),
        ("--agent momentum", "buy-and-hold or FILE.py:NAME"),
        ("--model m --strength 1", "--condition fincad"),
        ("--model m,m", "each model once"),
        ("--model m --cutoff 2020-01-01,2021-01-01", "for each --model"),
        ("--model m --start 2009-01-05", "acme.csv, row 2"),
    ],
)
def test_mistakes_are_refused_before_any_work(capsys, backtest, options, message):
    status, out, err = command(capsys, *backtest, *options.split())
    assert (status, out) == (2, "")
    assert message in err


def test_an_error_is_one_inert_line(capsys, backtest):
    status, _, err = command(capsys, *backtest, "--agent", "buy-and-hold", "--ticker", HOSTILE)
    assert (status, err.count("\n")) == (2, 1)
    assert f"no prices for {SPELT_OUT}" in err


def test_tables_notices_and_usage_errors_spell_out_a_ticker_alike(capsys, backtest):
    BARS[["Close"]].assign(symbol=HOSTILE).to_csv("long.csv")
    arguments = ("--prices", "long.csv", "--ticker", HOSTILE, *WINDOW, "--agent", "buy-and-hold")
    with warnings.catch_warnings(action="always"):
        _, table, notice = command(capsys, "backtest", *arguments)
    with pytest.raises(SystemExit):
        command(capsys, *backtest, "--agent", "buy-and-hold", HOSTILE)
    assert all(SPELT_OUT in text for text in (table, notice, capsys.readouterr().err))


def test_text_that_the_output_cannot_encode_is_escaped(capsys, price_file, monkeypatch):
    output = io.BytesIO()
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(output, "cp1252"))
    arguments = ("--prices", price_file, "--ticker", "株", *WINDOW, "--agent", "buy-and-hold")
    status, _, _ = command(capsys, "backtest", *arguments)
    assert (status, rb"\u682a" in output.getvalue()) == (0, True)


def test_a_reader_that_stops_early_is_no_error():
    Path("table.csv").write_text(TABLE_3)
    program = "import sys; from fincad.cli import main; sys.exit(main(['align', 'table.csv']))"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as child:
        child.stdout.close()
        assert (child.stderr.read(), child.wait()) == (b"", 141)
