"""Findings that come from running code, in pytest, the waivers and the baseline."""

import json

import pytest

from pytest_backtest_audit.cli import main
from tests.proof.scripts import LEAKY, PANDAS, bars

CAUSAL = """\
from pytest_backtest_audit import assert_causal

def tomorrow(prices):
    return prices["close"].shift(-1){waiver}

def test_signal():
    assert_causal(tomorrow, runs=8)
"""
SETTINGS = '[tool.audit-backtests]\nprove = [{script = "backtest.py", cuts = 2}]\n'


@pytest.fixture
def project(pytester):
    bars().to_csv("prices.csv")
    pytester.makepyprojecttoml(SETTINGS)
    pytester.makepyfile(
        backtest=PANDAS.format(position="rising"), test_signal=CAUSAL.format(waiver="")
    )
    return pytester


def run(project, *arguments):
    result = project.runpytest_inprocess("--audit-report", "json=report.json", *arguments)
    return result, json.loads((project.path / "report.json").read_text())["summary"]


def test_proofs_and_assertions_are_recorded_and_then_known(project, capsys):
    result, _ = run(project, "--audit-prove")
    result.assert_outcomes(failed=2)
    result.stdout.fnmatch_lines(
        ["*note: Sharpe * as written, * repaired", "*replay: audit-backtests prove backtest.py"]
    )
    assert main(["baseline", "--from-report", "report.json"]) == 0
    assert main(["baseline", "--prune"]) == 0  # reading the code cannot show them gone
    assert "2 known, 0 added, 0 removed" in capsys.readouterr().out

    result, summary = run(project, "--audit-prove", "backtest.py::prove", "test_signal.py")
    result.assert_outcomes(passed=1, xfailed=1)
    assert (result.ret, summary["known"]) == (0, 2)

    (project.path / "report.json").write_text('{"modules": []}')
    main(["baseline", "--prune", "--from-report", "report.json"])
    assert "0 known, 0 added, 2 removed" in capsys.readouterr().out


def test_a_waived_assertion_is_an_expected_failure_and_no_script_runs_unasked(project):
    waiver = "  # audit-backtests: ignore[sees-ahead] a label"
    project.makepyfile(test_signal=CAUSAL.format(waiver=waiver))
    result, summary = run(project)
    result.assert_outcomes(xfailed=1)
    assert summary["waived"] == 1


def test_a_waived_proof_passes_and_check_does_not_call_the_waiver_stale(desk):
    waiver = "  # audit-backtests: ignore[earns-own-bar] a demonstration"
    status, module = desk.prove(LEAKY.replace("rising[1:]", f"rising[1:]{waiver}"))
    assert (status, len(module["waived"])) == (0, 1)
    assert "stale" not in desk.run("check", "backtest.py").out


@pytest.mark.parametrize(
    ("setting", "says"),
    [
        ("prove = [3]", "a path, or a table with a `script`"),
        ('prove = [{script = "a.py", arg = []}]', "did you mean `args`"),
        ('prove = [{script = "a.py", time-limit = 0}]', "above zero"),
    ],
)
def test_wrong_settings(desk, setting, says):
    desk.configure(setting)
    outcome = desk.run("check")
    assert outcome.status == 2
    assert says in outcome.err
