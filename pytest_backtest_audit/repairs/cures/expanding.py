"""Statistics that grow with the sample."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst

from pytest_backtest_audit.analysis.domains.role import Kind
from pytest_backtest_audit.analysis.domains.rows import Grouping
from pytest_backtest_audit.analysis.operations import vocabulary
from pytest_backtest_audit.repairs.case import Case, Proposal
from pytest_backtest_audit.repairs.editing import Splice
from pytest_backtest_audit.repairs.gaps import Gaps
from pytest_backtest_audit.repairs.observed import is_unordered
from pytest_backtest_audit.repairs.shapes import ONE_COLUMN, PANDAS, POLARS, UFUNCS, Shape
from pytest_backtest_audit.sources.sites import Site, argument, called, code, operand, receiver

_SUMMARY = "make the statistic expanding"
_SO_FAR = "make the statistic a running one"
# Each with the options that its expanding form takes too.
_STATISTICS = {
    **dict.fromkeys(("mean", "median", "min", "max", "sum", "skew", "kurt"), ()),
    **dict.fromkeys(("std", "var"), ("ddof",)),
    "quantile": ("q", "interpolation"),
    "rank": ("pct", "ascending"),
}
_DEFINED_AT_ONCE = ("mean", "median", "sum", "quantile", "rank")  # and never a zero to divide by
_CUMULATIVE = ("sum", "min", "max")  # in pandas; `_RUNNING` is for polars
_RUNNING = {"sum": "cum_sum", "min": "cum_min", "max": "cum_max", "count": "cum_count"}
_TAKE_A_SERIES = {"clip", "fillna", "where", "mask", "gt", "ge", "lt", "le"}
_TAKE_A_SERIES |= {"add", "sub", "mul", "div"}


def expanding_statistic(case: Case) -> Iterator[Proposal]:
    """A number becomes a series, so each use of it must be one that a series can serve."""
    call, site = case.call, case.origin
    found = call and site and (_of_numpy(case, call) if case.path(call) else _of_pandas(case, call))
    if not (call and site and found):
        return
    data, splices = found
    name, shape = called(call).removeprefix("nan"), case.shape(data)
    if not (shape and case.is_pandas_series(data)) or shape.window:
        return
    if _can_start(case, name) and (name == "rank" or _Uses(case, shape).suit(site)):
        yield Proposal(_SUMMARY, splices)


def _can_start(case: Case, name: str) -> bool:
    """A mean is missing only where its data is, which matters only if it is to fill those rows."""
    return (name in _DEFINED_AT_ONCE and Gaps.FILLER not in case.gaps()) or case.takes_gaps()


def _of_pandas(case: Case, call: cst.Call) -> tuple[cst.BaseExpression, list[Splice]] | None:
    data, options = receiver(call), _STATISTICS.get(called(call))
    if data is None or options is None:
        return None
    given = [each.keyword.value if each.keyword else "q" for each in call.args]
    level = argument(call, 0, "q")
    if called(call) == "rank" and case.option(call, "pct") is not True:
        return None  # a place among ever more rows has no fixed scale
    if not set(given) <= set(options) or (called(call) == "quantile" and not case.number(level)):
        return None
    return data, case.append(data, ".expanding()")


def _of_numpy(case: Case, call: cst.Call) -> tuple[cst.BaseExpression, list[Splice]] | None:
    name, data, level = called(call).removeprefix("nan"), argument(call, 0), argument(call, 1, "q")
    shape = case.shape(data)
    if not (data and shape and shape.columns is ONE_COLUMN and case.path(call).startswith("numpy")):
        return None
    if len(call.args) == 2 and level and case.number(level) and name in ("quantile", "percentile"):
        share = code(level) if name == "quantile" else f"{operand(level)} / 100"
        method = f"quantile({share})"
    elif len(call.args) == 1 and name in _STATISTICS:
        method = f"{name}(ddof=0)" if name in ("std", "var") else f"{name}()"
    else:
        return None
    return data, case.put(call, f"{operand(data)}.expanding().{method}")


class _Uses:
    """Follows a number to where it meets rows, which must be those that it was computed from."""

    def __init__(self, case: Case, shape: Shape) -> None:
        self._case, self._shape = case, shape
        self._followed: set[cst.CSTNode] = set()

    def suit(self, site: Site) -> bool:
        around = site.parent
        if around is None:
            return False
        match around.node:
            case cst.UnaryOperation(operator=cst.Minus()):
                return self.suit(around)
            case cst.BinaryOperation(left=left, right=right, operator=operator):
                is_product = isinstance(operator, cst.MatrixMultiply)
                return not is_product and self._meets([left, right], around)
            case cst.Comparison() | cst.ComparisonTarget():
                test = site.within(cst.Comparison) if site.node is not around.node else None
                node = test and around.within(cst.Comparison)
                if not (node and isinstance(node.node, cst.Comparison)):
                    return False
                left, (target, *more) = node.node.left, node.node.comparisons
                return not more and self._meets([left, target.comparator], node)
            case cst.Arg() if around.parent and isinstance(call := around.around, cst.Call):
                if self._case.path(call).startswith("numpy") and called(call) in (*UFUNCS, "where"):
                    return self._meets([each.value for each in call.args], around.parent)
                return called(call) in _TAKE_A_SERIES and self._is_own(receiver(call))
            case cst.Assign(targets=[cst.AssignTarget(target=target)]):
                return self._stored(target, around)
            case cst.Element() if around.parent and isinstance(around.around, cst.Tuple):
                return self._unpacked(around.around.elements.index(around.node), around.parent)
        return False

    def _is_own(self, node: cst.CSTNode | None) -> bool:
        return self._shape.matches(self._case.shape(node))

    def _meets(self, operands: list[cst.BaseExpression], result: Site) -> bool:
        sights = [(node, self._case.sight(node)) for node in operands]
        if not all(sight for _, sight in sights):
            return False
        series = [node for node, sight in sights if sight and sight.facts.rows is not None]
        if any(s and s.facts.rows is None and s.facts.reach for _, s in sights):
            return False  # one row of a loop
        return all(map(self._is_own, series)) if series else self.suit(result)

    def _unpacked(self, place: int, values: Site) -> bool:
        match values.around:
            case cst.Assign(targets=[cst.AssignTarget(target=cst.Tuple(elements=targets))]):
                in_step = len(targets) == len(values.children) and values.parent
                return bool(in_step and self._stored(targets[place].value, in_step))
        return False

    def _stored(self, target: cst.BaseExpression, statement: Site) -> bool:
        if isinstance(target, cst.Subscript):
            table = self._case.shape(target.value)
            one_column = self._shape.columns is ONE_COLUMN and len(target.slice) == 1
            return bool(table and one_column and table.index is self._shape.index)
        if not isinstance(target, cst.Name):
            return False
        if target in self._followed:
            return True
        self._followed.add(target)
        reads = [each for each in statement.scope.names[target.value] if _is_read(each)]
        return bool(reads) and all(self.suit(each) for each in reads if each.node is not target)


def _is_read(site: Site) -> bool:
    return site.is_variable and not isinstance(site.around, cst.AssignTarget)


def within_groups(case: Case) -> Iterator[Proposal]:
    """A statistic of each group becomes one of the group's rows so far."""
    call, site = case.call, case.origin
    if not (call and site):
        return
    if called(call) == "transform":
        yield from _transformed(case, call)
    elif called(call) == "rank" and _is_by_instrument(case, call):
        if _of_pandas(case, call) and case.library(receiver(call)) == PANDAS:
            ranked = case.rename(call, "transform(lambda rows: rows.expanding().rank")
            yield Proposal(_SUMMARY, ranked + case.wrap(call, "", ")"))
    elif case.library(call) == POLARS or called(call) == "over":
        formula = next((each for each in site.outwards() if called(each.node) == "over"), None)
        calls = [each.node for each in formula.walk()] if formula else []
        sums = [each for each in calls if isinstance(each, cst.Call) and called(each) in _RUNNING]
        splices = [s for each in sums for s in case.rename(each, _RUNNING[called(each)])]
        if not any(each.args for each in sums):
            yield Proposal(_SO_FAR, splices)


