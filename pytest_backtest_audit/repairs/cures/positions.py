"""Lagging a position. Its costs and its reports must move with it, so the place matters."""

from __future__ import annotations

import re
from collections.abc import Iterator

import libcst as cst

from pytest_backtest_audit.analysis.domains.role import Kind
from pytest_backtest_audit.analysis.ledger import Act
from pytest_backtest_audit.analysis.operations.timing import lead
from pytest_backtest_audit.repairs.case import Case, Proposal
from pytest_backtest_audit.repairs.cures.expanding import instrument_key
from pytest_backtest_audit.repairs.cures.lags import bars_late, can_lag, in_words, lagged, late_in
from pytest_backtest_audit.repairs.editing import Splice
from pytest_backtest_audit.repairs.observed import is_unordered
from pytest_backtest_audit.repairs.shapes import NUMPY, PANDAS
from pytest_backtest_audit.sources.sites import (
    Site,
    called,
    code,
    column_of,
    next_call,
    operand,
    receiver,
)

_STEPS = {"shift", "diff", "pct_change", "rolling"}


def lag_position(case: Case) -> Iterator[Proposal]:
    bars, lates = bars_late(case), late_in(case)
    trade = lates[0].decision if lates else None
    site = trade and trade.act in (Act.EARN, Act.ORDER) and case.site(trade.step)
    if not (bars and trade and site) or trade.facts.backwards:
        return
    origin = case.ledger.origins.get(case.start.node)
    if origin and origin.label and str(bars) != "1":
        return  # a forecast that is delayed by its whole horizon forecasts nothing
    for node in _operands(site):
        count = case.spelling(bars, node, case.origin)
        if count and _decides(case, node):
            position = _Position(case, node, count, stacked=is_unordered(trade.facts))
            yield Proposal(f"lag the signal by {in_words(count)}", position.lagged())


def _operands(site: Site) -> list[cst.BaseExpression]:
    match site.node:
        case cst.BinaryOperation(left=left, right=right):
            nodes = [left, right]
        case cst.Call(args=args) as call:
            nodes = [*filter(None, [receiver(call)]), *(a.value for a in args if not a.star)]
        case _:
            nodes = []
    return [n.expression if isinstance(n, cst.UnaryOperation) else n for n in nodes]


def _decides(case: Case, node: cst.BaseExpression) -> bool:
    """A polars expression shows nothing until it is evaluated, so the second audit must tell."""
    facts = [sight.facts for sight in case.sights(node)]
    reads = {(reach.time, reach.trail) for each in facts for reach in each.reach}
    is_paid = any(each.raw or (each.earns and each.kind is not Kind.POSITION) for each in facts)
    is_late = any((late.reach.time, late.reach.trail) in reads for late in late_in(case))
    return (is_late and not is_paid) or (not reads and can_lag(case, node))


