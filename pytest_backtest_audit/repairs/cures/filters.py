"""Putting back the dates and instruments that hindsight took out."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst

from pytest_backtest_audit.analysis.domains.facts import NOTHING
from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.domains.role import Kind, Trait
from pytest_backtest_audit.analysis.values import Const, facts_of
from pytest_backtest_audit.repairs.case import Case, Proposal
from pytest_backtest_audit.repairs.gaps import Gaps
from pytest_backtest_audit.repairs.shapes import PANDAS
from pytest_backtest_audit.sources.sites import Site, argument, called, code, receiver


def _cited(case: Case) -> list[Site]:
    sites = (case.site(step) for step in case.verdicts[0].trail[:-1])
    return list(dict.fromkeys(site.statement for site in sites if site))


def drop_filter(case: Case) -> Iterator[Proposal]:
    """A step that does nothing but cut a typed span of dates out.

    A list of years is left to the user, since it often holds the warm-up too.
    """
    for site in (site for statement in _cited(case) for site in statement.walk()):
        call = site.node
        whole = receiver(call) if called(call) == "drop" else None
        if (
            whole
            and isinstance(call, cst.Call)
            and len(call.args) == 1
            and _gains_dates(case, call)
        ):
            assigned = site.around.targets if isinstance(site.around, cst.Assign) else ()
            is_idle = [code(each.target) for each in assigned] == [code(whole)]
            splices = case.delete(site.statement) if is_idle else case.drop_method(call)
            yield Proposal("keep every period", splices)


def _gains_dates(case: Case, result: cst.CSTNode) -> bool:
    sight = case.sight(result)
    return bool(sight and facts_of(sight.value).marked(Taint.EXCLUDED_DATES))


def drop_override(case: Case) -> Iterator[Proposal]:
    """Statements that set a typed span of dates to a constant, all of those for one series."""
    if not all(trade.facts.reach for trade in case.trades):
        return  # the dates are all the strategy that there is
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
    """One of two conditions of a filter, which knows what is listed today or how a bar ended."""
    for site in (site for statement in _cited(case) for site in statement.walk()):
        both = site.node
        if not (isinstance(both, cst.BinaryOperation) and isinstance(both.operator, cst.BitAnd)):
            continue
        kept = [side for side in (both.left, both.right) if not _knows_the_outcome(case, side)]
        if len(kept) == 1 and isinstance(site.around, cst.Index):
            bare = kept[0].with_changes(lpar=[], rpar=[])
            yield Proposal("drop the condition that knows the outcome", case.put(both, code(bare)))


def _knows_the_outcome(case: Case, condition: cst.BaseExpression) -> bool:
    facts = sight.facts if (sight := case.sight(condition)) else NOTHING
    starts = [reach.trail[0].node for reach in facts.reach if reach.trail]
    return facts.trait is Trait.LISTED or case.start.node in starts


def keep_short_histories(case: Case) -> Iterator[Proposal]:
    call = case.call
    is_dropna = called(call) == "dropna" and case.library(receiver(call)) == PANDAS
    if call and is_dropna and _steps_over_gaps(case) and not argument(call, None, "thresh"):
        every = case.set_argument(call, "how", '"all"')
        yield Proposal("drop only the instruments that have no price at all", every)


def _steps_over_gaps(case: Case) -> bool:
    """Only pandas is known to. And to drop rows then would drop the dates of every late listing."""
    uses = (use for use in case.run.gap_uses if case.holds_origin(use[0]))
    return all(
        fate in (Gaps.FILLED, Gaps.FILLER) or (fate is Gaps.DROPPED and facts.kind is Kind.PNL)
        for facts, fate in uses
    )
