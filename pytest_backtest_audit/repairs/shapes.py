"""What sort of object an expression gives: its library, its index and its columns.

The analyzer treats a series and an array alike. An edit cannot, since only one of them has `shift`.
Whatever is not shown here to be a pandas object gets no edit that needs one.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import libcst as cst

from pytest_backtest_audit.sources.sites import argument, called, receiver, string

PANDAS, NUMPY, POLARS = "pandas", "numpy", "polars"
ONE_COLUMN = object()


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_ONLY_PANDAS = _names(
    "loc iloc at iat rolling ewm expanding fillna dropna ffill bfill reindex resample groupby "
    "sort_index set_index sort_values reset_index isna notna pct_change shift diff vbt"
)
_WINDOWS = _names("rolling ewm expanding groupby")
_TESTS = _names("isna notna isnull notnull isin between gt ge lt le eq ne")
_TESTS |= _names("crossed_above crossed_below")
_KEEP_VALUES = _names("copy fillna ffill bfill where mask rename")
_KEEP_SHAPE = _TESTS | _KEEP_VALUES | _WINDOWS
_KEEP_SHAPE |= _names(
    "abs add sub mul div truediv pow astype clip round shift diff pct_change rank replace map "
    "cumsum cumprod cummax cummin interpolate transform"
)
_KEEP_COLUMNS = _names(
    "dropna reindex sort_index sort_values head tail asfreq drop_duplicates query"
)
_KEEP_INDEX = _names("assign drop add_prefix add_suffix to_frame")
_MAKE_TABLES = _names("set_index reset_index pivot pivot_table unstack stack join merge")
_REDUCTIONS = _names("mean median std var sum prod min max quantile last first any all")
_TO_ARRAYS = _names("to_numpy values")
UFUNCS = _names("abs absolute sign log log1p exp expm1 sqrt tanh clip maximum minimum square")
_PANDAS_MAKERS = _names("DataFrame Series concat merge merge_asof")
_NUMPY_MAKERS = _names("array asarray where select zeros ones full zeros_like ones_like empty")


@dataclass(eq=False)
class Index:
    """Values that share one have the same rows in the same order. It may be a cut of another."""

    library: str = ""
    cut_from: Index | None = None

    def is_part_of(self, whole: Index) -> bool:
        part = self.cut_from
        while part is not None and part is not whole:
            part = part.cut_from
        return part is whole


@dataclass(frozen=True, eq=False)
class Shape:
    """`columns` is a token that tables with the same columns share."""

    index: Index = field(default_factory=Index)
    columns: object = field(default_factory=object)
    boolean: bool = False
    window: bool = False  # rolling windows or groups, which a reduction turns back into rows

    @property
    def library(self) -> str:
        return self.index.library

    def matches(self, other: Shape | None) -> bool:
        return other is not None and self.index is other.index and self.columns is other.columns

    def cut(self) -> Shape:
        return replace(self, index=Index(self.library, self.index))


ShapeOf = Callable[[cst.CSTNode | None], Shape | None]


def of_call(call: cst.Call, package: str, shape_of: ShapeOf, uses_polars: bool) -> Shape | None:
    """`package` is the library whose function is called, if it is no method."""
    name = called(call)
    if package == PANDAS and (name in _PANDAS_MAKERS or name.startswith("read_")):
        index = shape_of(_owner_of_index(argument(call, 1, "index")))
        columns = ONE_COLUMN if name == "Series" else object()
        return Shape(index.index if index and index.library == PANDAS else Index(PANDAS), columns)
    if package == POLARS:
        return Shape(Index(POLARS))
    if package in (NUMPY, "builtins") and name in UFUNCS:
        return combined([shape_of(each.value) for each in call.args])
    if package == NUMPY and name.startswith("logical_"):
        return combined([shape_of(each.value) for each in call.args], boolean=True)
    if package == NUMPY and name in _NUMPY_MAKERS:
        return Shape(Index(NUMPY))
    if package or (owner := shape_of(receiver(call))) is None:
        return None
    return _of_method(call, name, _told_by(name, owner, uses_polars))


def _owner_of_index(node: cst.CSTNode | None) -> cst.CSTNode | None:
    return node.value if isinstance(node, cst.Attribute) and node.attr.value == "index" else None


def _told_by(name: str, owner: Shape, uses_polars: bool) -> Shape:
    """Code that works calls a pandas method on nothing else, but for those that polars shares."""
    if name in _ONLY_PANDAS and not owner.library and not uses_polars:
        owner.index.library = PANDAS
    return owner


def _of_method(call: cst.Call, name: str, owner: Shape) -> Shape | None:
    if name in _TO_ARRAYS:
        return Shape(Index(NUMPY), boolean=owner.boolean)
    if owner.library == POLARS:
        return Shape(Index(POLARS))
    if name == "resample":
        return Shape(Index(owner.library), owner.columns, window=True)
    if name in _KEEP_SHAPE:
        to_bool = name == "astype" and any(map(_is_bool, call.args))
        keeps = name in _KEEP_VALUES or (name == "shift" and argument(call, None, "fill_value"))
        boolean = name in _TESTS or to_bool or bool(keeps and owner.boolean)
        return replace(owner, boolean=boolean, window=name in _WINDOWS)
    if name in _REDUCTIONS and owner.window:
        return Shape(owner.index, owner.columns)
    if name in _REDUCTIONS:
        axis = argument(call, None, "axis")
        across = isinstance(axis, cst.Integer) and axis.value == "1"
        return Shape(owner.index, ONE_COLUMN, name in ("any", "all")) if across else None
    if name in _KEEP_COLUMNS:
        return owner.cut()
    if name in _KEEP_INDEX:
        return Shape(owner.index)
    return Shape(Index(owner.library)) if name in _MAKE_TABLES else None


def _is_bool(given: cst.Arg) -> bool:
    return "bool" in (getattr(given.value, "value", None), string(given.value))


def of_attribute(name: str, owner: Shape, is_column: bool, uses_polars: bool) -> Shape | None:
    _told_by(name, owner, uses_polars)
    if name in _TO_ARRAYS:
        return Shape(Index(NUMPY), boolean=owner.boolean)
    if name in ("loc", "iloc", "vbt"):
        return owner
    return Shape(owner.index, ONE_COLUMN) if is_column else None


def combined(operands: Sequence[Shape | None], *, boolean: bool = False) -> Shape | None:
    """Of arithmetic or a comparison. An operand with no shape is a number."""
    shapes = [shape for shape in operands if shape]
    labelled = [shape for shape in shapes if shape.library == PANDAS] or shapes
    if not labelled:
        return None
    first = labelled[0]
    alike = all(shape.library == first.library for shape in labelled)
    same_index = all(shape.index is first.index for shape in labelled)
    same_columns = all(shape.columns is first.columns for shape in labelled)
    index = first.index if same_index else Index(first.library if alike else "")
    return Shape(index, first.columns if same_columns else object(), boolean)