class _Position:
    def __init__(self, case: Case, node: cst.BaseExpression, bars: str, *, stacked: bool) -> None:
        self._case, self._node, self._bars, self._stacked = case, node, bars, stacked
        self._site = case.site_of(node)

    def lagged(self) -> list[Splice]:
        """Where it is last set, if anything else reads it. Otherwise where it is traded."""
        node, mentions = self._node, self._mentions()
        here = mentions.index(self._site) if self._site in mentions else 0
        stores = [place for place, site in enumerate(mentions) if _is_written(site)]
        writes = [mentions[place] for place in stores if place < here]
        first = mentions.index(writes[-1]) + 1 if writes else 0
        end = next(
            (place for place in stores if place > here and _starts_anew(mentions[place])), None
        )
        reads = [site for site in mentions[first:end] if site is not self._site]
        if not reads:
            return self._in_place(node)
        staying = [site for site in reads if self._is_timed_rightly(site)]
        # Where a mask's type is not known, a lag could make objects of it, which mask nothing.
        shape = self._case.shape(node)
        may_break = not (shape and shape.boolean) and any(map(_is_a_mask, reads))
        if writes and not (staying or may_break) and (splices := self._where_set(writes)):
            return splices
        # A day's costs may fall on the day before, but nothing else may part from the position.
        is_harmless = all(site in staying or _is_turnover(site) for site in reads)
        return self._in_place(node) if self._bars == "1" and is_harmless else []

    def _mentions(self) -> list[Site]:
        """Of a variable in its scope, or of a column anywhere in the module."""
        node = self._node
        if isinstance(node, cst.Name):
            names = self._site.scope.names[node.value]
            return [site for site in names if site.is_variable and site.scope is self._site.scope]
        column = column_of(node)
        sites = self._site.module.walk() if column else ()
        return [site for site in sites if column_of(site.node) == column]

    def _is_timed_rightly(self, read: Site) -> bool:
        """Whether this use lags it already, sets it against a later bar, or takes its last row."""
        case, around = self._case, [site.node for site in read.statement.walk()]
        faulty = [verdict.trade for verdict in case.verdicts_of_rule]
        trades = [trade for trade in case.ledger.trades if trade.step.node in around]
        ahead = (lead(sight.facts) for node in around for sight in case.sights(node))
        return (
            _method_on(read) == "shift"
            or bool(
                re.search(rf"{re.escape(read.text)}(\.\w+)?(\[-1\]|\.tail)", read.statement.text)
            )
            or any(reach and reach.trail[0].node is not case.start.node for reach in ahead)
            or any(trade not in faulty for trade in trades)
        )

    def _where_set(self, writes: list[Site]) -> list[Splice]:
        case, node, statement = self._case, self._node, writes[-1].statement
        blocks = {site.parent for site in self._site.outwards()}
        line = next(site for site in statement.outwards() if site.parent in blocks)
        in_a_loop = line.parent and line.parent.within(cst.For, cst.While)
        if statement.scope is not self._site.scope or (in_a_loop and len(writes) > 1):
            return []
        value = statement.node.value if isinstance(statement.node, cst.Assign) else None
        is_whole = isinstance(writes[-1].around, cst.AssignTarget)
        is_direct = value and is_whole and line is statement.parent and not self._stacked
        if value and is_direct and case.is_pandas_series(value):
            factor, divides = self._late_factor(value)
            return lagged(case, factor, self._bars, flat=not divides)
        is_later = case.span(self._site.node).line > case.span(line.node).end_line
        is_later |= case.span(self._site.node).cell != case.span(line.node).cell
        text = self._text() if is_later and code(node) in map(_written_text, writes) else ""
        return case.add_line_after(line, f"{code(node)} = {text}") if text else []

    def _late_factor(self, value: cst.BaseExpression) -> tuple[cst.BaseExpression, bool]:
        """The one part of a product that is late, and whether the rest is divided by it."""
        match value:
            case cst.BinaryOperation(left, cst.Multiply() | cst.Divide() as operator, right):
                sides = [side for side in (left, right) if self._case.is_pandas_series(side)]
                late = [side for side in sides if _reads_as_late(self._case, side)]
                if len(sides) == 2 and len(late) == 1:
                    factor, divides = self._late_factor(late[0])
                    return factor, divides or (late[0] is right and type(operator) is cst.Divide)
        return value, False

    def _in_place(self, node: cst.BaseExpression) -> list[Splice]:
        if not self._stacked and can_lag(self._case, node):
            return lagged(self._case, node, self._bars, flat=True)
        return self._case.put(node, text) if (text := self._text()) else []

    def _text(self) -> str:
        case, node, shape = self._case, self._node, self._case.shape(self._node)
        if shape is None or not (self._stacked or case.is_one_series(node)):
            return ""
        shift = f".shift({self._bars}, fill_value={False if shape.boolean else 0})"
        if shape.library == PANDAS and self._stacked:
            return (groups := self._by_instrument()) and groups + shift
        if shape.library == PANDAS:
            return operand(node) + shift
        numpy = _name_of_numpy(self._site) if shape.library == NUMPY and not self._stacked else ""
        name, rows = operand(node), operand(cst.parse_expression(self._bars))
        parts = f"{numpy}.zeros_like({name}[:{rows}]), {name}[:-{rows}]"
        return numpy and f"{numpy}.concatenate([{parts}])"

    def _by_instrument(self) -> str:
        """In a stacked panel, as the program already steps through each instrument's rows."""
        case, column = self._case, self._node
        if not isinstance(column, cst.Subscript | cst.Attribute):
            return ""
        table = code(column.value)
        for site in self._site.scope.walk():
            owner = receiver(site.node)
            key = instrument_key(case, site.node) if owner and code(owner) == table else None
            if key and site.statement.names.keys() & _STEPS and case.can_move(key, column):
                return f"{table}.groupby({code(key)}){code(column).removeprefix(table)}"
        return ""


def _is_written(site: Site) -> bool:
    """Whole, or through a subscript of it."""
    for each in site.outwards():
        around = each.around
        if isinstance(around, cst.AssignTarget | cst.AugAssign) and around.target is each.node:
            return True
        if isinstance(around, cst.Element | cst.Tuple):
            continue
        if not (isinstance(around, cst.Subscript | cst.Attribute) and around.value is each.node):
            is_call = isinstance(around, cst.Call) and around.func is each.node
            return is_call and "inplace" in each.statement.names
    return False


def _starts_anew(write: Site) -> bool:
    """A whole new value, which owes nothing to the last, as in a script's second strategy."""
    others = (site for site in write.statement.walk() if site is not write)
    return bool(_written_text(write)) and all(site.text != write.text for site in others)


def _written_text(site: Site) -> str:
    return site.text if isinstance(site.around, cst.AssignTarget) else ""


def _reads_as_late(case: Case, node: cst.BaseExpression) -> bool:
    reads = (reach for sight in case.sights(node) for reach in sight.facts.reach)
    too_late = [(late.reach.time, late.reach.phase) for late in late_in(case)]
    return any((reach.time, reach.phase) in too_late for reach in reads)


def _is_a_mask(read: Site) -> bool:
    operator = getattr(read.around, "operator", None)
    is_logic = isinstance(operator, cst.BitInvert | cst.BitAnd | cst.BitOr)
    return is_logic or isinstance(read.around, cst.Index)


def _is_turnover(read: Site) -> bool:
    return "diff" in (_method_on(read), called(read.parent.around if read.parent else None))


def _method_on(site: Site) -> str:
    return called(outer.node) if (outer := next_call(site)) else ""


def _name_of_numpy(site: Site) -> str:
    for each in site.module.names.get("numpy", ()):
        alias, statement = each.around, each.statement.node
        if isinstance(alias, cst.ImportAlias) and isinstance(statement, cst.Import):
            return alias.evaluated_alias or "numpy"
    return ""
