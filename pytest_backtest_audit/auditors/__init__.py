"""What another package needs to add an auditor."""

from pytest_backtest_audit.auditors.hooks import hookimpl
from pytest_backtest_audit.auditors.protocol import Audit, Auditor, Context, Provider

__all__ = ["Audit", "Auditor", "Context", "Provider", "hookimpl"]
