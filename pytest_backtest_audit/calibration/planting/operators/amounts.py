"""Numbers that are written out, under a name that makes them a cost, a gap or a lag."""

from __future__ import annotations

from decimal import Decimal

import libcst as cst

from pytest_backtest_audit.calibration.planting.syntax import Site, called
from pytest_backtest_audit.calibration.planting.vocabulary import Safeguard, safeguard, words


def amount_at(site: Site, kind: Safeguard) -> str | None:
    """The text of a positive number, or of the first in `5 / 10_000`, that is named as `kind`."""
    if not isinstance(site.node, cst.Integer | cst.Float) or not site.node.evaluated_value:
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
    return site.node.value if named is kind and site.node.value[1:2] not in set("xob") else None


def zero(number: str) -> str:
    return "0" if number.replace("_", "").isdecimal() else "0.0"


def doubled(number: str) -> str:
    return f"{2 * Decimal(number):f}"
