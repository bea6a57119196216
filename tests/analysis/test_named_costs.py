"""A cost that only its name shows can raise or clear a lead, but never makes or hides a flaw."""

from tests.analysis.support import findings

PROGRAM = """
COMMISSION, SLIPPAGE_BPS = {commission}, {slippage}
close = pd.read_csv("prices.csv", index_col="date", parse_dates=True)["close"]
position = (close > close.rolling(20).mean()).astype(int).shift(1)
drag = broker.volume(position) * (SLIPPAGE_BPS / 1e4) + broker.orders(position) * COMMISSION
print(broker.net(position * close.pct_change(), drag))
"""


def free_trading(**rates):
    return [f for f in findings(PROGRAM.format(**rates)) if f.rule == "zero-costs"]


def test_costs_that_are_all_zero_are_a_lead():
    found = free_trading(commission=0, slippage=0)
    assert found
    assert all(finding.lead and finding.severity == "warning" for finding in found)


def test_one_cost_that_is_charged_is_enough():
    assert free_trading(commission=0, slippage=5) == []


def test_a_name_alone_does_not_hide_a_cost_that_is_seen_to_be_zero():
    code = """
    FEE, news_impact = 0.0, 3
    close = pd.read_csv("prices.csv", index_col="date", parse_dates=True)["close"]
    position = (close > close.rolling(news_impact * 10).mean()).astype(int).shift(1)
    print((position * close.pct_change() - position.diff().abs() * FEE).sum())
    """
    assert [f.severity for f in findings(code) if f.rule == "zero-costs"] == ["warning"]
