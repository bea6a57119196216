"""Repairs for findings that have one plain cure. Each is audited again before it is offered."""

from pytest_backtest_audit.repairs.repairer import Plan, Repairer

__all__ = ["Plan", "Repairer"]
