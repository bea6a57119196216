"""Numbers that are written out, under a name that makes them a cost, a gap or a lag."""

from __future__ import annotations

import re
from decimal import Decimal

import libcst as cst

from pytest_backtest_audit.calibration.planting.vocabulary import Safeguard, safeguard, words
from pytest_backtest_audit.sources.sites import Site, called

_PLAIN = re.compile(r"[\d_.]{1,30}(?:[eE][-+]?\d\d?)?")


def amount_at(site: Site, kind: Safeguard) -> str | None:
    """The text of a positive number, or of the first in `5 / 10_000`, that is named as `kind`."""
    if not isinstance(site.node, cst.Integer | cst.Float):
        return None
    whole = site
    match site.around:
        case cst.BinaryOperation(
            left=left, operator=cst.Divide() | cst.Multiply(), right=cst.BaseNumber()
        ) if left is site.node and site.parent:
            whole = site.parent
    caller = site.within(cst.Call)
    splits = whole.name == "gap" and caller and words(called(caller.node)) & {"split", "fold", "cv"}
    named = Safeguard.GAP if splits else safeguard(whole.name)
    number = site.node.value
    return number if named is kind and _PLAIN.fullmatch(number) and float(number) else None


def zero(number: str) -> str:
    return "0" if number.replace("_", "").isdecimal() else "0.0"


def doubled(number: str) -> str:
    return f"{2 * Decimal(number):f}"
