"""pandas: picking, ordering and walking rows."""

from __future__ import annotations

import re

from pytest_backtest_audit.analysis.domains.facts import Facts
from pytest_backtest_audit.analysis.domains.hindsight import Mark, Taint
from pytest_backtest_audit.analysis.domains.linear import ROW, Linear, Role
from pytest_backtest_audit.analysis.domains.merging import (
    blend_all,
    derived,
    informed,
    only_marks,
    with_marks,
)
from pytest_backtest_audit.analysis.domains.role import Kind, Trait
from pytest_backtest_audit.analysis.domains.rows import Grouping, unknown_rows
from pytest_backtest_audit.analysis.ledger import trials_in
from pytest_backtest_audit.analysis.libraries.table import Call, crosswise, method
from pytest_backtest_audit.analysis.operations import (
    arithmetic,
    comparison,
    dates,
    iteration,
    reducing,
    row_selection,
    tables,
    timing,
    vocabulary,
)
from pytest_backtest_audit.analysis.operations.inputs import dates_of, note_order
from pytest_backtest_audit.analysis.operations.masks import masked
from pytest_backtest_audit.analysis.recognise import selection
from pytest_backtest_audit.analysis.values import (
    NONE,
    Const,
    Data,
    Slice,
    Value,
    constant,
    facts_of,
    influenced,
    members_of,
    text_of,
)

_DATE_BOUND = re.compile(r"""([<>]=?)\s*["'](\d{4}[-\d]*)["']""")


@method("drop")
def _drop(call: Call) -> Value:
    data, labels = call.data, call.arg(1, "labels", "index")
    names = call.kwargs.get("columns")
    textual = all(text_of(v) and not dates.literal(v) for v in members_of(labels))
    if names is not None or crosswise(call, 2) or textual:
        dropped = names or labels
        picked = tables.picking(facts_of(dropped))
        remaining = tables.without_columns(data, tables.column_names(dropped))
        return remaining.map(lambda facts: informed(facts, picked))
    rows = facts_of(labels)
    if rows.selects is not None and not rows.selects.moving:
        step = call.run.step("origin: a span of typed dates is cut out")
        return data.map(lambda facts: with_marks(facts, Mark(Taint.EXCLUDED_DATES, (step,))))
    if rows.rows is not None and (split := rows.rows.split) is not None and split.shuffled:
        return data.map(lambda facts: tables.part(call.run, facts, split, 0.5, 1))
    if rows.kind is Kind.DATE and rows.rows is not None and not rows.sparse:
        return data.map(lambda facts: timing.take(call.run, facts, unknown_rows()))
    return influenced(data.map(lambda facts: facts), tables.picking(rows))


@method("dropna drop_nulls drop_nans")
def _dropna(call: Call) -> Value:
    data = call.data
    if crosswise(call, 1 if call.name == "dropna" else None):
        if call.option(None, "how") == "all" or data.facts.rows is None:
            return data.map(lambda facts: facts)
        label = "origin: drops every instrument whose history has a gap"
        mark = call.run.mark(Taint.COMPLETE, label, data.facts)
        return data.map(lambda facts: with_marks(facts, mark))
    if data.facts.raw is not None and len(data.slots) == 1:
        return data.map(lambda facts: facts)
    lost = Linear.fresh("warm-up", Role.UNKNOWN)

    def shorter(facts: Facts) -> Facts:
        rows = facts.rows
        if rows is None or rows.moving or rows.first.has(Role.LENGTH) or rows.first.has(Role.DAY):
            return facts
        return facts._replace(
            rows=rows._replace(first=lost if not rows.first.weight(ROW) else rows.first)
        )

    return data.map(shorter)


@method("head tail limit first last")
def _ends(call: Call) -> Value:
    data = call.data
    count = call.arg(1, "n") or Const(5)
    if call.name in ("first", "last") and (data.facts.grouping or len(call.args) == 1):
        if data.facts.grouping is None:
            return row_selection.select_rows(
                call.run, data, Const(-(call.name == "last")), by_label=False
            )
        return data.map(lambda facts: reducing.statistic(call.run, facts, call.name))
    if data.facts.grouping is not None or data.facts.backwards:
        return data.map(
            lambda facts: selection.keep_top(call.run, facts._replace(grouping=None, sparse=True))
        )
    if call.name in ("tail", "last"):
        key = Slice(arithmetic.negate(count), NONE)
    else:
        key = Slice(NONE, count)
    return row_selection.select_rows(call.run, data, key, by_label=False)


@method("truncate")
def _truncate(call: Call) -> Value | None:
    if "before" not in call.kwargs and "after" not in call.kwargs:
        return None
    key = Slice(call.kwargs.get("before", NONE), call.kwargs.get("after", NONE))
    return row_selection.select_rows(call.run, call.data, key, by_label=True)


@method("query")
def _query(call: Call) -> Value:
    """The expression is not parsed: the rows depend on the columns that it names."""
    data, words = call.data, set(re.findall(r"\w+", text_of(call.arg(1, "expr"))))
    named = blend_all(facts for name, facts in data.columns.items() if name in words)
    by_date = any(vocabulary.is_other_date(word) or word in ("index", "year") for word in words)
    if by_date and (bounds := _DATE_BOUND.findall(text_of(call.arg(1, "expr")))):
        typed = call.run.step("")
        for op, day in bounds:
            test = comparison.compare(call.run, op, Data(dates_of(data.facts)), Const(day, typed))
            data = row_selection.select_rows(call.run, data, test, by_label=True)
        return data
    if by_date or not words:
        return data.map(lambda facts: timing.take(call.run, facts, unknown_rows()))
    mask = comparison.as_signal(call.run, derived(named))._replace(rows=data.facts.rows)
    return data.map(lambda facts: masked(call.run, facts, mask))


