import json
import signal
import subprocess
import sys
import time

import pytest

from tests.calibration.team import perfect, wary_of_gold, write_case
from tests.models.server import TRICKLE, Says, fails
from tests.released.files import LOG

LOGGED = ("--log", "run.jsonl", "--no-cache")


def audits_in(log):
    return [entry for entry in map(json.loads, log.read_text().splitlines()) if "item" in entry]


def rescore(team, *arguments):
    return team.command("calibrate", "--rescore", "run.jsonl", "--format", "json", *arguments)


def test_every_prompt_and_raw_reply_is_logged_unasked(team):
    team.server.script(Says("not JSON at all"), perfect)
    ran = team.calibrate()
    (log,) = (team.root / ".audit-calibration-logs").glob("*.jsonl")
    calls = [call for audit in audits_in(log) for call in audit["transcript"]]
    assert sorted(call["prompt"] for call in calls) == sorted(c.user for c in team.server.calls)
    assert "not JSON at all" in [call["reply"] for call in calls]
    assert log.name in ran.err


def test_an_interrupted_run_asks_only_for_what_is_left(team):
    team.configure(concurrency=1)
    team.server.script(perfect, perfect, perfect, TRICKLE)
    program = "import sys; from pytest_backtest_audit.cli import main; sys.exit(main())"
    arguments = ["calibrate", "--auditor", "reviewer", "--items", "pairs", *LOGGED]
    log = team.root / "run.jsonl"
    with subprocess.Popen(
        [sys.executable, "-c", program, *arguments],
        stderr=subprocess.PIPE,
        text=True,
        # A background job inherits SIGINT ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        while process.poll() is None and (
            len(team.server.calls) < 4 or log.read_text().count("\n") < 5
        ):
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        assert "Run the same command again" in process.communicate()[1]
    assert (process.returncode, len(audits_in(log))) == (130, 3)

    unfinished = rescore(team, "--min-recall", 0.5)
    assert (unfinished.status, unfinished.runs[0]["complete"]) == (3, False)
    assert (unfinished.runs[0]["flawed"], unfinished.runs[0]["clean"]) == (1, 1)

    team.server.calls.clear()
    team.server.script(perfect)
    run = team.figures(*LOGGED)
    assert (len(team.server.calls), run["flawed"], run["recall"], run["fpr"]) == (5, 4, 1, 0)


def test_a_line_torn_by_a_kill_is_asked_again(team):
    whole = team.figures(*LOGGED)
    log = team.root / "run.jsonl"
    log.write_bytes(log.read_bytes()[:-40])
    assert team.figures(*LOGGED) == whole
    assert (len(team.server.calls), len(audits_in(log))) == (9, 8)


def test_a_last_line_without_its_line_break_is_kept(team):
    whole = team.figures(*LOGGED)
    log = team.root / "run.jsonl"
    log.write_bytes(log.read_bytes().rstrip())
    assert rescore(team).runs == [whole]
    assert team.figures(*LOGGED) == whole
    assert len(audits_in(log)) == 16


def test_resuming_retries_an_outage_but_not_a_bad_reply(team):
    team.configure(concurrency=1)
    team.server.script(Says("gibberish"), *[perfect] * 6, fails(400, "try later"), perfect)
    first = team.calibrate(*LOGGED, "--format", "json")
    assert first.runs[0]["parse_rate"] == 6 / 8
    assert "no reply came on 1 of the items" in first.err
    assert team.figures(*LOGGED)["parse_rate"] == 7 / 8
    assert len(team.server.calls) == 9


def test_a_finished_run_is_free_from_the_cache_and_fresh_without_it(team):
    assert team.figures()["fpr"] == 0
    team.server.script(wary_of_gold)
    assert (team.figures()["fpr"], len(team.server.calls)) == (0, 8)
    assert (team.figures("--no-cache")["fpr"], len(team.server.calls)) == (0.25, 16)


def test_another_models_answers_are_not_resumed(team):
    team.server.script(fails(400, "try later"), perfect)
    team.calibrate(*LOGGED)
    team.configure(model="other")
    team.server.calls.clear()
    team.calibrate(*LOGGED)
    assert len(team.server.calls) == 8
    assert [run["model"] for run in rescore(team).runs] == ["m", "other"]


def test_rescoring_calls_no_model_and_takes_corrected_labels(team):
    team.server.script(wary_of_gold)
    measured = team.figures(*LOGGED)
    (team.root / "pyproject.toml").write_text("")
    assert rescore(team).runs == [measured]

    (team.root / "pairs").rename(team.root / "moved")
    write_case(team.root / "moved/oil-peek", "oil", flaw="data_snooping")
    assert rescore(team, "--items", "moved").runs[0]["recall"] == 0.75
    assert len(team.server.calls) == 8


def test_an_answer_is_not_scored_against_code_that_has_changed(team):
    team.calibrate(*LOGGED)
    write_case(team.root / "pairs/oil-peek", "crude")
    ran = rescore(team)
    assert ran.status == 3
    assert "only 6 of 8 items" in ran.err


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "upgrade pytest-backtest-audit"),
        ('"findings"', '"fin', "line 3 is damaged"),
        ('"format"', '"other"', "is not a calibration log"),
    ],
)
def test_a_log_that_cannot_be_read_is_refused_and_left_alone(team, old, new, message):
    spoilt = LOG.read_text().replace(old, new, 1)
    (team.root / "run.jsonl").write_text(spoilt)
    for ran in (rescore(team), team.calibrate(*LOGGED)):
        assert ran.status == 2
        assert message in ran.err
    assert (team.root / "run.jsonl").read_text() == spoilt
