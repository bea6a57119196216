"""Code that a checkout lacks is read from git, or its backtests are not audited."""

import shutil
from pathlib import Path

import pytest

from tests.ci.repos import LEAKY, LEAKY_HELPER, SOUND, SOUND_HELPER, Repo, importing, notebook

LFS_POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n"


def add_submodule(repo, folder):
    library = Repo.create(repo.root.parent / "library")
    library.commit({"helpers.py": SOUND_HELPER})
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", library.root, folder)


def test_each_way_into_an_absent_submodule_is_not_audited_though_the_cache_is_warm(repo):
    add_submodule(repo, "vendor/lib")
    needing = {
        "named.py": importing("from vendor.lib.helpers import rises"),
        "added.py": importing("import sys\nsys.path.append('vendor/lib')\nfrom helpers import *"),
        "unused.py": "import vendor.lib.helpers\n" + SOUND,
        "indirect.py": importing("from between import rises"),
        "linked.py": importing("from shortcut.helpers import rises"),
        "runs.ipynb": notebook("%run vendor/lib/helpers.py", importing("")),
        "desk/declared.py": importing(),
    }
    others = {
        "between.py": "from vendor.lib.helpers import rises\n",
        "shortcut": Path("vendor/lib"),
    }
    others["desk/pytest.ini"] = "[pytest]\npythonpath = ../vendor/lib\n"
    repo.commit(needing | others | {"desk/free.py": "import os, numpy\n" + SOUND})
    assert repo.check().status == 0

    repo.git("submodule", "deinit", "--force", "vendor/lib")
    outcome = repo.check()
    assert outcome.status == 3
    assert outcome.statuses == dict.fromkeys([*needing, "between.py"], "error") | {
        "desk/free.py": "passed"
    }
    assert outcome.out.count("git submodule update --init") == len(needing) + 1
    assert "the submodule vendor/lib is not checked out" in outcome.notices

    shutil.rmtree(repo.root / ".git")  # as in a downloaded archive
    assert repo.check("named.py").status == 3


def test_a_change_that_moves_an_absent_submodule_reaches_its_importers(repo):
    add_submodule(repo, "lib")
    settings = '[tool.audit-backtests]\nimport-roots = ["lib"]\n'
    repo.branch({"pyproject.toml": settings, "run.py": importing(), "free.py": SOUND})
    repo.git("submodule", "deinit", "--force", "lib")
    assert repo.gate().status == 0
    repo.git("update-index", "--cacheinfo", f"160000,{'1' * 40},lib")
    repo.commit()
    assert repo.gate().statuses == {"run.py": "error"}


SPREAD_OUT = {
    "desk/run.py": importing("from lib.helpers import rises"),
    "desk/free.py": SOUND,
    "lib/helpers.py": LEAKY_HELPER,
    "far/study.qmd": f"```{{python}}\n{LEAKY}```\n",
    "far/README.md": "# Notes\n",
}


def less_repairs(report):
    """A file that is not checked out cannot be edited."""
    for module in report["modules"]:
        for finding in module["findings"]:
            del finding["repair"]
    del report["summary"]["repairable"]
    return report


def test_a_sparse_checkout_gets_the_verdict_of_a_full_one(repo):
    repo.commit(SPREAD_OUT)
    full = repo.check("--no-cache")
    assert full.origins == [("lib/helpers.py", 2), ("far/study.qmd", 4)]
    repo.git("sparse-checkout", "set", "desk")
    assert not (repo.root / "lib").exists()
    assert less_repairs(repo.check("--no-cache").report) == less_repairs(full.report)


def test_what_a_partial_clone_has_not_fetched_is_not_audited_and_stays_unfetched(repo, tmp_path):
    repo.commit(SPREAD_OUT)
    repo.git("config", "uploadpack.allowFilter", "true")
    clone = repo.clone(tmp_path / "clone", "--filter=blob:none", "--sparse")
    clone.git("sparse-checkout", "set", "desk")
    objects = clone.git("count-objects", "-v")
    outcome = clone.check()
    unread = dict.fromkeys(["desk/run.py", "lib/helpers.py", "far/study.qmd"], "error")
    assert outcome.statuses == unread | {"desk/free.py": "passed"}
    assert "git sparse-checkout add" in outcome.out
    assert clone.git("count-objects", "-v") == objects


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"lib": Path("../elsewhere")}, "a link to something that is not there"),
        ({"lib/helpers.py": Path("gone.py")}, "a link to something that is not there"),
        ({"lib/helpers.py": LFS_POINTER}, "git lfs pull"),
    ],
)
def test_an_import_of_a_mere_pointer_is_not_audited(repo, files, cause):
    repo.write(files | {"run.py": "import lib.helpers\n" + SOUND, "data": Path("/no/such/disk")})
    repo.write({"free.py": SOUND})
    outcome = repo.check()
    assert (outcome.statuses["run.py"], outcome.statuses["free.py"]) == ("error", "passed")
    assert all(cause in error for each in outcome.report["modules"] for error in each["errors"])


def test_a_backtest_that_is_an_lfs_pointer_is_not_passed_over(repo):
    repo.write({"a.py": LFS_POINTER, "b.qmd": LFS_POINTER, "notes.md": LFS_POINTER})
    assert repo.check().statuses == {"a.py": "error", "b.qmd": "error"}
