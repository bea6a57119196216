"""Safeguards with an unsafe twin: trailing windows, holdouts, forward fills and ordered splits."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from pytest_backtest_audit.gate.safeguards.kinds import (
    FILL,
    HISTORY,
    HOLDOUT,
    ORDERED_SPLIT,
    PAST_ROWS,
    WINDOW,
    Constants,
    Use,
)
from pytest_backtest_audit.gate.safeguards.syntax import (
    UNKNOWN,
    all_words,
    argument,
    calls,
    inputs,
    is_a_time,
    name_of,
    names,
    offset,
    option,
    receiver,
    rows,
    targets,
    terms,
    vocabulary,
    words,
)

_WINDOWS = ("rolling", "expanding", "ewm")
_STATISTICS = vocabulary("mean std var median min max sum quantile percentile rank corr cov skew")
_FORWARD = ("ffill", "pad", "forward_fill")
_NOT_FORWARD = ("bfill", "backfill", "backward_fill", "interpolate", "nearest")
_HELD_OUT = vocabulary("holdout test future oos val valid validation forecast")
_FITTED_ON = vocabulary("train training history historical past insample")
_FOLDS = ("KFold", "StratifiedKFold", "GroupKFold")


def uses(statement: ast.stmt, constants: Constants) -> Iterator[Use]:
    for call in calls(statement):
        for detector in (_window, _statistic, _fit, _fill, _split):
            yield from detector(call, constants)
    yield from _histories(statement, constants)


def _histories(statement: ast.stmt, constants: Constants) -> Iterator[Use]:
    handed_on = (*inputs(statement), *(each for call in calls(statement) for each in call.args))
    for node in handed_on:
        if isinstance(node, ast.Name | ast.Attribute | ast.Subscript) and not _is_cut(node):
            yield from (Use(kind, name_of(node), safe=False) for kind in (HISTORY, HOLDOUT))
    for node in ast.walk(statement):
        if isinstance(node, ast.Subscript) and isinstance(span := rows(node), ast.Slice):
            if span.upper is None:
                yield from (Use(kind, name_of(node), safe=False) for kind in (HISTORY, HOLDOUT))
            elif is_a_time(span.upper):
                yield Use(HISTORY, name_of(node), offset(span.upper, constants) <= 0)
            elif _holds_out(statement, span.upper):
                yield Use(HOLDOUT, name_of(node))


def _holds_out(statement: ast.stmt, end: ast.expr) -> bool:
    """As in `rows[:-test_days]`, and `train = rows[:"2019"]`."""
    if left_out := [term for sign, term in terms(end) if sign < 0]:
        # Other rows that are counted off the end are a gap, or have no label yet.
        return any(all_words(term) & _HELD_OUT for term in left_out)
    return any(words(name_of(target)) & _FITTED_ON for target in targets(statement))


def _is_cut(node: ast.expr) -> bool:
    """Whether an expression picks some of a table's rows."""
    return any(
        name_of(each) in ("tail", "head", "last", "window")
        or (isinstance(each, ast.Subscript) and not isinstance(each.slice, ast.Constant | ast.List))
        for each in ast.walk(node)
    )


def _ends_now(node: ast.expr) -> bool:
    spans = (each for each in ast.walk(node) if isinstance(each, ast.Slice))
    return any(span.upper and is_a_time(span.upper) for span in spans)


def _window(call: ast.Call, constants: Constants) -> Iterator[Use]:
    if name_of(call).partition("_")[0] in _WINDOWS:
        if (centred := option(call, "center", constants)) is not UNKNOWN:
            yield Use(WINDOW, "", not centred)
    elif name_of(call) == "convolve":
        yield Use(WINDOW, "", option(call, "mode", constants) != "same")


def _statistic(call: ast.Call, constants: Constants) -> Iterator[Use]:
    name = name_of(call)
    statistic = name.rpartition("_")[2].removeprefix("cum").removeprefix("nan")
    if statistic not in _STATISTICS or not (series := receiver(call)):
        return
    if isinstance(series, ast.Call) and name_of(series) in _WINDOWS:
        yield Use(PAST_ROWS, (statistic, _series(receiver(series) or series)))
    elif name.startswith(("cum", *_WINDOWS)) or _ends_now(series):
        yield Use(PAST_ROWS, (statistic, _series(series)))
    elif not _is_cut(series) and option(call, "axis", constants) in (None, 0):
        yield Use(PAST_ROWS, (statistic, _series(series)), safe=False)


def _series(node: ast.expr) -> str:
    while isinstance(node, ast.Call) and (inner := receiver(node)):
        node = inner
    return name_of(node) or " ".join(sorted(names(node)))


def _fit(call: ast.Call, _: Constants) -> Iterator[Use]:
    if name_of(call) in ("fit", "fit_transform") and call.args:
        data = call.args[0]
        said = all_words(data)
        if "train" in said or _ends_now(data):
            yield Use(PAST_ROWS, "fit", "test" not in said)
        elif not _is_cut(data) and not said & {"tr", "window", "history", "past"}:
            yield Use(PAST_ROWS, "fit", safe=False)


def _fill(call: ast.Call, constants: Constants) -> Iterator[Use]:
    keywords = (option(call, each, constants) for each in ("method", "fill_method"))
    ways = [name_of(call), *keywords]
    if any(way in _FORWARD for way in ways):
        yield Use(FILL, "")
    elif any(way in _NOT_FORWARD for way in ways):
        yield Use(FILL, "", safe=False)
    # Polars' `strategy` names the way that values move, pandas' `direction` the way that it looks.
    elif name_of(call) == "fill_null" and argument(call, "strategy"):
        yield Use(FILL, "", option(call, "strategy", constants) != "backward")
    elif name_of(call) in ("merge_asof", "join_asof"):
        looks = option(call, "direction", constants) or option(call, "strategy", constants)
        yield Use(FILL, "", looks not in ("forward", "nearest"))


def _split(call: ast.Call, constants: Constants) -> Iterator[Use]:
    name = name_of(call)
    if name == "train_test_split" or name in _FOLDS:
        shuffled = option(call, "shuffle", constants, default=name not in _FOLDS)
        if shuffled is not UNKNOWN:
            yield Use(ORDERED_SPLIT, "shuffle", not shuffled)
        if shuffled is True or name in _FOLDS:
            yield Use(ORDERED_SPLIT, "splitter", safe=False)
    elif name == "TimeSeriesSplit" or words(name) & {"purged", "walk"}:
        yield Use(ORDERED_SPLIT, "splitter")
    elif "ShuffleSplit" in name or isinstance(option(call, "cv", constants), int):
        yield Use(ORDERED_SPLIT, "splitter", safe=False)
