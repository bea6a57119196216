"""Fitting, measuring and choosing on rows that the program already sets apart as earlier.

No cure here picks a date or a share of its own: that would be the user's decision.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import libcst as cst

from pytest_backtest_audit.analysis.domains.facts import Facts
from pytest_backtest_audit.analysis.domains.hindsight import Mark
from pytest_backtest_audit.analysis.domains.linear import THIS_ROW
from pytest_backtest_audit.analysis.domains.rows import ALL_ROWS, Rows
from pytest_backtest_audit.analysis.ledger import Act
from pytest_backtest_audit.analysis.operations.timing import lead
from pytest_backtest_audit.analysis.rules.hindsight import spans
from pytest_backtest_audit.analysis.values import (
    Data,
    Slice,
    facts_of,
    members_of,
    parts_of,
    text_of,
)
from pytest_backtest_audit.repairs.case import Case, Proposal
from pytest_backtest_audit.repairs.editing import Splice
from pytest_backtest_audit.repairs.shapes import PANDAS
from pytest_backtest_audit.sources.sites import Site, argument, called, code, operand, receiver

_BEFORE = {cst.GreaterThan: "<=", cst.GreaterThanEqual: "<", cst.LessThan: "<"}
_BEFORE |= {cst.LessThanEqual: "<="}
_DATE = re.compile(r"\d{4}(-\d\d){0,2}$")  # which sorts as text
_SUMMARY = "use only the rows before the test"


def up_to_the_present(case: Case) -> Iterator[Proposal]:
    """In a function that cuts the same data at its present elsewhere, cuts it there too."""
    call, site = case.call, case.origin
    data = call and (argument(call, 0) if case.path(call) else receiver(call))
    if not (data and site):
        return
    for other in site.scope.walk():
        match other.node:
            case cst.Subscript(value=whole, slice=[cst.SubscriptElement(cst.Slice(upper=end))]) if (
                end
            ):
                indexer = code(whole).removeprefix(code(data))
                sight = case.sight(other.node)
                moves = sight and sight.facts.rows and sight.facts.rows.moving
                if moves and indexer in ("", ".loc", ".iloc") and case.can_move(end, data):
                    cut = case.append(data, f"{indexer}[:{code(end)}]")
                    yield Proposal("use only the rows up to the present", cut)


class _Cut(NamedTuple):
    """A way to take earlier rows, in which `{data}` is what is cut and `{edge}` where."""

    form: str
    edge: cst.BaseExpression
    rows: Rows
    counted_in: cst.BaseExpression | None = None  # the table whose positions the edge counts


def before_the_test(case: Case) -> Iterator[Proposal]:
    mark = _mark(case)
    if mark is None:
        return
    for step in reversed(mark.trail):  # the outermost caller first
        site = case.site(step)
        if site and isinstance(site.node, cst.Call):
            yield from _in_call(case, site.node, mark)


def _mark(case: Case) -> Mark | None:
    carriers = (facts for trade in case.trades for facts in (trade.facts, *trade.reports))
    return next((m for f in carriers for m in f.marks if m.trail[0].node is case.start.node), None)


def _is_before_the_test(case: Case, mark: Mark, rows: Rows | None) -> bool:
    """Whether some results come after these rows, and none lies partly within them."""
    if rows is None or not rows.known or rows.moving or rows.reach_the_end:
        return False
    decisions = [
        each
        for each in case.ledger.judged
        if each.act is not Act.TRAIN and (each in case.trades or _carries(each.facts, mark))
    ]
    counted = [span for each in decisions for span in spans(case.ledger, each, mark.roots)]
    later = [span for span in counted if rows.precedes(span)]
    return bool(later) and all(span in later or rows.covers(span) for span in counted)


def _carries(facts: Facts, mark: Mark) -> bool:
    return any(each.trail[0].node is mark.trail[0].node for each in facts.marks)


def _in_call(case: Case, call: cst.Call, mark: Mark) -> Iterator[Proposal]:
    result = case.sight(call)
    data = [each.value for each in call.args if _is_the_sample(case, each.value, mark)]
    if not (result and data) or any(each.star for each in call.args):
        return
    scales = called(call) == "fit_transform" and len(call.args) == 1 and receiver(call)
    has_rows = any(facts.rows is not None for facts in parts_of(result.value))
    if (has_rows and called(call) != "fit" and not scales) or any(_grew(case, n) for n in data):
        return  # its caller needs every row, or the columns that it adds
    others = [each.value for each in call.args if each.value not in data]
    if any(facts_of(s.value).rows is not None for node in others for s in case.sights(node)):
        return
    for texts in _earlier_texts(case, data, mark):
        splices: list[Splice] = []
        if scales and "(" not in code(data[0]):
            splices = case.rename(call, f"fit({texts[0]}).transform")
        elif not scales:
            splices = [
                s for node, text in zip(data, texts, strict=True) for s in case.put(node, text)
            ]
        yield Proposal(_SUMMARY, splices)


def _is_the_sample(case: Case, node: cst.BaseExpression, mark: Mark) -> bool:
    facts = sight.facts if (sight := case.sight(node)) else None
    return bool(facts and facts.rows and facts.roots & mark.roots and facts.rows.reach_the_end)


def _grew(case: Case, node: cst.BaseExpression) -> bool:
    """Whether a call that was handed this table gave it a column."""
    sight = case.sight(node)
    if not (sight and isinstance(sight.value, Data)):
        return False
    later = (s for each in case.run.sights.values() for s in each if s.value is sight.value)
    return any(s.width > sight.width and s.scope is not sight.scope for s in later)


def _earlier_texts(
    case: Case, data: Sequence[cst.BaseExpression], mark: Mark
) -> Iterator[list[str]]:
    """Each way to write all of the data, cut alike."""
    named = [_named_parts(case, node, mark) for node in data]
    for rows in [rows for rows, _ in named[0]]:
        texts = [next((text for r, text in parts if r.same_as(rows)), "") for parts in named]
        if all(texts):
            yield texts
    trim = _furthest_lead(case, data)
    for cut in _cuts(case, mark):
        texts = [_cut_text(case, node, cut, mark) for node in data]
        if trim is not None and all(texts):
            yield [_trimmed(case, *each, trim) for each in zip(data, texts, strict=True)]


def _named_parts(case: Case, node: cst.BaseExpression, mark: Mark) -> list[tuple[Rows, str]]:
    """Variables that hold the same table's earlier rows, the longest first."""
    table = node.value if isinstance(node, cst.Subscript) and case.shape(node.value) else node
    whole, columns = case.shape(table), code(node).removeprefix(code(table))
    parts = [
        (sight.facts.rows, name + columns)
        for name, sight in (case.visible(node) if whole else ())
        if whole
        and sight.shape
        and sight.facts.rows
        and sight.shape.columns is whole.columns
        and sight.shape.index.is_part_of(whole.index)
        and _is_before_the_test(case, mark, sight.facts.rows)
    ]
    return sorted(parts, key=lambda part: -(part[0].stop - part[0].first).nominal)


