"""The plugin, through pytester. Each run is a real subprocess."""

import json
from xml.etree import ElementTree

import pytest

from tests.core.support import CLEAN, FLAWED, TRIPWIRE, UNRELATED, notebook, write

pytestmark = pytest.mark.slow

OWN_TEST = "def test_own():\n    assert True\n"
PROJECT = {
    "pytest.ini": "[pytest]\ntestpaths = tests\n",
    "tests/test_own.py": OWN_TEST,
    "build/momentum.py": FLAWED,
    "research/carry.py": CLEAN,
    "research/study.ipynb": notebook(None, FLAWED),
    "research/server.py": UNRELATED,
}


@pytest.fixture
def run(pytester, monkeypatch):
    """Lay files out and run pytest on them, with no plugin but ours and those asked for."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")

    def run(files, *arguments):
        write(pytester.path, files)
        result = pytester.runpytest_subprocess("-p", "pytest_backtest_audit.plugin", *arguments)
        assert not (pytester.path / "it-ran").exists(), "a backtest was run"
        return result

    return run


def test_each_backtest_becomes_a_test_whatever_testpaths_says(run, pytester):
    result = run(PROJECT, "--audit-backtests", "--junitxml=junit.xml")
    result.assert_outcomes(passed=2, failed=2)
    result.stdout.fnmatch_lines(
        [
            "*_ audit of build/momentum.py _*",
            "error[[]lookahead_bias[]]: *",
            "  --> build/momentum.py:3:*",
            " 3 | signal = close.shift(-1) > close",
            "   = help: *",
            "   = replay: audit-backtests check build/momentum.py",
            "  --> research/study.ipynb:cell 2:3:*",
            "*= backtest audit =*",
            "3 backtests: 1 passed (1 trade traced), 2 failed, 0 unchecked*",
            "FAILED build/momentum.py::audit - *",
        ]
    )
    failures = ElementTree.parse(pytester.path / "junit.xml").findall(".//failure")
    assert ["close.shift(-1)" in failure.text for failure in failures] == [True, True]


def test_without_the_flag_it_adds_no_test_and_imports_nothing_heavy(run):
    probe = """
import sys

def test_light():
    assert not {"libcst", "pandas", "numpy", "torch", "rich", "scipy", "yaml"} & set(sys.modules)
    assert "pytest_backtest_audit.plugin" in sys.modules
    assert "pytest_backtest_audit.gate" not in sys.modules
