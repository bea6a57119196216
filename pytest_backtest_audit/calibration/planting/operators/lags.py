"""The spellings of a lag, for the operators that drop, flip and lengthen one."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass

import libcst as cst

from pytest_backtest_audit.calibration.planting.operators.operator import (
    is_of_results,
    looks_ahead,
    may_decide,
)
from pytest_backtest_audit.calibration.planting.vocabulary import POSITIONS, PRICES, words
from pytest_backtest_audit.sources import sites
from pytest_backtest_audit.sources.sites import Site, called, code, receiver

_ACCESSOR = re.compile(r"\.(?:iloc|iat|loc|at|values)$")
_BOOKKEEPING = words("date time timestamp index cost fee trade change cash capital")


@dataclass(frozen=True)
class Lag:
    """`series` moved back by `bars`, which is a number or else code. `by` writes another lag."""

    site: Site
    series: cst.BaseExpression
    bars: int | str
    by: Callable[[int | str], cst.CSTNode | str]

    @property
    def is_a_change(self) -> bool:
        """Whether the series is set against its own past, as in `close / close.shift(1)`."""
        name = _ACCESSOR.sub("", code(self.series))
        for outer in self.site.outwards():
            node = outer.node
            if isinstance(node, cst.Comparison):
                return True
            if isinstance(node, cst.BinaryOperation) and outer.text.count(name) > 1:
                return isinstance(node.operator, cst.Subtract | cst.Divide)
            if outer is self.site.statement:
                break
        return False

    @property
    def is_a_delay(self) -> bool:
        """Whether it holds a value back until it can be acted on, and is no look at the past."""
        said, purpose = words(code(self.series)), words(self.site.purpose)
        if self.is_a_change or purpose & {"prev", "previous", "prior", "last", "old"}:
            return False
        if said & POSITIONS:
            return True
        if isinstance(self.site.node, cst.Subscript) or (said & PRICES and not purpose & POSITIONS):
            return False
        if any(code(self.series) in re.findall(r"\w+", u.statement.text) for u in self.site.uses):
            return False  # a change, written in two steps
        return self.bars == 1 or bool(words(str(self.bars)) & {"delay"})


def lag_at(site: Site) -> Lag | None:
    node = site.node
    lag = _shift(site, node) if isinstance(node, cst.Call) else None
    lag = _earlier_row(site, node) if isinstance(node, cst.Subscript) else lag
    if lag is None or is_of_results(lag.series):
        return None
    # A position that is multiplied earns a return, whatever figure that goes into.
    earns = isinstance(getattr(site.around, "operator", None), cst.Multiply)
    is_held = earns and words(code(lag.series)) & POSITIONS and not looks_ahead(site)
    if not (is_held or may_decide(site)):
        return None
    subject = words(code(lag.series).rpartition(")")[2])
    return None if (words(site.purpose) - POSITIONS | subject) & _BOOKKEEPING else lag


def _shift(site: Site, call: cst.Call) -> Lag | None:
    series = receiver(call)
    if called(call) == "shift":
        size = sites.argument(call, 0, "periods", "n")
    elif called(call) == "roll":
        series, size = sites.argument(call, 0), sites.argument(call, 1, "shift")
    else:
        return None
    if series is None or (size is None and call.args):
        return None
    if size is None:
        return Lag(site, series, 1, lambda bars: f"{code(call.func)}({bars})")
    bars = sites.integer(size)
    ahead = "-" in code(size) if bars is None else bars <= 0
    if ahead or words(code(size)) & {"horizon", "lead", "forward", "ahead"}:
        return None
    old = size
    return Lag(
        site,
        series,
        bars or sites.operand(size),
        lambda bars: sites.with_argument(call, old, str(bars)),
    )


def _earlier_row(site: Site, row: cst.Subscript) -> Lag | None:
    """`signal[i - 1]` in a loop over `i`, and backtrader's `close[-1]`."""
    index = row.slice[0].slice
    if not isinstance(index, cst.Index) or isinstance(site.around, cst.AssignTarget):
        return None
    position = index.value

    def at(text: str) -> cst.CSTNode:
        return row.with_deep_changes(index, value=cst.parse_expression(text))

    clock, step = sites.offset(position) or ("", 0)
    if clock in site.clocks and step < 0 and not _is_filled_in_the_loop(site, row, clock):
        return Lag(site, row.value, -step, lambda bars: at(_moved(clock, -int(bars))))
    back = -(sites.integer(position) or 0)
    is_a_line = code(row.value).startswith("self.data") and site.function == "next"
    if back > 0 and is_a_line and "backtrader" in site.module.imports:
        return Lag(site, row.value, back, lambda bars: at(str(-int(bars))))
    return None


def _moved(clock: str, step: int) -> str:
    return f"{clock} {'+' if step > 0 else '-'} {abs(step)}" if step else clock


def _is_filled_in_the_loop(site: Site, row: cst.Subscript, clock: str) -> bool:
    """Then its later rows hold nothing yet, and reading them is a bug but no leak."""
    loop = site.within(cst.For)
    name = re.escape(_ACCESSOR.sub("", code(row.value)))
    written = rf"(?<![\w.]){name}(?:\.append\(|(?:\.\w+)?\[{clock}\b[^=\n]*\]\s*[-+*]?=(?!=))"
    return bool(loop and re.search(written, loop.text))
