"""Windows, filters and fills that read only the past."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst

from pytest_backtest_audit.analysis.values import Window
from pytest_backtest_audit.repairs.case import Case, Proposal
from pytest_backtest_audit.repairs.observed import is_unordered
from pytest_backtest_audit.repairs.shapes import POLARS
from pytest_backtest_audit.sources.sites import argument, called, code, next_call, receiver

_ONE_SIDED = {"filtfilt": ("lfilter", 3), "sosfiltfilt": ("sosfilt", 2)}  # and their arguments
_FORWARDS = {"bfill": "ffill", "backfill": "ffill", "backward_fill": "forward_fill"}
_FORWARD_OPTIONS = {
    "method": dict.fromkeys(("bfill", "backfill", "nearest"), "ffill"),
    "strategy": {"backward": "forward"},
    "direction": dict.fromkeys(("forward", "nearest"), "backward"),
}
_KEPT_BY_FFILL = ("axis", "inplace", "limit")


def trailing_window(case: Case) -> Iterator[Proposal]:
    summary = "make the window trailing"
    for site in case.origin.statement.walk() if case.origin else ():
        if not isinstance(call := site.node, cst.Call):
            continue
        if case.option(call, "center"):
            if getattr(argument(call, None, "center"), "value", "") == "True":
                yield Proposal(summary, case.drop_argument(call, "center"))
            yield from (Proposal(summary, way) for way in case.set_option(call, "center", False))
        mode, data = argument(call, 2, "mode"), argument(call, 0)
        is_centred = called(call) == "convolve" and case.constant(mode) == "same"
        if mode and data and is_centred and case.is_one_series(data) and "(" not in code(data):
            full = case.put(mode, '"full"') + case.append(call, f"[: len({code(data)})]")
            yield Proposal(summary, full)


def one_sided_filter(case: Case) -> Iterator[Proposal]:
    summary, call = "use the one-sided filter", case.call
    if call and called(call) in _ONE_SIDED:
        name, count = _ONE_SIDED[called(call)]
        options = [each.keyword.value for each in call.args[count:] if each.keyword]
        if len(call.args) == count or options == ["axis"]:
            yield Proposal(summary, case.rename(call, name))
    node = case.origin and case.origin.node
    name_cited = case.start.node if isinstance(case.start.node, cst.Name) else None
    attribute = node.attr if isinstance(node, cst.Attribute) else name_cited
    if attribute and attribute.value.startswith("smoothed_"):
        yield Proposal(
            summary, case.put(attribute, attribute.value.replace("smoothed", "filtered"))
        )


def oldest_first(case: Case) -> Iterator[Proposal]:
    if case.mentions(r"(shift|diff|pct_change)\((\w+ ?= ?)?-|::-1"):
        return  # some of the code may have been written for the order that it has
    order = argument(case.call, None, "ascending", "descending", "reverse") if case.call else None
    if order and isinstance(old := case.constant(order), bool):
        for splices in case.set_value(order, not old):
            yield Proposal("sort the rows oldest first", splices, retimes=True)


def fill_forward(case: Case) -> Iterator[Proposal]:
    summary, call, site = "fill forward", case.call, case.origin
    if not (call and site and case.takes_gaps()):
        return
    for keyword, cures in _FORWARD_OPTIONS.items():
        if called(call) != "interpolate" and (old := str(case.option(call, keyword))) in cures:
            yield from (
                Proposal(summary, way) for way in case.set_option(call, keyword, cures[old])
            )
    owner = receiver(call)
    sight = case.sight(owner)
    if not (owner and sight) or (is_unordered(sight.facts) and not sight.facts.grouping):
        return  # the row above may be another instrument's last
    if called(call) in _FORWARDS:
        forwards, after = _FORWARDS[called(call)], next_call(site)
        if forwards in (called(owner), called(after.node if after else None)):
            yield Proposal("leave the first rows unfilled", case.drop_method(call))
        yield Proposal(summary, case.rename(call, forwards))
    elif called(call) == "interpolate" and isinstance(call.func, cst.Attribute):
        name = "forward_fill" if case.library(owner) == POLARS else "ffill"
        allowed = ("limit",) if isinstance(sight.value, Window) else _KEPT_BY_FFILL
        kept = [f"{key}={code(given)}" for key in allowed if (given := argument(call, None, key))]
        rest = case.between(call.func, call, f"({', '.join(kept)})")
        yield Proposal(summary, case.rename(call, name) + rest)
