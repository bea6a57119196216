"""Rewrite a syntax tree so that each expression reports its value to a watcher.

A trace function would see only lines and variables, and would displace coverage's or a debugger's.
This sees every step of a method chain, and can substitute a value.
"""

from __future__ import annotations

import ast
from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple, TypeVar

WATCHER = "<the watcher of a causality check>"  # a constant that the real object later replaces

_INDEXERS = {"loc", "iloc", "at", "iat", "values", "flat"}
_COMPILERS = ("jit", "vectorize")
_NOT_RUN = {"annotation", "returns", "decorator_list", "pattern", "type_params"}
_COMPUTED = (ast.Call, ast.BinOp, ast.UnaryOp, ast.Compare, ast.Subscript, ast.IfExp, ast.ListComp)

Node = TypeVar("Node", bound=ast.AST)


class Kind(Enum):
    COMPUTE = auto()
    LOAD = auto()
    FIT = auto()
    WRITE = auto()
    LOOP = auto()
    RETURN = auto()


class Site(NamedTuple):
    """Columns count UTF-8 bytes, as in `ast`."""

    path: str
    kind: Kind
    line: int
    column: int
    end_line: int
    end_column: int
    # The arguments of a call that each define a column, as in polars' `with_columns`.
    definitions: tuple[tuple[str, Site], ...] = ()


class Rewriter(ast.NodeTransformer):
    """Appends to `sites`, whose positions identify them to the watcher."""

    def __init__(self, path: str, sites: list[Site]) -> None:
        self._path = path
        self._sites = sites
        self._written: set[ast.AST] = set()  # a substitute for these would take the write
        self._compiled: set[ast.AST] = set()

    def rewrite(self, tree: ast.Module) -> ast.Module:
        self._compiled = _compiled_functions(tree)
        self.visit(tree)
        return tree

    def generic_visit(self, node: ast.AST) -> ast.AST:
        if node in self._written or node in self._compiled:
            return node
        spared = {name: getattr(node, name) for name in _NOT_RUN if hasattr(node, name)}
        loaded = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
        site = self._site(node, _kind(node)) if isinstance(node, ast.expr) and loaded else None
        for name in spared:
            setattr(node, name, None)
        super().generic_visit(node)
        for name, value in spared.items():
            setattr(node, name, value)
        if site and isinstance(node, (*_COMPUTED, ast.Name, ast.Attribute)):
            return self._call("see", self._number(site), node)
        return node

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.AST:
        return node

    def visit_Return(self, node: ast.Return) -> ast.AST:
        number = self._number(self._site(node, Kind.RETURN))
        if node.value:
            node.value = self._call("returned", number, self.visit(node.value))
        return node

    def visit_Assign(self, node: ast.Assign | ast.AugAssign | ast.Expr) -> list[ast.AST]:
        number = self._number(self._site(node, Kind.WRITE))
        # Parsed afresh, because visiting rewrites the originals.
        receivers = _receivers(node)
        written = [ast.parse(ast.unparse(r), mode="eval").body for r in receivers]
        self._written = {part for receiver in receivers for part in ast.walk(receiver)}
        reports = [ast.Expr(self._call("wrote", number, _at(r, node))) for r in written]
        return [self.generic_visit(node), *(ast.copy_location(r, node) for r in reports)]

    visit_AugAssign = visit_Expr = visit_Assign

    def visit_For(self, node: ast.For | ast.comprehension) -> ast.AST:
        number = self._number(self._site(node.iter, Kind.LOOP))
        self.generic_visit(node)
        if not getattr(node, "is_async", False):
            node.iter = self._call("loop", number, node.iter)
        return node

    visit_comprehension = visit_For

    def visit_While(self, node: ast.While) -> ast.AST:
        number = self._number(self._site(node.test, Kind.LOOP))
        test = node.test
        self.generic_visit(node)
        if not isinstance(test, ast.Compare):
            return node
        test.left = self._call("step", number, test.left)
        leave = _at(ast.Expr(self._call("leave", number, _at(ast.Constant(None), test))), test)
        return ast.copy_location(ast.Try([node], [], [], [leave]), node)

    def _number(self, site: Site) -> int:
        self._sites.append(site)
        return len(self._sites) - 1

    def _site(self, node: ast.expr | ast.stmt | ast.keyword, kind: Kind) -> Site:
        line, column = node.lineno, node.col_offset
        definitions: tuple[tuple[str, Site], ...] = ()
        if isinstance(node, ast.Call):
            definitions = tuple((name, self._site(part, kind)) for name, part in _defined(node))
            method = node.func
            if isinstance(method, ast.Attribute) and method.end_lineno != line:
                # In a chain over several lines, cite this link alone.
                line = method.end_lineno or line
                column = max((method.end_col_offset or 0) - len(method.attr.encode()) - 1, 0)
        end = node.end_lineno or line, node.end_col_offset or column
        return Site(self._path, kind, line, column, *end, definitions)

    def _call(self, method: str, number: int, value: ast.expr) -> ast.expr:
        function = _at(ast.Attribute(ast.Constant(WATCHER), method, ast.Load()), value)
        call = ast.Call(function, [_at(ast.Constant(number), value), value], [])
        return ast.copy_location(call, value)