@method("eval")
def _eval(call: Call) -> Value | None:
    formula = text_of(call.arg(1, "expr"))
    if not formula or re.search(r"[^<>=!]=[^=]", formula):
        return None  # it assigns
    words = dict.fromkeys(re.findall(r"(?<![@\w.])[^\W\d]\w*", formula))
    result = derived(blend_all(facts_of(tables.one_column(call.run, call.data, w)) for w in words))
    return Data(comparison.as_signal(call.run, result) if re.search("[<>=]", formula) else result)


@method("sample between_time at_time take slice")
def _some_rows(call: Call) -> Value:
    if call.name == "sample" and call.option(None, "frac") == 1:
        split = tables.shuffled(call.run)
        return call.data.map(lambda f: f._replace(rows=f.rows and f.rows._replace(split=split)))
    if call.name == "sample" and call.data.facts.rows is not None and not crosswise(call):
        dealt = tables.shuffled(call.run)
        return call.data.map(lambda facts: tables.part(call.run, facts, dealt, 0.5, 0))
    if call.name.endswith("_time") and not call.run.loops:
        last = call.arg(2, "end_time") if call.name == "between_time" else call.arg(1, "time")
        trait = Trait.SOME_HOURS if dates.may_be_morning(last) else None
        return call.data.map(lambda facts: facts._replace(raw=None, trait=trait or facts.trait))
    return call.data.map(lambda facts: timing.take(call.run, facts, unknown_rows()))


@method("xs asof")
def _at_label(call: Call) -> Value:
    key = call.arg(1, "key", "where") or NONE
    if crosswise(call, 2) and text_of(key):
        return tables.one_column(call.run, call.data, text_of(key))
    return row_selection.select_rows(call.run, call.data, key, by_label=True)


def _sort_key(call: Call, place: int) -> Facts:
    names = members_of(call.arg(place, "by", "columns"))
    names = tuple(n for n in names if not vocabulary.is_instrument(text_of(n))) or names
    keys = [
        facts_of(tables.one_column(call.run, call.data, n.value) if isinstance(n, Const) else n)
        for n in names
    ]
    return (
        next((k for k in keys if k.kind is not Kind.NAME), keys[0]) if keys else facts_of(call.data)
    )


@method("sort_values sort_index sort sortlevel")
def _sort(call: Call) -> Value:
    run, data = call.run, call.data
    by = dates_of(data.facts) if call.name == "sort_index" else _sort_key(call, 1)
    if by.rows is not None and vocabulary.is_date(text_of(call.arg(1, "by"))):
        by = dates_of(by)
    descending = call.option(None, "ascending") is False or call.option(None, "descending") is True
    if by.kind is Kind.DATE:
        if by.rows is None or crosswise(call):
            return data
        note_order(data.facts)
        order = run.step("origin: the rows are put newest first") if descending else None
        return data.map(lambda facts: facts._replace(backwards=order))
    if by.kind is Kind.NAME or by.raw is not None:
        return data.map(lambda facts: facts)
    if by.rows is not None:
        return data.map(lambda facts: timing.take(run, facts, unknown_rows()))
    order_marks = only_marks(selection.rank(run, by), Taint.RANKED, Taint.VARIANT, Taint.SEED)
    if by.kind is Kind.SCORE and trials_in(data.facts):
        data = data.map(lambda facts: facts._replace(rows=None))  # each row is a trial
    return data.map(lambda facts: informed(facts, order_marks._replace(reach=by.reach)))


@method("nlargest nsmallest top_k")
def _top(call: Call) -> Value:
    by = _sort_key(call, 2)
    if by.grouping is Grouping.CROSS_SECTION and len(call.data.slots) > 1:
        ranking = comparison.as_signal(call.run, derived(by))
        return call.data.map(lambda facts: masked(call.run, facts, ranking))
    if by.rows is not None:
        picked = Facts(reach=by.reach, marks=by.marks)
        return call.data.map(
            lambda f: informed(f, picked)._replace(rows=unknown_rows(), grouping=None)
        )
    chosen = selection.choose(call.run, by)
    if constant(call.arg(1, "n", "k")) != 1:
        chosen = selection.shortlisted(chosen)
    if len(call.data.slots) == 1:
        return Data(chosen)
    return call.data.map(lambda facts: informed(facts, chosen))


@method("iterrows itertuples iter_rows to_dicts rows")
def labelled_rows(call: Call) -> Value:
    data = call.data
    facts = data.facts if data.facts.rows or len(data.slots) == 1 else facts_of(data)
    if facts.raw is not None:
        facts.raw.used = True
    plain = data.map(lambda f: f._replace(raw=None))
    rows = iteration.rows_of(call.run, plain, facts._replace(raw=None))
    if call.name not in ("iterrows", "items", "iteritems"):
        return rows
    labels = iteration.rows_of(call.run, Data(dates_of(facts)), facts._replace(raw=None))
    return iteration.zipped(call.run, [labels, rows])
