"""qlib's formulas, such as `Ref($close, -2) / Ref($close, -1) - 1`."""

from __future__ import annotations

import ast
import re
import warnings

from pytest_backtest_audit.analysis.domains.facts import NOTHING, Facts
from pytest_backtest_audit.analysis.domains.merging import blend_all, derived
from pytest_backtest_audit.analysis.operations import arithmetic, timing
from pytest_backtest_audit.analysis.operations.inputs import column
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import (
    HOLE,
    Const,
    Data,
    Value,
    facts_of,
    number_of,
    text_of,
    unknown,
)

LONGEST_FORMULA = 2_000
DEEPEST_FORMULA = 40
_FIELD = "field_"
_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}


def evaluate(run: Run, formula: Value, bars: Data) -> Facts:
    """What a formula knows, worked out where it is written. Every window in qlib trails."""
    text = re.sub(f"{HOLE}[^{HOLE}]*{HOLE}|{HOLE}", "k", text_of(formula)[:LONGEST_FORMULA])
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(re.sub(r"\$+", _FIELD, text).strip(), mode="eval")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return derived(bars.facts)
    with run.at(formula):
        facts = facts_of(_value(run, tree.body, bars, 0))
    return facts if facts.reach else derived(bars.facts)


def _value(run: Run, node: ast.AST, bars: Data, depth: int) -> Value:
    if depth > DEEPEST_FORMULA:
        return Data(NOTHING)
    if isinstance(node, ast.Constant):
        return Const(node.value)
    if isinstance(node, ast.Name):
        name = node.id.removeprefix(_FIELD)
        return unknown() if name == node.id else Data(column(run, bars, name))
    children = node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node)
    parts = [_value(run, c, bars, depth + 1) for c in children if isinstance(c, ast.expr)]
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        return arithmetic.binary(run, "-", Const(0), parts[0])
    if isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
        return arithmetic.binary(run, _OPERATORS[type(node.op)], *parts)
    name = getattr(getattr(node, "func", None), "id", "")
    if name in ("Ref", "Delta") and len(parts) == 2 and (lag := number_of(parts[1])) is not None:
        moved = Data(timing.shift(run, facts_of(parts[0]), lag))
        return moved if name == "Ref" else arithmetic.binary(run, "-", parts[0], moved)
    return Data(derived(blend_all(map(facts_of, parts))))