class SparseRewriter(Rewriter):
    """Reports only chosen expressions, to one method of the watcher, so loops stay quick."""

    def place(self, node: ast.expr) -> Site:
        end = node.end_lineno or node.lineno, node.end_col_offset or 0
        return Site(self._path, Kind.COMPUTE, node.lineno, node.col_offset, *end)

    def rewrite_only(
        self, tree: ast.Module, chosen: Mapping[ast.expr, Site], method: str
    ) -> ast.Module:
        self._chosen, self._method = chosen, method
        return self.rewrite(tree) if chosen else tree

    def visit(self, node: ast.AST) -> ast.AST:
        if node in self._compiled:
            return node
        ast.NodeTransformer.generic_visit(self, node)
        if isinstance(node, ast.expr) and node in self._chosen:
            return self._call(self._method, self._number(self._chosen[node]), node)
        return node


def _compiled_functions(tree: ast.Module) -> set[ast.AST]:
    """Those that numba or the like will compile, and so must stay as they are."""

    def compiles(node: ast.expr) -> bool:
        name = getattr(node, "attr", None) or getattr(node, "id", "")
        return compiles(node.func) if isinstance(node, ast.Call) else name.endswith(_COMPILERS)

    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call) and compiles(node.func)]
    handed = {getattr(argument, "id", None) for call in calls for argument in call.args}
    return {
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef)
        and (node.name in handed or any(map(compiles, node.decorator_list)))
    } | {
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.ClassDef)
        and any("jitclass" in ast.unparse(d) for d in node.decorator_list)
    }


def _at(node: Node, place: ast.AST) -> Node:
    for part in ast.walk(node):
        ast.copy_location(part, place)
    return node


def _kind(node: ast.AST) -> Kind:
    if isinstance(node, ast.Name | ast.Attribute):
        return Kind.LOAD
    fits = isinstance(node, ast.Call) and getattr(node.func, "attr", "") in ("fit", "partial_fit")
    return Kind.FIT if fits else Kind.COMPUTE


def _defined(call: ast.Call) -> list[tuple[str, ast.expr | ast.keyword]]:
    found: list[tuple[str, ast.expr | ast.keyword]] = [(k.arg, k) for k in call.keywords if k.arg]
    for argument in call.args:
        for part in getattr(argument, "elts", [argument]):
            if (name := _column_named_by(part)) is not None:
                found.append((name, part))
    return found


def _column_named_by(node: ast.expr) -> str | None:
    """A polars expression takes its alias, or else the name of its leftmost column."""
    match node:
        case ast.Call(ast.Attribute(attr="alias" | "col"), [ast.Constant(str(name))]):
            return name
        case ast.Call(ast.Attribute(left)) | ast.BinOp(left) | ast.Compare(left):
            return _column_named_by(left)
    return None


def _receivers(statement: ast.Assign | ast.AugAssign | ast.Expr) -> list[ast.expr]:
    """What a statement may change in place."""
    found: list[ast.expr] = []
    match statement:
        case ast.Assign(targets):
            parts = [part for target in targets for part in getattr(target, "elts", [target])]
            found = [
                part.value for part in parts if isinstance(part, ast.Subscript | ast.Attribute)
            ]
        case ast.AugAssign(target):
            found = [target if isinstance(target, ast.Name) else target.value]
        case ast.Expr(ast.Call(function, arguments, keywords)):
            given = (*arguments, *(keyword.value for keyword in keywords))
            found = [function.value] if isinstance(function, ast.Attribute) else []
            found += [argument for argument in given if isinstance(argument, ast.Name)]
    found = [n.value if isinstance(n, ast.Attribute) and n.attr in _INDEXERS else n for n in found]
    return [node for node in found if _is_plain(node)]


def _is_plain(node: ast.expr) -> bool:
    """Whether evaluating it again is harmless."""
    match node:
        case ast.Attribute(value) | ast.Subscript(value, ast.Constant()):
            return _is_plain(value)
    return isinstance(node, ast.Name)
