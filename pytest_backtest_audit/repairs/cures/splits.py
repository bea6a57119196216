"""Splits in the order of time, with room for the labels."""

from __future__ import annotations

import math
from collections.abc import Iterator

import libcst as cst

from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.domains.linear import Linear
from pytest_backtest_audit.analysis.domains.rows import Rows
from pytest_backtest_audit.analysis.ledger import Act, Validation
from pytest_backtest_audit.analysis.rules.splits import horizon
from pytest_backtest_audit.analysis.values import number_of
from pytest_backtest_audit.repairs.case import Case, Proposal
from pytest_backtest_audit.repairs.editing import in_settings_file
from pytest_backtest_audit.repairs.gaps import Gaps
from pytest_backtest_audit.repairs.observed import is_unordered
from pytest_backtest_audit.repairs.shapes import PANDAS
from pytest_backtest_audit.sources.sites import (
    Site,
    argument,
    called,
    code,
    column_of,
    operand,
    receiver,
)

_FOLDS = ("KFold", "StratifiedKFold", "ShuffleSplit", "StratifiedShuffleSplit")
_IN_ORDER = "split in the order of time"


def _validation(case: Case) -> tuple[Validation, Linear, Site | None] | None:
    """The split that is at fault, its labels' horizon, and where they are made."""
    ends = {verdict.trail[-1].node for verdict in case.verdicts}
    cited = {step.node for verdict in case.verdicts for step in verdict.trail}
    for validation in case.ledger.validations:
        found = horizon(validation)
        # Rows of a stacked panel are not bars, and need not be in the order of time.
        is_usable = validation.step.node in ends and not is_unordered(validation.label)
        if found and is_usable and found[1].trail[0].node in cited:
            return validation, found[0], case.site(found[1].trail[0])
    return None


def stop_shuffle(case: Case) -> Iterator[Proposal]:
    call, found = case.call, _validation(case)
    if not (call and case.origin and found):
        return
    name = called(call)
    if name == "train_test_split":
        unstratified = case.drop_argument(call, "stratify")
        for way in case.set_option(call, "shuffle", False):
            yield Proposal(_IN_ORDER, way and way + unstratified)
    elif name in _FOLDS and not _needs_every_row(case):
        count, gap = argument(call, 0, "n_splits"), case.spelling(found[1], call, found[2])
        given = [f"n_splits={code(count)}"] if count else []
        options = case.between(call.func, call, f"({', '.join([*given, f'gap={gap}'])})")
        if gap:
            yield Proposal(_IN_ORDER, case.rename(call, "TimeSeriesSplit") + options)
    elif name == "sample" and case.constant(argument(call, None, "frac")) == 1 and receiver(call):
        yield Proposal(_IN_ORDER, case.drop_method(call))


def _needs_every_row(case: Case) -> bool:
    """In the order of time, the first rows are in no test fold, and so get no forecast."""
    stores = [
        sight.step
        for target, sight in case.run.bindings
        if isinstance(target, cst.Subscript)
        and not column_of(target)
        and sight.facts.marked(Taint.FITTED)
    ]
    uses = (fate for facts, fate in case.run.gap_uses if facts.marked(Taint.FITTED) and facts.rows)
    is_dropped = next(uses, None) in (Gaps.DROPPED, Gaps.FILLED)
    return (bool(stores) and not is_dropped) or case.mentions(
        r"cross_val_predict\s*\(|Stacking\w+\("
    )


def _can_shorten(case: Case, train: Rows, bars: Linear) -> bool:
    """Enough rows must be left, and nothing else may have one entry for each of them."""
    by_row = case.mentions(r"sample_weight|\boob_\w+_\b|\.(fittedvalues|resid|labels_)\b")
    return not by_row and (train.stop - train.first - bars * 2).sign != -1


