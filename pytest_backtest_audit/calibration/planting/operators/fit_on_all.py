"""`scaler.fit(X_train)` becomes `scaler.fit(X)`."""

from __future__ import annotations

import re
from collections.abc import Iterator

import libcst as cst

from pytest_backtest_audit.calibration.planting.operators.operator import Operator
from pytest_backtest_audit.calibration.planting.vocabulary import words
from pytest_backtest_audit.sources import sites
from pytest_backtest_audit.sources.sites import Site, called, code

_TRANSFORMS = words("scaler sc scale normalizer imputer pca transformer preprocessor selector")
_TRAINING = words("train training tr")
_NAME = re.compile(r"[\w.]+?(?=\[|\.values|\.to_numpy|\.reshape|\.fillna|$)")


def edit(site: Site) -> cst.CSTNode | str | None:
    call, method = site.node, called(site.node)
    if not isinstance(call, cst.Call) or method not in ("fit", "fit_transform"):
        return None
    transform, rows = sites.receiver(call), sites.argument(call, 0, "X")
    if transform is None or rows is None or len(call.args) > 1:
        return None
    if not words(code(transform)) & _TRANSFORMS or not (everything := _all_rows(rows, site)):
        return None
    if method == "fit":
        return sites.with_argument(call, rows, everything)
    fitted = cst.parse_expression(f"{code(transform)}.fit({everything}).transform")
    return call.with_changes(func=fitted)


def _all_rows(rows: cst.BaseExpression, site: Site) -> str | None:
    """The table that the training rows were cut from, or else those and the test rows joined."""
    if whole := _cut_from(rows):
        return whole
    text = code(rows)
    if not (name := _NAME.match(text)) or not words(name[0]) & _TRAINING:
        return None
    for target, value in reversed(list(_assignments_before(site))):
        if target == name[0]:
            if whole := _cut_from(value):
                return whole + text[name.end() :]
            break
    test = name[0].replace("train", "test")
    in_scope = test != name[0] and test in re.findall(r"[\w.]+", site.scope.text)
    if in_scope and "numpy as np" in site.module.imports:
        return f"np.concatenate([{text}, {test}{text[name.end() :]}])"
    return None


def _cut_from(rows: cst.BaseExpression) -> str | None:
    if called(rows) == "copy" and (original := sites.receiver(rows)):
        return _cut_from(original)
    if called(rows) == "train_test_split" and isinstance(rows, cst.Call) and rows.args:
        return sites.operand(rows.args[0].value)
    if isinstance(rows, cst.Subscript) and len(rows.slice) == 1:
        index = rows.slice[0].slice
        picks_rows = words(code(index)) & _TRAINING and not words(code(index)) & {"col", "feature"}
        if isinstance(index, cst.Slice) or picks_rows:
            return re.sub(r"\.i?loc$", "", code(rows.value))
    return None


def _assignments_before(site: Site) -> Iterator[tuple[str, cst.BaseExpression]]:
    """Of several names that one call sets, only the first is given."""
    for other in site.scope.walk():
        if other is site.statement:
            return
        match other.node:
            case cst.Assign(targets=[cst.AssignTarget(target=target)], value=value):
                names, values = (
                    [each.value for each in side.elements]
                    if isinstance(side, cst.Tuple)
                    else [side]
                    for side in (target, value)
                )
                yield from zip(map(code, names), values, strict=False)


OPERATOR = Operator("fit-on-all", edit)
