import pytest

from tests.ci.repos import (
    BASELINE,
    LEAKY,
    LEAKY_HELPER,
    SECOND_LEAK,
    SOUND,
    SOUND_HELPER,
    importing,
    notebook,
    reviewer,
)
from tests.models.desk import claim
from tests.models.server import finds
from tests.released.files import baseline_of

VERSION_1 = baseline_of("legacy.py", "user.py")
REFORMATTED = """\
import pandas as pd\r
\r
# Prices come from the desk's file.\r
close = pd.read_csv('prices.csv')['close']\r
signal = (\r
    close.shift(  # tomorrow\r
        -1,\r
    )\r
    >close\r
)\r
pnl = signal.shift(1) * close.pct_change()\r
"""
IN_A_FUNCTION = "def run():\n" + "".join(f"    {line}\n" for line in LEAKY.splitlines()) + "run()\n"


@pytest.fixture
def legacy(repo):
    repo.branch({"legacy.py": LEAKY}, baseline=True)
    return repo


def test_recorded_findings_pass_until_the_baseline_is_left_out(legacy):
    outcome = legacy.check()
    assert (outcome.status, outcome.notices) == (0, "")
    assert outcome.report["summary"]["known"] >= 1
    assert legacy.check("--no-baseline").origins == [("legacy.py", 3)]


def test_version_1_is_read(repo):
    files = {"legacy.py": LEAKY, "helpers.py": LEAKY_HELPER, "user.py": importing()}
    repo.write(files | {BASELINE: "\ufeff" + VERSION_1.replace("\n", "\r\n")})
    assert repo.check("legacy.py", "user.py").status == 0


@pytest.mark.parametrize("text", ["\n\nx = 1\n" + LEAKY, REFORMATTED, IN_A_FUNCTION])
def test_moving_and_reformatting_keep_a_finding_known(legacy, text):
    legacy.write({"legacy.py": text})
    assert legacy.check("--no-baseline").status == 1
    outcome = legacy.check()
    assert (outcome.status, outcome.notices) == (0, "")


def test_recording_again_after_reformatting_leaves_no_diff(legacy):
    legacy.write({"legacy.py": REFORMATTED})
    legacy.run("baseline")
    assert legacy.git("diff", BASELINE) == ""


def test_wrapping_a_statement_with_two_leaks_adds_nothing(repo):
    one_line = LEAKY.replace("close.shift(-1) > close", "(close.shift(-1) > close.shift(-2))")
    repo.branch({"legacy.py": one_line}, baseline=True)
    repo.write({"legacy.py": one_line.replace(" > ", "\n    > ")})
    outcome = repo.check()
    assert (outcome.status, outcome.notices) == (0, "")


def test_moving_a_notebooks_cells_keeps_a_finding_known(repo):
    repo.branch({"study.ipynb": notebook(LEAKY)}, baseline=True)
    repo.write({"study.ipynb": notebook("# Title", "!ls", "%time x = 1\n" + REFORMATTED)})
    assert repo.check().status == 0


def test_a_second_flaw_is_new(legacy):
    legacy.write({"legacy.py": LEAKY + SECOND_LEAK})
    assert legacy.check().origins == [("legacy.py", 5)]


def test_a_second_instance_of_the_same_line_is_new(legacy):
    legacy.write({"legacy.py": IN_A_FUNCTION + LEAKY})
    assert legacy.check().origins == [("legacy.py", 4)]


def test_a_different_flaw_in_the_old_ones_place_is_new(legacy):
    legacy.write({"legacy.py": LEAKY.replace("shift(-1)", "shift(-5)")})
    outcome = legacy.check()
    assert outcome.origins == [("legacy.py", 3)]
    assert "stale baseline entry" in outcome.notices


def test_a_copy_of_a_legacy_file_is_new(legacy):
    legacy.write({"copy.py": LEAKY})
    assert legacy.check().statuses == {"copy.py": "failed", "legacy.py": "passed"}


def test_a_new_importer_of_a_flawed_helper_is_new(repo):
    base = {"helpers.py": LEAKY_HELPER, "old.py": importing()}
    repo.branch(base, {"new.py": importing()}, baseline=True)
    assert repo.changed().statuses == {"new.py": "failed"}


def test_a_branch_adds_a_flaw_to_a_legacy_file_through_a_helper(repo):
    both = importing() + SECOND_LEAK
    repo.branch(
        {"helpers.py": SOUND_HELPER, "run.py": both}, {"helpers.py": LEAKY_HELPER}, baseline=True
    )
    assert set(repo.gate().origins) == {("helpers.py", 2)}


def test_a_warning_that_becomes_an_error_is_new(repo):
    levels = '[tool.audit-backtests.levels]\nlookahead_bias = "warning"\n'
    repo.branch({"legacy.py": LEAKY, "pyproject.toml": levels}, baseline=True)
    repo.write({"pyproject.toml": None})
    assert repo.check().status == 1


def test_entries_follow_a_rename_to_one_file_only(legacy):
    legacy.commit({"legacy.py": None, "moved/a.py": REFORMATTED})
    assert legacy.gate().status == legacy.check().status == 0
    legacy.write({"moved/b.py": LEAKY})
    assert legacy.check().statuses == {"moved/a.py": "passed", "moved/b.py": "failed"}
    legacy.run("baseline", "--prune")
    assert list(legacy.recorded()) == ["moved/a.py"]


