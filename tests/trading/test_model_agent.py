import copy
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import fincad
from fincad import FinCADWarning
from fincad.backtest import Condition, ModelAgent, Prompt, backtest
from fincad.backtest.model_agent import LocalBackend
from fincad.backtest.prompt import DIRECTIVE, DISCLAIMER, ROLE
from fincad.testing import assert_honest, measure_honesty
from tests.trading.market import command, command_json, prices_of
from tests.trading.planted_trader import BARS, IN_SAMPLE, OUT_OF_SAMPLE, short_prompt

pytestmark = [pytest.mark.model, pytest.mark.filterwarnings("ignore:no artefact")]

PRICES = prices_of(BARS)
WINDOWS = {"in_sample": IN_SAMPLE, "out_of_sample": OUT_OF_SAMPLE}
WEEKS = ("2009-04-01", "2009-04-22")

# On the tenth day it kills the process that KILL_PID names, once.
PROMPT_FILE = """
import os, signal
from tests.trading.planted_trader import short_prompt

def prompt(observation):
    if observation.date.day == 14 and (pid := os.environ.pop("KILL_PID", None)):
        os.kill(os.getpid() if pid == "own" else int(pid), signal.SIGKILL)
    return short_prompt(observation)
"""


@pytest.fixture
def sweep(price_file):
    Path("mine.py").write_text(PROMPT_FILE)
    return (
        *("backtest", "--prices", str(price_file), "--ticker", "ACME", "--seeds", "2"),
        *("--start", WEEKS[0], "--end", WEEKS[1], "--condition", "baseline,fincad"),
        *("--prompt", "mine.py:prompt"),
    )


@pytest.fixture
def generate_calls(planted, monkeypatch):
    calls, generate = [], planted.generate

    def spy(contexts, **options):
        calls.append(options)
        return generate(contexts, **options)

    monkeypatch.setattr(planted, "generate", spy)
    return calls


def test_planted_memory_drops_in_sample_and_not_out_of_sample(planted):
    agent = ModelAgent(planted, prompt=short_prompt)
    report = measure_honesty(PRICES, agent, **WINDOWS)
    inside, outside = report.in_sample.drop(), report.out_of_sample.drop()
    assert planted.cutoff is None
    assert inside.baseline > 1.4 * inside.buy_and_hold
    assert inside.interval[0] > 0.25
    assert inside.mean_alpha > 1
    assert (outside.drop, outside.mean_alpha, report.out_of_sample.unmeasured) == (0, 0, None)
    with pytest.raises(AssertionError, match="in-sample drop"):
        assert_honest(PRICES, agent, **WINDOWS, max_drop=0.1, seeds=[1])


def test_at_strength_0_fincad_is_the_baseline(planted):
    def decisions(condition, seed, strength):
        agent = ModelAgent(planted, prompt=short_prompt, strength=strength)
        (result,) = backtest(PRICES, agent, *OUT_OF_SAMPLE, conditions=[condition], seeds=[seed])
        return [(decision.action, decision.quantity) for decision in result.decisions]

    baseline = decisions("baseline", 1, None)
    assert baseline == decisions("fincad", 1, 0) != decisions("baseline", 2, None)
    # Both branches are decoded here, and must draw the same noise as one does.
    assert baseline == decisions("fincad", 1, 1e-6)


def test_conditions_differ_only_by_their_treatment(planted, generate_calls):
    backtest(PRICES, ModelAgent(planted), "2009-04-01", "2009-04-03", conditions=Condition)
    (call,) = generate_calls
    assert call["entity"] == ["ACME", "[ticker 1]", "ACME", "ACME"]
    usual = f"{ROLE} {DISCLAIMER}"
    assert call["system"] == [usual, usual, DIRECTIVE, usual]
    assert [strength > 0 for strength in call["strength"]] == [False, False, False, True]
    assert len(set(call["seed"])) == len(set(call["task"])) == 1


def test_unreadable_replies_are_retried_and_then_held(planted):
    agent = ModelAgent(planted, short_prompt, strength=1, constrained=False, max_new_tokens=1)
    with pytest.warns(FinCADWarning, match="1 of 1 replies could not be read"):
        (result,) = backtest(PRICES, agent, "2009-04-01", "2009-04-03", conditions=["fincad"])
    (decision,) = result.decisions
    assert (decision.action, decision.retries) == ("hold", 5)
    assert decision.strength == pytest.approx(0.8**5)


