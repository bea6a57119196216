"""A leak is caught, and its clean twin traced, whichever way the result is worked out."""

import textwrap

import pytest

from tests.analysis.idioms import IDIOMS, PRELUDE
from tests.analysis.support import analysed, errors, findings, with_imports

TRAILING = "x.rolling(n).mean()"


def program(name, smooth=TRAILING, lag=".shift(1)"):
    return PRELUDE.replace("SMOOTH", smooth) + textwrap.dedent(IDIOMS[name]).replace("LAG", lag)


@pytest.mark.parametrize("name", IDIOMS)
def test_the_honest_program_is_traced_and_passes(name):
    found, coverage = analysed({"backtest.py": with_imports(program(name))})
    assert coverage.trades
    assert [f.rule for f in found if f.lead or f.severity == "error"] == []


@pytest.mark.parametrize("name", IDIOMS)
def test_a_centred_window_fails(name):
    assert "centred-window" in errors(program(name, "x.rolling(n, center=True).mean()"))


@pytest.mark.parametrize("name", [name for name in IDIOMS if "rolling groups" not in name])
def test_a_statistic_of_the_whole_sample_fails(name):
    assert errors(program(name, "x - x.mean()"))


@pytest.mark.parametrize("name", [name for name in IDIOMS if "rolling groups" not in name])
def test_a_step_ahead_fails_or_is_a_lead(name):
    """It may be a label that a filter drops, or an outcome that is kept until it is known."""
    found = findings(program(name, "x.diff().abs().shift(-3)"))
    assert any(finding.lead or finding.severity == "error" for finding in found)


@pytest.mark.parametrize("name", [name for name, code in IDIOMS.items() if "LAG" in code])
def test_a_missing_lag_fails(name):
    assert errors(program(name, lag=".shift(0)"))
