"""Splitting what does not fit one request along its definitions. Every line is in some part."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import libcst as cst

from pytest_backtest_audit.auditors.model.listing import Line, heading
from pytest_backtest_audit.findings import NotAuditedError, place
from pytest_backtest_audit.sources import Project, Source

# Of each part's room, this much is kept for repeating what its code uses.
_SHARED_ROOM = 1 / 4
_GAP_TOKENS = 24  # the note that stands for lines left to another part
_NAME = re.compile(r"[^\W\d]\w*")


@dataclass(frozen=True, eq=False)
class _Block:
    """Rows of the listing that stay together, under the headers of the statements around them."""

    rows: range
    headers: tuple[range, ...] = ()
    defines: frozenset[str] = frozenset()
    constant: bool = False

    @property
    def all_rows(self) -> set[int]:
        return set(self.rows).union(*self.headers)


def split(
    files: Sequence[tuple[Source, Sequence[Line]]],
    project: Project,
    room: int,
    count_tokens: Callable[[str], int],
) -> list[list[Line]]:
    """Parts of at most `room` tokens, each with the constants and definitions that it uses."""
    splitter = _Splitter([line for _, lines in files for line in lines], room, count_tokens)
    blocks: list[_Block] = []
    start = 0
    for source, lines in files:
        blocks += splitter.blocks(source, range(start, start + len(lines)), project)
        start += len(lines)
    return splitter.parts(blocks)


class _Splitter:
    def __init__(self, lines: list[Line], room: int, count_tokens: Callable[[str], int]) -> None:
        self._lines = lines
        self._room = room
        self._own_room = int(room * (1 - _SHARED_ROOM))
        self._count_tokens = count_tokens
        self._row_of = {(line.name, line.cell, line.number): row for row, line in enumerate(lines)}
        self._sums = list(accumulate((count_tokens(f"{line}\n") for line in lines), initial=0))

    def blocks(self, source: Source, rows: range, project: Project) -> Iterator[_Block]:
        if source.prose:
            yield from self._line_by_line(rows, ())
            return
        parsed = project.parse(source)

        def last_row(node: cst.CSTNode) -> int:
            span = parsed.locate(node, "")
            return self._row_of.get((source.name, span.cell, span.end_line), rows.stop - 1)

        def divide(
            body: Sequence[cst.CSTNode], rows: range, headers: tuple[range, ...]
        ) -> Iterator[_Block]:
            # A statement takes the comments above it; the last also takes whatever follows.
            stops = [last_row(statement) + 1 for statement in body[:-1]]
            bounds = pairwise([rows.start, *stops, rows.stop])
            for statement, (start, stop) in zip(body, bounds, strict=True):
                block = _Block(range(start, stop), headers, *_definitions(statement))
                inner = getattr(statement, "body", None)
                if self._cost(block) <= self._own_room:
                    yield block
                elif isinstance(inner, cst.IndentedBlock):
                    opening = parsed.locate(inner.header, "")
                    below = self._row_of[source.name, opening.cell, opening.line] + 1
                    header = range(start, below)
                    if self._size(header) <= self._own_room // 4:
                        yield from divide(inner.body, range(below, stop), (*headers, header))
                    else:
                        yield from self._line_by_line(header, headers)
                        yield from divide(inner.body, range(below, stop), headers)
                else:
                    yield from self._line_by_line(block.rows, headers)

        body = parsed.as_written()
        yield from divide(body, rows, ()) if body else self._line_by_line(rows, ())

    def parts(self, blocks: Sequence[_Block]) -> list[list[Line]]:
        definers = defaultdict(list)
        for block in blocks:
            for name in block.defines:
                definers[name].append(block)
        constants = [block for block in blocks if block.constant and not block.headers]
        parts = []
        for rows, cost in self._groups(blocks):
            for block in dict.fromkeys([*self._used_by(rows, definers), *constants]):
                if fresh := block.all_rows - rows:
                    extra = self._cost_of(fresh, rows)
                    if cost + extra <= self._room:
                        rows |= fresh
                        cost += extra
            parts.append([self._lines[row] for row in sorted(rows)])
        return parts

    def _groups(self, blocks: Sequence[_Block]) -> Iterator[tuple[set[int], int]]:
        rows: set[int] = set()
        cost = 0
        for block in blocks:
            extra = self._cost_of(block.all_rows - rows, rows)
            if rows and cost + extra > self._own_room:
                yield rows, cost
                rows, cost, extra = set(), 0, self._cost(block)
            rows |= block.all_rows
            cost += extra
        yield rows, cost

    def _used_by(self, rows: set[int], definers: dict[str, list[_Block]]) -> list[_Block]:
        """Blocks that define a name in these rows or in another such block; constants first."""
        used: list[_Block] = []
        seen: set[str] = set()
        pending: list[Sequence[int]] = [sorted(rows)]
        for each in pending:
            for name in _NAME.findall("\n".join(self._lines[row].text for row in each)):
                if name not in seen:
                    seen.add(name)
                    used += definers.get(name, ())
                    pending += (block.rows for block in definers.get(name, ()))
        return sorted(used, key=lambda block: not block.constant)

    def _line_by_line(self, rows: range, headers: tuple[range, ...]) -> Iterator[_Block]:
        for row in rows:
            block = _Block(range(row, row + 1), headers)
            if self._cost(block) > self._room:
                line = self._lines[row]
                raise NotAuditedError(
                    f"{place(line.name, line.cell, line.number)} is too long for one request; "
                    "raise `context-tokens`"
                )
            yield block

    def _cost(self, block: _Block) -> int:
        return self._cost_of(block.all_rows, set())

    def _cost_of(self, fresh: set[int], present: set[int]) -> int:
        """An upper bound on the tokens that showing `fresh` adds to a part."""
        cost = 0
        for row in fresh:
            line = self._lines[row]
            cost += self._size(range(row, row + 1))
            if line.number == 1 or (row - 1 not in fresh and row - 1 not in present):
                cost += _GAP_TOKENS + self._count_tokens(heading(line.path, line.cell))
        return cost

    def _size(self, rows: range) -> int:
        return self._sums[rows.stop] - self._sums[rows.start]


def _definitions(statement: cst.CSTNode) -> tuple[frozenset[str], bool]:
    """The names that a statement binds, and whether it is an import or a plain constant."""
    if isinstance(statement, cst.FunctionDef | cst.ClassDef):
        return frozenset([statement.name.value]), False
    if not isinstance(statement, cst.SimpleStatementLine):
        return frozenset(), False
    match statement.body[0]:
        case cst.Import() | cst.ImportFrom():
            return frozenset(), True
        case cst.Assign(targets=[cst.AssignTarget(target=target), *_], value=value):
            pass
        case cst.AnnAssign(target=target, value=cst.BaseExpression() as value):
            pass
        case _:
            return frozenset(), False
    if not isinstance(target, cst.Name):
        return frozenset(), False
    return frozenset([target.value]), target.value.isupper() or isinstance(value, _LITERALS)


_LITERALS = (cst.BaseNumber, cst.BaseString, cst.Name, cst.List, cst.Tuple, cst.Set, cst.Dict)
