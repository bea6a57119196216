"""The rules that judge a change, not a program, and so need `--changed-since`."""

from __future__ import annotations

from pytest_backtest_audit.analysis.rules.rule import Rule
from pytest_backtest_audit.findings import Flaw, Severity

REMOVED_SAFEGUARD = Rule(
    id="removed-safeguard",
    flaw=Flaw.LOOKAHEAD_BIAS,
    summary="A change removes a lag, a gap, a cost or another safeguard.",
    explanation=(
        "The change takes away a lag, an embargo or gap, a cost, a trailing window, a holdout, a"
        " forward fill or an unshuffled split, and the analyzer could neither find a flaw nor show"
        " that there is none. It is a lead, and takes the class of the flaw that the safeguard"
        " prevents."
    ),
    fix="Put the safeguard back, or check that something else does its work.",
    flawed="- engine.submit(signal.shift(1))\n+ engine.submit(signal)\n",
    repaired="- engine.submit(signal.shift(1))\n+ engine.submit(signal.shift(2))\n",
    lookalike=(
        "- engine.submit(signal.shift(1))\n+ orders = signal.shift(1)\n+ engine.submit(orders)\n"
    ),
    check=lambda _: (),
    severity=Severity.WARNING,
)
NO_LONGER_CHECKED = Rule(
    id="no-longer-checked",
    flaw=Flaw.LOOKAHEAD_BIAS,
    summary="A change leaves a backtest with no trade that can be judged.",
    explanation=(
        "The analyzer judged this backtest's trades at the merge base, and finds none now. From"
        " here on, a leak in it would not be stopped. It is a lead."
    ),
    fix="Keep the trade in sight, or name the engine's calls under `order-functions`.",
    flawed="- pnl = position * close.pct_change()\n+ pnl = engine.simulate(position)\n",
    repaired=(
        "- pnl = position * close.pct_change()\n+ pnl = engine.simulate(position)\n"
        '# and in the settings: order-functions = ["engine.simulate"]\n'
    ),
    lookalike="- pnl = position * close.pct_change()\n+ pnl = position.mul(close.pct_change())\n",
    check=lambda _: (),
    severity=Severity.WARNING,
)
CHANGE_RULES = {rule.id: rule for rule in (REMOVED_SAFEGUARD, NO_LONGER_CHECKED)}