def _cuts(case: Case, mark: Mark) -> Iterator[_Cut]:
    """The ways in which the program itself tells earlier rows from later ones."""
    for node, sights in list(case.run.sights.items()):
        first = next(iter(members_of(sights[0].value)), None)
        rows = first.facts.rows if isinstance(first, Data) else None
        if not (rows and rows.known):
            continue
        before = ALL_ROWS._replace(stop=rows.first) if rows.reach_the_end else rows
        cut = _as_cut(case, node, before, is_later=rows.reach_the_end)
        if cut and before.stop != before.first and _is_before_the_test(case, mark, before):
            yield cut


def _as_cut(case: Case, node: cst.CSTNode, rows: Rows, *, is_later: bool) -> _Cut | None:
    if isinstance(node, cst.Call) and called(node) == "train_test_split":
        share, in_order = argument(node, None, "test_size"), case.option(node, "shuffle") is False
        if share and in_order and isinstance(case.constant(share), float):
            return _Cut("[: int(len({data}) * (1 - {edge}))]", share, rows, node.args[0].value)
    if not isinstance(node, cst.Subscript) or len(node.slice) > 1:
        return None
    by_label = code(node.value).endswith(".loc")
    match node.slice[0].slice:
        case cst.Slice(lower=lower, upper=upper, step=None):
            edge = lower if is_later else upper
            if edge is None or (upper if is_later else lower):
                return None
            if by_label or not case.number(edge) or isinstance(case.constant(edge), str):
                return _Cut("[{data}.index < {edge}]" if is_later else ".loc[:{edge}]", edge, rows)
            return _Cut("[:{edge}]", edge, rows, node.value)
        case cst.Index(value=cst.Comparison(left=cst.Attribute() as left, comparisons=[test])):
            if left.attr.value == "index" and (sign := _BEFORE.get(type(test.operator))):
                return _Cut(f"[{{data}}.index {sign} {{edge}}]", test.comparator, rows)
        case cst.Index(value=cst.Name() as key) if by_label and not is_later:
            return _Cut(".loc[{edge}]", key, rows)
    return None


