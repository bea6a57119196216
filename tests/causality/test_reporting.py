"""A failure, from the test that raises it to the reports."""

import gc
import json
import sys
from operator import methodcaller

import coverage
import pytest

from pytest_backtest_audit import assert_causal
from pytest_backtest_audit.findings import FindingError
from tests.causality import markets

STRATEGY = """\
def make_signals(prices):
    prices["label"] = prices["close"].shift(-5)
    trend = prices["close"].rolling(5, center=True).mean()
    if prices.empty:
        raise ValueError("never reached")
    return (prices["close"] > trend).rename("signal")


def afterwards():
    return 1
"""
TESTS = """\
from pytest_backtest_audit import assert_causal
from strategy import afterwards, make_signals

def test_leak(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    assert_causal(make_signals)

def test_constant():
    assert_causal(lambda prices: prices["close"] * 0)

def test_honest():
    assert_causal(lambda prices: prices["close"].diff(afterwards()))
"""
HEADLINE = "error[[]lookahead_bias[]]: the output at 20??-??-?? sees 2 bars ahead"


@pytest.fixture
def project(pytester):
    pytester.makepyfile(strategy=STRATEGY, test_strategy=TESTS)
    return pytester


@pytest.mark.parametrize("workers", [[], ["-n", "1"]], ids=["one process", "xdist"])
def test_a_leak_reaches_the_summary_annotations_and_sarif(project, monkeypatch, workers):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(project.path / "summary.md"))
    run = project.runpytest_subprocess if workers else project.runpytest_inprocess
    result = run("--audit-report", "sarif=out.sarif", *workers)
    result.assert_outcomes(passed=1, failed=2)
    result.stdout.fnmatch_lines(["*backtest audit*", f"strategy.py:3: {HEADLINE}"])
    result.stdout.fnmatch_lines(["::error *file=strategy.py*line=3*"])
    result.stdout.no_fnmatch_line("*causality/*.py:*")
    (found,) = json.loads((project.path / "out.sarif").read_text())["runs"][0]["results"]
    place = found["locations"][0]["physicalLocation"]
    assert (place["artifactLocation"]["uri"], place["region"]["startLine"]) == ("strategy.py", 3)


def test_tracing_coexists_with_coverage(project):
    result = project.run(sys.executable, "-m", "coverage", "run", "--branch", "-m", "pytest")
    result.stdout.fnmatch_lines([f"strategy.py:3: {HEADLINE}"])
    measured = coverage.CoverageData(project.path / ".coverage")
    measured.read()
    assert set(measured.lines(str(project.path / "strategy.py"))) == {1, 2, 3, 4, 6, 9, 10}


def failure_of(function, data):
    with pytest.raises(FindingError) as caught:
        assert_causal(function, data)
    return caught.value


def test_the_span_is_the_expression_and_the_function_is_left_as_it_was():
    def signal(df):
        return df.close.rename("σήμα") - df.close.shift(-1) * 2

    code = signal.__code__
    error = failure_of(signal, markets.daily())
    (origin,) = error.findings[0].evidence
    quoted = next(line for line in str(error).splitlines() if "σήμα" in line).partition("| ")[2]
    assert quoted[origin.column : origin.end_column] == "df.close.shift(-1)"
    assert signal.__code__ is code


def test_a_statistic_is_cited_with_the_first_rows_that_it_alters():
    def signal(df):
        mean = df.close.mean()
        gap = df.close - mean
        return gap > 0

    evidence = failure_of(signal, markets.daily()).findings[0].evidence
    assert [span.line - signal.__code__.co_firstlineno for span in evidence] == [1, 2, 3]


def test_a_function_without_source_is_still_reported():
    (finding,) = failure_of(methodcaller("shift", -1), markets.closes()).findings
    assert "sees 1 bar ahead" in finding.message
    assert finding.evidence[0].path == __file__
    assert "could not be traced" in finding.notes[-1]


def test_a_panel_failure_names_the_instrument():
    error = failure_of(lambda df: df.groupby("ticker").close.shift(-1), markets.panel())
    assert "(A) sees 1 bar ahead" in error.findings[0].message


def test_the_line_is_named_after_the_collector_was_frozen():
    def tomorrow(prices):
        return prices["close"].shift(-1)

    gc.freeze()  # as loading a model auditor's SDK does
    with pytest.raises(FindingError) as caught:
        assert_causal(tomorrow)
    (finding,) = caught.value.findings
    assert finding.evidence[0].line == tomorrow.__code__.co_firstlineno + 1
