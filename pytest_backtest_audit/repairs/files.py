"""Edits as lines, and as the bytes of a file that is otherwise left exactly as it was."""

from __future__ import annotations

import io
import json
import re
import tokenize
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from pathlib import Path

from pytest_backtest_audit.findings import Edit
from pytest_backtest_audit.sources import Project, Source
from pytest_backtest_audit.sources.project import absolute

_LINE = re.compile(r"([^\r\n]*)(\r\n|\r|\n|\Z)")
_BETWEEN = re.compile(r"[\s,:]*")
_JSON = json.JSONDecoder()


class UnfitError(Exception):
    """The file does not hold the lines that the edit was made for."""


def lines_and_ends(text: str) -> list[tuple[str, str]]:
    return [found for found in _LINE.findall(text) if any(found)]


def edits_between(old: Source, new: Source) -> Iterator[Edit]:
    for before, after in zip(old.cells, new.cells, strict=True):
        if before.text == after.text:
            continue
        matcher = SequenceMatcher(None, before.lines, after.lines, autojunk=False)
        for kind, start, end, new_start, new_end in matcher.get_opcodes():
            if kind != "equal":
                lines = tuple(before.lines[start:end]), tuple(after.lines[new_start:new_end])
                yield Edit(old.name, before.number, start + 1, *lines)


def former_line(edits: Iterable[Edit], path: str, cell: int | None, line: int) -> int:
    """Where a line stood before the edits, which are in the order of their files."""
    for edit in edits:
        if (edit.path, edit.cell) == (path, cell) and edit.line <= line:
            if line < edit.line + len(edit.new):
                return min(line, edit.line + max(len(edit.old) - 1, 0))
            line -= len(edit.new) - len(edit.old)
    return line


def applied(edits: Sequence[Edit], project: Project) -> dict[Path, bytes]:
    """The new content of each file. Raises `UnfitError`."""
    files = {}
    for name in dict.fromkeys(edit.path for edit in edits):
        path = absolute(project.cwd / name)
        own = [edit for edit in edits if edit.path == name]
        data = project.read_bytes(path) or b""
        try:
            is_notebook = own[0].cell is not None
            encoding, _ = tokenize.detect_encoding(
                io.BytesIO(data[:3] if is_notebook else data).readline
            )
            text = data.decode(encoding, "surrogateescape")
            text = _in_notebook(text, own) if is_notebook else _in_text(text, own)
            files[path] = text.encode(encoding, "surrogateescape")
        except (SyntaxError, ValueError, LookupError) as error:
            raise UnfitError(name) from error
    return files


def _in_text(text: str, edits: Iterable[Edit]) -> str:
    lines = lines_and_ends(text)
    usual = next((end for _, end in lines if end), "\n")
    for edit in sorted(edits, key=lambda edit: -edit.line):
        rows = slice(edit.line - 1, edit.line - 1 + len(edit.old))
        if tuple(line for line, _ in lines[rows]) != edit.old:
            raise UnfitError(edit.path)
        ends = [end for _, end in lines[rows]] or [usual]
        if rows.start == len(lines) and lines and not lines[-1][1]:
            lines[-1], ends = (lines[-1][0], usual), [""]
        ends = [*(ends[:-1] + [usual] * len(edit.new))[: max(len(edit.new) - 1, 0)], ends[-1]]
        lines[rows] = zip(edit.new, ends, strict=False)
    return "".join(line + end for line, end in lines)


def _in_notebook(text: str, edits: Sequence[Edit]) -> str:
    """Only the cells' code is written again, so outputs and layout stay byte for byte."""
    top = _members(text, text.index("{"))
    sheets = (
        [_members(text, at) for at, _ in _items(text, top["worksheets"][0])]
        if "worksheets" in top
        else [top]
    )
    cells = [at for sheet in sheets for at, _ in _items(text, sheet["cells"][0])]
    for number in sorted({edit.cell or 0 for edit in edits}, reverse=True):
        cell = _members(text, cells[number - 1])
        start, end = cell.get("input") or cell["source"]
        written = text[start:end]
        new = _in_text("".join(json.loads(written)), (e for e in edits if e.cell == number))
        text = text[:start] + _written_like(written, new) + text[end:]
    return text


def _written_like(old: str, code: str) -> str:
    def quoted(line: str) -> str:
        return json.dumps(line, ensure_ascii=old.isascii())

    if not old.startswith("["):
        return quoted(code)
    spans = _items(old, 0)
    spellings = {json.loads(old[start:end]): old[start:end] for start, end in spans}
    lead = old[1 : spans[0][0]]
    between = old[spans[0][1] : spans[1][0]] if len(spans) > 1 else f",{lead}"
    lines = [line + end for line, end in lines_and_ends(code)]
    body = between.join(spellings.get(line) or quoted(line) for line in lines)
    return f"[{lead}{body}{old[spans[-1][1] :]}"


def _items(text: str, opening: int) -> list[tuple[int, int]]:
    """The span of each value in a JSON array, or of each key and value in an object."""
    spans, at = [], opening + 1
    while (gap := _BETWEEN.match(text, at)) and text[gap.end()] not in "]}":
        _, at = _JSON.raw_decode(text, gap.end())
        spans.append((gap.end(), at))
    return spans


def _members(text: str, opening: int) -> dict[str, tuple[int, int]]:
    spans = _items(text, opening)
    keys = (json.loads(text[start:end]) for start, end in spans[::2])
    return dict(zip(keys, spans[1::2], strict=True))
