"""The statements of some files, and how values pass between them by name."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from pytest_backtest_audit.gate.safeguards.kinds import Constants
from pytest_backtest_audit.gate.safeguards.syntax import (
    ACCESSORS,
    UNKNOWN,
    bindings,
    calls,
    defined_name,
    inputs,
    name_of,
    names,
    targets,
    value_of,
)
from pytest_backtest_audit.gate.statements import Statement, statements
from pytest_backtest_audit.sources import Source

Scope = tuple[str, str]

_PLAIN_DECORATORS = ("dataclass", "cache", "lru_cache", "njit", "jit")
_FINDS_BY_NAME = frozenset({"globals", "getmembers", "__subclasses__"})


@dataclass(frozen=True, eq=False)
class Line:
    """A statement of a file, which may take several lines."""

    path: str
    statement: Statement

    @property
    def node(self) -> ast.stmt:
        return self.statement.node

    @property
    def scope(self) -> Scope:
        return self.path, self.statement.scope

    @cached_property
    def text(self) -> str:
        return ast.unparse(self.node).strip()

    @cached_property
    def reads(self) -> set[str]:
        return {name for part in inputs(self.node) for name in names(part)} - ACCESSORS

    @cached_property
    def writes(self) -> set[str]:
        """A function's result goes by its name, and `rows.append(x)` writes `rows`."""
        match self.node:
            case ast.Return():
                return {self.statement.scope.rpartition(".")[2]}
            case ast.Expr(value=ast.Call(func=ast.Attribute(value=changed))):
                return {name_of(changed)}
        return set(map(name_of, targets(self.node)))


def read_lines(source: Source) -> list[Line]:
    found = (statement for cell in source.cells for statement in statements(cell))
    return [Line(source.name, each) for each in found if not _is_prose(each.node)]


def _is_prose(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


class Code:
    def __init__(self, lines: Iterable[Line]) -> None:
        self.lines = list(lines)
        self.scopes: dict[Scope, list[Line]] = defaultdict(list)
        for line in self.lines:
            self.scopes[line.scope].append(line)

    @cached_property
    def constants(self) -> Constants:
        """Names that are only ever given one literal."""
        given = defaultdict(set)
        for line in self.lines:
            if isinstance(line.node, ast.AugAssign | ast.For):
                for name in line.writes:
                    given[name].add(UNKNOWN)
            for name, value in bindings(line.node):
                if name_of(value) != name:  # `self.lag = lag` only passes it on
                    given[name].add(value_of(value, {}))
        return {name: next(iter(values)) for name, values in given.items() if len(values) == 1}

    @cached_property
    def definitions(self) -> dict[str, list[Line]]:
        """The header and the body of each function and class."""
        found = defaultdict(list)
        for line in self.lines:
            for name in {*line.statement.scope.split("."), defined_name(line.node)} - {""}:
                found[name].append(line)
        return dict(found)

    def assignment(self, name: str, before: Line) -> Line | None:
        """The last statement of the same scope to give `name` its value."""
        writers = self._writers.get((before.scope, name), ())
        earlier = (line for line in reversed(writers) if self._order[line] < self._order[before])
        last = next(earlier, None)
        is_plain = last and isinstance(last.node, ast.Assign) and len(targets(last.node)) == 1
        return last if is_plain else None

    @cached_property
    def _order(self) -> dict[Line, int]:
        return {line: index for index, line in enumerate(self.lines)}

    @cached_property
    def _writers(self) -> dict[tuple[Scope, str], list[Line]]:
        writers = defaultdict(list)
        for line in self.lines:
            for name in line.writes:
                writers[line.scope, name].append(line)
        return writers

    def are_linked(self, first: Line, second: Line) -> bool:
        """Whether one statement's result may go into the other."""
        return first is second or any(
            not self._downstream(one).isdisjoint(other.reads | other.writes)
            for one, other in ((first, second), (second, first))
        )

    def _downstream(self, line: Line) -> set[str]:
        return _closure(self._fed(line), self._feeds)

    @cached_property
    def _feeds(self) -> dict[str, set[str]]:
        feeds: dict[str, set[str]] = defaultdict(set)
        for line in self.lines:
            fed = self._fed(line)
            for name in line.reads:
                feeds[name] |= fed
        return feeds

    def _fed(self, line: Line) -> set[str]:
        parameters = (self._parameters.get(name_of(call), ()) for call in calls(line.node))
        return line.writes.union(*parameters) - {"", "self"}

    @cached_property
    def _parameters(self) -> dict[str, list[str]]:
        found = {}
        for line in self.lines:
            if isinstance(line.node, ast.FunctionDef):
                name = line.statement.scope if line.node.name == "__init__" else line.node.name
                found[name] = [
                    each.arg for each in ast.walk(line.node) if isinstance(each, ast.arg)
                ]
        return found

    def used_by(self, backtest: str) -> set[Line]:
        """Its own statements, and those of each function or class that it names, if indirectly."""
        mentions: dict[str, set[str]] = defaultdict(set)
        for each in self.lines:
            mentions["" if each.path == backtest else _owner(each)] |= _mentions(each)
            if _hands_itself_over(each):
                mentions[""].add(_owner(each))
        used = _closure({""}, mentions)
        if used & _FINDS_BY_NAME:
            return set(self.lines)
        return {line for line in self.lines if line.path == backtest or _owner(line) in used}


def _owner(line: Line) -> str:
    return line.statement.scope.partition(".")[0] or defined_name(line.node)


def _hands_itself_over(line: Line) -> bool:
    """A decorator may put a function in a registry."""
    decorators = map(name_of, getattr(line.node, "decorator_list", ()))
    return not line.statement.scope and any(name not in _PLAIN_DECORATORS for name in decorators)


def _mentions(line: Line) -> set[str]:
    if isinstance(line.node, ast.ImportFrom):
        return {each.name for each in line.node.names if each.asname}
    if isinstance(line.node, ast.Assign) and line.writes == {"__all__"}:
        return set()
    # In `getattr(signals, name)`, any function of that module may be meant.
    by_name = any(
        name_of(call) == "getattr" and not isinstance(call.args[1], ast.Constant)
        for call in calls(line.node)
        if len(call.args) > 1 and name_of(call.args[0]) != "self"
    )
    return line.reads | _FINDS_BY_NAME if by_name else line.reads


def _closure(start: set[str], edges: dict[str, set[str]]) -> set[str]:
    reached, fresh = set(start), start
    while fresh:
        fresh = {name for each in fresh for name in edges.get(each, ())} - reached
        reached |= fresh
    return reached
