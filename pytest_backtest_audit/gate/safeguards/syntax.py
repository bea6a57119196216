"""Small questions about expressions. A name is a variable's, an attribute's or a column's."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import cache

from pytest_backtest_audit.gate.safeguards.kinds import Constants
from pytest_backtest_audit.gate.statements import DEFINITIONS

UNKNOWN = object()
ACCESSORS = frozenset({"loc", "iloc", "at", "iat", "values"})
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\dA-Za-z_]+")
_CASTS = ("float", "int", "Decimal")


def vocabulary(text: str) -> frozenset[str]:
    return frozenset(text.split())


_TIMES = vocabulary(
    "bar day date time today now current step period month week signal entry rebalance"
    " split train cutoff asof"
)
_COUNTERS = vocabulary("i j k n t idx index row pos loc end")


@cache
def words(name: str) -> frozenset[str]:
    return frozenset(word.lower() for word in _WORD.findall(name))


def name_of(node: ast.AST | None) -> str:
    """`close` for `close`, `self.close`, `bars["close"].iloc[i]` and `bars.loc[day, "close"]`."""
    match node:
        case ast.Name(id=name):
            return name
        case ast.Attribute(attr=name):
            return name_of(node.value) if name in ACCESSORS else name
        case ast.Subscript():
            return column(node) or name_of(node.value)
        case ast.Call():
            return name_of(node.func)
    return ""


def column(node: ast.Subscript) -> str:
    match node.slice:
        case ast.Constant(value=str(name)) | ast.Tuple(elts=[*_, ast.Constant(value=str(name))]):
            return name
    return ""


def names(node: ast.AST) -> set[str]:
    """Every name that an expression mentions, and each string that could be one."""
    found = set()
    for each in ast.walk(node):
        match each:
            case ast.Name(id=name) | ast.Attribute(attr=name):
                found.add(name)
            case ast.Constant(value=str(name)) if len(name) < 40:
                found.add(name)
    return found


def all_words(node: ast.AST) -> set[str]:
    return {word for name in names(node) for word in words(name)}


def targets(statement: ast.stmt) -> list[ast.expr]:
    match statement:
        case ast.Assign(targets=found):
            return [t for each in found for t in getattr(each, "elts", [each])]
        case ast.AugAssign(target=target) | ast.AnnAssign(target=target) | ast.For(target=target):
            return list(getattr(target, "elts", [target]))
    return []


def inputs(statement: ast.stmt) -> list[ast.AST]:
    """The parts of a statement that it reads."""
    match statement:
        case ast.Assign(value=value) | ast.AnnAssign(value=value):
            # As in `bars.loc[condition, "buy"] = 1`.
            picks = (rows(each) for each in targets(statement) if isinstance(each, ast.Subscript))
            conditions = [each for each in picks if not isinstance(each, ast.Constant | ast.Name)]
            return [value, *conditions] if value else []
    return [statement]


def bindings(statement: ast.stmt) -> Iterator[tuple[str, ast.expr]]:
    """Each name that is given a value: assigned, passed, listed, or as a default."""
    for node in ast.walk(statement):
        match node:
            case ast.Assign(targets=[ast.Tuple(elts=left)], value=ast.Tuple(elts=right)):
                yield from zip(map(name_of, left), right, strict=False)
            case ast.Assign(targets=[target], value=value):
                yield name_of(target), value
            case ast.AnnAssign(target=target, value=ast.expr() as value):
                yield name_of(target), value
            case ast.keyword(arg=str(name), value=value):
                yield name, value
            case ast.Tuple(elts=[ast.Constant(value=str(name)), value]):
                yield name, value
            case ast.Dict():
                pairs = zip(node.keys, node.values, strict=True)
                yield from ((str(k.value), v) for k, v in pairs if isinstance(k, ast.Constant))
            case ast.arguments():
                positional = [*node.posonlyargs, *node.args][::-1]
                given = [*zip(positional, node.defaults[::-1], strict=False)]
                optional = zip(node.kwonlyargs, node.kw_defaults, strict=True)
                yield from ((arg.arg, value) for arg, value in (*given, *optional) if value)
            case ast.Call(args=[ast.Constant(value=str(name)), *rest]):
                # settings.get("fee", 0.001), and add_argument("--fee", default=0.001).
                default = argument(node, "default", 1 if name_of(node) == "get" else len(rest) + 1)
                yield from [(name.lstrip("-").replace("-", "_"), default)] if default else ()


def argument(call: ast.Call, keyword: str, position: int | None = None) -> ast.expr | None:
    if position is not None and position < len(call.args):
        return call.args[position]
    return next((each.value for each in call.keywords if each.arg == keyword), None)


def value_of(node: ast.expr, constants: Constants) -> object:
    """A literal's value, or `UNKNOWN`."""
    match node:
        case ast.Constant(value=value):
            return value
        case ast.UnaryOp(op=ast.USub()):
            number = value_of(node.operand, constants)
            return -number if isinstance(number, int | float) else UNKNOWN
        case ast.BinOp(op=ast.Mult() | ast.Div()):
            left, right = value_of(node.left, constants), value_of(node.right, constants)
            if left == 0 or (right == 0 and isinstance(node.op, ast.Mult)):
                return 0
        case ast.Call(args=[only]) if name_of(node) in _CASTS:
            return value_of(only, constants)
        case ast.Name() | ast.Attribute() | ast.Subscript():
            return constants.get(name_of(node), UNKNOWN)
    return UNKNOWN


def option(call: ast.Call, keyword: str, constants: Constants, default: object = None) -> object:
    given = argument(call, keyword)
    return default if given is None else value_of(given, constants)


def terms(node: ast.expr, sign: int = 1) -> list[tuple[int, ast.expr]]:
    """The parts of a sum, each with its sign."""
    match node:
        case ast.BinOp(op=ast.Add() | ast.Sub()):
            second = sign if isinstance(node.op, ast.Add) else -sign
            return terms(node.left, sign) + terms(node.right, second)
        case ast.UnaryOp(op=ast.USub()):
            return terms(node.operand, -sign)
    return [(sign, node)]


def is_a_time(index: ast.expr) -> bool:
    """Whether an index counts from the present bar, or from where training ends."""
    said = words(name_of(terms(index)[0][1]))
    return bool(said & _TIMES) or (bool(said) and said <= _COUNTERS)


def offset(index: ast.expr, constants: Constants) -> int:
    """-1 for `i - 1` and `i - lag`, 0 for `i`, and 1 for `i + 1`."""
    signs = {sign for sign, term in terms(index)[1:] if value_of(term, constants) != 0}
    return signs.pop() if len(signs) == 1 else 0


def rows(node: ast.Subscript) -> ast.expr:
    """The first index of `table[rows, columns]`."""
    index = node.slice
    return index.elts[0] if isinstance(index, ast.Tuple) and index.elts else index


def calls(node: ast.AST) -> Iterator[ast.Call]:
    return (each for each in ast.walk(node) if isinstance(each, ast.Call))


def receiver(call: ast.Call) -> ast.expr | None:
    """What a call works on: `x` in both `x.mean()` and `np.mean(x)`."""
    if isinstance(call.func, ast.Attribute) and name_of(call.func.value) not in ("np", "numpy"):
        return call.func.value
    return call.args[0] if call.args else None


def defined_name(statement: ast.stmt) -> str:
    return statement.name if isinstance(statement, DEFINITIONS) else ""
