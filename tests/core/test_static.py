"""The static auditor's worker processes and its cache."""

import os
import signal
import subprocess
import sys
import time

import pytest

from pytest_backtest_audit.auditors import pool, static
from pytest_backtest_audit.cache import DEFAULT_FOLDER, Cache
from pytest_backtest_audit.findings import Coverage
from pytest_backtest_audit.repairs.answering import Answering
from tests.core.support import CALLER, CLEAN, FLAWED, HELPER, TRIPWIRE, UNRELATED, notebook


def troubled(source, project, cutoffs):
    if source.name == "dies.py":
        os.kill(os.getpid(), signal.SIGKILL)
    if source.name == "hangs.py":
        time.sleep(600)
    if source.name == "raises.py":
        statement = project.parse(source).body[2]
        raise KeyError(type(statement).__name__)
    return [], Coverage()


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_a_worker_that_dies_hangs_or_raises_costs_one_module(desk, monkeypatch, jobs):
    names = ["a.py", "dies.py", "e.py", "hangs.py", "i.py", "raises.py", "z.py"]
    desk.write(dict.fromkeys(names, CLEAN))
    with monkeypatch.context() as patch:
        patch.setattr(static, "load_analyzer", lambda: troubled)
        patch.setattr(static, "SECONDS_PER_MODULE", 2)
        outcome = desk.check("--jobs", jobs)
    errors = {name: module["errors"] for name, module in outcome.modules.items()}
    assert outcome.status == 3
    assert errors.pop("dies.py")[0].startswith("the analyzer died (Killed")
    assert errors.pop("hangs.py") == ["the analyzer did not finish within the limit of 2 s"]
    assert errors.pop("raises.py")[0].startswith("the analyzer crashed at raises.py:3: KeyError")
    assert errors == {"a.py": [], "e.py": [], "i.py": [], "z.py": []}
    assert desk.check().status == 0, "an accident must not be cached"


def test_spawned_workers_agree_and_import_nothing_from_the_working_directory(desk, monkeypatch):
    desk.write({"a.py": CALLER, "helper.py": HELPER, "signal.py": TRIPWIRE, "pickle.py": TRIPWIRE})
    forked = desk.check("--no-cache")
    monkeypatch.setattr(pool, "START_METHOD", "spawn")
    assert desk.check("--no-cache") == forked
    assert forked.status == 1
    assert not (desk.root / "it-ran").exists()


@pytest.fixture
def analysed(desk, monkeypatch):
    """Run a check, and name the modules that were not answered from the cache."""
    real, seen = pool.run_tasks, []

    def spying(work, batches, *rest):
        if not isinstance(work, Answering):
            seen.extend(source.name for batch in batches for source in batch)
        return real(work, batches, *rest)

    def run(*arguments):
        seen.clear()
        desk.check(*arguments)
        return sorted(seen)

    monkeypatch.setattr(pool, "run_tasks", spying)
    return run


def test_only_what_a_change_can_affect_is_analysed_again(desk, analysed, monkeypatch):
    desk.write({"a.py": CALLER, "b.ipynb": notebook(CLEAN)})
    assert analysed() == ["a.py", "b.ipynb"]
    assert analysed() == []
    desk.write({"b.ipynb": notebook(CLEAN, outputs=[{"text": "new output"}])})
    assert analysed() == []
    desk.write({"helper.py": "from deeper import peek\n", "deeper.py": HELPER})
    assert analysed() == ["a.py"]
    desk.write({"deeper.py": HELPER.replace("-1", "1")})
    assert analysed() == ["a.py"]
    desk.configure("model-cutoffs = {ours = 2024-06-30}")
    assert analysed() == ["a.py", "b.ipynb"]
    monkeypatch.setattr(static, "own_code", lambda: "the next version")
    assert analysed() == ["a.py", "b.ipynb"]
    assert analysed("--no-cache") == ["a.py", "b.ipynb"]


def test_a_file_that_was_passed_over_is_picked_once_it_holds_a_backtest(desk):
    desk.write({"a.py": CLEAN, "b.py": UNRELATED})
    assert list(desk.check().modules) == ["a.py"]
    desk.write({"a.py": UNRELATED, "b.py": FLAWED})
    assert list(desk.check().modules) == ["b.py"]


def test_no_cache_writes_nothing(desk):
    desk.write({"a.py": FLAWED})
    desk.check("--no-cache")
    assert [path.name for path in desk.root.iterdir()] == ["a.py"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data,
        lambda data: b"",
        lambda data: data[:-9],
        lambda data: data.replace(b'"error"', b'"warning"'),
        lambda data: b'\n{"findings": []}',
    ],
    ids=["intact", "emptied", "cut", "altered", "replaced"],
)
def test_a_damaged_cache_changes_nothing(desk, damage):
    desk.write({"a.py": FLAWED})
    cold = desk.check()
    for entry in (desk.root / DEFAULT_FOLDER).iterdir():
        entry.write_bytes(damage(entry.read_bytes()))
    assert desk.check() == cold


def test_a_cache_that_cannot_be_written_changes_nothing(desk):
    desk.write({"a.py": FLAWED, DEFAULT_FOLDER: "a file, where the folder should be"})
    assert desk.check() == desk.check("--no-cache")


def test_an_entry_does_not_answer_for_another_key(tmp_path):
    cache = Cache(tmp_path)
    cache.put("one", {"findings": []})
    (tmp_path / "two").write_bytes((tmp_path / "one").read_bytes())
    assert (cache.get("one"), cache.get("two")) == ({"findings": []}, None)


def test_a_cached_run_imports_nothing_heavy(desk):
    desk.write({"a.py": FLAWED})
    script = "import sys, pytest_backtest_audit.cli as c; c.main(['check']); print(*sys.modules)"
    for _ in ("cold", "cached"):
        done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "0 passed, 1 failed" in done.stdout
    heavy = {"libcst", "rich", "pytest", "yaml", "scipy", "numpy", "pydantic", "multiprocessing"}
    assert heavy.isdisjoint(done.stdout.splitlines()[-1].split())