def widen_gap(case: Case) -> Iterator[Proposal]:
    """Sets the gap that the program already has a place for."""
    if not (found := _validation(case)):
        return
    validation, bars, label = found
    split = validation.train.split and case.site(validation.train.split.step)
    call = split.node if split and isinstance(split.node, cst.Call) else None
    is_folds = call is not None and called(call) == "TimeSeriesSplit"
    lacks_one = call and is_folds and not any(each.star for each in call.args)
    lacks_one = call and lacks_one and not argument(call, None, "gap")
    if call and lacks_one and (size := case.spelling(bars, call, label)):
        yield Proposal(_widened(size), case.set_argument(call, "gap", size))
    gaps = [argument(call, None, "gap")] if call and is_folds else _subtracted(case, validation)
    for gap in filter(None, gaps):
        if any(in_settings_file(sight.value) for sight in case.sights(gap)):
            for splices in () if bars.terms else case.set_value(gap, math.ceil(bars.constant)):
                yield Proposal(_widened(str(bars)), splices)
            continue
        for place in (*case.definitions(gap), *([gap] if is_folds else [])):
            if size := case.spelling(bars, place, label):
                yield Proposal(_widened(size), case.put(place, size))


def _widened(size: str) -> str:
    return f"widen the gap to {size if size.isdigit() else f'`{size}`'} bars"


def _subtracted(case: Case, validation: Validation) -> list[cst.BaseExpression | None]:
    """What is taken from the test's first row to give the end of training, or added to it."""
    first = validation.test.first if validation.test else validation.time
    ends = {first, validation.train.stop}
    gaps: list[cst.BaseExpression | None] = []
    for node, sights in case.run.sights.items():
        match node:
            case cst.BinaryOperation(left, cst.Subtract() | cst.Add(), right):
                pairs = zip(sights, case.sights(left), strict=False)
                joins = any({number_of(a.value), number_of(b.value)} <= ends for a, b in pairs)
                is_named = type(case.constant(right)) is int and not isinstance(right, cst.Integer)
                gaps += [right] if joins and is_named else []
    return gaps


def trim_training_rows(case: Case) -> Iterator[Proposal]:
    """Leaves the last training rows out of the fit alone, so that nothing else changes length."""
    if not (found := _validation(case)):
        return
    validation, bars, label = found
    train = validation.train
    if not _can_shorten(case, train, bars):
        return
    for fit in case.ledger.decisions:
        site = fit.act is Act.TRAIN and fit.rows and fit.rows.same_as(train) and case.site(fit.step)
        if not site or not isinstance(call := site.node, cst.Call):
            continue
        if (
            called(call) == "fit"
            and not call.args
            and isinstance(model := receiver(call), cst.Call)
        ):
            call = model  # statsmodels takes the data first
        given = [each.value for each in call.args if not each.star]
        data = [node for node in given if (s := case.sight(node)) and s.facts.rows is not None]
        others = [each for each in call.args if each.value not in data]
        is_plain = all(each.keyword and "weight" not in each.keyword.value for each in others)
        is_alike = all((s := case.sight(node)) and _ends_with(s.facts.rows, train) for node in data)
        if len(data) > 1 and is_plain and is_alike and (size := case.spelling(bars, call, label)):
            rows = operand(cst.parse_expression(size))
            cut = f"[:-{rows}]" if rows.isidentifier() or rows.isdigit() else f"[: -{rows}]"
            ways = {node: f".iloc{cut}" if case.library(node) == PANDAS else cut for node in data}
            splices = [splice for node in data for splice in case.append(node, ways[node])]
            yield Proposal("end the training rows a label's horizon before the test", splices)
            return


def _ends_with(rows: Rows | None, train: Rows) -> bool:
    return rows is not None and rows.stop == train.stop


def end_slices_earlier(case: Case) -> Iterator[Proposal]:
    """Ends each slice of the training rows earlier, where they are not fitted in one call."""
    found = _validation(case)
    train = found[0].train if found else None
    cut = case.site(train.cut) if train and train.cut else None
    if not (found and train and cut) or not _can_shorten(case, train, found[1]):
        return
    splices = []
    for site in cut.scope.walk():
        match site.node:
            case cst.Subscript(whole, [cst.SubscriptElement(cst.Slice(upper=end)), *_]) if end:
                is_training = any(_ends_with(s.facts.rows, train) for s in case.sights(site.node))
                size = case.spelling(found[1], end, found[2]) if is_training else ""
                if is_training and (not size or code(whole).endswith(".loc")):
                    return  # labels are no count of rows
                if size:
                    splices += case.wrap(end, "", f" - {operand(cst.parse_expression(size))}")
    yield Proposal("end the training rows a label's horizon before the test", splices)
