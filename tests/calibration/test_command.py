import re
import subprocess
import sys
from pathlib import Path

import pytest

from pytest_backtest_audit.auditors import Audit, hookimpl, hooks
from pytest_backtest_audit.calibration import grid
from pytest_backtest_audit.calibration.flags import Request
from pytest_backtest_audit.gate.session import Session
from pytest_backtest_audit.options import Options
from tests.calibration.team import PEEK, accuse, perfect, wary_of_gold, write_case
from tests.models.server import Says


def test_the_json_report_gives_each_figure_separately(team):
    team.server.script(wary_of_gold)
    run = team.figures()
    expected = {
        "auditor": "reviewer",
        "prompt": "clean-aware",
        "surface": "code",
        "persona": "auditor",
        "flawed": 4,
        "clean": 4,
        "recall": 1,
        "fpr": 0.25,
        "evidence": 1,
        "fix": 1,
        "all_three": 1,
        "parse_rate": 1,
        "alias_only": 0,
        "threads_per_100": 25,
        "utility": {"0.25": 0.9375, "1": 0.75, "2": 0.5},
    }
    assert {key: run[key] for key in expected} == expected
    assert run["fpr_ci"] == pytest.approx([0.0456, 0.6994], abs=1e-4)
    assert [bin["false_positives"] for bin in run["by_confidence"]] == [0, 1, 0, 0]
    assert [(w["case"], w["outcome"]) for w in run["wrong"]] == [("gold-peek", "false alarm")]


def test_the_text_report_has_intervals_and_the_mistakes(team):
    team.server.script(wary_of_gold)
    ran = team.calibrate()
    assert ran.status == 0
    assert re.search(r"reviewer +4/0 +1/3 +100.0 \(51.0-100.0\) +25.0 \(4.6-69.9\) +25.0", ran.out)
    assert re.search(r"gold-peek +clean +false alarm +lookahead_bias at backtest.py:2", ran.out)
    assert "8 items to audit" in ran.err


def test_each_cell_of_a_grid_sends_its_own_prompt(team):
    grid = ["--prompt", "open,closed", "--persona", "auditor", "--persona", "Risk_Manager"]
    runs = team.calibrate(*grid, "--surface", "code,prose", "--sample", 1, "--format", "json").runs
    assert len({(run["prompt"], run["persona"], run["surface"]) for run in runs}) == len(runs) == 8
    assert {(run["recall"], run["fpr"], run["evidence"]) for run in runs} == {(1, 0, 1)}
    assert len({call.system for call in team.server.calls}) == 4
    assert len(team.server.calls) == 16


def test_the_auditor_is_shown_neither_the_case_nor_the_side(team):
    team.calibrate("--surface", "code,prose")
    assert len(team.server.calls) == 16
    for call in team.server.calls:
        assert not re.search(r"flawed|clean|peek|pairs|lookahead", call.user)


def test_a_class_named_by_a_synonym_is_counted_as_such(team):
    def loosely(call):
        return perfect(call, flaw="look-ahead" if "gold" in call.user else "lookahead_bias")

    team.server.script(loosely)
    run = team.figures("--prompt", "open")
    assert (run["recall"], run["alias_only"]) == (1, 0.25)


def test_an_accusation_of_no_known_class_is_still_an_accusation(team):
    team.server.script(lambda call: accuse(call, "signal =", flaw="untidy"))
    run = team.figures("--prompt", "open")
    assert (run["recall"], run["fpr"], run["parse_rate"]) == (0, 1, 1)
    assert {wrong["outcome"] for wrong in run["wrong"]} == {"wrong class", "false alarm"}


def test_an_advisory_auditor_is_measured_as_if_it_gated(team):
    team.configure(gate=False)
    assert team.figures()["recall"] == 1


def test_the_gates_settings_apply(team):
    team.configure('ignore = ["lookahead_bias"]')
    assert team.figures()["recall"] == 0


def test_a_flaw_in_an_imported_file_is_located_there(team):
    case = write_case(team.root / "pairs/gold-peek", targets=[{"file": "lib/s.py", "lines": [3]}])
    for side in ("flawed", "clean"):
        (case / side / "lib").mkdir()
        (case / side / "backtest.py").rename(case / side / "lib/s.py")
        (case / side / "backtest.py").write_text("from lib.s import pnl\nprint(pnl)\n")
    run = team.figures()
    assert (run["flawed"], run["recall"], run["evidence"], run["fpr"]) == (4, 1, 1, 0)


def test_a_group_is_scored_apart(team):
    write_case(team.root / "pairs/gold-peek", group="metals")
    team.server.script(wary_of_gold)
    run = team.figures()
    assert (run["clean"], run["fpr"], run["groups"]["metals"]["fpr"]) == (3, 0, 1)


def test_prose_without_targets_has_no_evidence_rate(team):
    for case in (team.root / "pairs").iterdir():
        write_case(case, case.name, prose_targets=None)
    run = team.figures("--surface", "prose")
    assert (run["recall"], run["evidence"], run["all_three"]) == (1, None, None)