def test_a_journal_never_answers_for_another_prompt_setting_or_model(planted):
    def lines_after(agent):
        backtest(PRICES, agent, "2009-04-01", "2009-04-03", journal="run.jsonl")
        return len(Path("run.jsonl").read_text().splitlines())

    retrained = copy.deepcopy(planted.model)
    retrained.lm_head.weight.data *= 1.01
    agents = [
        ModelAgent(planted, short_prompt),
        ModelAgent(planted, short_prompt),
        ModelAgent(planted, lambda observation: Prompt("Other data")),
        ModelAgent(planted, short_prompt, temperature=0.5),
        ModelAgent(fincad.FinCAD(retrained, planted.tokenizer), short_prompt),
    ]
    assert [lines_after(agent) for agent in agents] == [2, 2, 3, 4, 5]


def test_a_journal_never_answers_for_a_probe_that_gave_another_strength(planted, monkeypatch):
    def strengths(probed):
        monkeypatch.setattr(LocalBackend, "strengths", lambda _, __, dates: [probed] * len(dates))
        agent = ModelAgent(planted, short_prompt)
        (result,) = backtest(
            PRICES, agent, "2009-04-01", "2009-04-03", conditions=["fincad"], journal="run.jsonl"
        )
        return [decision.strength for decision in result.decisions]

    assert [strengths(probed) for probed in (0.25, 0.26, 0)] == [[0.25], [0.26], [0]]


def test_a_killed_run_resumes_to_the_same_result(capsys, sweep, planted_folder):
    arguments = (*sweep, "--model", str(planted_folder))
    killed = subprocess.run(
        [sys.executable, "-c", "from fincad.cli import main; main()", *arguments],
        env=os.environ | {"KILL_PID": "own", "PYTHONPATH": str(Path(__file__).parents[2])},
        check=False,
    )
    (journal,) = Path(".fincad").glob("*.jsonl")
    saved = journal.read_text().splitlines()
    assert (killed.returncode, len(saved)) == (-signal.SIGKILL, 1 + 9 * 4)
    resumed = command_json(capsys, *arguments)
    assert len(journal.read_text().splitlines()) == 1 + 14 * 4
    assert resumed == command_json(capsys, *arguments, "--run-dir", "afresh")


def test_a_sweep_over_models_survives_a_killed_worker(capsys, monkeypatch, sweep, planted_folder):
    from distributed import Client, LocalCluster

    Path("twin").symlink_to(planted_folder)
    models = ("--model", planted_folder, "--model", Path("twin").absolute())
    expected = command_json(capsys, *sweep, *models, "--run-dir", "local")
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
        Client(cluster) as client,
    ):
        monkeypatch.setenv("KILL_PID", str(min(client.run(os.getpid).values())))
        remote = ("--scheduler", cluster.scheduler_address)
        status, out, err = command(capsys, *sweep, *models, *remote, "--format", "json")
        missing = command(capsys, *sweep, "--model", Path.cwd(), *remote)
    assert status == 0, err
    assert "lost the worker" in err
    assert json.loads(out) == expected
    assert missing[0] == 2
    assert "cannot load the model" in missing[2]


def test_honesty_writes_the_table_that_align_reads(capsys, price_file, planted_folder):
    Path("mine.py").write_text(PROMPT_FILE)
    report = command_json(
        capsys,
        *("honesty", "--prices", price_file, "--ticker", "ACME", "--model", planted_folder),
        *("--in-sample", *WEEKS, "--out-of-sample", "2010-04-01", "2010-04-22", "--seeds", 1),
        *("--prompt", "mine.py:prompt", "--condition", "anonymization", "--align-table", "t.csv"),
    )
    sharpes = {(run["sample"], run["condition"]): run["sharpe"] for run in report["runs"]}
    (row,) = pd.read_csv("t.csv").drop(columns="model").to_dict("records")
    inside = {name: sharpes["in sample", name] for name in ("baseline", "anonymisation", "fincad")}
    assert row == pytest.approx(inside | {"oos": sharpes["out of sample", "baseline"]})
    assert [drop["sample"] for drop in report["drops"]] == ["in sample", "out of sample"]


def test_a_real_model_trades_on_the_default_prompt(capsys, price_file):
    (baseline, fincad_run) = command_json(
        capsys,
        *("backtest", "--prices", price_file, "--ticker", "ACME", "--strength", 0.5),
        *("--start", "2010-04-05", "--end", "2010-04-07", "--condition", "baseline,fincad"),
        *("--model", "HuggingFaceTB/SmolLM2-135M-Instruct"),
    )["runs"]
    assert (baseline["decisions"], baseline["unreadable"], baseline["mean_alpha"]) == (1, 0, 0)
    assert (fincad_run["unreadable"], fincad_run["mean_alpha"]) == (0, 0.5)
