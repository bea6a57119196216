"""What the analyzer judged."""

from __future__ import annotations

from pytest_backtest_audit.analysis.ledger import Ledger
from pytest_backtest_audit.findings import Coverage, Trade


def coverage_of(ledger: Ledger) -> Coverage:
    steps = {decision.step.node: decision.step for decision in ledger.judged}
    spans = (step.parsed.locate(step.node, "") for step in steps.values())
    trades = {Trade(span.path, span.cell, span.line) for span in spans}
    return Coverage(tuple(sorted(trades, key=lambda t: (t.path, t.cell or 0, t.line))))
