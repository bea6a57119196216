import contextlib
import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

from pytest_backtest_audit.analysis.rules import RULES
from pytest_backtest_audit.findings import Flaw
from pytest_backtest_audit.gate.session import Session
from tests.core.support import CLEAN, FLAWED, TRIPWIRE, UNRELATED

BROKEN = CLEAN + "def ("


@pytest.mark.parametrize(
    ("files", "status"),
    [
        ([CLEAN], 0),
        ([CLEAN, FLAWED], 1),
        ([FLAWED, BROKEN], 1),
        ([CLEAN, BROKEN], 3),
        ([UNRELATED], 3),
        ([], 3),
    ],
    ids=["clean", "flawed", "flawed and broken", "broken", "no backtest", "no file"],
)
def test_exit_status(desk, files, status):
    desk.write({f"{number}.py": code for number, code in enumerate(files)})
    outcome = desk.check()
    assert (outcome.status, json.loads(outcome.out)["exit_status"]) == (status, status)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["check", "missing.py"], "no such file or folder: missing.py"),
        (["check", "--auditor", "statc"], "did you mean `static`?"),
        (["check", "--config", "missing.toml"], "missing.toml"),
        (["check", "--report", "json"], "FORMAT=FILE"),
        (["check", "--report", "jsn=out"], "did you mean `json`?"),
        (["check", "--report", "json=a.py/out"], "cannot write"),
        (["explain", "future_shft"], "did you mean `future-shift`?"),
    ],
)
def test_wrong_usage_is_status_2(desk, arguments, message):
    desk.write({"a.py": CLEAN})
    outcome = desk.run(*arguments)
    assert outcome.status == 2
    assert message in outcome.err


def test_only_a_search_fails_for_judging_nothing(desk):
    desk.configure('include = ["helper.py"]')
    desk.write({"helper.py": UNRELATED})
    searched = desk.run("check")
    assert searched.status == desk.run("check", "--dry-run").status == 3
    assert "`order-functions`" in searched.out
    for named in (["helper.py"], ["--as-changed", "helper.py"]):
        outcome = desk.run("check", *named)
        assert outcome.status == 0
        assert outcome.out.endswith("1 backtest: 0 passed, 0 failed, 1 unchecked\n")
    desk.write({"a.py": CLEAN})
    assert desk.run("check").status == 0


@pytest.mark.parametrize("place", ["report", "job summary"])
def test_a_full_disk_fails_the_run_and_spares_the_other_reports(desk, monkeypatch, place):
    desk.write({"a.py": CLEAN})
    first = ["--report=text=/dev/full"] if place == "report" else []
    if not first:
        monkeypatch.setenv("GITHUB_ACTIONS", "true")
        monkeypatch.setenv("GITHUB_STEP_SUMMARY", "/dev/full")
    outcome = desk.run("check", *first, "--report=json=audit.json")
    assert outcome.status == 2
    assert f"cannot write the {place} to /dev/full: No space" in outcome.err
    assert json.loads((desk.root / "audit.json").read_text())["modules"]


def test_a_full_standard_output_gets_one_line(desk):
    desk.write({"a.py": CLEAN})
    command = [sys.executable, "-m", "pytest_backtest_audit", "check", "--report=json=audit.json"]
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2
    (line,) = done.stderr.splitlines()
    assert "No space left" in line
    assert (desk.root / "audit.json").exists()


def test_a_crash_is_not_taken_for_a_flaw(desk, monkeypatch):
    monkeypatch.setattr(Session, "targets", lambda session: 1 / 0)
    outcome = desk.run("check")
    assert outcome.status == 3
    assert "ZeroDivisionError" in outcome.err


def test_run_as_a_module_it_imports_nothing_from_the_working_directory(desk):
    desk.write({"a.py": FLAWED} | dict.fromkeys(["signal.py", "random.py", "json.py"], TRIPWIRE))
    command = [sys.executable, "-m", "pytest_backtest_audit", "check"]
    assert "1 failed" in subprocess.run(command, capture_output=True, text=True).stdout
    assert not (desk.root / "it-ran").exists()


def test_a_search_that_finds_nothing_says_where_it_looked(desk):
    desk.write({"a.py": FLAWED, "tests/b.py": UNRELATED})
    assert "no backtest was found to audit in tests;" in desk.run("check", "tests").out


def test_a_named_file_is_always_audited_once_and_never_run(desk):
    desk.write({"plain.py": TRIPWIRE, "sub/a.py": FLAWED + TRIPWIRE})
    outcome = desk.run("check", "plain.py", "--format", "json", "sub", "./sub/../sub/a.py")
    assert [module["path"] for module in json.loads(outcome.out)["modules"]] == [
        "plain.py",
        "sub/a.py",
    ]
    assert not (desk.root / "it-ran").exists()


def test_paths_are_relative_to_the_working_directory(desk, monkeypatch):
    desk.write({"pyproject.toml": "", "one/a.py": FLAWED, "two/b.py": CLEAN})
    desk.check()
    monkeypatch.chdir("two")
    modules = desk.check("..").modules
    assert list(modules) == ["../one/a.py", "b.py"]
    assert modules["../one/a.py"]["findings"][0]["evidence"][0]["path"] == "../one/a.py"


def test_reports_go_to_files_too(desk):
    desk.write({"a.py": FLAWED})
    outcome = desk.run("check", "--report", "json=out/audit.json", "--report", "text=audit.txt")
    assert (desk.root / "audit.txt").read_text() == outcome.out
    assert (desk.root / "out/audit.json").read_text() == desk.check().out


def test_explain_describes_a_rule_a_class_or_everything(desk):
    rule = RULES["future-shift"]
    assert rule.repaired.strip().splitlines()[-1] in desk.run("explain", "future-shift").out
    of_class = desk.run("explain", "Lookahead-Bias").out
    assert Flaw.LOOKAHEAD_BIAS.meaning in of_class
    assert rule.summary in of_class
    assert "a model auditor's finding" in desk.run("explain", "model-review").out
    everything = json.loads(desk.run("explain", "--format", "json").out)
    assert [each["id"] for each in everything["rules"]][: len(RULES)] == list(RULES)
    assert [each["id"] for each in everything["flaws"]] == list(Flaw)


def on_a_terminal(script, **environment):
    ours, theirs = pty.openpty()
    env = os.environ | {"TERM": "xterm"} | environment
    shown = b""
    with subprocess.Popen([sys.executable, "-c", script], stdout=theirs, stderr=theirs, env=env):
        os.close(theirs)
        with contextlib.suppress(OSError):  # how Linux says that the other end has closed
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    return shown.decode()


def test_a_terminal_gets_colour_and_a_long_run_a_progress_bar(desk):
    desk.write({"a.py": FLAWED, "b.py": CLEAN, "c.py": CLEAN})
    start = "from pytest_backtest_audit.cli import main, progress; progress.QUIET_SECONDS = {}; "
    long_run = on_a_terminal(start.format(0) + "main(['check'])")
    assert "Auditing" in long_run
    assert "\x1b[1;31merror[lookahead_bias]" in long_run
    short_run = on_a_terminal(start.format(600) + "main(['check'])", NO_COLOR="1")
    assert "error[lookahead_bias]" in short_run
    assert "\x1b" not in short_run


def test_an_ascii_console_still_gets_the_report(desk):
    desk.write({"信号.py": FLAWED})
    done = subprocess.run(
        [sys.executable, "-m", "pytest_backtest_audit", "check"],
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
        capture_output=True,
    )
    assert (done.returncode, done.stderr) == (1, b"")
    assert rb"\u4fe1\u53f7.py:3" in done.stdout