def test_the_static_auditor_on_prose_is_marked_not_applicable(team):
    run = team.figures("--surface", "prose", "--prompt", "open,closed", auditor="static")
    assert (run["applicable"], run["prompt"], run["recall"]) == (False, None, None)
    ran = team.calibrate("--surface", "prose", "--max-fpr", 0, auditor="static")
    assert "not applicable" in ran.out
    assert ran.status == 3


def test_the_keyword_baseline_cannot_tell_twins_apart(team):
    for case in (team.root / "pairs").glob("*/*/backtest.py"):
        case.write_text(f"{case.read_text()}label = close.shift(-5)\n")
    run = team.figures(auditor="keyword")
    assert (run["recall"], run["fpr"], run["fix"]) == (1, 1, 0)


@pytest.mark.parametrize(
    ("limits", "status"),
    [
        (["--min-recall", 0.75, "--max-fpr", 0.25], 0),
        (["--min-recall", 0.76], 1),
        (["--max-fpr", 0.24], 1),
    ],
)
def test_limits_set_the_exit_status(team, limits, status):
    team.server.script(lambda call: Says() if "tin." in call.user else wary_of_gold(call))
    assert team.calibrate(*limits).status == status


def test_the_configured_limit_is_the_default_for_a_model(team):
    team.configure("max-fpr = 0.1")
    team.server.script(wary_of_gold)
    ran = team.calibrate()
    assert ran.status == 1
    assert "false-positive rate 25.0% (1/4) is above 10.0%" in ran.err
    assert team.calibrate("--max-fpr", 0.3).status == 0


def test_an_auditor_that_never_answers_does_not_pass(team):
    team.server.script(Says("I would rather not."))
    ran = team.calibrate("--format", "json")
    assert ran.status == 3
    assert "every audit failed" in ran.err
    assert ran.runs[0]["failed_audits"] == {"flawed": 4, "clean": 4}
    assert team.calibrate("--max-fpr", 0.5).status == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--prompt", "clean"], "did you mean `clean-aware`"),
        (["--surface", "text"], "unknown surface"),
        (["--max-fpr", "5"], "a rate from 0 to 1"),
        (["--min-recall", "nan"], "a rate from 0 to 1"),
        (["--strength", "-1"], "a number from 0 up"),
        (["--strength", "0.5"], 'provider = "local"'),
        (["--auditor", "reviwer"], "did you mean `reviewer`"),
        (["--items", "absent"], "is not a folder"),
        (["--save", "--sample", "2"], "--save needs"),
        (["--save", "--surface", "prose"], "--save needs"),
        (["--rescore", "run.jsonl"], "takes no grid options"),
        (["--log", "pyproject.toml"], "is not a calibration log"),
    ],
)
def test_wrong_usage_is_refused_before_any_call(team, arguments, message):
    ran = team.calibrate(*arguments)
    assert (ran.status, team.server.calls) == (2, [])
    assert message in ran.err


def test_the_files_are_written_even_if_nobody_reads_the_report(team):
    command = [sys.executable, "-m", "pytest_backtest_audit", "calibrate", "--auditor", "keyword"]
    command += ["--items", "pairs", "--save", "--html", "page.html"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert (team.root / "page.html").exists()
    assert (team.root / "audit-calibration.json").exists()


def test_a_sweep_sets_the_local_auditors_strength(team):
    (team.root / "pyproject.toml").write_text(
        '[tool.audit-backtests.auditors.local]\nmodel = "HuggingFaceTB/SmolLM2-135M-Instruct"'
    )
    request = Request(strength=[0.0, 0.5, "adaptive"], items=Path("pairs"))
    cells = grid.plan(Session(Options(), team.root), request)
    assert [(cell.auditor.name, cell.condition.axes["strength"]) for cell in cells] == [
        ("static", None),
        *(("local", strength) for strength in request.strength),
    ]


class Tunable:
    """Another package's auditor, which fails on the flawed items once its strength is up."""

    def __init__(self, settings, context):
        self.name = settings.name
        self.identity = {"model": "tunable", "strength": settings.options.get("strength", 1.0)}

    def audit(self, sources, project):
        for source in sources:
            broken = self.identity["strength"] and PEEK in source.cells[0].text
            yield Audit(source, errors=["too strong"] if broken else [])

    @staticmethod
    @hookimpl
    def audit_backtests_providers():
        return {"tunable": Tunable}


def test_strength_is_swept(team, request):
    hooks.plugin_manager().register(Tunable)
    request.addfinalizer(lambda: hooks.plugin_manager().unregister(Tunable))
    ran = team.calibrate("--strength", "0,0.5,adaptive", "--format", "json", auditor="tunable")
    swept = [(run["strength"], run["parse_rate"]) for run in ran.runs]
    assert swept == [(0, 1), (0.5, 0.5), ("adaptive", 0.5)]