def _transformed(case: Case, call: cst.Call) -> Iterator[Proposal]:
    given, groups = argument(call, 0, "func"), case.sight(receiver(call))
    name = case.constant(given)
    if not (given and groups and name in _STATISTICS and len(call.args) == 1):
        return
    if name in ("quantile", "rank") or case.library(receiver(call)) != PANDAS:
        return
    if groups.facts.backwards or (is_unordered(groups.facts) and not _is_by_instrument(case, call)):
        return  # a group holds several instruments, in an order that we do not know
    if _can_start(case, name):
        if groups.facts.grouping is Grouping.PERIOD and name in _CUMULATIVE:
            yield Proposal(_SO_FAR, list(_all_running(case, case.site_of(call).statement)))
        running = f"lambda rows: rows.expanding().{name}()"
        yield Proposal(_SUMMARY, case.put(given, running))
        if groups.facts.grouping is not Grouping.PERIOD:
            yield Proposal(_SUMMARY, case.put(given, f"{running}.shift(1)"))


def _all_running(case: Case, statement: Site) -> Iterator[Splice]:
    """Both sums of a ratio must run, or it means nothing."""
    for site in statement.walk():
        if isinstance(call := site.node, cst.Call) and called(call) == "transform":
            name, groups = case.constant(argument(call, 0, "func")), case.sight(receiver(call))
            if name in _CUMULATIVE and groups and groups.facts.grouping is Grouping.PERIOD:
                yield from case.rename(call, f"cum{name}") + case.between(call.func, call, "()")


def _is_by_instrument(case: Case, call: cst.Call) -> bool:
    return any(instrument_key(case, site.node) for site in case.site_of(call).walk())


def instrument_key(case: Case, node: cst.CSTNode) -> cst.BaseExpression | None:
    """The key of a `groupby` that makes one group of each instrument."""
    key = (
        argument(node, 0, "by")
        if isinstance(node, cst.Call) and called(node) == "groupby"
        else None
    )
    sight, column = case.sight(key), case.constant(key)
    is_named = isinstance(column, str) and vocabulary.is_instrument(column)
    return key if is_named or (sight and sight.facts.kind is Kind.NAME) else None