def _cut_text(case: Case, node: cst.BaseExpression, cut: _Cut, mark: Mark) -> str:
    sight, is_pandas = case.sight(node), case.library(node) == PANDAS
    edge = _written_at(case, cut.edge, node)
    if not (sight and sight.facts.rows and edge and case.is_one_series(node)):
        return ""
    is_empty = (cut.rows.stop - sight.facts.rows.first).sign in (0, -1)
    if is_empty or ("{data}" in cut.form and "(" in code(node)):
        return ""
    if not (_counts_alike(case, cut.counted_in, node, mark) if cut.counted_in else is_pandas):
        return ""
    indexer = ".iloc" if is_pandas and cut.counted_in else ""
    return operand(node) + indexer + cut.form.format(data=operand(node), edge=edge)


def _written_at(case: Case, edge: cst.BaseExpression, at: cst.BaseExpression) -> str:
    """An edge as it can be written earlier on, where a name that is set later is spelled out."""
    text = code(edge)
    for site in Site(edge).walk():
        if isinstance(name := site.node, cst.Name) and not case.can_move(name, at):
            meant = [each for each in case.definitions(name) if case.can_move(each, at)]
            if not meant:
                return ""
            text = operand(meant[0]).join(re.split(rf"(?<![\w.]){name.value}\b", text))
    return text


def _counts_alike(case: Case, table: cst.CSTNode, data: cst.CSTNode, mark: Mark) -> bool:
    """Whether a position in the table is the same row of the data, or a later one."""
    sight, theirs, ours = case.sight(table), case.shape(table), case.shape(data)
    is_part = (
        theirs and ours and (theirs.index is ours.index or theirs.index.is_part_of(ours.index))
    )
    return bool(is_part or (sight and _carries(facts_of(sight.value), mark)))


def _furthest_lead(case: Case, data: Sequence[cst.BaseExpression]) -> int | None:
    """How many of the last rows hold a label that reaches into the test. None if not known."""
    reaches = (lead(facts_of(sight.value)) for node in data for sight in case.sights(node))
    bars = [reach.time - THIS_ROW for reach in reaches if reach]
    return None if any(b.terms for b in bars) else max((int(b.constant) for b in bars), default=0)


def _trimmed(case: Case, node: cst.BaseExpression, text: str, rows: int) -> str:
    return f"{text}{'.iloc' if case.library(node) == PANDAS else ''}[:-{rows}]" if rows else text


def score_on_validation(case: Case) -> Iterator[Proposal]:
    """Where candidates are scored on the test period by name, names an earlier period instead."""
    mark = _mark(case)
    cited = (case.site(step) for step in (mark.trail if mark else ()))
    for statement in dict.fromkeys(site.statement for site in cited if site):
        for sites in statement.names.values():
            uses = [site.node for site in sites if site.is_variable and case.sight(site.node)]
            if mark and uses and (other := _earlier_period(case, uses[0], mark)):
                splices = [splice for use in uses for splice in case.put(use, other)]
                yield Proposal(f"choose on `{other}`, before the test", splices)


def _earlier_period(case: Case, name: cst.CSTNode, mark: Mark) -> str | None:
    """The latest one that ends before this one starts, and that no model is fitted on."""
    sight = case.sights(name)[0]
    if isinstance(period := sight.value, Slice):
        ends = {
            key: text_of(each.value.stop)
            for key, each in case.visible(name)
            if isinstance(each.value, Slice)
        }
        start = text_of(period.start)
        dated = [key for key, end in ends.items() if _DATE.match(end) and end < start]
        return max(dated, key=ends.__getitem__, default=None)
    whole = sight.shape and sight.shape.index.cut_from
    if not (whole and sight.shape and sight.facts.rows and sight.facts.rows.same_as(mark.rows)):
        return None
    fitted = [each.rows for each in case.ledger.decisions if each.act is Act.TRAIN and each.rows]
    parts = {
        key: rows.stop.nominal
        for key, each in case.visible(name)
        if each.shape and each.shape.columns is sight.shape.columns
        if each.shape.index.is_part_of(whole) and (rows := each.facts.rows)
        if rows.precedes(mark.rows) and all(training.precedes(rows) for training in fitted)
    }
    return max(parts, key=parts.__getitem__, default=None)
