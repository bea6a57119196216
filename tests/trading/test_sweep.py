from pathlib import Path

import pytest

from fincad import FinCADError
from fincad.backtest import Decision, backtest
from tests.trading.market import prices_of, random_bars

BARS = random_bars(60)
WINDOW = ("2009-02-02", "2009-02-14")
JOURNAL = Path("run.jsonl")


class Recorder:
    def __init__(self):
        self.calls = []

    def prepare(self, ticker, dates, condition):
        self.calls.append("prepare")

    def fingerprint(self, observation):
        return f"{observation.ticker} {observation.date} {observation.seed} {observation.shares}"

    def decide(self, observations):
        self.calls.append(len(observations))
        return [Decision("buy", observation.seed % 50) for observation in observations]


def run(agent, **options):
    return backtest(prices_of(BARS), agent, *WINDOW, journal=JOURNAL, **options)


def test_all_runs_advance_in_one_batch_after_preparing():
    agent, steps = Recorder(), []
    panel = [prices_of(BARS, "A"), prices_of(BARS.drop(BARS.index[25]), "B")]
    results = backtest(panel, agent, *WINDOW, seeds=[1, 2, 2], progress=lambda *s: steps.append(s))
    assert agent.calls == ["prepare"] * 4 + [4] * 8 + [2]
    assert (steps[0], steps[-1]) == ((0, 34), (34, 34))
    (alone,) = backtest(panel[1], Recorder(), *WINDOW, seeds=[2])
    assert results[-1].equity.equals(alone.equity)


def test_runs_that_ask_the_same_share_one_answer():
    agent = Recorder()
    run(agent, conditions=["baseline", "fincad"])
    assert agent.calls[2:] == [1] * 9


def test_a_line_cut_short_is_decided_again():
    (whole,) = run(Recorder())
    JOURNAL.write_bytes(JOURNAL.read_bytes()[:-30])
    for expected_calls in (["prepare", 1], ["prepare"]):
        agent = Recorder()
        assert run(agent)[0].decisions == whole.decisions
        assert agent.calls == expected_calls


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"format": "fincad-run", "version": 2}\n', "version 2"), ("notes", "not a FinCAD run")],
)
def test_another_file_is_refused_and_kept(text, message):
    JOURNAL.write_text(text)
    with pytest.raises(FinCADError, match=message):
        run(Recorder())
    assert JOURNAL.read_text() == text


def test_a_journal_needs_a_fingerprint():
    with pytest.raises(FinCADError, match="fingerprint"):
        run(lambda observation: Decision("hold"))
