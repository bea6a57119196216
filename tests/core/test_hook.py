"""The after-edit hook, given each coding agent's JSON on standard input."""

import io
import itertools
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from pytest_backtest_audit.agents import feedback
from tests.core.support import CALLER, CLEAN, FLAWED, HELPER, TRIPWIRE, UNRELATED, git, notebook

PAGE = Path(__file__).parents[2] / "docs" / "agents.md"
SNIPPETS = dict(re.findall(r"^(.+), in `.*`:\n\n```json\n([^`]*)", PAGE.read_text(), re.MULTILINE))
LOADS_ITS_LAG = "import json\nlag = json.load(open('settings.json'))['lag']\n" + CLEAN.replace(
    "signal.shift(1)", "signal.shift(lag)"
)


def patch(*sections):
    return {"command": "\n".join(["*** Begin Patch", *sections, "*** End Patch\n"])}


@pytest.fixture
def hook(desk, monkeypatch):
    def send(given, *arguments, **event):
        if isinstance(given, str):
            given = {"file_path": str(desk.root / given)}
        event = {"cwd": str(desk.root), "tool_name": "Edit", "tool_input": given} | event
        data = given if isinstance(given, bytes) else json.dumps(event).encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        return desk.run("hook", *arguments)

    return send


def is_silent(outcome):
    return (outcome.status, outcome.out, outcome.err) == (0, "", "")


def context(outcome, event="PostToolUse"):
    assert (outcome.status, outcome.err) == (0, "")
    reply = json.loads(outcome.out)["hookSpecificOutput"]
    assert reply["hookEventName"] == event
    return reply["additionalContext"]


@pytest.mark.parametrize(
    ("agent", "tool", "given"),
    [
        ("Claude Code", "Write", {"file_path": "a.py", "content": FLAWED}),
        ("Claude Code", "NotebookEdit", {"notebook_path": "b.ipynb", "new_source": FLAWED}),
        ("Gemini CLI", "replace", {"file_path": "a.py", "new_string": "-1"}),
        ("Codex", "apply_patch", patch("*** Update File: a.py", "@@", "+x")),
    ],
)
def test_the_documented_settings_hand_a_flaw_back(desk, hook, agent, tool, given):
    desk.write({"a.py": FLAWED, "b.ipynb": notebook(FLAWED)})
    ((event, [entry]),) = json.loads(SNIPPETS[agent])["hooks"].items()
    program, command, *arguments = shlex.split(entry["hooks"][0]["command"])
    assert (program, command) == ("audit-backtests", "hook")
    assert re.fullmatch(entry["matcher"], tool)
    outcome = hook(given, *arguments, hook_event_name=event, tool_name=tool)
    if agent == "Gemini CLI":
        said = context(outcome, "AfterTool")
    else:
        assert (outcome.status, outcome.out) == (2, "")
        said = outcome.err
    assert said.count("error[lookahead_bias]") == 1
    assert "close.shift(-1)" in said


def test_a_patch_may_add_move_and_delete_files_in_several_projects(desk, hook):
    desk.write({"new one.py": FLAWED, "sub/moved.py": FLAWED, "other.py": FLAWED})
    desk.write({"sub/pyproject.toml": "[tool.audit-backtests]\n"})
    sections = (
        "*** Add File: new one.py\r",
        "+*** Add File: other.py",
        "*** Update File: gone/old.py",
        "*** Move to: sub/moved.py",
        "*** Delete File: unused.py",
    )
    said = hook(patch(*sections)).err
    assert re.findall(r"--> (.*?):", said) == ["new one.py", "sub/moved.py"]


@pytest.mark.parametrize(
    ("name", "sound", "flawed"),
    [
        ("helper.py", HELPER.replace("-1", "1"), HELPER),
        ("settings.json", '{"lag": 1}', '{"lag": 0}'),
    ],
)
def test_an_edit_reaches_the_backtests_that_use_the_file(desk, hook, name, sound, flawed):
    user = CALLER if name == "helper.py" else LOADS_ITS_LAG
    desk.write({"runs/a.py": user, "other.py": FLAWED, name: sound})
    git(desk.root, "init")
    assert is_silent(hook(name))
    desk.write({name: flawed})
    outcome = hook(name, cwd=str(desk.root / "runs"))
    assert outcome.status == 2
    assert "check a.py" in outcome.err
    assert "other.py" not in outcome.err


@pytest.mark.parametrize("name", ["clean.py", "server.py", "README.md", "data.json", "gone/x.py"])
def test_an_edit_that_adds_no_flaw_gets_no_answer(desk, hook, name):
    desk.write({"a.py": FLAWED, "clean.py": CLEAN, "server.py": UNRELATED + "def ("})
    desk.write({"README.md": "# Backtests", "data.json": "{"})
    assert is_silent(hook(name))


