"""A leak and its clean twin keep their verdicts through any chain of ordinary constructs."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.analysis.carriers import CARRIERS, carried
from tests.analysis.support import CLOSE, TRADE, assert_told_apart, errors, findings, repaired

TWINS = "close.rolling(9<<, center=True|>>).mean()"


def assert_carried(chain):
    twins = f"{CLOSE}{carried(TWINS, chain)}signal = close > value{TRADE}"
    assert_told_apart("centred-window", twins)
    assert not any(finding.lead for finding in findings(repaired(twins)))


@pytest.mark.parametrize("carrier", CARRIERS.values(), ids=list(CARRIERS))
def test_one_construct(carrier):
    assert_carried([carrier])


@settings(max_examples=120)
@given(chain=st.lists(st.sampled_from(list(CARRIERS.values())), min_size=2, max_size=5))
def test_a_chain_of_constructs(chain):
    assert_carried(chain)


@pytest.mark.parametrize("place", [0, 9, 30])
@pytest.mark.parametrize("use", ["STEPS[input()](close)", "sum(f(close) for f in STEPS.values())"])
def test_a_functions_place_in_a_registry_does_not_matter(place, use):
    steps = [f"lambda s: s.rolling({n}).mean().ewm(span=3).std().diff()" for n in range(2, 32)]
    steps.insert(place, f"lambda close: {TWINS}")
    entries = ", ".join(f"'step{n}': {step}" for n, step in enumerate(steps))
    assert_told_apart("centred-window", f"{CLOSE}STEPS = {{{entries}}}\nsignal = {use} > 0{TRADE}")


@pytest.mark.parametrize(
    "code",
    [
        """
def next_bar(make):
    return lambda *args: make(*args).shift(1)
@next_bar
def position(close): return close > close.rolling(9).mean()
print((position(close) * ret).sum())
""",
        """
match "trailing":
    case "centred" | "both": trend = close.rolling(9, center=True).mean()
    case _: trend = close.rolling(9).mean()
signal = close > trend"""
        + TRADE,
        """
try:
    signal = close > close.rolling(9).mean()
except KeyError:
    signal = None"""
        + TRADE,
    ],
    ids=["a decorator that lags", "a case that is ruled out", "a handler that gives up"],
)
def test_the_path_that_runs_is_the_one_that_is_judged(code):
    assert not errors(CLOSE + code)
