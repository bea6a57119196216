"""Safeguards that are amounts, and can be dropped or set to zero: costs, gaps, and a named lag."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import cache

from pytest_backtest_audit.gate.safeguards.kinds import (
    COST,
    GAP,
    LAG,
    Constants,
    Safeguard,
    Term,
    Use,
)
from pytest_backtest_audit.gate.safeguards.syntax import (
    all_words,
    bindings,
    calls,
    name_of,
    names,
    terms,
    value_of,
    vocabulary,
    words,
)

_COSTS = vocabulary(
    "cost costs fee fees commission commissions setcommission comm slippage slip tc tcost ptc"
    " brokerage"
)
# A spread is also what a pairs trade holds, and a delay what a download waits for.
_OF_A_SPREAD = vocabulary("bps bp pips half bid ask")
_OF_A_DELAY = vocabulary("signal trade exec execution entry fill order bars")
# What is tallied, shown or bounded is not what is charged.
_NOT_CHARGED = vocabulary(
    "basis avg average total cum cumulative paid max min function fn label col"
)
_SPLITS = vocabulary("train training test split fold cv")
_GAPS = vocabulary("gap horizon buffer")
_NOT_ENGINES = vocabulary("dict print format assign DataFrame Series agg update")
_LARGEST_RATE = 0.01


@cache
def named(name: str) -> Safeguard | None:
    """The safeguard that a name speaks of."""
    said = words(name)
    if said & _NOT_CHARGED:
        return None
    if said & _COSTS or ("spread" in said and said & _OF_A_SPREAD):
        return COST
    if said & {"embargo", "purge"} or ("gap" in said and said & _SPLITS):
        return GAP
    if said == {"lag"} or (said & {"lag", "delay", "shift"} and said & _OF_A_DELAY):
        return LAG
    return None


def uses(statement: ast.stmt, constants: Constants) -> Iterator[Use]:
    is_split = bool(all_words(statement) & _SPLITS)

    def meant(name: str) -> Safeguard | None:
        return GAP if is_split and words(name) & _GAPS else named(name)

    def is_some(amount: ast.expr) -> bool:
        return value_of(amount, constants) not in (0, None, "0")

    for name, amount in bindings(statement):
        if safeguard := meant(name):
            yield Use(safeguard, f"{name} =", is_some(amount))
    for call in calls(statement):
        callee = name_of(call)
        for each in () if callee in _NOT_ENGINES else call.keywords:
            if (safeguard := meant(each.arg or "")) and is_some(each.value):
                yield Use(safeguard, Term(callee, each.arg or ""))
        # As in `broker.set_slippage(0.001)`.
        given = [*call.args, *(each.value for each in call.keywords)]
        if (safeguard := named(callee)) and any(map(is_some, given)):
            yield Use(safeguard, Term())
    for sign, term in _adjustments(statement):
        if is_some(term):
            said = {meant(name) for name in names(term)} - {None, LAG}
            if not said and sign < 0 and _is_a_charge(term, constants):
                said = {COST}
            yield from (Use(safeguard, Term()) for safeguard in said if safeguard)
    if is_split:
        yield from (Use(GAP, Term()) for term in _rows_left_out(statement) if is_some(term))


def _adjustments(statement: ast.stmt) -> Iterator[tuple[int, ast.expr]]:
    """Whatever is added to or taken from something else, other than for a log or a message."""
    records = (each for each in ast.walk(statement) if isinstance(each, ast.Dict | ast.JoinedStr))
    shown = {node for record in records for node in ast.walk(record)}
    for node in (each for each in ast.walk(statement) if each not in shown):
        match node:
            case ast.BinOp(op=ast.Add() | ast.Sub()):
                amount = node.right
            case ast.AugAssign(op=ast.Add() | ast.Sub()) if not _is_tally(node.target):
                amount = node.value
            case ast.Call(func=ast.Attribute(attr="sub" | "subtract"), args=[amount, *_]):
                yield -1, amount
                continue
            case _:
                continue
        yield -1 if isinstance(node.op, ast.Sub) else 1, amount


def _is_tally(target: ast.expr) -> bool:
    said = words(name_of(target))
    return bool(said & _COSTS and said & _NOT_CHARGED)


def _is_a_charge(term: ast.expr, constants: Constants) -> bool:
    """As in `turnover * 0.001`, or `position.diff().abs() * rate`."""
    if not (isinstance(term, ast.BinOp) and isinstance(term.op, ast.Mult | ast.Div)):
        return False
    values = (value_of(each, constants) for each in ast.walk(term) if isinstance(each, ast.expr))
    is_small = any(isinstance(each, float) and 0 < each <= _LARGEST_RATE for each in values)
    said = all_words(term)
    trades = said & {"turnover", "trades", "traded", "notional", "turn"}
    return bool(trades) or {"diff", "abs"} <= said or (is_small and bool(said & {"diff", "abs"}))


def _rows_left_out(statement: ast.stmt) -> Iterator[ast.expr]:
    """The 5 in `rows[: split - 5]`, `rows[split + 5 :]` and `train[:-5]`."""
    for span in ast.walk(statement):
        if isinstance(span, ast.Slice):
            if span.upper:
                yield from (term for sign, term in terms(span.upper) if sign < 0)
            if span.lower:
                yield from (term for sign, term in terms(span.lower)[1:] if sign > 0)
