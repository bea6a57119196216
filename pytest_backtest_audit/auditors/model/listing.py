"""Source as a model is shown it: masked, numbered with its true lines, and fenced."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from pytest_backtest_audit.auditors.model.replies import well_formed
from pytest_backtest_audit.secrets import mask_secrets
from pytest_backtest_audit.sources import Source

# Servers turn these into real control tokens, which would end the message, fence and all.
_CONTROL_TOKEN = re.compile(
    r"<(?=[|\uff5c]|/?(?:s|bos|eos|think|(?:start|end)_of_turn)>|\w+\|>)"
    r"|\[(?=/?(?:INST|SYSTEM_PROMPT)\])"
)


@dataclass(frozen=True, slots=True)
class Line:
    """`path` is the name that the model sees; `name` is the one that reports use."""

    path: str
    name: str
    cell: int | None
    number: int
    text: str

    def __str__(self) -> str:
        return f"{self.number}| {self.text}"


def shown_path(source: Source, root: Path) -> str:
    """The same on every machine and from every folder, so that cached replies are found."""
    inside = source.path.is_relative_to(root)
    path = source.path.relative_to(root).as_posix() if inside else source.path.name
    return _disarm(re.sub(r"[\x00-\x1f]", " ", well_formed(path)))


def read_lines(source: Source, root: Path, keys: Iterable[str]) -> list[Line]:
    path = shown_path(source, root)
    return [
        Line(path, source.name, cell.number, number, text.rstrip())
        for cell in source.cells
        for number, text in enumerate(_shown(cell.text, keys).split("\n"), start=1)
    ]


def render(lines: Sequence[Line]) -> str:
    """Fence the lines with a digest of themselves, which they cannot contain."""
    rows = []
    for (path, cell), group in groupby(lines, key=lambda line: (line.path, line.cell)):
        rows.append(heading(path, cell))
        previous = 0
        for line in group:
            if line.number > previous + 1:
                rows.append(f"(lines {previous + 1}-{line.number - 1} are in another part)")
            rows.append(str(line))
            previous = line.number
    body = "\n".join(rows)
    marker = hashlib.sha256(body.encode()).hexdigest()[:24]
    return f"BEGIN {marker}\n{body}\nEND {marker}"


def heading(path: str, cell: int | None) -> str:
    return f"FILE {path}" if cell is None else f"FILE {path} CELL {cell}"


def _shown(text: str, keys: Iterable[str]) -> str:
    return _disarm(mask_secrets(well_formed(text), keys)).rstrip()


def _disarm(text: str) -> str:
    # Quotes are compared without their spaces, so this space costs no evidence.
    return _CONTROL_TOKEN.sub(r"\g<0> ", text)
