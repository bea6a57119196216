"""The distribution, installed as a user would, in an environment of its own."""

import datetime
import itertools
import random
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.core.support import FLAWED, git, write

pytestmark = pytest.mark.slow

CHECKOUT = Path(__file__).parents[2]

# Neither of these imports a library, so they run on what the gate itself brings.
PEEKING_SCRIPT = """\
import csv, statistics
close = [float(row["close"]) for row in csv.DictReader(open("prices.csv"))]
moves = [today / before - 1 for before, today in zip(close, close[1:])]
profits = [move * (move > 0) for move in moves]
print("Sharpe", round(statistics.mean(profits) / statistics.stdev(profits) * 252**0.5, 2))
"""
PEEKING_TEST = """\
from pytest_backtest_audit import assert_causal
def test_trailing():
    assert_causal(lambda bars: bars["close"].cumsum())
def test_peeking():
    assert_causal(lambda bars: bars["close"] - bars["close"].mean())
"""


def succeed(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def fail(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 1, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    succeed(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, CHECKOUT)
    return folder


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder, with_pip=True)
    return folder / "bin"


def install_and_audit(programs, requirement, desk):
    succeed(programs / "pip", "uninstall", "--yes", "pytest-backtest-audit")
    succeed(programs / "pip", "install", "--no-compile", requirement)
    write(desk, {"momentum.py": FLAWED})
    for command in (["audit-backtests", "check"], ["pytest", "--audit-backtests"]):
        assert "--> momentum.py:3:" in fail(programs / command[0], *command[1:], cwd=desk)


def test_the_wheel_audits_a_file_with_only_its_declared_dependencies(dist, programs, tmp_path):
    install_and_audit(programs, next(dist.glob("*.whl")), tmp_path)
    [package] = programs.parent.glob("lib/*/site-packages/pytest_backtest_audit")
    assert (package / "py.typed").exists()
    assert len(list(package.glob("benchmark_items/*/case.yaml"))) == len(
        list(CHECKOUT.glob("benchmark_items/*/case.yaml"))
    )
    assert not {"pandas", "scipy", "torch"} & {path.name for path in package.parent.iterdir()}
    succeed(programs / "fincad", "--help")
    outputs = ["--log", tmp_path / "log", "--html", tmp_path / "page.html"]
    succeed(
        programs / "audit-backtests", "calibrate", "--auditor", "keyword", *outputs, cwd=tmp_path
    )
    check_runs_need_no_extra(programs, tmp_path)


def check_runs_need_no_extra(programs, desk):
    rng, first = random.Random(0), datetime.date(2020, 1, 1)
    closes = itertools.accumulate(rng.gauss(0, 1) for _ in range(300))
    rows = [f"{first + datetime.timedelta(n)},{100 + c:.2f}\n" for n, c in enumerate(closes)]
    prices = "".join(["date,close\n", *rows])
    write(desk, {"prices.csv": prices, "peek.py": PEEKING_SCRIPT, "test_peek.py": PEEKING_TEST})
    assert "lookahead_bias" in fail(programs / "audit-backtests", "prove", "peek.py", cwd=desk)
    report = fail(programs / "pytest", "test_peek.py", cwd=desk)
    assert "--> test_peek.py:5" in report
    assert "1 failed, 1 passed" in report


def test_it_installs_from_a_git_url(dist, programs, tmp_path):
    succeed("tar", "-xf", next(dist.glob("*.tar.gz")), "-C", tmp_path)
    [repository] = tmp_path.iterdir()
    git(repository, "init")
    git(repository, "add", ".")
    git(repository, "commit", "-m", "Release")
    install_and_audit(programs, f"git+{repository.as_uri()}", tmp_path / "desk")
