"""`%run` and `%load`: which file each names, and its code put in their place."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from pytest_backtest_audit.findings import NotAuditedError
from pytest_backtest_audit.sources.program import indent_of, numbered
from pytest_backtest_audit.sources.source import MAX_CODE_BYTES, Cell, Source

_WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|\\ |\S)+""")
_TAKES_A_VALUE = {"run": re.compile(r"-[a-zG]*[NbDlsT]"), "load": re.compile(r"-[yn]*[rs]")}
_MODULE_OPTION = re.compile(r"-[nidtpeG]*m(.*)")
_DEEPEST = 20

# The file that a magic of one source brings in. None if that is none of the project's Python.
Follow = Callable[[Source, str], Source | None]


class Target(NamedTuple):
    """A path with `/` between its names, or a module's dotted name."""

    name: str
    is_module: bool = False


def target_of(magic: str) -> Target:
    command, *words = (
        re.sub(r"""["']""", "", word).replace("\\ ", " ") for word in _WORD.findall(magic)
    )
    rest = iter(words)
    for word in rest:
        if command == "run" and (module := _MODULE_OPTION.fullmatch(word)):
            return Target(module[1] or next(rest, ""), is_module=True)
        if _TAKES_A_VALUE[command.removesuffix("py")].fullmatch(word):
            next(rest, None)
        elif not word.startswith("-"):
            return Target(word.replace("\\", "/"))
    return Target("")


def is_written_by(runner: Source, target: Target) -> bool:
    """Then its code is already read, in the cell that writes it."""
    stem = re.escape(target.name.rpartition("/")[2].removesuffix(".py"))
    writing = re.compile(rf"""%%(?:write)?file\b.*[\s/"']{stem}\.py\b""")
    return any(writing.search(cell.text) for cell in runner.cells)


def is_installed(target: Target, runner: Source) -> bool:
    """Whether a target that the project lacks comes with the environment, as a library does."""
    if target.is_module:
        return not re.search(r"[${]", target.name)
    # QuantConnect's research notebooks start its engine with a script from its own image.
    is_start = target.name.rpartition("/")[2] == "start.py"
    return is_start and any("QuantBook" in cell.text for cell in runner.cells)


class Place(NamedTuple):
    """One line of the code that is parsed, and the line of a cell that it was made from."""

    source: Source
    cell: Cell
    line: int
    code: str

    @property
    def where(self) -> str:
        return self.cell.where(self.line)

    def column(self, column: int) -> int | None:
        """The same place in the line as it was written, if the rest of it stands there."""
        written = "".join(self.cell.lines[self.line - 1 : self.line])
        if len(written) == len(self.code):
            return column
        # A cell that was exported as one string has many lines in one.
        if (code := self.code.strip()) and written.count(code) == 1:
            return max(written.index(code) + column - len(indent_of(self.code)), 0)
        moved = column + len(written) - len(self.code)
        return moved if moved >= 0 and written.endswith(self.code[column:]) else None

    def error(self, audited: Source, message: str) -> NotAuditedError:
        named = "" if self.source.path == audited.path else f"{self.source.name}: "
        return NotAuditedError(named + message)


def spliced(source: Source, follow: Follow) -> Iterator[tuple[Cell, list[Place] | None]]:
    """Each cell with the lines that it runs, or with None if those are just its own."""
    room = MAX_CODE_BYTES * 2

    def places(chain: Sequence[Source], cell: Cell, indent: str) -> Iterator[Place]:
        nonlocal room
        for line in numbered(cell.code) if cell.rearranged is None else cell.rearranged:
            place = Place(chain[-1], cell, line.number, indent + line.text)
            room -= len(place.code) + 1
            if room < 0 or len(chain) > _DEEPEST:
                limit = f"{MAX_CODE_BYTES * 2 / 1e6:g} MB, or {_DEEPEST} files deep"
                raise NotAuditedError(f"the code that it runs is past the limit of {limit}")
            if line.unread:
                raise place.error(source, f"{place.where}: {line.unread}")
            yield place
            try:
                other = follow(chain[-1], line.runs) if line.runs else None
            except NotAuditedError as error:
                raise place.error(source, f"{place.where}: {error}") from error
            if other and all(other.path != each.path for each in chain):
                for inner in other.cells:
                    yield from places([*chain, other], inner, indent_of(place.code))

    for cell in source.cells:
        yield cell, list(places([source], cell, "")) if cell.rearranged else None
