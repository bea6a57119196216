"""The distribution, installed as a user would, in an environment of its own."""

import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.core.support import FLAWED, git, write

CHECKOUT = Path(__file__).parents[2]


def succeed(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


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
        done = subprocess.run(
            [programs / command[0], *command[1:]], cwd=desk, capture_output=True, text=True
        )
        assert done.returncode == 1, done.stderr
        assert "--> momentum.py:3:" in done.stdout


def test_the_wheel_audits_a_file_with_only_its_declared_dependencies(dist, programs, tmp_path):
    install_and_audit(programs, next(dist.glob("*.whl")), tmp_path)
    [package] = programs.parent.glob("lib/*/site-packages/pytest_backtest_audit")
    assert (package / "py.typed").exists()
    assert len(list(package.glob("benchmark_items/*/case.yaml"))) == len(
        list(CHECKOUT.glob("benchmark_items/*/case.yaml"))
    )
    assert not list(package.parent.glob("pandas"))
    succeed(programs / "fincad", "--help")
    outputs = ["--log", tmp_path / "log", "--html", tmp_path / "page.html"]
    succeed(
        programs / "audit-backtests", "calibrate", "--auditor", "keyword", *outputs, cwd=tmp_path
    )


def test_it_installs_from_a_git_url(dist, programs, tmp_path):
    succeed("tar", "-xf", next(dist.glob("*.tar.gz")), "-C", tmp_path)
    [repository] = tmp_path.iterdir()
    git(repository, "init")
    git(repository, "add", ".")
    git(repository, "commit", "-m", "Release")
    install_and_audit(programs, f"git+{repository.as_uri()}", tmp_path / "desk")
