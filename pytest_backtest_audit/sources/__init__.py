"""Finding, reading and parsing backtests. libcst is imported on the first parse."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pytest_backtest_audit.sources.project import Project
from pytest_backtest_audit.sources.source import Cell, Source

if TYPE_CHECKING:
    from pytest_backtest_audit.sources.parsing import Parsed

__all__ = ["Cell", "Parsed", "Project", "Source"]


def __getattr__(name: str) -> Any:
    if name == "Parsed":
        from pytest_backtest_audit.sources.parsing import Parsed

        return Parsed
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
