"""A file as a model is shown it, cut into blocks that know which names they define and use."""

from __future__ import annotations

import ast
import re
import warnings
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, groupby, pairwise

from pytest_backtest_audit.auditors.model.listing import Line, heading, is_loaded
from pytest_backtest_audit.auditors.model.tokens import estimate_tokens
from pytest_backtest_audit.sources import Source

_GAP_TOKENS = 12  # the note that stands for lines left out
_SETTINGS_ROWS = 40
_SUMMARY_ROWS = 4
_NAME = re.compile(r"[^\W\d]\w*")
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_LITERALS = (ast.Constant, ast.List, ast.Tuple, ast.Set, ast.Dict)


@dataclass(frozen=True, eq=False)
class Block:
    """Rows of a sheet that stay together, under the headers of the statements around them.

    Columns and keys count as names. A `constant` is an import or a plain value at the top level.
    """

    sheet: Sheet
    rows: range
    headers: tuple[range, ...] = ()
    defines: frozenset[str] = frozenset()
    uses: frozenset[str] = frozenset()
    constant: bool = False
    method: bool = False


class Sheet:
    """Blocks above `largest` tokens are divided."""

    def __init__(self, source: Source, lines: Sequence[Line], largest: int) -> None:
        self.source = source
        self.path = source.path
        self.lines = lines
        self._largest = largest

    @cached_property
    def _sums(self) -> list[int]:
        return list(accumulate((estimate_tokens(f"{line}\n") for line in self.lines), initial=0))

    def size(self, rows: range) -> int:
        return self._sums[rows.stop] - self._sums[rows.start]

    @cached_property
    def tokens(self) -> int:
        return Selection(self.blocks).tokens

    @cached_property
    def blocks(self) -> list[Block]:
        """In order. Every row is in exactly one."""
        if is_loaded(self.path):
            return list(self._as_settings())
        return [
            block
            for rows, tree in self._cells
            for block in (
                self._divide(tree.body, rows, rows.start, ())
                if tree and tree.body
                else self._line_by_line(rows, ())
            )
        ]

    @cached_property
    def _cells(self) -> list[tuple[range, ast.Module | None]]:
        code = {cell.number: cell for cell in self.source.cells}
        cells = []
        start = 0
        for number, lines in groupby(self.lines, key=lambda line: line.cell):
            rows = range(start, start + len(list(lines)))
            cells.append((rows, None if self.source.prose else parse(code[number].code)))
            start = rows.stop
        return cells

    @cached_property
    def _docstrings(self) -> list[range]:
        found = []
        for rows, tree in self._cells:
            for node in ast.walk(tree) if tree else ():
                if isinstance(node, (*_FUNCTIONS, ast.ClassDef)) and ast.get_docstring(node, False):
                    text, rest = node.body[0], node.body[1:]
                    first, last = text.lineno, text.end_lineno or text.lineno
                    # One that shares a line with code is left alone.
                    opens = self.lines[rows.start + first - 1].text.lstrip(" \tr")[:1] in "\"'"
                    if opens and not (rest and rest[0].lineno == last):
                        found.append(range(rows.start + first - 1, rows.start + last))
        return found

    @cached_property
    def remarks(self) -> set[int]:
        """The rows that hold only a comment, a docstring or nothing."""
        if self.source.prose:
            return set()
        found = {row for row, line in enumerate(self.lines) if line.text.lstrip()[:1] in ("", "#")}
        return found.union(*self._docstrings)

    def is_remark(self, line: Line) -> bool:
        return self._rows[line.cell, line.number] in self.remarks

    @cached_property
    def asides(self) -> set[int]:
        """The rows of long docstrings that lie between their summaries and their last lines."""
        return set().union(*(rows[_SUMMARY_ROWS:-1] for rows in self._docstrings))

    @cached_property
    def _rows(self) -> dict[tuple[int | None, int], int]:
        return {(line.cell, line.number): row for row, line in enumerate(self.lines)}

    def line(self, cell: int | None, number: int) -> Line | None:
        row = self._rows.get((cell, number))
        return None if row is None else self.lines[row]

    def block_of(self, line: Line) -> Block:
        row = self._rows[line.cell, line.number]
        return self.blocks[bisect_right(self.blocks, row, key=lambda block: block.rows.start) - 1]

    def _divide(
        self,
        body: Sequence[ast.stmt],
        rows: range,
        offset: int,
        headers: tuple[range, ...],
        owner: ast.stmt | None = None,
    ) -> Iterator[Block]:
        # A statement takes the comments above it; the last also takes whatever follows.
        ends = (offset + (statement.end_lineno or 0) for statement in body[:-1])
        stops = [min(max(end, rows.start), rows.stop) for end in ends]
        bounds = pairwise([rows.start, *stops, rows.stop])
        for statement, (start, stop) in zip(body, bounds, strict=True):
            own, inner = range(start, stop), _statements_in(statement)
            too_large = self.size(own) > self._largest
            if inner and (too_large or isinstance(statement, ast.ClassDef)):
                below = min(max(offset + _first_line(inner[0]) - 1, start), stop)
                header, rest = range(start, below), range(below, stop)
                if self.size(header) <= self._largest // 4:
                    yield from self._block(header, headers, _without_body(statement), owner)
                    yield from self._divide(inner, rest, offset, (*headers, header), statement)
                else:
                    yield from self._line_by_line(header, headers)
                    yield from self._divide(inner, rest, offset, headers, statement)
            elif too_large:
                yield from self._line_by_line(own, headers)
            else:
                yield from self._block(own, headers, statement, owner)

    def _block(
        self, rows: range, headers: tuple[range, ...], statement: ast.stmt, owner: ast.stmt | None
    ) -> Iterator[Block]:
        if not rows:
            return
        defines, uses = _names(statement)
        is_function = isinstance(statement, _FUNCTIONS)
        is_member = isinstance(owner, ast.ClassDef)
        # To name a class is to use its constructor and its fields; to name a function, all of it.
        if isinstance(owner, (*_FUNCTIONS, ast.ClassDef)) and (
            not (is_member and is_function) or "__init__" in defines
        ):
            defines.add(owner.name)
        yield Block(
            self,
            rows,
            headers,
            frozenset(name for name in defines if not name.startswith("__")),
            frozenset(uses),
            constant=owner is None and _is_constant(statement),
            method=is_member and is_function,
        )

    def _line_by_line(self, rows: range, headers: tuple[range, ...]) -> Iterator[Block]:
        for row in rows:
            names = frozenset(_NAME.findall(self.lines[row].text))
            yield Block(self, range(row, row + 1), headers, uses=names)

    def _as_settings(self) -> Iterator[Block]:
        for start in range(0, len(self.lines), _SETTINGS_ROWS):
            rows = range(start, min(start + _SETTINGS_ROWS, len(self.lines)))
            if self.size(rows) > self._largest:
                yield from self._line_by_line(rows, ())
            else:
                words = (word for row in rows for word in _NAME.findall(self.lines[row].text))
                yield Block(self, rows, defines=frozenset([self.path.name, *words]))


