"""Deciding from earlier bars."""

from __future__ import annotations

import math
from collections.abc import Iterator

import libcst as cst

from pytest_backtest_audit.analysis.domains.linear import ONE, Linear, Role
from pytest_backtest_audit.analysis.domains.role import Kind
from pytest_backtest_audit.analysis.ledger import Act
from pytest_backtest_audit.analysis.rules.lateness import Late, late_reads
from pytest_backtest_audit.analysis.values import Const, Data
from pytest_backtest_audit.repairs.case import Case, Proposal, Splice, is_unordered, shift_amount
from pytest_backtest_audit.repairs.shapes import NUMPY, PANDAS, POLARS, UFUNCS
from pytest_backtest_audit.sources.sites import (
    Site,
    called,
    code,
    next_call,
    offset,
    operand,
    receiver,
)

_ARITHMETIC = (cst.BinaryOperation, cst.Comparison, cst.ComparisonTarget, cst.UnaryOperation)


def _late(case: Case) -> list[Late]:
    ends = [(verdict.trade, verdict.trail[0].node) for verdict in case.verdicts]
    return [
        late
        for late in late_reads(case.ledger)
        if any(
            late.decision is trade and (not late.reach.trail or late.reach.trail[0].node is start)
            for trade, start in ends
        )
    ]


def _bars_late(case: Case) -> Linear | None:
    """Data that is late within its own bar needs a whole one."""
    sizes = [late.by if late.by.sign else ONE for late in _late(case)]
    most = max(sizes, key=lambda size: size.nominal, default=None)
    return most if most is None or most.terms else Linear(math.ceil(most.constant))


def _bars(count: str) -> str:
    return "one bar" if count == "1" else f"{count} bars" if count.isdigit() else f"`{count}` bars"


def set_lag(case: Case) -> Iterator[Proposal]:
    """A lag on the path that is set to nothing, or to less than nothing."""
    bars = _bars_late(case)
    sites = (case.site(step) for step in case.verdicts[0].trail)
    statements = dict.fromkeys(site.statement for site in sites if site)
    for site in (site for statement in statements for site in statement.walk()):
        amount = shift_amount(site.node)
        lag = case.constant(amount)
        if amount and bars and not bars.terms and type(lag) is int and lag <= 0:
            # A lag of zero could leave a price to be compared with itself.
            wanted = max(lag + int(bars.constant), 1)
            for splices in () if code(amount).startswith("-") else case.set_value(amount, wanted):
                yield Proposal(f"set the lag to {wanted}", splices)


def undo_lead(case: Case) -> Iterator[Proposal]:
    """Moves the whole formula around a negative shift back, so that it measures the same thing."""
    call, site = case.call, case.origin
    amount = shift_amount(call)
    if not (call and site and amount and code(amount).startswith("-")):
        return
    lead = f"{code(amount)[1:]}" if "+" not in code(amount) and code(amount).count("-") == 1 else ""
    lead = lead or f"-({code(amount)})"
    others = [node for node in _series_in(case, _formula(site)) if node is not _chain(site).node]
    if not others:
        yield Proposal("remove the shift into the future", case.drop_method(call))
        yield Proposal("shift the other way", case.put(amount, lead))
    elif all(map(case.is_pandas_series, (receiver(call), *others))):
        lagged = [splice for node in others for splice in _lagged(case, node, lead)]
        yield Proposal("compare with earlier bars, not later ones", case.drop_method(call) + lagged)


def _chain(site: Site) -> Site:
    while outer := next_call(site):
        site = outer
    return site


def _formula(site: Site) -> Site:
    """The whole piece of arithmetic that holds a value."""
    formula = _chain(site)
    for outer in list(formula.outwards())[1:]:
        if isinstance(outer.node, _ARITHMETIC) or called(outer.node) in UFUNCS:
            formula = outer
        elif not isinstance(outer.node, cst.Arg):
            break
    return formula


def _series_in(case: Case, site: Site) -> Iterator[cst.BaseExpression]:
    node = site.node
    is_ufunc = isinstance(node, cst.Call) and called(node) in UFUNCS and case.path(node)
    if is_ufunc or isinstance(node, (*_ARITHMETIC, cst.Arg)):
        for child in site.children:
            yield from _series_in(case, child)
    elif isinstance(node, cst.BaseExpression) and any(s.facts.reach for s in case.sights(node)):
        yield node


def _lagged(case: Case, node: cst.BaseExpression, bars: str, *, flat: bool = False) -> list[Splice]:
    """A `flat` position starts at zero. Tests start false, since a gap would make them objects."""
    shape = case.shape(node)
    fill = ", fill_value=False" if shape and shape.boolean else ", fill_value=0" if flat else ""
    return case.append(node, f".shift({bars}{fill})")


