"""Imports are found where the project's own files say, and a change cannot hide them that way."""

import pytest

from pytest_backtest_audit.sources import Project
from tests.ci.repos import LEAKY, LEAKY_HELPER, SOUND, SOUND_HELPER, importing, notebook
from tests.core.file_formats import FORMATS
from tests.core.support import write

pytestmark = pytest.mark.slow

DECLARATIONS = [
    ("pyproject.toml", '[tool.pytest.ini_options]\npythonpath = ["x", "libs/a/src"]'),
    ("pyproject.toml", '[tool.pytest.ini_options]\npythonpath = ". libs/a/src"'),
    ("pyproject.toml", '[tool.pytest]\npythonpath = ["libs/a/src"]'),
    ("pytest.toml", '[pytest]\npythonpath = ["libs/a/src"]'),
    (".pytest.ini", "[pytest]\naddopts = --x=%d\npythonpath =\n  x\n  libs/a/src\n"),
    ("tox.ini", "\ufeff[pytest]\r\npythonpath = ./libs/a/src/\r\n"),
    ("setup.cfg", "[tool:pytest]\npythonpath = 'x y' libs/a/src"),
    ("pyproject.toml", '[tool.uv.workspace]\nmembers = ["libs/*"]'),
    ("desk/pyproject.toml", '[tool.uv.sources]\na = [{ path = "../libs/a", editable = true }]'),
    ("desk/pyproject.toml", '[tool.poetry.group.dev.dependencies]\na = { path = "../libs/a" }'),
    ("pyproject.toml", '[project]\ndependencies = ["a @ file:///${PROJECT_ROOT}/libs/a"]'),
    ("pyproject.toml", '[tool.setuptools.package-dir]\n"" = "libs/a/src"'),
    ("requirements.txt", "pandas>=2\n-e ./libs/a[fast]  # ours\n"),
    ("desk/pyproject.toml", '[tool.audit-backtests]\nimport-roots = ["../libs/a/src"]'),
]
NO_DECLARATIONS = [
    ("pyproject.toml", '[tool.uv.workspace]\nmembers = ["libs/*"]\nexclude = ["libs/a"]'),
    ("other/pytest.ini", "[pytest]\npythonpath = ../libs/a/src"),
    ("pyproject.toml", "[tool.pytest]\npythonpath = 3\n[tool.uv]\nworkspace = 1\nsources = [2]"),
    ("desk/pyproject.toml", "name = {{ cookiecutter.name }}"),
    ("tox.ini", "pythonpath = 'libs/a/src"),
]


@pytest.mark.parametrize(("file", "text"), DECLARATIONS + NO_DECLARATIONS)
def test_an_import_is_followed_into_a_declared_folder(tmp_path, file, text):
    write(tmp_path, {file: text, "desk/run.py": "import helpers", "libs/a/src/helpers.py": ""})
    project = Project(tmp_path)
    found = [source.name for source in project.imports(project.read("desk/run.py"))]
    assert found == (["libs/a/src/helpers.py"] if (file, text) in DECLARATIONS else [])


def pythonpath(folder):
    return {"pytest.ini": f"[pytest]\npythonpath = {folder}\n"}


@pytest.mark.parametrize(
    ("change", "status"),
    [
        ({"pytest.ini": None, "lib/helpers.py": LEAKY_HELPER}, 1),
        (pythonpath("new") | {"lib/helpers.py": None, "new/helpers.py": LEAKY_HELPER}, 1),
        (pythonpath("new") | {"lib/helpers.py": None, "new/helpers.py": SOUND_HELPER}, 0),
        (pythonpath("new") | {"lib/helpers.py": LEAKY_HELPER, "new/helpers.py": SOUND_HELPER}, 3),
        (pythonpath("old"), 3),
    ],
    ids=["undeclared", "moved with a flaw", "moved", "a decoy", "pointed at an old flaw"],
)
def test_a_change_cannot_hide_an_import_by_editing_the_layout(repo, change, status):
    base = {"run.py": importing(), "lib/helpers.py": SOUND_HELPER, "old/helpers.py": LEAKY_HELPER}
    repo.branch(base | pythonpath("lib"), change)
    outcome = repo.gate()
    assert (outcome.status, "run.py" in outcome.statuses) == (status, True)


