"""One module for each format, each with `render(run) -> str`."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pytest_backtest_audit.gate.verdict import Run

FORMATS = ("text", "concise", "json", "sarif", "github", "gitlab", "markdown")


def render(format_name: str, run: Run) -> str:
    text: str = import_module(f"{__name__}.{format_name}").render(run)
    return text
