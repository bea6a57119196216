"""Splits in the order of time, with room for the labels."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst

from pytest_backtest_audit.analysis.domains.linear import Linear
from pytest_backtest_audit.analysis.domains.rows import Rows
from pytest_backtest_audit.analysis.ledger import Act, Validation
from pytest_backtest_audit.analysis.rules.splits import horizon
from pytest_backtest_audit.repairs.case import Case, Proposal, in_settings_file, is_unordered
from pytest_backtest_audit.repairs.shapes import PANDAS
from pytest_backtest_audit.sources.sites import Site, argument, called, code, operand, receiver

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
    name, switch = called(call), argument(call, None, "shuffle")
    if name == "train_test_split":
        unstratified = case.drop_argument(call, "stratify")
        ways = (
            case.set_value(switch, False)
            if switch
            else [case.set_argument(call, "shuffle", "False")]
        )
        yield from (Proposal(_IN_ORDER, [*way, *unstratified]) for way in ways)
    elif name in _FOLDS and "cross_val_predict" not in case.origin.module.names:
        # That function needs a test fold for every row, and the first rows get none.
        count, gap = argument(call, 0, "n_splits"), case.spelling(found[1], call, found[2])
        given = [f"n_splits={code(count)}"] if count else []
        options = case.between(call.func, call, f"({', '.join([*given, f'gap={gap}'])})")
        if gap:
            yield Proposal(_IN_ORDER, case.rename(call, "TimeSeriesSplit") + options)
    elif name == "sample" and case.constant(argument(call, None, "frac")) == 1 and receiver(call):
        yield Proposal(_IN_ORDER, case.drop_method(call))


def widen_gap(case: Case) -> Iterator[Proposal]:
    """Sets the gap that the program already has a place for."""
    if not (found := _validation(case)):
        return
    validation, bars, label = found
    split = validation.train.split and case.site(validation.train.split.step)
    call = split.node if split and isinstance(split.node, cst.Call) else None
    is_folds = call is not None and called(call) == "TimeSeriesSplit"
    lacks_one = call and is_folds and not argument(call, None, "gap")
    if call and lacks_one and (size := case.spelling(bars, call, label)):
        yield Proposal(_widened(size), case.set_argument(call, "gap", size))
    gaps = [argument(call, None, "gap")] if call and is_folds else _subtracted(case, validation)
    for gap in filter(None, gaps):
        for place in (*_definitions(case, gap), *([gap] if is_folds else [])):
            sight = case.sight(place)
            if sight and in_settings_file(sight.value):
                for splices in () if bars.terms else case.set_value(place, int(bars.constant)):
                    yield Proposal(_widened(str(bars)), splices)
            elif size := case.spelling(bars, place, label):
                yield Proposal(_widened(size), case.put(place, size))


def _widened(size: str) -> str:
    return f"widen the gap to {size if size.isdigit() else f'`{size}`'} bars"


def _subtracted(case: Case, validation: Validation) -> list[cst.BaseExpression | None]:
    """What is taken from the test's first row to give the end of training, or added to it."""
    first = validation.test.first if validation.test else validation.time
    ends = (first, validation.train.stop)
    return [
        node.right
        for node, sights in case.run.sights.items()
        if isinstance(node, cst.BinaryOperation)
        and isinstance(node.operator, cst.Subtract | cst.Add)
        and isinstance(case.constant(node.right), int)
        and not isinstance(node.right, cst.Integer)
        and {case.number(node), case.number(node.left)} <= set(ends)
    ]


def _definitions(case: Case, node: cst.BaseExpression) -> Iterator[cst.BaseExpression]:
    """The expressions that give a name its value: an assignment, an argument or a default."""
    sight = case.sight(node)
    if sight and in_settings_file(sight.value):
        yield node
    elif isinstance(node, cst.Name):
        site = case.site_of(node)
        function = site.scope.node
        params = function.params.params if isinstance(function, cst.FunctionDef) else ()
        names = [param.name.value for param in params if param.name.value not in ("self", "cls")]
        calls = [
            each for each in case.run.call_sites.get(function, ()) if isinstance(each, cst.Call)
        ]
        if node.value in names and len(calls) == 1:
            default = next(param.default for param in params if param.name.value == node.value)
            yield from filter(
                None, [argument(calls[0], names.index(node.value), node.value) or default]
            )
        elif node.value not in names:
            for scope in dict.fromkeys((site.scope, site.module)):
                targets = (each for each in scope.names[node.value] if each.scope is scope)
                given = [t.statement for t in targets if isinstance(t.around, cst.AssignTarget)]
                if len(given) == 1 and isinstance(given[0].node, cst.Assign):
                    yield given[0].node.value


def trim_training_rows(case: Case) -> Iterator[Proposal]:
    """Leaves the last training rows out of the fit alone, so that nothing else changes length."""
    if not (found := _validation(case)):
        return
    validation, bars, label = found
    train = validation.train
    if (train.stop - train.first - bars * 2).sign == -1:
        return  # too few rows would be left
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
            cut = f"[:-{operand(cst.parse_expression(size))}]"
            ways = {node: f".iloc{cut}" if case.library(node) == PANDAS else cut for node in data}
            splices = [splice for node in data for splice in case.append(node, ways[node])]
            yield Proposal("end the training rows a label's horizon before the test", splices)
            return


def _ends_with(rows: Rows | None, train: Rows) -> bool:
    return rows is not None and rows.stop == train.stop