def test_an_edit_that_moves_no_import_audits_nothing(repo):
    base = {"run.py": importing(), "lib/helpers.py": SOUND_HELPER} | pythonpath("lib")
    repo.branch(base, pythonpath("lib\naddopts = -q"))
    assert repo.gate().statuses == {}


# No word in it would pick it.
SPREAD = """\
import pandas as pd
x = pd.read_csv("x.csv")["x"]
position = (x > x.rolling(5, center=True).mean()).shift(1)
print((position * x.diff()).sum())
"""
NESTED = '[tool.audit-backtests]\ninclude = ["spread*.py"]\nexclude = ["*_old.py"]\n'


def test_nested_settings_add_to_a_run_at_the_root_and_take_nothing_away(repo):
    spreads = ["desk/spread.py", "desk/out/spread.py", "desk/spread_old.py", "spread.py"]
    repo.write(dict.fromkeys(spreads, SPREAD) | {"desk/run_old.py": LEAKY, ".gitignore": "out/"})
    repo.write({"desk/pyproject.toml": NESTED, "template/pyproject.toml": "{{ not toml"})
    outcome = repo.check()
    assert outcome.statuses == dict.fromkeys([*spreads[:2], "desk/run_old.py"], "failed")
    assert "desk/pyproject.toml, only `include` and `import-roots` apply" in outcome.notices

    repo.write({"desk/pyproject.toml": '[tool.audit-backtests]\ninclude = "spread.py"\n'})
    assert "desk/pyproject.toml]: `include` must be a list" in repo.check().err


def test_nested_settings_come_from_the_base(repo):
    repo.branch(
        {"desk/pyproject.toml": NESTED}, {"desk/pyproject.toml": None, "desk/spread.py": SPREAD}
    )
    outcome = repo.gate()
    assert outcome.statuses == {"desk/spread.py": "failed"}
    assert "settings here differ" in outcome.notices


def test_a_run_in_a_nested_project_follows_imports_from_the_root(repo):
    base = {"desk/pyproject.toml": NESTED, "desk/run.py": importing("from lib.api import rises")}
    base |= {"lib/api.py": "from helpers import rises\n", "helpers.py": SOUND_HELPER}
    repo.branch(base, {"helpers.py": LEAKY_HELPER})
    assert repo.gate(folder="desk").origins == [("../helpers.py", 2)]
    assert repo.check("desk").origins == [("helpers.py", 2)]


def test_a_readme_among_the_staged_files_does_not_change_the_settings(repo):
    ignoring = '[tool.audit-backtests]\nignore = ["lookahead_bias"]\n'
    repo.write({"desk/pyproject.toml": ignoring, "desk/run.py": LEAKY, "README.md": "# Desk\n"})
    assert repo.check("--as-changed", "README.md", "desk/run.py").statuses == {
        "desk/run.py": "passed"
    }


def in_each_format(code, remark=""):
    return {name: save([remark + code]) for name, save in FORMATS.items()}


def test_a_change_reaches_backtests_of_every_format_and_those_that_run_it(repo):
    files = in_each_format(importing()) | {"outer.ipynb": notebook("%run 'my part.ipynb'", SOUND)}
    base = files | {"helpers.py": SOUND_HELPER, "my part.ipynb": notebook("x = 1"), "a.py": SOUND}
    repo.branch(base, {"helpers.py": LEAKY_HELPER, "my part.ipynb": notebook(LEAKY)})
    assert repo.gate().statuses == dict.fromkeys([*files, "my part.ipynb"], "failed")


@pytest.mark.parametrize("baseline", [True, False])
def test_old_findings_stay_known_in_every_format_when_their_lines_move(repo, baseline):
    base = in_each_format(LEAKY) | {"lib/helpers.py": LEAKY_HELPER} | pythonpath("lib")
    users = {"run.py": importing(), "runs.ipy": "%run notebook.ipynb\n"}
    change = in_each_format(LEAKY, "# moved\n\n") | {k: f"\n{v}" for k, v in users.items()}
    repo.branch(base | users, change, baseline=baseline)
    outcome = repo.gate()
    assert outcome.statuses == dict.fromkeys(change, "passed")
    assert all(module["known"] for module in outcome.report["modules"])
