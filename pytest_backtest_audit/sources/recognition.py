"""Tell a backtest from other code by its imports and vocabulary, without parsing it."""

from __future__ import annotations

import re

from pytest_backtest_audit.sources.lexical import without_prose

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


def backtest_signs(code: str) -> str | None:
    """Why the code looks like a backtest or a stage of one, or None."""
    words = {word.lower() for word in _WORD.findall(without_prose(code))}
    found = words & {"backtest", "pnl", "sharpe", "signal", "close", "position"}
    return f"mentions {', '.join(sorted(found))}" if len(found) > 1 else None
