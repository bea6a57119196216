"""`ffill()` becomes `bfill()`, in each of its spellings, and `merge_asof` looks forward."""

from __future__ import annotations

import libcst as cst

from pytest_backtest_audit.calibration.planting.operators.operator import (
    Operator,
    is_of_results,
    may_decide,
)
from pytest_backtest_audit.sources import sites

_METHODS = {"ffill": "bfill", "forward_fill": "backward_fill"}


def edit(site: sites.Site) -> cst.CSTNode | None:
    if not isinstance(call := site.node, cst.Call) or not (filled := _backwards(call)):
        return None
    return filled if may_decide(site) and not is_of_results(call.func) else None


def _backwards(call: cst.Call) -> cst.Call | None:
    def option(keyword: str) -> str | None:
        return sites.string(sites.argument(call, None, keyword))

    name = sites.called(call)
    if name in _METHODS and sites.receiver(call):
        return sites.renamed(call, _METHODS[name])
    if option("method") in ("ffill", "pad"):
        return sites.with_keyword(call, "method", '"bfill"')
    if name == "fill_null" and option("strategy") == "forward":
        return sites.with_keyword(call, "strategy", '"backward"')
    keyword = {"merge_asof": "direction", "join_asof": "strategy"}.get(name)
    if keyword and option(keyword) in (None, "backward"):
        return sites.with_keyword(call, keyword, '"forward"')
    return None


OPERATOR = Operator("backward-fill", edit)
