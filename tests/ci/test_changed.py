import os
from pathlib import Path

import pytest

from tests.ci.repos import LEAKY, LEAKY_HELPER, SOUND, SOUND_HELPER, Repo, importing, notebook


def test_committed_staged_unstaged_and_new_files_are_audited(repo):
    base = dict.fromkeys(["committed.py", "staged.py", "unstaged.py"], SOUND)
    repo.branch(base | {"legacy.py": LEAKY, ".gitignore": "ignored.py"}, {"committed.py": LEAKY})
    repo.write(dict.fromkeys(["staged.py", "unstaged.py", "new.py", "ignored.py"], LEAKY))
    repo.git("add", "staged.py")
    outcome = repo.changed()
    assert outcome.status == 1
    assert outcome.statuses == dict.fromkeys([*base, "new.py"], "failed")


def test_what_changed_on_the_base_since_branching_is_left_out(repo):
    repo.branch({"theirs.py": LEAKY, "ours.py": SOUND}, {"ours.py": SOUND + "print(pnl)\n"})
    repo.git("switch", "main")
    repo.commit({"theirs.py": SOUND})
    repo.git("switch", "topic")
    assert repo.changed().statuses == {"ours.py": "passed"}


def test_a_flaw_added_through_a_helper_fails_its_importers(repo):
    base = {
        "helpers.py": SOUND_HELPER,
        "lib/middle.py": "from helpers import rises\n",
        "direct.py": importing(),
        "deep/indirect.py": importing("from lib.middle import (\n    rises,\n)"),
        "study.ipynb": notebook("%matplotlib inline", importing()),
        "unrelated.py": LEAKY + "# helpers\n",
    }
    repo.branch(base, {"helpers.py": LEAKY_HELPER})
    outcome = repo.changed()
    failed = {path for path, status in outcome.statuses.items() if status == "failed"}
    assert failed - {"helpers.py"} == {"direct.py", "deep/indirect.py", "study.ipynb"}
    assert set(outcome.origins) == {("helpers.py", 2)}
    assert repo.changed("deep").statuses == {"deep/indirect.py": "failed"}


@pytest.mark.parametrize(
    ("helper", "backtest", "statement", "others"),
    [
        ("pkg/__init__.py", "pkg/run.py", "from . import rises", {}),
        ("pkg/__init__.py", "run.py", "from pkg import rises", {}),
        ("src/desk/tools.py", "runs/run.py", "from desk.tools import rises", {}),
        ("señales.py", "run.ipynb", "from señales import rises", {}),
        ("real/tools.py", "run.py", "from alias import rises", {"alias.py": Path("real/tools.py")}),
        ("real/tools.py", "run.py", "from alias.tools import rises", {"alias": Path("real")}),
    ],
)
def test_importers_are_found_however_they_reach_the_module(
    repo, helper, backtest, statement, others
):
    code = importing(statement)
    text = notebook(code) if backtest.endswith(".ipynb") else code
    repo.branch({helper: SOUND_HELPER, backtest: text} | others, {helper: LEAKY_HELPER})
    assert repo.changed().statuses[backtest] == "failed"


def test_a_module_of_the_same_name_elsewhere_is_not_confused(repo):
    desks = {f"{desk}/helpers.py": SOUND_HELPER for desk in "ab"}
    repo.branch(desks | {f"{desk}/run.py": importing() for desk in "ab"}, {"a/helpers.py": None})
    assert list(repo.changed().statuses) == ["a/run.py"]


def test_deleting_a_module_audits_those_that_now_import_another(repo):
    base = {"helpers.py": LEAKY_HELPER, "a/helpers.py": SOUND_HELPER, "a/run.py": importing()}
    repo.branch(base, {"a/helpers.py": None})
    assert repo.changed().statuses == {"a/run.py": "failed"}


