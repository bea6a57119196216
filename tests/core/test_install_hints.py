import shlex
import sys

import pytest

from fincad import installing


def test_the_hint_names_this_python_and_the_extras_own_packages():
    words = shlex.split(installing.how_to_add("gemini").partition("run: ")[2])
    assert words[:4] == [sys.executable, "-m", "pip", "install"]
    names = {word.partition(">")[0] for word in words[4:]}
    assert "google-genai" in names
    assert not names & {"openai", "torch", "libcst", "pytest-backtest-audit"}


@pytest.mark.parametrize(
    ("uv", "start"),
    [("/bin/uv", "uv pip install --python '/my env/py' "), (None, "'/my env/py' -m ensurepip && ")],
)
def test_an_environment_without_pip_gets_a_command_that_needs_none(monkeypatch, uv, start):
    monkeypatch.setitem(sys.modules, "pip", None)
    monkeypatch.setattr(sys, "executable", "/my env/py")
    monkeypatch.setattr(installing.shutil, "which", lambda name: uv)
    assert installing.install_command(["pandas"]).startswith(start)


def test_in_the_action_the_hint_is_its_input(monkeypatch):
    monkeypatch.setattr(sys, "prefix", "/runner/audit-backtests-venv-a1B2c3")
    assert "add `openai` to the action's `extras` input" in installing.how_to_add("openai")