def test_an_added_file_cannot_take_the_entries_of_one_deleted_long_ago(legacy):
    legacy.commit({"legacy.py": None})
    legacy.write({"new.py": LEAKY})
    assert legacy.check("--changed-since=HEAD").status == 1


def test_a_model_may_reword_a_finding_and_cite_more_lines(repo, server):
    server.script(finds(claim(quote="signal = close > close.shift(1)")))
    repo.branch({"strategy.py": SOUND, "pyproject.toml": reviewer(server)}, baseline=True)
    wider = "".join(SOUND.splitlines(True)[1:3])
    server.script(finds(claim(line=2, quote=wider, explanation="Quite other words.")))
    assert repo.check("--no-cache", "--no-baseline").origins == [("strategy.py", 2)]
    assert repo.check("--no-cache").status == 0

    server.script(finds(claim(line=4, end_line=4, quote=SOUND.splitlines()[3])))
    assert repo.check("--no-cache").origins == [("strategy.py", 4)]


def test_entries_of_an_auditor_that_did_not_run_are_kept(repo, server):
    server.script(finds(claim(quote="signal = close > close.shift(1)")))
    repo.branch({"strategy.py": SOUND, "pyproject.toml": reviewer(server)}, baseline=True)
    assert "stale" not in repo.check("--auditor=static").notices
    repo.run("baseline", "--auditor=static")
    assert repo.git("diff", BASELINE) == ""


def test_stale_entries_are_reported_and_pruning_adds_nothing(repo):
    repo.branch(dict.fromkeys(["fixed.py", "gone.py", "kept.py"], LEAKY), baseline=True)
    repo.write({"fixed.py": SOUND, "gone.py": None})
    outcome = repo.check()
    assert outcome.status == 0
    stale = {each["path"] for each in outcome.report["notices"] if "no longer" in each["message"]}
    assert stale == {"fixed.py", "gone.py"}
    assert "baseline --prune" in outcome.notices

    repo.write({"new.py": SOUND + SECOND_LEAK})
    assert repo.run("baseline", "--prune").status == 0
    flaws = {name: [e["flaw"] for e in entries] for name, entries in repo.recorded().items()}
    assert [name for name in flaws if "lookahead_bias" in flaws[name]] == ["kept.py"]


def test_a_partial_run_calls_nothing_else_stale(legacy):
    legacy.commit({"desk/other.py": SOUND})
    for outcome in (legacy.changed(), legacy.check("desk"), legacy.check("--select=data_snooping")):
        assert "stale" not in outcome.notices
    legacy.run("baseline", "desk")
    assert "legacy.py" in legacy.recorded()


def test_a_file_renamed_outside_the_audited_folder_is_not_stale(repo):
    base = {"old.py": LEAKY, "desk/other.py": SOUND}
    repo.branch(base, {"old.py": None, "new.py": LEAKY}, baseline=True)
    for outcome in (repo.changed(), repo.changed("desk"), repo.changed(folder="desk")):
        assert "stale" not in outcome.notices
    repo.commit({"new.py": None})
    assert "stale" in repo.changed().notices


def test_a_first_baseline_says_what_to_do_with_a_module_that_cannot_be_read(repo):
    repo.write({"legacy.py": LEAKY + "def broken(:\n"})
    outcome = repo.run("baseline")
    assert outcome.status == 3
    assert "not audited: legacy.py: syntax error" in outcome.err
    assert "`exclude`" in outcome.err


def test_a_module_that_cannot_be_read_keeps_its_entries_and_never_passes(legacy):
    legacy.write({"legacy.py": LEAKY + "def broken(:\n"})
    outcome = legacy.run("baseline")
    assert outcome.status == legacy.check().status == 3
    assert "legacy.py" in outcome.err
    assert legacy.git("diff", BASELINE) == ""


def test_the_baseline_may_be_kept_elsewhere_and_used_from_any_folder(repo):
    settings = '[tool.audit-backtests]\nbaseline = "ci/known.json"\n'
    repo.write({"pyproject.toml": settings, "desk/legacy.py": LEAKY})
    repo.run("baseline", folder="desk")
    assert '"desk/legacy.py"' in (repo.root / "ci/known.json").read_text()
    assert repo.check().status == repo.check(folder="desk").status == 0


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"version": 3}', "upgrade pytest-backtest-audit"),
        ("<<<<<<< HEAD\n{}\n=======\n{}\n>>>>>>> topic\n", "merge conflict"),
        ("", "not a valid baseline"),
        ("[]", "wrong type"),
        (VERSION_1.replace('"code"', '"cod"'), "'code' is missing"),
        (VERSION_1.replace('"static"', "7"), "wrong type"),
        (VERSION_1.replace("lookahead_bias", "peeking"), "peeking"),
    ],
)
def test_a_bad_baseline_is_refused_and_not_overwritten(repo, text, cause):
    repo.write({"legacy.py": LEAKY, BASELINE: text})
    for outcome in (repo.check(), repo.run("baseline")):
        assert outcome.status == 2
        assert cause in outcome.err
    assert (repo.root / BASELINE).read_text() == text
