"""Putting back the dates and instruments that hindsight took out."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst

from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.domains.role import Trait
from pytest_backtest_audit.analysis.values import Const, facts_of
from pytest_backtest_audit.repairs.case import Case, Proposal, Splice
from pytest_backtest_audit.repairs.shapes import PANDAS
from pytest_backtest_audit.sources.sites import Site, argument, called, code, receiver

_DATED = (Taint.EXCLUDED_DATES, Taint.DATED_SETTING)


def _cited(case: Case) -> list[Site]:
    sites = (case.site(step) for step in case.verdicts[0].trail[:-1])
    return list(dict.fromkeys(site.statement for site in sites if site))


def drop_filter(case: Case) -> Iterator[Proposal]:
    """A step that does nothing but cut typed dates out."""
    for statement in _cited(case):
        for site in statement.walk():
            whole = _filtered(case, site.node)
            if whole is None or not _gains_dates(case, site.node, whole):
                continue
            assigned = site.around.targets if isinstance(site.around, cst.Assign) else ()
            is_idle = [code(each.target) for each in assigned] == [code(whole)]
            splices = case.delete(statement) if is_idle else case.put(site.node, code(whole))
            yield Proposal("keep every period", splices)


def _filtered(case: Case, node: cst.CSTNode) -> cst.BaseExpression | None:
    if called(node) == "drop" and isinstance(node, cst.Call) and len(node.args) == 1:
        return receiver(node)
    if not isinstance(node, cst.Subscript) or len(node.slice) > 1:
        return None
    key = getattr(node.slice[0].slice, "value", None)
    mask = case.sight(key)
    if not mask or mask.facts.reach or mask.facts.selects or mask.facts.rows is None:
        return None  # it also reads the market, or marks the period of a test
    is_loc = isinstance(node.value, cst.Attribute) and node.value.attr.value == "loc"
    return node.value.value if is_loc and isinstance(node.value, cst.Attribute) else node.value


def _gains_dates(case: Case, result: cst.CSTNode, whole: cst.CSTNode) -> bool:
    after, before = case.sight(result), case.sight(whole)
    return bool(after and before and facts_of(after.value).marked(*_DATED))


def drop_override(case: Case) -> Iterator[Proposal]:
    """Statements that set a typed span of dates to a constant, all of those for one series."""
    overrides = [site for site in _cited(case) if _overridden(case, site)]
    for first in overrides[:1]:
        series = _overridden(case, first)
        others = (site for site in first.scope.walk() if _overridden(case, site) == series)
        splices = [splice for site in others for splice in case.delete(site)]
        yield Proposal("use one setting for every period", splices)


def _overridden(case: Case, statement: Site) -> str:
    match statement.node:
        case (
            cst.Assign(targets=[cst.AssignTarget(target)], value=value)
            | cst.AugAssign(target=target, value=value)
        ):
            sight = case.sight(value)
            rows = target.slice[0].slice if isinstance(target, cst.Subscript) else None
            if isinstance(rows, cst.Slice) and sight and isinstance(sight.value, Const):
                ends = [case.constant(rows.lower), case.constant(rows.upper)]
                if all(isinstance(end, str) for end in ends) and isinstance(target, cst.Subscript):
                    return code(target.value)
    return ""


def drop_condition(case: Case) -> Iterator[Proposal]:
    """One condition of several, which keeps only what is listed today."""
    for site in case.origin.walk() if case.origin else ():
        if isinstance(both := site.node, cst.BinaryOperation) and isinstance(
            both.operator, cst.BitAnd
        ):
            listed = [
                (s := case.sight(n)) and s.facts.trait is Trait.LISTED
                for n in (both.left, both.right)
            ]
            splices: list[Splice] = []
            if listed[0] != listed[1]:
                kept = both.right if listed[0] else both.left
                is_whole = not isinstance(site.around, cst.BinaryOperation | cst.UnaryOperation)
                bare = kept.with_changes(lpar=[], rpar=[]) if is_whole else kept
                splices = case.put(both, code(bare))
            yield Proposal("keep the instruments that have since gone", splices)


def keep_short_histories(case: Case) -> Iterator[Proposal]:
    call = case.call
    is_dropna = called(call) == "dropna" and case.library(receiver(call)) == PANDAS
    if call and is_dropna and case.takes_gaps() and not argument(call, None, "thresh"):
        every = case.set_argument(call, "how", '"all"')
        yield Proposal("drop only the instruments that have no price at all", every)