def lag_position(case: Case) -> Iterator[Proposal]:
    """Lags what decides, where it is traded. No other use of it changes."""
    bars, lates = _bars_late(case), _late(case)
    trade = lates[0].decision if lates else None
    site = trade and trade.act in (Act.EARN, Act.ORDER) and case.site(trade.step)
    if not (bars and trade and site) or is_unordered(trade.facts):
        return
    for node in _operands(site):
        sights = case.sights(node)
        decides = any(
            reach is late.reach
            or (reach.time == late.reach.time and reach.trail == late.reach.trail)
            for sight in sights
            for reach in sight.facts.reach
            for late in lates
        )
        is_return = any(s.facts.kind is not Kind.POSITION and s.facts.earns for s in sights)
        is_price = any(sight.facts.raw for sight in sights)
        library, count = case.library(node), case.spelling(bars, node, case.origin)
        if not count or (library != POLARS and (not decides or is_return or is_price)):
            continue
        summary = f"lag the signal by {_bars(count)}"
        if library == POLARS:
            yield Proposal(summary, case.append(node, f".shift({count})"))
        elif library == PANDAS and case.is_one_series(node):
            yield Proposal(summary, _lagged(case, node, count, flat=True))
        elif library == NUMPY and case.is_one_series(node) and (numpy := _name_of_numpy(site)):
            name, rows = operand(node), operand(cst.parse_expression(count))
            parts = f"{numpy}.zeros_like({name}[:{rows}]), {name}[:-{rows}]"
            yield Proposal(summary, case.put(node, f"{numpy}.concatenate([{parts}])"))


def _operands(site: Site) -> list[cst.BaseExpression]:
    match site.node:
        case cst.BinaryOperation(left=left, right=right):
            return [left, right]
        case cst.Call(args=args) as call:
            return [
                *filter(None, [receiver(call)]),
                *(each.value for each in args if not each.star),
            ]
    return []


def _name_of_numpy(site: Site) -> str | None:
    for each in site.module.names.get("numpy", ()):
        alias = each.parent
        if (
            alias
            and isinstance(alias.node, cst.ImportAlias)
            and isinstance(alias.around, cst.Import)
        ):
            return alias.node.evaluated_alias or "numpy"
    return None


def lag_coarse_bars(case: Case) -> Iterator[Proposal]:
    """Each coarse bar is used only once it has closed."""
    for site in case.origin.statement.walk() if case.origin else ():
        whole = next_call(site) if called(site.node) == "resample" else None
        if (
            whole
            and isinstance(whole.node, cst.Call)
            and case.library(receiver(site.node)) == PANDAS
        ) and case.is_one_series(receiver(site.node)):
            summary = "use each coarse bar only once it has closed"
            yield Proposal(summary, case.append(whole.node, ".shift(1)"))


def end_at_present(case: Case) -> Iterator[Proposal]:
    """A window that runs past the present, or an offset that counts the wrong way."""
    node, bars = case.origin and case.origin.node, _bars_late(case)
    if not (isinstance(node, cst.Subscript) and bars) or bars.terms:
        return
    match node.slice[0].slice:
        case cst.Slice(upper=upper) if upper and (found := offset(upper)):
            end = _moved(found, -int(bars.constant))
            yield Proposal("end the window at the present bar", case.put(upper, end))
        case cst.Index(value=cst.Integer(evaluated_value=ahead) as index) if ahead:
            yield Proposal("count back from the present bar", case.put(index, str(-ahead)))


def _moved(position: tuple[str, int], by: int) -> str:
    name, size = position[0], position[1] + by
    return f"{name} {'+' if size > 0 else '-'} {abs(size)}" if size else name


def read_earlier_rows(case: Case) -> Iterator[Proposal]:
    """In a loop, moves the rows that a test reads back, and never to before the first row."""
    bars, origin = _bars_late(case), case.origin
    if not (bars and origin) or bars.terms:
        return
    tests = _tests_of(origin)
    reads = {read.node: read for test in tests for read in _row_reads(case, test)}
    rows = [(index, case.sight(index)) for index in map(_row_index, reads) if index]
    latest = max((s.least.constant for _, s in rows if s and s.least), default=0)
    by, splices = int(bars.constant), []
    reads_ahead = any(late.reach.cause for late in _late(case))
    for index, sight in rows:
        least, found = sight and sight.least, offset(index)
        if least and (reads_ahead or least.constant == latest):
            if not found or (least - by).sign not in (0, 1):
                return
            splices += case.put(index, _moved(found, -by))
    yield Proposal(f"decide from {_bars(str(by))} earlier", splices)


def _tests_of(origin: Site) -> list[Site]:
    """The comparisons that the origin is part of, if that is all that it is used for."""
    value = next((c for c in origin.children if c.name), None) or origin
    if test := origin.within(cst.Comparison):
        return [test]
    uses = [use.within(cst.Comparison) for use in value.uses]
    return [use for use in uses if use] if all(uses) else []


def _row_reads(case: Case, test: Site) -> Iterator[Site]:
    """The single rows that a test reads, in itself or through a variable."""
    for site in test.walk():
        sources = [site]
        if isinstance(site.node, cst.Name) and case.sight(site.node):
            targets = site.scope.names[site.node.value]
            assigned = [t.statement for t in targets if isinstance(t.around, cst.AssignTarget)]
            sources = [child for each in assigned for child in each.children if child.name]
            sources = [s for s in sources if all(use.within(cst.Comparison) for use in s.uses)]
        for source in sources:
            sight, row = case.sight(source.node), case.number(_row_index(source.node))
            is_datum = (
                sight and isinstance(sight.value, Data) and not isinstance(sight.value, Const)
            )
            if is_datum and row and row.has(Role.CLOCK):
                yield source


def _row_index(node: cst.CSTNode) -> cst.BaseExpression | None:
    """The position in `x[i]` or `x.iloc[i]`. A label cannot be counted back."""
    if not isinstance(node, cst.Subscript) or code(node.value).endswith((".loc", ".at")):
        return None
    first = node.slice[0].slice
    return first.value if isinstance(first, cst.Index) else None
