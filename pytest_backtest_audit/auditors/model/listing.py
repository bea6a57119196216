"""Source as a model is shown it: masked, numbered with its true lines, and fenced."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from pathlib import Path

from pytest_backtest_audit.auditors.model.replies import well_formed
from pytest_backtest_audit.secrets import mask_secrets, mask_settings
from pytest_backtest_audit.sources import Source
from pytest_backtest_audit.sources.kinds import LOADED, suffix_of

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

    @property
    def place(self) -> tuple[str, int | None, int]:
        return self.name, self.cell, self.number

    def __str__(self) -> str:
        return f"{self.number}| {self.text}"


def shown_path(path: Path, root: Path) -> str:
    """The same on every machine and from every folder, so that cached replies are found."""
    name = path.relative_to(root).as_posix() if path.is_relative_to(root) else path.name
    return disarm(re.sub(r"[\x00-\x1f]", " ", well_formed(name)))


def is_loaded(path: Path) -> bool:
    """Whether it is a file of settings or SQL."""
    return suffix_of(path.name) in LOADED


def read_lines(source: Source, root: Path, keys: Iterable[str]) -> list[Line]:
    path = shown_path(source.path, root)
    loaded, keys = is_loaded(source.path), tuple(keys)
    return [
        line
        for cell in source.cells
        for line in _lines(path, source.name, cell.number, _masked(cell.text, keys, loaded))
    ]


@lru_cache(maxsize=2048)
def _masked(text: str, keys: tuple[str, ...], loaded: bool) -> str:
    """A run may show one file many times: before and after a change, or beside each plant."""
    return (mask_settings if loaded else mask_secrets)(text, keys)


def _lines(path: str, name: str, cell: int | None, text: str) -> list[Line]:
    rows = disarm(well_formed(text)).rstrip().split("\n")
    return [Line(path, name, cell, number, row.rstrip()) for number, row in enumerate(rows, 1)]


def render(lines: Sequence[Line], *, compact: bool = False) -> str:
    """A `compact` listing has no blank lines, and marks a gap with an ellipsis."""
    rows = []
    for (path, cell), group in groupby(lines, key=lambda line: (line.path, line.cell)):
        rows.append(heading(path, cell))
        previous = 0
        for line in group:
            if line.number > previous + 1:
                gap = f"(lines {previous + 1}-{line.number - 1} are in another part)"
                rows.append("..." if compact else gap)
            if line.text or not compact:
                rows.append(str(line))
            previous = line.number
    return fence("\n".join(rows))


def fence(body: str) -> str:
    """Between lines that carry a digest of the body, which it cannot contain."""
    marker = hashlib.sha256(body.encode()).hexdigest()[:24]
    return f"BEGIN {marker}\n{body}\nEND {marker}"


def unnumbered(lines: Sequence[Line]) -> str:
    """What the lines say, wherever in their files they stand."""
    return "".join(f"{line.path}|{line.text}\n" for line in lines if line.text)


def heading(path: str, cell: int | None) -> str:
    return f"FILE {path}" if cell is None else f"FILE {path} CELL {cell}"


def disarm(text: str) -> str:
    # Quotes are compared without their spaces, so this space costs no evidence.
    return _CONTROL_TOKEN.sub(r"\g<0> ", text)
