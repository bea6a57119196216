"""On generated pandas pipelines, the analyzer's "causal or not" agrees with running them."""

from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.analysis.oracle import LOAD, assert_same, reads_ahead, says_it_reads_ahead


def spelt(template, numbers):
    return numbers.map(lambda number: template.replace("#", str(number)))


# `{x}` and `{y}` are earlier series. No step can cancel another's dependence on a row.
LAGS, WINDOWS = st.integers(1, 4), st.integers(2, 7)
TRAILING = st.one_of(
    spelt("{x}.shift(#)", LAGS),
    spelt("{x}.diff(#)", LAGS),
    spelt("{x}.rolling(#).mean()", WINDOWS),
    spelt("{x}.ewm(span=#).mean()", WINDOWS),
    st.sampled_from(
        [
            "{x}.expanding().mean()",
            "{x}.cumsum()",
            "{x} + {y} * 0.37",
            "{x} * ({y} + 1.5) / 100",
            'pd.concat([{x}, {y} * 0.61], axis=1).sum(axis="columns")',
        ]
    ),
)
LEADING = st.one_of(
    spelt("{x}.shift(-#)", LAGS),
    spelt("{x}.diff(-#)", LAGS),
    spelt("{x}.rolling(#, center=True).mean()", WINDOWS),
    spelt("{x}[::-1].rolling(#).mean()[::-1]", WINDOWS),
    st.just("{x} * ({y}.std() + 1)"),
)


@st.composite
def pipelines(draw):
    """Steps kept in variables or columns, some of which never reach the `feature` at the end."""
    series, lines = ['bars["open"]', 'bars["close"]'], []
    for number in range(draw(st.integers(1, 5))):
        step = draw(draw(st.sampled_from([TRAILING, TRAILING, LEADING])))
        x, y = draw(st.sampled_from(series[:-3:-1])), draw(st.sampled_from(series))
        series.append(draw(st.sampled_from([f"step{number}", f'bars["step{number}"]'])))
        lines.append(f"{series[-1]} = {step.format(x=x, y=y)}\n")
    return f"{''.join(lines)}feature = {series[-1]}\n"


@settings(max_examples=200)
@given(pipeline=pipelines(), lag=st.integers(0, 4), lead=st.integers(0, 1))
@example(pipeline='feature = bars["close"]\n', lag=0, lead=0)
@example(pipeline='feature = bars["close"]\n', lag=0, lead=1)
def test_the_verdict_is_what_running_it_shows(pipeline, lag, lead):
    trade = f'pnl = (feature > 99).shift({lag}) * bars["close"].pct_change().shift({-lead})\n'
    # The position that earns the return from t to t+1, put on row t.
    held = f"feature = feature.shift({lag + lead - 1})\n"
    assert_same(reads_ahead(pipeline + held), says_it_reads_ahead(LOAD + pipeline + trade))