"""
    result = run({"test_probe.py": probe, "momentum.py": FLAWED})
    result.assert_outcomes(passed=1)
    result.stdout.no_fnmatch_line("*= backtest audit =*")


def test_collect_only_lists_the_audits_and_audits_nothing(run, pytester):
    result = run(PROJECT, "--audit-only", "--collect-only", "-q")
    assert result.ret == 0
    assert result.outlines[:4] == [
        "build/momentum.py::audit",
        "research/carry.py::audit",
        "research/study.ipynb::audit",
        "",
    ]
    cached = (pytester.path / ".audit-backtests-cache").iterdir()
    assert not [entry for entry in cached if b'"findings"' in entry.read_bytes()]


@pytest.mark.parametrize(
    ("arguments", "outcomes"),
    [
        (["-k", "carry"], {"passed": 1, "deselected": 3}),
        (["-m", "not backtest_audit"], {"passed": 1, "deselected": 3}),
        (["-x"], {"passed": 1, "failed": 1}),
        (["research", "research/carry.py", "research/carry.py"], {"passed": 1, "failed": 1}),
        (["build/momentum.py::audit"], {"failed": 1}),
        (["tests/test_own.py"], {"passed": 1}),
    ],
)
def test_pytests_ways_of_selecting_work(run, arguments, outcomes):
    result = run(PROJECT, "--audit-backtests", *arguments)
    result.assert_outcomes(**outcomes)
    assert result.ret == ("failed" in outcomes)


UNIT_TESTS = {
    "tests/test_own.py": "import pytest\n@pytest.mark.unit\n"
    + OWN_TEST
    + "def test_slow(): 1 / 0\n"
}


def with_addopts(addopts):
    return PROJECT | UNIT_TESTS | {"pytest.ini": f"[pytest]\nmarkers = unit\naddopts = {addopts}\n"}


@pytest.mark.parametrize(
    ("addopts", "typed", "outcomes"),
    [
        ("-m unit", ["-p", "xdist", "-n2"], {"passed": 2, "failed": 2}),
        ("-m unit", ["-vk", "carry or slow"], {"passed": 1, "deselected": 4}),
        (
            "-k test_own -m unit --deselect build",
            ["--deselect=research"],
            {"passed": 1, "failed": 1},
        ),
        ("tests/test_own.py::test_own", [], {"passed": 2, "failed": 2}),
    ],
    ids=["xdist", "with a typed filter", "three filters", "a path"],
)
def test_only_typed_filters_choose_among_the_audits(run, addopts, typed, outcomes):
    run(with_addopts(addopts), "--audit-backtests", *typed).assert_outcomes(**outcomes)


def test_last_failed_chooses_among_the_audits_only_when_typed(run, monkeypatch):
    run(with_addopts("-m unit"), "--audit-backtests")
    run({}, "--audit-backtests", "--lf").assert_outcomes(failed=2)
    monkeypatch.setenv("PYTEST_ADDOPTS", "--lf")
    result = run({"research/carry.py": FLAWED}, "--audit-backtests")
    assert result.parseoutcomes()["failed"] == 3


def test_a_conftest_that_drops_every_audit_is_no_pass(run):
    conftest = "def pytest_collection_modifyitems(items):\n    del items[1:]\n"
    result = run(PROJECT | {"conftest.py": conftest}, "--audit-backtests")
    assert result.ret == pytest.ExitCode.NO_TESTS_COLLECTED
    result.stdout.fnmatch_lines(["note: audits that pytest did not run: 3 of 3"])


def test_a_search_that_judges_nothing_skips_with_reasons_and_is_no_pass(run):
    settings = '[tool.audit-backtests]\ninclude = ["server.py"]'
    files = {"pyproject.toml": settings, "server.py": UNRELATED, "test_own.py": OWN_TEST}
    result = run(files, "--audit-backtests", "-rs")
    result.assert_outcomes(passed=1, skipped=1)
    assert result.ret == pytest.ExitCode.NO_TESTS_COLLECTED
    result.stdout.fnmatch_lines(
        ["*`order-functions`*", "SKIPPED * server.py:1: unchecked: no trade*"]
    )

    named = run({"carry.py": CLEAN}, "--audit-backtests", "-v", "server.py", "carry.py")
    assert named.ret == 0
    named.stdout.fnmatch_lines(
        ["passed: carry.py", "  trade at carry.py:4", "unchecked: server.py*"]
    )


def test_a_failure_shows_no_secret(run, pytester):
    code = FLAWED.replace("> close\n", '> close; password = "correct-horse"\n')
    result = run({"a.py": code}, "--audit-only", "--junitxml=junit.xml")
    for output in (result.stdout.str(), (pytester.path / "junit.xml").read_text()):
        assert "masked" in output
        assert "horse" not in output


def test_last_failed_reruns_only_the_failed_audits(run):
    run(PROJECT, "--audit-backtests")
    result = run({"build/momentum.py": CLEAN}, "--audit-backtests", "--lf")
    result.assert_outcomes(passed=1, failed=1)


def test_xdist_gives_the_same_report(run, pytester):
    stale = CLEAN + "x = 1  # audit-backtests: ignore[future-shift] long gone\n"
    files = PROJECT | {"stale.py": stale, "broken.py": CLEAN + "def ("}
    common = ["--audit-backtests", "--audit-no-cache", "-p", "xdist"]
    run(files, *common, "--audit-report=json=alone.json")
    result = run({}, *common, "--audit-report=json=spread.json", "-n", "2")
    result.assert_outcomes(passed=3, failed=3)
    result.stdout.fnmatch_lines(["note: stale.py:5: stale waiver*", "5 backtests: 2 passed*"])
    alone, spread = ((pytester.path / f"{name}.json").read_text() for name in ("alone", "spread"))
    assert json.loads(alone) == json.loads(spread)


ARMED = {
    "pkg/__init__.py": TRIPWIRE,
    "pkg/momentum.py": FLAWED + TRIPWIRE + "def test_strategy(prices): ...\n",
    "back_test.py": FLAWED + TRIPWIRE + "test_size = 0.2\n",
    "plain.py": TRIPWIRE,
}


@pytest.mark.parametrize(
    ("files", "arguments", "outcomes"),
    [
        (ARMED, [], {"failed": 2}),
        (ARMED, ["pkg/momentum.py", "back_test.py", "plain.py"], {"failed": 2, "skipped": 1}),
        ({"momentum.py": FLAWED + TRIPWIRE}, ["--doctest-modules"], {"failed": 1}),
    ],
    ids=["found", "named", "doctests"],
)
def test_a_backtest_is_never_run(run, files, arguments, outcomes):
    run(files, "--audit-backtests", *arguments).assert_outcomes(**outcomes)


@pytest.mark.parametrize("arguments", [[], ["tests", "tests/sub/test_b.py", "momentum.py"]])
def test_audit_only_runs_no_conftest_and_no_test(run, arguments):
    names = ["conftest.py", "tests/conftest.py", "tests/test_a.py", "tests/sub/test_b.py"]
    files = dict.fromkeys(names, TRIPWIRE + OWN_TEST) | {"momentum.py": FLAWED}
    result = run(files, "--audit-only", *arguments)
    result.assert_outcomes(failed=1, skipped=1 if arguments else 0)


def test_a_test_module_that_holds_a_backtest_keeps_its_tests(run):
    code = "def backtest():\n" + "".join(f"    {line}\n" for line in CLEAN.splitlines())
    called = "if __name__ == '__main__':\n    backtest()\n"
    result = run({"test_carry.py": code + OWN_TEST + called}, "--audit-backtests", "-v")
    result.stdout.fnmatch_lines(["test_carry.py::test_own PASSED*", "test_carry.py::audit PASSED*"])


def test_a_named_document_is_audited_if_it_is_a_notebook_and_else_left_to_doctest(run):
    files = {"study.md": f"```{{code-cell}} python\n{FLAWED}```\n", "README.md": ">>> 1 + 1\n2\n"}
    result = run(files, "--audit-backtests", "--doctest-glob=*.md", "-v", *files)
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["README.md::README.md PASSED*", "study.md::audit FAILED*"])


def test_a_warning_passes_and_is_shown_in_full(run):
    settings = '[tool.audit-backtests]\nlevels = {lookahead_bias = "warning"}'
    result = run({"a.py": FLAWED, "pyproject.toml": settings}, "--audit-only")
    assert result.ret == 0
    result.stdout.fnmatch_lines(
        ["warning[[]lookahead_bias[]]*", " 3 | signal = *", "*; * warning*"]
    )


def test_a_module_that_was_not_audited_fails(run):
    result = run({"a.py": CLEAN + "def ("}, "--audit-only")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["not audited: syntax error at line 5*", "*, 1 not audited"])


def test_finding_nothing_to_audit_is_not_a_pass(run):
    result = run({"test_own.py": OWN_TEST}, "--audit-backtests")
    assert result.ret == pytest.ExitCode.NO_TESTS_COLLECTED
    result.stdout.fnmatch_lines(["*no backtest was found*"])


def test_a_wrong_setting_is_a_usage_error(run):
    result = run({"pyproject.toml": "[tool.audit-backtests]\nselct = []"}, "--audit-only")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["*did you mean `select`?"])


def test_an_audit_option_without_an_audit_is_a_usage_error(run):
    result = run(PROJECT, "--audit-changed-since=main")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["*needs --audit-backtests or --audit-only"])


COUNTING = """
from pytest_backtest_audit.auditors import Audit, hookimpl, hooks

class Counting:
    def __init__(self, settings, context):
        self.name, self.counts = settings.name, {"batches": 0, "files": 0}

    def usage(self):
        return self.counts

    def audit(self, sources, project):
        self.counts["batches"] += 1
        self.counts["files"] += len(sources)
        return map(Audit, reversed(sources))

class Plugin:
    @hookimpl
    def audit_backtests_providers(self):
        return {"counting": Counting}

hooks.plugin_manager().register(Plugin())
"""


@pytest.mark.parametrize(
    ("arguments", "usage"),
    [(["-k", "not carry"], "1 batches, 2 files"), (["-n", "2"], "3 batches, 3 files")],
)
def test_selected_audits_form_one_batch_and_usage_adds_up_over_workers(run, arguments, usage):
    common = ["--audit-backtests", "--audit-with=counting", "-p", "xdist"]
    result = run(PROJECT | {"conftest.py": COUNTING}, *common, *arguments)
    result.stdout.fnmatch_lines([f"counting: {usage}"])
