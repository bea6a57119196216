"""Imports resolve to the project's own files, and to no others."""

import pytest

from pytest_backtest_audit.findings import NotAuditedError
from pytest_backtest_audit.sources import Project
from tests.core.support import CALLER, HELPER, errors_of, notebook, write


def imported(root, files, importer, **options):
    write(root, files)
    project = Project(root, **options)
    return [source.name for source in project.imports(project.read(importer))]


@pytest.mark.parametrize(
    "statement",
    [
        "import lib.signals",
        "import os, lib.signals as s",
        "from lib import signals",
        "from lib.signals import momentum",
        "from lib.signals import *",
        "from lib import (  # (see below)\n    other as o,\n    signals,\n)",
        "from lib import \\\n    signals",
        "def late():\n    from lib import signals",
        "x = 1; import lib.signals",
        "try: import lib.signals\nexcept ImportError: pass",
        "from .lib import signals",
        "from.lib.signals import(momentum)",
    ],
)
def test_each_spelling_of_an_import_is_followed(tmp_path, statement):
    files = {"run.py": statement, "lib/__init__.py": "", "lib/signals.py": "", "lib/unused.py": ""}
    assert imported(tmp_path, files, "run.py") == ["lib/__init__.py", "lib/signals.py"]


def test_a_mention_of_an_import_is_not_followed(tmp_path):
    files = {"run.py": "# import lib\nprint('we import lib')\nreimport = lib", "lib.py": ""}
    assert imported(tmp_path, files, "run.py") == []


def test_imports_are_transitive_and_survive_a_cycle(tmp_path):
    files = {"a.ipynb": notebook("!ls\nimport b"), "b.py": "import c", "c.py": "import b"}
    assert imported(tmp_path, files, "a.ipynb") == ["b.py", "c.py"]


def test_relative_imports_count_their_dots(tmp_path):
    files = {"p/q/run.py": "from ..data import load\nfrom . import data", "p/data.py": ""}
    assert imported(tmp_path, files | {"p/q/data.py": ""}, "p/q/run.py") == [
        "p/data.py",
        "p/q/data.py",
    ]


def test_the_nearest_module_wins_and_a_sibling_project_is_never_entered(tmp_path):
    files = {
        "one/research/run.py": "import data, signals, costs",
        "one/research/data.py": "",
        "one/data.py": "",
        "one/src/signals.py": "",
        "two/costs.py": "",
    }
    assert imported(tmp_path, files, "one/research/run.py") == [
        "one/research/data.py",
        "one/src/signals.py",
    ]


def test_nothing_above_the_root_is_found_unless_it_is_an_import_root(tmp_path):
    write(tmp_path, {"shared.py": "", "libs/extra.py": ""})
    files = {"run.py": "import shared, extra"}
    found = imported(tmp_path / "desk", files, "run.py", import_roots=[tmp_path / "libs"])
    assert found == ["../libs/extra.py"]


@pytest.mark.parametrize(
    "edit",
    [
        'sys.path.append("../common/lib/")',
        'sys.path.insert(0, str(Path(__file__).parents[1] / "common" / "lib"))',
        "path = 'x.csv'\nsys.path.append(\n    os.path.join(os.getcwd(), '..', 'common/lib')\n)",
        'LIB = ROOT / "common/lib"\nif LIB not in sys.path:\n    sys.path.append(str(LIB))',
        r'sys.path.append(r"C:\Users\ann\desk\common\lib")',
        'sys.path += ["../common/lib", "../elsewhere"]',
    ],
)
def test_a_folder_added_to_sys_path_is_searched(tmp_path, edit):
    files = {"research/run.py": f"{edit}\nimport signals", "common/lib/signals.py": ""}
    found = imported(tmp_path, files | {"signals.py": ""}, "research/run.py")
    assert found == ["common/lib/signals.py"]


def test_sys_path_does_not_lead_above_the_root(tmp_path):
    write(tmp_path, {"lib/signals.py": ""})
    code = f"sys.path.append('../lib')\nsys.path.append('{tmp_path}/lib')\nimport signals"
    assert imported(tmp_path / "desk", {"run.py": code}, "run.py") == []


@pytest.mark.parametrize("magic", ["%run ../lib/helper.py", '%run -i "./../lib/helper.py" 5'])
def test_a_script_that_a_notebook_runs_is_audited_with_it(desk, magic):
    cells = (magic, CALLER.partition("\n")[2])
    desk.write({"research/study.ipynb": notebook(*cells), "lib/helper.py": HELPER})
    [finding] = errors_of(desk.check().modules["research/study.ipynb"])
    assert finding["evidence"][0]["path"] == "lib/helper.py"


def test_a_backtest_that_needs_a_broken_helper_is_not_audited(desk):
    desk.write({"run.py": CALLER, "helper.py": HELPER + "def ("})
    module = desk.check().modules["run.py"]
    assert module["status"] == "error"
    assert module["errors"][0].startswith("helper.py: syntax error at line 3")


def test_a_library_is_not_mistaken_for_a_file_of_the_same_name(tmp_path):
    files = {"p/__init__.py": "", "p/random.py": "", "p/bt.py": "import bt, random"}
    assert imported(tmp_path, files, "p/bt.py") == []


def test_an_unreadable_import_is_named(tmp_path):
    with pytest.raises(NotAuditedError, match=r"^lib\.py: line 3"):
        imported(tmp_path, {"run.py": "import lib", "lib.py": b"\n\n'\xff'"}, "run.py")


def test_a_file_is_parsed_once_until_its_tree_is_released(tmp_path):
    write(tmp_path, {"old.py": "x = 1\n", "new.py": "y = 2\n"})
    project = Project(tmp_path)
    old, new = (project.parse(project.read(name)) for name in ("old.py", "new.py"))
    project.release_trees(keep_bytes=len("y = 2\n"))
    assert project.parse(new.source) is new
    assert project.parse(old.source) is not old
