"""Where missing values matter. Most cures leave some, in the first rows."""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum, auto

import libcst as cst

from pytest_backtest_audit.repairs.shapes import PANDAS, UFUNCS
from pytest_backtest_audit.sources.sites import argument, called, code, integer, receiver, string

_DROPS = ("dropna", "drop_nulls")
_FILLS = ("fillna", "fill_null", "nan_to_num")
_NEED_NUMBERS = {"fit", "fit_transform", "predict", "predict_proba", "transform", "polyfit"}
_NEED_NUMBERS |= {"lstsq", "OLS", "tensor", "int", "dot", "cov", "coint"}
_CONVERT = ("to_numpy", "dot", "cov", "to_list", "iter_rows", "to_dicts")
_TAKE_GAPS = (PANDAS, "builtins", "matplotlib", "seaborn", "logging")


class Gaps(Enum):
    """What becomes of a value's missing rows."""

    DROPPED = auto()
    FILLED = auto()
    FILLER = auto()  # it fills the gaps of another, and so must have none
    FATAL = auto()
    UNKNOWN = auto()  # it goes to a library other than pandas


def uses_in(node: cst.CSTNode, package: str | None) -> Iterator[tuple[cst.CSTNode | None, Gaps]]:
    """Each operand whose gaps matter. `package` is that of the function called, if any."""
    if (
        isinstance(node, cst.Subscript)
        and integer(getattr(node.slice[0].slice, "value", None)) == 0
    ):
        is_indexer = isinstance(node.value, cst.Attribute) and node.value.attr.value == "iloc"
        yield getattr(node.value, "value", None) if is_indexer else node.value, Gaps.FATAL
    if not isinstance(node, cst.Call):
        return
    name, given = called(node), [each.value for each in node.args]
    if name in _DROPS and string(argument(node, None, "how")) == "all":
        return
    if name in _DROPS or name in _FILLS:
        subject, *fillers = given if package and given else (receiver(node), *given)
        yield subject, Gaps.DROPPED if name in _DROPS else Gaps.FILLED
        yield from ((each, Gaps.FILLER) for each in fillers)
    elif name in _NEED_NUMBERS:
        yield from ((each, Gaps.FATAL) for each in given)
    if name in _CONVERT or (name == "astype" and any("int" in code(each) for each in given)):
        yield receiver(node), Gaps.FATAL
    if package and package not in _TAKE_GAPS and name not in (*UFUNCS, *_FILLS):
        yield from ((each, Gaps.UNKNOWN) for each in given)