class Selection:
    """Blocks to be shown together. `tokens` errs high."""

    def __init__(self, blocks: Iterable[Block] = ()) -> None:
        self.blocks: dict[Block, None] = {}
        self.tokens = 0
        self._rows: dict[Sheet, set[int]] = {}
        self._blanked: dict[Sheet, set[int]] = {}
        for block in blocks:
            self.add(block)

    def add(self, block: Block, room: float = float("inf"), *, terse: bool = False) -> bool:
        """Whether the block is in, which it is not if `tokens` would then pass `room`.

        A `terse` block has blank lines for its comments and docstrings.
        """
        sheet, present = block.sheet, self._rows.get(block.sheet, set())
        fresh = set(block.rows).union(*block.headers) - present
        blanked = fresh & sheet.remarks if terse else set()
        tokens = self.tokens + sum(sheet.size(range(row, row + 1)) for row in fresh - blanked)
        for row in fresh:
            line = sheet.lines[row]
            if line.number == 1 or (row - 1 not in fresh and row - 1 not in present):
                tokens += _GAP_TOKENS + estimate_tokens(heading(line.path, line.cell))
        if tokens > room:
            return False
        self.blocks[block], self.tokens = None, tokens
        self._rows.setdefault(sheet, set()).update(fresh)
        self._blanked.setdefault(sheet, set()).update(blanked)
        return True

    @property
    def sheets(self) -> list[Sheet]:
        return list(self._rows)

    def lines(self, *, abridged: bool = False) -> list[Line]:
        """`abridged` lines have long docstrings cut to their summaries."""
        return [
            replace(sheet.lines[row], text="")
            if row in self._blanked[sheet] or (abridged and row in sheet.asides)
            else sheet.lines[row]
            for sheet, rows in self._rows.items()
            for row in sorted(rows)
        ]


def parse(code: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _statements_in(statement: ast.stmt) -> list[ast.stmt]:
    inner: list[ast.stmt] = []
    for child in ast.iter_child_nodes(statement):
        if isinstance(child, ast.ExceptHandler | ast.match_case):
            inner += child.body
        elif isinstance(child, ast.stmt):
            inner.append(child)
    # A chain of `elif`s nests without limit, so its branches are taken as one list.
    while isinstance(statement, ast.If) and isinstance(last := inner[-1], ast.If):
        if last.col_offset != statement.col_offset:
            break
        inner[-1:] = [*last.body, *last.orelse]
    return inner


def _first_line(statement: ast.stmt) -> int:
    return min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))


def _without_body(statement: ast.stmt) -> ast.stmt:
    emptied = dict.fromkeys(("body", "orelse", "handlers", "finalbody", "cases"), ())
    return type(statement)(**{k: emptied.get(k, v) for k, v in ast.iter_fields(statement)})  # type: ignore[arg-type]


def _names(statement: ast.stmt) -> tuple[set[str], set[str]]:
    """What a statement defines and uses. A function's variables are its own."""
    defines: set[str] = set()
    uses: set[str] = set()
    stored: set[str] = set()
    loaded: set[str] = set()
    for node in ast.walk(statement):
        match node:
            case ast.Name(id=name, ctx=ast.Load()):
                loaded.add(name)
            case ast.Name(id=name) | ast.arg(arg=name):
                stored.add(name)
            case ast.Attribute(attr=name, ctx=ast.Load()):
                uses.add(name)
            case ast.Attribute(attr=name):
                defines.add(name)
            case ast.Subscript(slice=ast.Constant(value=str(name)), ctx=ast.Store()):
                defines.add(name)
            case ast.Constant(value=str(text)) if len(text) < 200:
                uses.add(text.rpartition("/")[2])
            case ast.alias(name=name, asname=str(other)):
                defines.add(other)
                uses.add(name)
    if isinstance(statement, (*_FUNCTIONS, ast.ClassDef)):
        return {statement.name, *defines}, uses | loaded - stored
    return defines | stored, uses | loaded


def _is_constant(statement: ast.stmt) -> bool:
    match statement:
        case (
            ast.Assign(targets=[ast.Name(id=name), *_], value=value)
            | ast.AnnAssign(target=ast.Name(id=name), value=value)
        ):
            return name.isupper() or isinstance(value, _LITERALS)
    return isinstance(statement, ast.Import | ast.ImportFrom)
