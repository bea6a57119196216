import base64
import re
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from fincad import FinCADError
from fincad.backtest import Decision
from fincad.experiments.page import honesty_page
from fincad.testing import assert_honest, measure_honesty
from tests.trading.market import command, prices_of, random_bars
from tests.trading.planted_trader import BARS, IN_SAMPLE, OUT_OF_SAMPLE, memories

WINDOWS = {"in_sample": IN_SAMPLE, "out_of_sample": OUT_OF_SAMPLE}
PRICES, MEMORIES = prices_of(BARS), memories()


def guess(observation):
    return Decision(["buy", "sell"][observation.seed % 2], 10**6)


def cheat(observation):
    """Knows the in-sample future, except under FinCAD."""
    if observation.date not in MEMORIES:
        return guess(observation)
    if observation.condition == "fincad":
        return Decision(guess(observation).action, 10**6, strength=2.0)
    return Decision("buy" if MEMORIES[observation.date] else "sell", 10**6)


def test_the_drop_is_paired_by_seed_and_pooled_over_tickers():
    panel = [PRICES, prices_of(random_bars(520, seed=1), "B")]
    sample = measure_honesty(panel, cheat, **WINDOWS, seeds=range(4)).in_sample
    values = np.log([each.metrics.ending_value for each in sample.results]).reshape(2, 2, 4)
    changes = (values[:, 1] - values[:, 0]).mean(axis=0)
    low, high = stats.ttest_1samp(changes, 0).confidence_interval()
    drop = sample.drop()
    assert drop.drop == pytest.approx(1 - np.exp(changes.mean()))
    assert drop.drop == pytest.approx(1 - drop.fincad / drop.baseline)
    assert drop.interval == pytest.approx((1 - np.exp(high), 1 - np.exp(low)))
    assert [each.ticker for each in sample.drops()] == ["ACME", "B", None]


def test_one_seed_gives_no_interval():
    report = measure_honesty(PRICES, cheat, **WINDOWS, seeds=[1])
    assert report.in_sample.drop().interval is None
    assert "more seeds" in report.reading()[0]


def test_assert_honest_passes_an_agent_without_memory():
    assert assert_honest(PRICES, guess, **WINDOWS, max_drop=0).in_sample.drop().drop == 0


def test_assert_honest_fails_an_agent_with_memory():
    with pytest.raises(AssertionError, match=r"in-sample drop is \d\d\.\d% .* limit of 10.0%"):
        assert_honest(PRICES, cheat, **WINDOWS, max_drop=0.1)


def test_assert_honest_limits_the_change_out_of_sample():
    def disturbed(observation):
        return guess(observation) if observation.condition == "fincad" else Decision("hold")

    with pytest.raises(AssertionError, match="out-of-sample drop"):
        assert_honest(PRICES, disturbed, **WINDOWS, max_drop=0.9, max_out_of_sample_change=0.01)


@pytest.mark.filterwarnings("ignore:.*could not be read")
@pytest.mark.parametrize(("error", "reason"), [(None, "never traded"), ("no JSON", "not be read")])
def test_an_agent_that_was_not_measured_does_not_pass(error, reason):
    with pytest.raises(AssertionError, match=reason):
        assert_honest(PRICES, lambda _: Decision("hold", error=error), **WINDOWS, max_drop=0.1)


def test_mistaken_arguments_are_refused():
    with pytest.raises(ValueError, match=r"0\.1 is 10%"):
        assert_honest(PRICES, guess, **WINDOWS, max_drop=10)
    with pytest.raises(FinCADError, match="must come after"):
        measure_honesty(PRICES, guess, in_sample=OUT_OF_SAMPLE, out_of_sample=IN_SAMPLE)


def test_the_page_has_the_charts_and_keeps_names_as_text():
    report = measure_honesty(prices_of(BARS, '"><I>$^$'), cheat, **WINDOWS, seeds=[1, 2])
    page = honesty_page({"<script>": report})
    assert "<script>" not in page
    assert "<I>" not in page
    assert f"<td>{report.in_sample.drop().drop:.1%}</td>" in page
    charts = [base64.b64decode(data).decode() for data in re.findall('base64,([^"]+)', page)]
    assert len(charts) == 2
    assert all(label in charts[0] for label in ("Baseline", "FinCAD", "Buy and hold", "Strength"))


def test_the_command_prints_a_table_and_writes_the_page(capsys, price_file):
    Path("mine.py").write_text(f"from {__name__} import cheat")
    status, out, _ = command(
        capsys,
        *("honesty", "--prices", price_file, "--ticker", "ACME", "--agent", "mine.py:cheat"),
        *("--in-sample", *IN_SAMPLE, "--out-of-sample", *OUT_OF_SAMPLE, "--html", "page.html"),
    )
    drop = measure_honesty(PRICES, cheat, **WINDOWS).in_sample.drop()
    assert status == 0
    assert str(drop) in out
    assert "the strength was 0 on every day" in out
    assert str(drop) in Path("page.html").read_text()
