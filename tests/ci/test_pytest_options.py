import json
import subprocess
import sys

import pytest

from tests.ci.repos import BASELINE, LEAKY, SECOND_LEAK, SOUND, WAIVED

pytestmark = pytest.mark.slow

GATE = ("--audit-changed-since=main", "--audit-config-from=main")


def run_pytest(repo, *arguments):
    command = [sys.executable, "-m", "pytest", "--audit-only", *arguments]
    return subprocess.run(command, cwd=repo.root, capture_output=True, text=True)


@pytest.mark.parametrize("workers", ["-n0", "-n2"])
def test_a_pull_request_gets_the_command_lines_verdict_and_reports(
    repo, monkeypatch, tmp_path, workers
):
    base = dict.fromkeys(["untouched.py", "moved.py", "worse.py", "fixed.py"], LEAKY)
    change = {"moved.py": "\n" + LEAKY, "worse.py": LEAKY + SECOND_LEAK, "fixed.py": SOUND}
    repo.branch(base, change | {"waived.py": WAIVED}, baseline=True)
    expected = repo.gate()
    sarif = repo.gate("--format=sarif").report
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary"))
    reports = [f"--audit-report={name}={tmp_path / name}" for name in ("json", "sarif")]

    done = run_pytest(repo, workers, *GATE, *reports)

    assert done.returncode == 1
    assert "1 failed, 3 passed" in done.stdout
    assert json.loads((tmp_path / "json").read_text()) == expected.report
    assert json.loads((tmp_path / "sarif").read_text()) == sarif
    assert done.stdout.count("\n::error file=worse.py,line=5,") == 1
    summary = (tmp_path / "summary").read_text()
    assert summary.count("## Backtest audit") == 1
    assert "new waiver" in summary
    assert "stale baseline entry" in summary


def test_no_backtest_changed_is_a_pass_that_says_so(repo):
    repo.branch({"legacy.py": LEAKY}, {"README.md": "words"})
    done = run_pytest(repo, "--audit-changed-since", "main")
    assert done.returncode == 0
    assert "no backtest changed since main" in done.stdout


def test_a_refused_waiver_fails_the_run(repo):
    settings = "[tool.audit-backtests]\nallow-new-waivers = false\n"
    repo.branch({"pyproject.toml": settings}, {"run.py": WAIVED})
    assert run_pytest(repo, *GATE).returncode == 1


def test_a_damaged_baseline_is_a_usage_error(repo):
    repo.write({"run.py": SOUND, BASELINE: "{"})
    done = run_pytest(repo)
    assert done.returncode == pytest.ExitCode.USAGE_ERROR
    assert "not a valid baseline" in done.stderr
