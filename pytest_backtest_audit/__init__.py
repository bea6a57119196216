"""Fail a backtest that peeks at the future, with line-cited evidence."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pytest_backtest_audit.causality.check import assert_causal
    from pytest_backtest_audit.causality.errors import InconclusiveError

__all__ = ["InconclusiveError", "assert_causal"]

# Every pytest run imports this package, and must not pay for numpy.
_HOMES = {"assert_causal": "check", "InconclusiveError": "errors"}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.causality.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
