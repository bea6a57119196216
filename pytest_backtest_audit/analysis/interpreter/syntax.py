"""Questions about the shape of code, answered without evaluating it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import libcst as cst

_NESTED_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")


def statements(body: Iterable[cst.CSTNode], *, into_definitions: bool) -> Iterator[cst.CSTNode]:
    stack = list(body)
    while stack:
        node = stack.pop()
        yield node
        if isinstance(node, cst.FunctionDef | cst.ClassDef) and not into_definitions:
            continue
        if isinstance(node, cst.BaseSmallStatement):
            continue
        for name in _NESTED_BLOCKS:
            block = getattr(node, name, None)
            if isinstance(block, cst.CSTNode):
                stack.append(block)
            elif block:
                stack.extend(block)


def leaves(target: cst.BaseExpression) -> Iterator[cst.BaseExpression]:
    if isinstance(target, cst.Tuple | cst.List):
        for element in target.elements:
            yield from leaves(element.value)
    else:
        yield target


def targets(body: Iterable[cst.CSTNode]) -> Iterator[tuple[cst.BaseExpression, bool]]:
    """Everything that a block assigns to, and whether it is with `+=` or the like."""
    for node in statements(body, into_definitions=False):
        if isinstance(node, cst.Assign):
            for assigned in node.targets:
                for leaf in leaves(assigned.target):
                    yield leaf, is_self_update(leaf, node.value)
        elif isinstance(node, cst.AugAssign | cst.AnnAssign):
            yield node.target, isinstance(node, cst.AugAssign)


def reassigned_attributes(body: Iterable[cst.CSTNode]) -> dict[str, bool]:
    """Attributes that change after construction, and whether they count up."""
    changing: dict[str, bool] = {}
    for node in statements(body, into_definitions=True):
        constructs = isinstance(node, cst.FunctionDef) and node.name.value.endswith("init__")
        if isinstance(node, cst.FunctionDef | cst.For | cst.While) and not constructs:
            for target, updates in targets([node.body]):
                if isinstance(target, cst.Attribute):
                    name = target.attr.value
                    changing[name] = changing.get(name, False) or updates
    return changing


def dotted(node: cst.BaseExpression | None) -> str:
    """`a.b.c` for a name or attribute; subscripts and calls are looked through."""
    if isinstance(node, cst.Name):
        return node.value
    if isinstance(node, cst.Attribute):
        return f"{dotted(node.value)}.{node.attr.value}"
    if isinstance(node, cst.Subscript):
        key = node.slice[0].slice
        inner = key.value if isinstance(key, cst.Index) else None
        column = inner.value if isinstance(inner, cst.SimpleString) else ""
        return dotted(node.value) + column
    return dotted(node.func) if isinstance(node, cst.Call) else ""


def operands(node: cst.BaseExpression) -> Iterator[cst.BaseExpression]:
    if isinstance(node, cst.BinaryOperation):
        yield from operands(node.left)
        yield from operands(node.right)
    else:
        yield node


def is_self_update(target: cst.BaseExpression, value: cst.BaseExpression) -> bool:
    """`cash = cash - cost`, or `equity[i] = equity[i - 1] * growth`."""
    if not isinstance(value, cst.BinaryOperation):
        return False
    name = dotted(target)
    return bool(name) and any(
        type(operand) is type(target) and dotted(operand) == name for operand in operands(value)
    )


def same_expression(a: cst.BaseExpression, b: cst.BaseExpression) -> bool:
    return type(a) is type(b) and dotted(a) == dotted(b) != ""


_SERIES_METHODS = frozenset(
    [
        "mean",
        "std",
        "min",
        "max",
        "sum",
        "rank",
        "rolling",
        "ewm",
        "shift",
        "diff",
        "cumsum",
        "cumprod",
        "quantile",
        "median",
        "dropna",
        "pct_change",
        "expanding",
        "index",
        "iloc",
        "reindex",
        "corr",
    ]
)


def uses_as_series(function: cst.FunctionDef | cst.Lambda, place: int) -> bool:
    params = function.params.params
    if place >= len(params):
        return False
    name = params[place].name.value
    stack: list[cst.CSTNode] = [function.body]
    while stack:
        node = stack.pop()
        if (
            isinstance(node, cst.Attribute)
            and node.attr.value in _SERIES_METHODS
            and dotted(node.value).partition(".")[0] == name
        ):
            return True
        stack.extend(node.children)
    return False
