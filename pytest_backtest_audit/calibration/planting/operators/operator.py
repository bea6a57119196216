"""What an operator is, and the places where none is worth applying."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass

import libcst as cst

from pytest_backtest_audit.calibration.planting.vocabulary import (
    AFTERMATH,
    DISPLAY,
    LABELS,
    POSITIONS,
    words,
)
from pytest_backtest_audit.sources.sites import Site, called, code, receiver

_LOOKS_AHEAD = re.compile(r"\b(?:shift|pct_change|diff)\(\s*(?:\w+\s*=\s*)?-|center\s*=\s*True")
_RUNNING_TOTAL = re.compile(r"\.cum(?:prod|sum)\(")


@dataclass(frozen=True)
class Operator:
    """`edit` gives the node or text that takes the place of a site, or None to leave it."""

    name: str
    edit: Callable[[Site], cst.CSTNode | str | None]
    leak: bool = True


def only_shows_or_tests(site: Site) -> bool:
    """Whether the code is part of a plot, a message or a unit test."""
    for outer in site.outwards():
        match node := outer.node:
            case cst.Assert() | cst.FormattedString() | cst.Decorator() | cst.Annotation():
                return True
            case cst.FunctionDef(name=cst.Name(value=name)):
                if name.startswith("test_") or words(name) & DISPLAY:
                    return True
            case cst.Call() if outer is not site and words(called(node)) & (DISPLAY - {"print"}):
                return True
            case cst.Call() if isinstance(owner := receiver(node), cst.Name):
                if words(code(owner)) <= DISPLAY | {"go", "sns", "axe"} and words(code(owner)):
                    return True
    return False


def may_decide(site: Site) -> bool:
    """False for a label, which is meant to look ahead, and for a figure about the results."""
    said = words(site.purpose)
    is_label = said & LABELS or ("target" in said and not said & (POSITIONS | {"vol"}))
    if is_label or (said | words(site.function)) & AFTERMATH:
        return False
    return not looks_ahead(site)


def looks_ahead(site: Site) -> bool:
    return bool(_LOOKS_AHEAD.search(site.statement.text))


def is_of_results(series: cst.BaseExpression) -> bool:
    """Whether a series is, by its name or its making, what the strategy earned."""
    said = words(text := code(series))
    earned = said & {"pnl", "wealth", "cum", "cumulative"} or _RUNNING_TOTAL.search(text)
    return bool(earned or said & (AFTERMATH | {"equity"}))
