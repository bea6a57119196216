"""Deciding from earlier bars."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator

import libcst as cst

from pytest_backtest_audit.analysis.domains.linear import ONE, THIS_ROW, Linear, Role
from pytest_backtest_audit.analysis.domains.role import Kind
from pytest_backtest_audit.analysis.ledger import Act
from pytest_backtest_audit.analysis.operations.timing import lead
from pytest_backtest_audit.analysis.rules.lateness import Late, late_reads
from pytest_backtest_audit.analysis.values import Const, Data
from pytest_backtest_audit.repairs.case import Case, Proposal
from pytest_backtest_audit.repairs.editing import Splice
from pytest_backtest_audit.repairs.observed import shift_amount
from pytest_backtest_audit.repairs.shapes import PANDAS, POLARS, UFUNCS
from pytest_backtest_audit.sources.sites import (
    Site,
    argument,
    called,
    code,
    integer,
    next_call,
    offset,
    receiver,
)

_ARITHMETIC = (cst.BinaryOperation, cst.Comparison, cst.ComparisonTarget, cst.UnaryOperation)


def late_in(case: Case) -> list[Late]:
    ends = [(verdict.trade, verdict.trail[0].node) for verdict in case.verdicts]
    return [
        late
        for late in late_reads(case.ledger)
        if any(
            late.decision is trade and (not late.reach.trail or late.reach.trail[0].node is start)
            for trade, start in ends
        )
    ]


def bars_late(case: Case) -> Linear | None:
    """Data that is late within its own bar needs a whole one."""
    sizes = [late.by if late.by.sign else ONE for late in late_in(case)]
    most = max(sizes, key=lambda size: size.nominal, default=None)
    return most if most is None or most.terms else Linear(math.ceil(most.constant))


def in_words(count: str) -> str:
    return "one bar" if count == "1" else f"{count} bars" if count.isdigit() else f"`{count}` bars"


def set_lag(case: Case) -> Iterator[Proposal]:
    """A lag on the path that is set to nothing, or to less than nothing."""
    bars = bars_late(case)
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
    is_product = re.fullmatch(r"-[\w.*\[\]\"' ]+|-\([^()]*\)", code(amount))
    back = code(amount)[1:] if is_product else f"-({code(amount)})"
    others = [node for node in _series_in(case, _formula(site)) if node is not _chain(site).node]
    shifted = case.sight(receiver(call))
    if others and all(can_lag(case, node) for node in (receiver(call), *others)):
        moved = [splice for node in others for splice in lagged(case, node, back)]
        yield Proposal("compare with earlier bars, not later ones", case.drop_method(call) + moved)
    # Without its shift, a series that has a name may be compared with itself further on.
    elif not others and (
        called(receiver(call)) or (shifted and shifted.facts.kind is Kind.POSITION)
    ):
        yield Proposal("remove the shift into the future", case.drop_method(call))
        yield Proposal("shift the other way", case.put(amount, back))


def can_lag(case: Case, node: cst.CSTNode | None) -> bool:
    return case.library(node) == POLARS or case.is_pandas_series(node)


def lag_helper_result(case: Case) -> Iterator[Proposal]:
    """Lags one call of a helper that looks ahead, and so leaves the helper to its other callers."""
    calls = (call for sites in case.run.call_sites.values() for call in sites)
    for call in sorted(calls, key=lambda call: [sight.step for sight in case.sights(call)]):
        sight = case.sight(call)
        ahead = lead(sight.facts) if sight and not sight.facts.events else None
        if not (isinstance(call, cst.Call) and ahead and ahead.trail[0].node is case.start.node):
            continue
        bars = case.spelling(ahead.time - THIS_ROW, call, None)
        feeds_a_model = any(trade.act in (Act.TRAIN, Act.PREDICT) for trade in case.trades)
        if bars and case.is_pandas_series(call) and (not feeds_a_model or case.takes_gaps()):
            summary = (
                f"lag this call by {in_words(bars)}, as the helper itself cannot safely change"
            )
            yield Proposal(summary, lagged(case, call, bars))


def look_back(case: Case) -> Iterator[Proposal]:
    """A change that is measured over a negative number of bars."""
    call = case.call
    amount = (
        argument(call, 0, "periods", "n")
        if call and called(call) in ("diff", "pct_change")
        else None
    )
    if amount and (bars := integer(amount) or 0) < 0:
        yield Proposal("measure the change from earlier bars", case.put(amount, str(-bars)))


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
    is_data = any(sight.facts.reach for sight in case.sights(node))
    if is_ufunc or isinstance(node, (*_ARITHMETIC, cst.Arg)):
        for child in site.children:
            yield from _series_in(case, child)
    elif isinstance(node, cst.BaseExpression) and (is_data or case.library(node) == POLARS):
        yield node


def lagged(case: Case, node: cst.BaseExpression, bars: str, *, flat: bool = False) -> list[Splice]:
    """A `flat` position starts at zero. Tests start false, since a gap would make them objects."""
    amount, shape = shift_amount(node), case.shape(node)
    if amount and bars.isdigit() and (lag := integer(amount) or 0) > 0:
        return case.put(amount, str(lag + int(bars)))
    if not shape or shape.library == POLARS:
        return case.append(node, f".shift({bars})")
    fill = ", fill_value=False" if shape.boolean else ", fill_value=0" if flat else ""
    return case.append(node, f".shift({bars}{fill})")


def lag_coarse_bars(case: Case) -> Iterator[Proposal]:
    """Each coarse bar is used only once it has closed."""
    printed = (
        a.value
        for n in case.run.sights
        if isinstance(n, cst.Call) and called(n) == "print"
        for a in n.args
    )
    shown = (sight.facts for node in printed for sight in case.sights(node))
    if not case.takes_gaps() or any(
        f.bar and f.reach and not f.events and case.holds_origin(f) for f in shown
    ):
        return  # the bars also serve as they are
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
    node, bars = case.origin and case.origin.node, bars_late(case)
    if not (isinstance(node, cst.Subscript) and bars) or bars.terms:
        return
    match node.slice[0].slice:
        case cst.Slice(upper=upper) if upper and (found := offset(upper)):
            rows = case.sights(node)[0].facts.rows
            if not rows or (rows.stop - rows.first - bars - 1).sign != 1:
                return  # it lies wholly ahead, so nothing would be left of it
            end = _moved(found, -int(bars.constant))
            yield Proposal("end the window at the present bar", case.put(upper, end))
        case cst.Index(value=cst.Integer(evaluated_value=ahead) as index) if ahead:
            # Where the earlier bar is read too, the later one was no slip of the sign.
            if case.origin and f"{code(node.value)}[{-ahead}]" not in case.origin.statement.text:
                yield Proposal("count back from the present bar", case.put(index, str(-ahead)))


def _moved(position: tuple[str, int], by: int) -> str:
    name, size = position[0], position[1] + by
    return f"{name} {'+' if size > 0 else '-'} {abs(size)}" if size else name


def read_earlier_rows(case: Case) -> Iterator[Proposal]:
    """In a loop, moves the rows that a test reads back, and never to before the first row."""
    bars, origin = bars_late(case), case.origin
    if not (bars and origin) or bars.terms:
        return
    by, tests = int(bars.constant), _tests_of(origin)
    reads = {read.node for test in tests for read in _row_reads(case, test)}
    splices, latest = [], None
    for index in sorted(filter(None, map(_row_index, reads)), key=code):
        sight, found = case.sight(index), offset(index)
        if not (sight and sight.least and found) or (sight.least - by).sign not in (0, 1):
            return
        splices += case.put(index, _moved(found, -by))
    for read in reads:
        for reach in case.sights(read)[0].facts.reach:
            latest = max(latest or reach.time, reach.time, key=lambda time: time.nominal)
    if latest and not any(_stays_too_late(case, test, latest - by) for test in tests):
        yield Proposal(f"decide from {in_words(str(by))} earlier", splices)


def _tests_of(origin: Site) -> list[Site]:
    """The whole conditions that the origin is part of, if that is all that it is used for."""
    value = next((c for c in origin.children if c.name), None) or origin
    uses = [origin] if origin.within(cst.Comparison) else value.uses
    tests = [use.within(cst.Comparison) for use in uses]
    whole = (
        [test, *(each for each in test.outwards() if isinstance(each.node, cst.BooleanOperation))]
        for test in tests
        if test
    )
    return [around[-1] for around in whole] if all(tests) else []


def _stays_too_late(case: Case, test: Site, present: Linear) -> bool:
    """A window that is not moved, and ends at the new present, may hold the row set against it."""
    for site in test.walk():
        is_side = isinstance(site.around, cst.Comparison | cst.ComparisonTarget)
        sight = case.sight(site.node) if is_side else None
        reads = sight.facts.reach if sight and not any(_row_reads(case, site)) else ()
        if any((reach.time - present).sign in (0, 1) for reach in reads):
            return True
    return False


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
