import numpy as np
import pytest

from pytest_backtest_audit.proof.figures import figures_in
from pytest_backtest_audit.proof.payoffs import Form, Payoff

PAYOFFS = {
    "held": (lambda m: m - 0.001, Form.LINEAR),
    "levered log": (lambda m: np.log1p(3 * m), Form.LINEAR),
    "deposit": (lambda m: m + 0.05, Form.LINEAR),
    "long if it rises": (lambda m: (m - 0.001) * (m > 0.01), Form.FREE),
    "long if it rises, in logs": (lambda m: np.log1p(m) * (m > 0.01), Form.FREE),
    "in money": (lambda m: 5000 * m * np.sign(m), Form.FREE),
    "out on wild days": (lambda m: m * (abs(m) < 0.03), Form.FREE),
    "straddle": (lambda m: abs(m) - 0.006, Form.PAID),
    "call": (lambda m: np.maximum(m, 0) - 0.003, Form.PAID),
    "stop": (lambda m: np.maximum(m, -0.02), Form.PAID),
    "tax on gains": (lambda m: np.where(m > 0, 0.63 * m, m), Form.PAID),
    "sized by the move": (lambda m: m / (1 + 20 * abs(m)), Form.CURVED),
}


@pytest.mark.parametrize("moves", [(0.12, 0.0024, -0.054), (0.054, 0.0024, -0.12)])
@pytest.mark.parametrize("name", PAYOFFS)
def test_only_a_free_choice_of_position_is_a_proof(name, moves):
    profit, form = PAYOFFS[name]
    moves = np.array(moves)
    nudges = moves + np.array([0.0024, 0.0006, -0.0024])
    payoff = Payoff(moves, profit(moves), 5000 if "money" in name else 1, 0.12, 0.012, nudges)
    if not payoff.looks_linear:
        payoff = payoff._replace(nudged=profit(nudges))
    assert payoff.form() is form


def test_figures_are_read_as_people_print_them():
    printed = "2024-01-02 10:30:01 SMA50 Sharpe: -1.20, final -$1,234.5 (np.float64(2e-3), 7%)"
    figures = figures_in(printed).values()
    assert [(f.value, f.unit) for f in figures] == [
        (-1.2, 0.01),
        (-1234.5, 0.1),
        (0.002, 0.001),
        (7, 1),
    ]
    assert [f.label for f in figures][:2] == ["SMA50 Sharpe", "final"]
