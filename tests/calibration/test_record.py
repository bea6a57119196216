import json
import re
import shlex

import pytest

from pytest_backtest_audit.auditors.model import prompts
from pytest_backtest_audit.calibration import record
from tests.calibration.team import wary_of_gold, write_case
from tests.models.server import Says
from tests.released.files import RECORD


def check(team, *arguments):
    team.server.calls.clear()
    strategy = team.root / "pairs/oil-peek/flawed/backtest.py"
    return team.command("check", strategy, "--auditor", "reviewer", "--no-cache", *arguments)


def notes(ran):
    (module,) = json.loads(ran.out)["modules"]
    return " ".join(note for finding in module["findings"] for note in finding["notes"])


def assert_stopped(team, reason):
    ran = check(team)
    assert (ran.status, ran.out, team.server.calls) == (2, "", [])
    assert reason in ran.err
    return shlex.split(re.search(r"audit-backtests (calibrate .*)", ran.err)[1])


@pytest.fixture
def saved(team):
    team.server.script(wary_of_gold)
    team.configure("max-fpr = 0.25")
    assert team.calibrate("--save").status == 0
    return team


def test_findings_are_shown_as_uncalibrated_without_a_record(team):
    ran = check(team)
    assert ran.status == 1
    assert "`reviewer` is uncalibrated" in ran.out


def test_findings_are_shown_with_the_measured_rate(saved):
    ran = check(saved, "--format", "json")
    assert ran.status == 1
    assert "rate 25.0% (1 of 4 clean controls; 95% interval 4.6-69.9%)" in notes(ran)


@pytest.mark.parametrize("limit", [{"top": "max-fpr = 0.1"}, {"max_fpr": 0.1}, {"max_fpr": 0}])
def test_a_missing_record_stops_the_run(team, limit):
    team.configure(**limit)
    command = assert_stopped(team, "has no record of it")
    assert command == ["calibrate", "--auditor", "reviewer", "--save"]


def test_a_rate_over_the_limit_stops_the_run(saved):
    saved.configure("max-fpr = 0.5", max_fpr=0.2)
    assert_stopped(saved, "is over the limit, with a measured false-positive rate 25.0%")


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"model": "other"}, "`model` was 'm' and is now 'other'"),
        ({"prompt": "open"}, "`prompt` was 'clean-aware' and is now 'open'"),
        ({"persona": "risk-manager"}, "`persona` was"),
        ({"temperature": 1}, "`temperature` was"),
    ],
)
def test_a_stale_record_stops_the_run_until_the_named_command_is_run(saved, change, reason):
    saved.configure("max-fpr = 0.25", **change)
    command = assert_stopped(saved, reason)
    assert saved.command(*command).status == 0
    assert check(saved).status == 1


def test_new_wording_in_the_prompt_makes_the_record_stale(saved, monkeypatch):
    monkeypatch.setitem(prompts.PERSONAS, "auditor", "You audit.")
    assert_stopped(saved, "the prompt's wording has changed")


def test_changed_or_missing_items_make_the_record_stale(saved):
    write_case(saved.root / "pairs/tin-peek", "zinc")
    assert_stopped(saved, "the items have changed")
    (saved.root / "pairs/tin-peek/case.yaml").unlink()
    assert_stopped(saved, "its items cannot be read")


def test_a_rate_measured_with_a_class_off_does_not_cover_that_class(team):
    team.configure('max-fpr = 0\nignore = ["lookahead_bias"]')
    team.calibrate("--save")
    assert check(team, "--ignore", "data_snooping").status == 0
    team.configure("max-fpr = 0")
    assert_stopped(team, "measured with lookahead_bias turned off")


def test_settings_that_do_not_shape_a_verdict_keep_the_record(saved, monkeypatch):
    saved.configure("max-fpr = 0.25", concurrency=2, timeout=30)
    monkeypatch.chdir(saved.root / "pairs")
    assert check(saved).status == 1


def test_a_stale_rate_is_not_shown(saved):
    saved.configure(model="other")
    shown = notes(check(saved, "--format", "json"))
    assert "uncalibrated" in shown
    assert "25.0%" not in shown


def test_an_advisory_auditor_needs_no_record(team):
    team.configure("max-fpr = 0.1", gate=False)
    ran = check(team, "--format", "json")
    assert ran.status == 0
    assert "uncalibrated" in notes(ran)


def test_saving_keeps_other_cells_and_is_repeatable(saved):
    path = saved.root / record.FILE_NAME
    saved.calibrate("--save", "--prompt", "open", "--surface", "code,prose")
    both = path.read_bytes()
    assert [entry.identity["prompt"] for entry in record.parse(both)] == ["clean-aware", "open"]
    saved.calibrate("--save")
    assert path.read_bytes() == both
    assert saved.server.url not in both.decode()


def test_a_record_can_be_saved_from_a_log(team):
    team.configure("max-fpr = 0")
    team.calibrate("--log", "run.jsonl")
    team.command("calibrate", "--rescore", "run.jsonl", "--save")
    assert check(team).status == 1


def test_a_run_that_measured_nothing_leaves_the_record_alone(saved):
    before = (saved.root / record.FILE_NAME).read_bytes()
    saved.server.script(Says("gibberish"))
    assert "Nothing was saved" in saved.calibrate("--save", "--no-cache").err
    assert (saved.root / record.FILE_NAME).read_bytes() == before


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "upgrade pytest-backtest-audit"),
        ("{", "<<<<<<< HEAD\n{", "is damaged"),
        ('"clean": 4', '"clean": 0', "is damaged"),
        ('"false_positives": 1', '"false_positives": 0', "is damaged"),
        ('"items": "pairs"', '"items": 3', "is damaged"),
    ],
)
def test_a_record_that_cannot_be_read_is_refused_and_left_alone(team, old, new, message):
    spoilt = RECORD.read_text().replace(old, new, 1)
    (team.root / record.FILE_NAME).write_text(spoilt)
    for ran in (check(team), team.calibrate("--save")):
        assert (ran.status, team.server.calls) == (2, [])
        assert message in ran.err
    assert (team.root / record.FILE_NAME).read_text() == spoilt
