"""Keep users' text inert in a terminal and in a CI log."""

from __future__ import annotations

import json
import re

_LEADING_COMMAND = re.compile(r"^(\s*):(?=:)")


def printable(text: str) -> str:
    """One line with no control, invisible or direction-changing character, and no CI command."""
    if not text.isprintable():
        text = "".join(char if char.isprintable() else _spelt_out(char) for char in text)
    # GitHub's runner obeys `##[` anywhere in a line, and `::` at its start.
    return _LEADING_COMMAND.sub(r"\1:\\", text.replace("##[", "##\\["))


def _spelt_out(char: str) -> str:
    return "    " if char == "\t" else char.encode("unicode_escape").decode()


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def inert_json(value: object) -> str:
    """JSON in plain ASCII, with no CI command in it."""
    return json.dumps(value, indent=2).replace("##[", "#\\u0023[") + "\n"
