"""The few terminal styles that the text report uses."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TextIO

Paint = Callable[[str, str], str]

_CODES = {
    "error": "1;31",
    "warning": "1;33",
    "passed": "1;32",
    "frame": "1;34",
    "strong": "1",
    "removed": "31",
    "added": "32",
}


def plain(text: str, style: str) -> str:
    return text


def ansi(text: str, style: str) -> str:
    return f"\x1b[{_CODES[style]}m{text}\x1b[0m"


def paint_for(stream: TextIO) -> Paint:
    if os.environ.get("NO_COLOR"):
        return plain
    terminal = stream.isatty() and os.environ.get("TERM") != "dumb"
    return ansi if terminal or os.environ.get("FORCE_COLOR") else plain
