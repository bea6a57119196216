import pytest

from pytest_backtest_audit import assert_causal
from pytest_backtest_audit.findings import FindingError
from tests.causality import (
    leaks_libraries,
    leaks_pandas,
    leaks_rare,
    leaks_records,
    leaks_shapes,
    leaks_styles,
)
from tests.causality.pairs import pairs_in

pytestmark = pytest.mark.slow

PAIRS = pairs_in(
    leaks_pandas, leaks_libraries, leaks_shapes, leaks_styles, leaks_rare, leaks_records
)
each_pair = pytest.mark.parametrize("pair", PAIRS.values(), ids=PAIRS)


@each_pair
def test_a_leak_is_caught_at_its_line(pair):
    with pytest.raises(FindingError) as caught:
        assert_causal(pair.leaky, pair.data(), **pair.options)
    (finding,) = caught.value.findings
    origin = finding.evidence[0]
    assert origin.path == pair.leaky.__code__.co_filename
    assert origin.line == pair.line, str(caught.value)
    assert pair.says in finding.message


@each_pair
def test_its_honest_twin_passes(pair):
    assert_causal(pair.honest, pair.data(), **pair.options)