def test_a_renamed_file_is_audited_and_a_deleted_one_is_not(repo):
    repo.branch(
        {"old.py": LEAKY, "gone.py": SOUND}, {"old.py": None, "gone.py": None, "new.py": LEAKY}
    )
    assert repo.changed().statuses == {"new.py": "failed"}


def test_a_submodule_that_moves_reaches_its_importers(repo, tmp_path):
    library = Repo.create(tmp_path / "library")
    library.commit({"tools.py": SOUND_HELPER})
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", library.root, "lib")
    repo.branch({"run.py": importing("from lib.tools import rises")})
    Repo(repo.root / "lib").commit({"tools.py": LEAKY_HELPER})
    assert repo.changed().statuses["run.py"] == "failed"


def test_odd_file_names(repo):
    names = ["with space.py", "стратегия.py", "-rf.py", 'q"uote.py', "new\nline.py", ":(top)*.py"]
    names.append(os.fsdecode(b"latin\xe9.py"))
    repo.branch({"legacy.py": LEAKY}, dict.fromkeys(names, LEAKY))
    assert repo.changed().statuses == dict.fromkeys(names, "failed")
    assert repo.run("baseline").status == 0
    assert repo.changed().status == 0


def test_a_project_in_a_subfolder(repo):
    repo.git("config", "diff.relative", "true")
    base = {"quant/pyproject.toml": "[tool.audit-backtests]\n", "quant/old.py": LEAKY}
    repo.branch(base, {"quant/new.py": LEAKY, "other/new.py": LEAKY})
    assert repo.changed(folder="quant").statuses == {"new.py": "failed"}
    assert repo.changed("quant").statuses == {"quant/new.py": "failed"}
    assert repo.changed("repo/quant", folder="..").statuses == {"repo/quant/new.py": "failed"}


def test_no_backtest_changed_is_a_pass_that_says_so(repo):
    repo.branch({"legacy.py": LEAKY}, {"README.md": "words", "setup.py": "name = 'desk'\n"})
    outcome = repo.run("check", "--changed-since", "main")
    assert outcome.status == 0
    assert "no backtest changed since main" in outcome.out
    assert repo.run("list", "--changed-since", "main").status == 0


def test_a_file_named_outright_is_audited_though_unchanged(repo):
    repo.branch({"legacy.py": LEAKY})
    assert repo.changed("legacy.py").status == 1


@pytest.mark.parametrize("branches", ["--single-branch", "--no-single-branch"])
def test_a_shallow_clone_is_an_error_whose_remedy_works(repo, tmp_path, branches):
    repo.branch({"legacy.py": LEAKY}, {"new.py": LEAKY})
    clone = repo.clone(tmp_path / "clone", "--depth=1", branches)
    outcome = clone.check("--changed-since=origin/main")
    assert outcome.status == 2
    assert "fetch-depth: 0" in outcome.err
    remedy = outcome.err.split("`")[-2].replace("'", "").split()
    clone.git(*remedy[1:])
    assert clone.check("--changed-since=origin/main").statuses == {"new.py": "failed"}


@pytest.mark.parametrize(
    ("ref", "cause"),
    [("mian", "no commit `mian`"), ("--output=x", "no commit"), ("", "empty")],
)
def test_a_bad_ref_is_wrong_usage(repo, ref, cause):
    repo.branch({"legacy.py": LEAKY})
    outcome = repo.check(f"--changed-since={ref}")
    assert outcome.status == 2
    assert cause in outcome.err


def test_outside_a_repository_is_wrong_usage(tmp_path):
    outcome = Repo(tmp_path).changed()
    assert outcome.status == 2
    assert "needs a git repository" in outcome.err


def test_paths_may_stand_for_the_change(repo):
    files = {"helpers.py": LEAKY_HELPER, "run.py": importing(), "legacy.py": LEAKY, "x.py": "x = 1"}
    repo.write(files)
    statuses = repo.check("--as-changed", "helpers.py", "x.py").statuses
    assert statuses.keys() - {"helpers.py"} == {"run.py"}
    assert repo.check("--as-changed", "x.py").status == 0
