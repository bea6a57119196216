"""The JSON that Claude Code, Gemini CLI and Codex send to a hook after an edit."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pytest_backtest_audit.findings import UsageError
from pytest_backtest_audit.sources.kinds import LOADED, holds_python, may_hold_python, suffix_of
from pytest_backtest_audit.sources.project import absolute

_GEMINI_EVENT, _USUAL_EVENT = "AfterTool", "PostToolUse"
_GEMINI_TOOLS = ("write_file", "replace")
_PATH_KEYS = ("file_path", "notebook_path")
_TEXT_KEYS = ("content", "new_string", "new_source")
_PATCHED = re.compile(r"^[ \t]*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)", re.MULTILINE)
_ADDED = re.compile(r"^\+(.*)", re.MULTILINE)


class Event(NamedTuple):
    """`paths` are the edited files that a backtest could be or load. `written` is the new text."""

    name: str
    cwd: Path
    paths: list[Path]
    written: str

    @property
    def errors_replace_the_result(self) -> bool:
        """Gemini CLI would take them for a failed edit, and make it again."""
        return self.name == _GEMINI_EVENT


def read_event(data: bytes) -> Event:
    try:
        event = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"standard input is not a coding agent's JSON: {error}") from error
    if not (isinstance(event, dict) and isinstance(given := event.get("tool_input"), dict)):
        raise UsageError("the JSON on standard input has no `tool_input`; hook an edit's event")
    cwd = absolute(_on_disk(next(_strings(event, "cwd"), ".")))
    patch = "".join(_strings(given, "command"))
    names = [*_strings(given, *_PATH_KEYS), *map(str.strip, _PATCHED.findall(patch))]
    paths = dict.fromkeys(_as_seen_from(cwd, _on_disk(name)) for name in names)
    usual = _GEMINI_EVENT if event.get("tool_name") in _GEMINI_TOOLS else _USUAL_EVENT
    return Event(
        name=next(_strings(event, "hook_event_name"), usual),
        cwd=cwd,
        paths=[path for path in paths if _may_matter(path) and _is_in_a_project(path, cwd)],
        written="\n".join([*_strings(given, *_TEXT_KEYS), *_ADDED.findall(patch)]),
    )


def _strings(table: Mapping[str, Any], *keys: str) -> Iterator[str]:
    return (value for value in map(table.get, keys) if value and isinstance(value, str))


def _on_disk(name: str) -> str:
    """An agent writes names in UTF-8, whatever the locale in which it starts its hook."""
    return os.fsdecode(name.encode(errors="surrogateescape"))


def _as_seen_from(cwd: Path, name: str) -> Path:
    """An agent may resolve the links in one of the two paths, and not in the other."""
    path = absolute(cwd / name)
    real, home = path.parent.resolve() / path.name, cwd.resolve()
    moved = not path.is_relative_to(cwd) and real.is_relative_to(home)
    return cwd / real.relative_to(home) if moved else path


def _may_matter(path: Path) -> bool:
    if suffix_of(path.name) in LOADED:
        return True
    return holds_python(path) if os.path.lexists(path) else may_hold_python(path.name)


def _is_in_a_project(path: Path, cwd: Path) -> bool:
    """A scratch file must not set off a search of the temporary folder, or of the user's home."""
    marks = (folder / name for folder in path.parents for name in (".git", "pyproject.toml"))
    return path.is_relative_to(cwd) or any(map(os.path.lexists, marks))
