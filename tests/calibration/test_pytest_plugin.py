import subprocess
import sys

from tests.calibration.team import wary_of_gold


def run_pytest(*arguments):
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "-v", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_each_cell_is_a_test_held_to_the_limits(team):
    team.server.script(wary_of_gold)
    grid = ["--audit-with", "reviewer,keyword", "--audit-items", "pairs"]
    done = run_pytest("--audit-calibrate", *grid, "--audit-max-fpr", "0.2", "-n", "2")
    assert done.returncode == 1
    assert "FAILED calibration::reviewer" in done.stdout
    assert "false-positive rate 25.0% (1/4) is above 20.0%" in done.stdout
    assert "PASSED calibration::keyword" in done.stdout
    assert "= calibration of keyword =" in done.stdout


def test_a_cell_that_does_not_apply_is_skipped_and_no_record_is_needed(team):
    team.configure("max-fpr = 0")
    done = run_pytest("--audit-calibrate", "--audit-items", "pairs", "--audit-surface", "prose")
    assert done.returncode == 0
    assert "calibration::static SKIPPED" in done.stdout
    assert "calibration::reviewer PASSED" in done.stdout


def test_the_gate_under_pytest_stops_for_a_missing_record(team):
    team.configure("max-fpr = 0.1")
    done = run_pytest("--audit-backtests")
    assert (done.returncode, team.server.calls) == (4, [])
    assert "audit-backtests calibrate --auditor reviewer --save" in done.stderr