def test_it_answers_in_time_and_says_what_is_left(desk, hook, monkeypatch):
    desk.write({"helper.py": HELPER, "run.py": CALLER, "test_a.py": CALLER, "test_b.py": CALLER})
    monkeypatch.setattr(feedback, "monotonic", itertools.count(step=10).__next__)
    said = hook("helper.py").err
    assert "replay: audit-backtests check run.py" in said
    (command,) = re.findall(r"no time for 2 more backtests.*: audit-backtests (.*)", said)
    assert "3 failed" in desk.run(*shlex.split(command)).out
    assert "no time" not in hook("helper.py", "--time-limit", "60").err


def test_a_scratch_file_outside_any_project_is_left_alone(desk, hook):
    desk.write({"scratch/a.py": FLAWED, "work/README.md": ""})
    assert is_silent(hook("scratch/a.py", cwd=str(desk.root / "work")))


def test_a_linked_working_folder_is_the_same_project(desk, hook):
    desk.write({"real/a.py": FLAWED})
    (desk.root / "link").symlink_to(desk.root / "real")
    assert "--> a.py:3" in hook("real/a.py", cwd=str(desk.root / "link")).err


def test_waivers_and_the_baseline_hold(desk, hook):
    waiver = "> close  # audit-backtests: ignore[lookahead_bias]"
    desk.write({"old.py": FLAWED})
    desk.run("baseline")
    desk.write({"a.py": FLAWED.replace("> close", f"{waiver} a test of the engine")})
    assert is_silent(hook("old.py"))
    assert is_silent(hook("a.py"))
    desk.write({"a.py": FLAWED.replace("> close", waiver)})
    outcome = hook("a.py")
    assert outcome.status == 2
    assert "reason" in outcome.err.splitlines()[-1]


def test_a_warning_is_given_only_when_its_line_is_written(desk, hook):
    desk.write({"a.py": CLEAN + "print(pnl.sum())\n"})
    assert "warning[" in context(hook({"file_path": "a.py", "new_string": "signal.shift(1) *"}))
    assert is_silent(hook({"file_path": "a.py", "new_string": "print(pnl.sum())"}))


@pytest.mark.parametrize(("name", "text"), [("a.py", FLAWED + "x = ("), ("a.ipynb", '{"cells": [')])
def test_a_half_written_backtest_is_neither_a_finding_nor_a_pass(desk, hook, name, text):
    desk.write({name: text})
    assert f"not audited: {name}" in context(hook(name))


def test_no_code_is_run_and_no_model_is_asked(desk, hook, monkeypatch, tmp_path_factory):
    requests = tmp_path_factory.mktemp("requests")
    monkeypatch.setenv("AUDIT_BACKTESTS_AGENT_DIR", str(requests))
    desk.write({"a.py": TRIPWIRE + FLAWED})
    desk.configure('prove = ["a.py"]\n[tool.audit-backtests.auditors.agent]')
    assert hook("a.py").status == 2
    desk.configure('[tool.audit-backtests.auditors.static]\nprovider = "agent"')
    assert hook("a.py").status == 1
    assert not any(requests.iterdir())
    assert not (desk.root / "it-ran").exists()


@pytest.mark.parametrize(
    ("given", "arguments", "settings"),
    [
        (b"", (), ""),
        (b"\xff[", (), ""),
        (b'{"prompt": "hello"}', (), ""),
        ("a.py", ("--fromat",), ""),
        ("a.py", (), "levls = 1"),
    ],
)
def test_its_own_failure_is_not_taken_for_findings(desk, hook, given, arguments, settings):
    desk.write({"a.py": FLAWED})
    desk.configure(settings)
    outcome = hook(given, *arguments)
    assert (outcome.status, outcome.out) == (1, "")
    assert "error: " in outcome.err


def test_many_findings_fit_an_agents_limit_and_hold_no_secret(desk, hook):
    leak = "s{0} = close.shift(-{0}) > fetch(password='correct-horse')\n"
    trade = "p{0} = s{0} * close.pct_change()\n"
    desk.write({"a.py": CLEAN + "".join((leak + trade).format(n) for n in range(1, 120))})
    said = hook("a.py").err
    assert len(said) < 8200
    assert said.endswith("lists the rest.\n")
    assert "<masked>" in said
    assert "horse" not in said


def test_an_unrelated_edit_does_not_load_the_parser_in_any_locale(desk, monkeypatch):
    desk.write({"a.py": FLAWED, "café.py": UNRELATED})
    for name, value in {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}.items():
        monkeypatch.setenv(name, value)
    command = [sys.executable, "-X", "importtime", "-m", "pytest_backtest_audit", "hook"]
    event = json.dumps({"tool_input": {"file_path": "café.py"}})
    done = subprocess.run(command, input=event, capture_output=True, text=True, check=True)
    assert "gate.session" in done.stderr
    assert "libcst" not in done.stderr
