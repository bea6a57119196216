"""pandas: building tables, picking rows and columns, and moving through time."""

from __future__ import annotations

import re
from collections.abc import Hashable

from pytest_backtest_audit.analysis.facts import (
    NOTHING,
    Facts,
    Field,
    Kind,
    Mark,
    Taint,
    Trait,
    unknown_rows,
)
from pytest_backtest_audit.analysis.libraries.table import (
    Call,
    crosswise,
    function,
    method,
    prop,
    replace,
    setter,
)
from pytest_backtest_audit.analysis.linear import END, ROW, THIS_ROW, Linear, Role
from pytest_backtest_audit.analysis.merging import (
    blend,
    blend_all,
    derived,
    either,
    informed,
    only_marks,
    with_marks,
)
from pytest_backtest_audit.analysis.operations import (
    arithmetic,
    comparison,
    dates,
    indexing,
    iteration,
    outputs,
    reducing,
    selection,
    storing,
    tables,
    timing,
    vocabulary,
)
from pytest_backtest_audit.analysis.operations.inputs import column, dates_of, note_time_axis
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import (
    NONE,
    Const,
    Data,
    Function,
    Items,
    Mapping,
    Partial,
    Slice,
    Value,
    constant,
    facts_of,
    influenced,
    is_none,
    members_of,
    text_of,
)

_DATE_BOUND = re.compile(r"""([<>]=?)\s*["'](\d{4}[-\d]*)["']""")


@function("pandas polars", "DataFrame Series from_dict from_records from_pandas")
def _construct(call: Call) -> Value:
    source = call.arg(0, "data")
    data = tables.as_data(source).map(lambda facts: facts)
    if isinstance(source, Const) and constant(source) in (1, -1):
        data = Data(data.facts._replace(kind=Kind.POSITION))
    data.name = call.option(None, "name") or data.name
    is_blank_table = source is None and call.name == "DataFrame"
    names = tables.column_names(call.arg(None, "columns"))
    if names and len(names) == len(data.slots) - 1 and not set(names) & data.slots.keys():
        data = Data(data.facts, dict(zip(names, data.columns.values(), strict=True)))
    elif names and len(names) == 1 and len(data.slots) == 1 and data.facts.raw is None:
        data = Data(Facts(rows=data.facts.rows, roots=data.facts.roots), {names[0]: data.facts})
    index = facts_of(call.arg(1 if call.name in ("Series", "DataFrame") else None, "index"))
    picked = tables.picking(blend(index, facts_of(call.arg(None, "columns"))))
    if is_blank_table:
        rows = index.rows if index.kind is Kind.DATE else None
        data = Data(picked._replace(rows=rows, roots=index.roots, bar=index.bar))
        data.maker = "table"
        return data
    if index.kind is not Kind.DATE or index.rows is None:
        return data.map(lambda facts: informed(facts, picked))

    def dated(facts: Facts) -> Facts:
        rows = index.rows
        if (
            facts.rows is not None
            and rows is not None
            and facts.rows.first != rows.first
            and facts.reach
        ):
            # Values are given new dates by position, so we no longer know how late they are.
            facts = timing.retimed(facts, lambda time: time + Linear.fresh("k", Role.UNKNOWN))
        roots = facts.roots or index.roots
        return informed(facts, picked)._replace(
            rows=rows, roots=roots, bar=facts.bar or index.bar, number=None
        )

    return data.map(dated)


@prop("index")
def _index(run: Run, data: Data, name: str) -> Value:
    facts = data.facts if data.facts.rows or len(data.slots) == 1 else facts_of(data)
    if facts.raw is not None:
        facts.raw.used = True
    stamps = dates_of(facts)
    return Data(
        stamps._replace(selects=facts.selects, backwards=facts.backwards, trait=facts.trait)
    )


@prop("name Index")
def _row_label(run: Run, data: Data, name: str) -> Value | None:
    facts = data.facts
    if facts.rows is not None or not facts.quotes:
        return None
    return Data(Facts(Kind.DATE, number=facts.quotes[0].time))


@method("get_level_values")
def _level(call: Call) -> Value:
    level = call.option(1, "level")
    if isinstance(level, str) and vocabulary.is_date(level):
        return Data(call.data.facts._replace(kind=Kind.DATE))
    return Data(call.data.facts._replace(kind=Kind.NAME, number=None))


@prop("columns")
def _columns(run: Run, data: Data, name: str) -> Value:
    names: list[Value] = [
        Const(key, None, Facts(trait=Trait.LOOKS_AHEAD) if timing.lead(facts) else NOTHING)
        for key, facts in data.columns.items()
        if isinstance(key, str)
    ]
    unnamed = bool(data.facts.reach) or len(names) < len(data.columns)
    if unnamed:
        names.append(Data(Facts(Kind.NAME)))
    return Items(names, unnamed, only_marks(data.facts, *selection.INHERITED))


@setter("columns")
def _rename_all(run: Run, owner: Value, names: Value) -> None:
    given = tables.column_names(names)
    if (
        isinstance(owner, Data)
        and given
        and len(given) == len(owner.columns)
        and not owner.facts.reach
    ):
        replace(
            run, owner, Data(owner.facts, dict(zip(given, owner.columns.values(), strict=True)))
        )


@setter("index")
def _relabel(run: Run, owner: Value, index: Value) -> None:
    if isinstance(owner, Data):
        replace(run, owner, _stamped(owner, facts_of(index)))


def _stamped(data: Data, index: Facts) -> Data:
    if index.kind is not Kind.DATE:
        return data
    note_time_axis(data.facts)
    late = index.marked(Taint.UNPUBLISHED)
    moved = index.number is not None and index.number.weight(ROW) and index.number != THIS_ROW

    def stamp(facts: Facts) -> Facts:
        if moved and index.number is not None:
            offset = index.number - THIS_ROW
            facts = timing.retimed(facts, lambda t: t.substitute(ROW, THIS_ROW - offset))
        kept = [m for m in facts.marks if m.taint is not Taint.UNPUBLISHED or m.detail]
        return facts._replace(bar=index.bar if facts.bar else None, marks=(*kept, *late))

    return data.map(stamp)


@method("set_index")
def _set_index(call: Call) -> Value:
    data = call.data
    for key in members_of(call.arg(1, "keys")):
        stamps = column(call.run, data, key.value) if isinstance(key, Const) else facts_of(key)
        if stamps.kind is Kind.DATE:
            return _stamped(data, stamps)
    return data.map(lambda facts: facts)


@method("reset_index to_dict unstack melt explode to_records")
def _reshaped(call: Call) -> Value:
    return call.data.map(lambda facts: facts._replace(grouping=None))


@method("stack")
def _stack(call: Call) -> Value:
    for root in call.data.facts.roots:
        root.stacked = root.panel = True
    return call.data.map(lambda facts: facts)


@method("pivot pivot_table")
def _pivot(call: Call) -> Value:
    data, name = call.data, call.option(None, "values")
    index = call.option(None, "index")
    note_time_axis(data.facts) if isinstance(index, str) and vocabulary.is_date(index) else None
    values = Data(column(call.run, data, name)) if isinstance(name, str) else data
    return _stamped(values, column(call.run, data, index)) if isinstance(index, str) else values


@method("rename add_suffix add_prefix")
def _rename(call: Call) -> Value:
    data, how = call.data, call.arg(1, "columns", "mapper")
    affix = text_of(how)
    if call.name == "rename" and affix:
        named = data.map(lambda facts: facts)
        named.name = affix
        return named
    if call.name == "rename":
        new = how.named if isinstance(how, Mapping) else {}
        columns = {constant(new.get(name), name): facts for name, facts in data.columns.items()}
        for old, name in new.items():
            if old not in data.slots and vocabulary.price_field(str(old)) is not Field.OTHER:
                columns[constant(name, name)] = column(call.run, data, old)
        return Data(data.facts, columns)
    pattern = "{1}{0}" if call.name == "add_prefix" else "{0}{1}"
    return Data(data.facts, {pattern.format(n, affix): f for n, f in data.columns.items()})


@method("assign")
def _assign(call: Call) -> Value:
    result = call.data.map(lambda facts: facts)
    for name, value in call.kwargs.items():
        computed = (
            call.run.call(value, [result]) if isinstance(value, Function | Partial) else value
        )
        storing.store(call.run, result, Const(name), computed)
    return result


@method("insert")
def _insert(call: Call) -> Value:
    storing.store(call.run, call.data, call.arg(2, "column") or NONE, call.arg(3, "value") or NONE)
    return NONE


@method("pop")
def _pop(call: Call) -> Value:
    key = call.arg(1) or NONE
    value = indexing.subscript(call.run, call.data, key)
    call.run.heap.delete(call.data.slots, indexing.key_of(key))
    return value


@method("pipe")
def _pipe(call: Call) -> Value | None:
    if len(call.args) < 2:
        return None
    return call.run.call(call.args[1], [call.args[0], *call.args[2:]], call.kwargs)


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
    worst = rows.trait is Trait.WORST_ROWS
    if worst or (rows.selects is not None and not rows.selects.moving):
        what = "the worst periods are" if worst else "a span of typed dates is"
        step = call.run.step(f"origin: {what} cut out")
        return data.map(lambda facts: with_marks(facts, Mark(Taint.EXCLUDED_DATES, (step,))))
    if rows.rows is not None and (split := rows.rows.split) is not None and split.shuffled:
        return data.map(lambda facts: tables.part(call.run, facts, split, 0.5, 1))
    if rows.kind is Kind.DATE and rows.rows is not None and not rows.sparse:
        return data.map(lambda facts: timing.take(call.run, facts, unknown_rows()))
    return influenced(data.map(lambda facts: facts), tables.picking(rows))


@method("filter")
def _filter(call: Call) -> Value | None:
    data = call.data
    pattern, like = call.option(None, "regex"), call.option(None, "like")
    if isinstance(items := call.arg(1, "items"), Items):
        return tables.some_columns(call.run, data, items)
    if isinstance(items, Function):
        passed = call.run.call(items, [data])
        whole = facts_of(passed)._replace(rows=None)
        complete = call.run.mark(Taint.COMPLETE, "origin: keeps only long histories", data.facts)
        by_length = whole.number is None and not whole.marks and data.facts.grouping is not None
        marks = selection.choose(call.run, whole).marks
        if by_length and data.facts.grouping.name == "ALL_DATES":  # type: ignore[union-attr]
            marks = (complete,)
        return data.map(lambda facts: with_marks(facts._replace(grouping=None), *marks))
    if pattern is None and like is None:
        return None
    try:
        matches = re.compile(pattern if pattern is not None else re.escape(like)).search
    except (re.error, TypeError):
        return tables.without_columns(data, None)
    kept = {n: f for n, f in data.columns.items() if isinstance(n, str) and matches(n[:80])}
    return Data(data.facts, kept)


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
            return indexing.select_rows(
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
    return indexing.select_rows(call.run, data, key, by_label=False)


@method("truncate")
def _truncate(call: Call) -> Value | None:
    if "before" not in call.kwargs and "after" not in call.kwargs:
        return None
    key = Slice(call.kwargs.get("before", NONE), call.kwargs.get("after", NONE))
    return indexing.select_rows(call.run, call.data, key, by_label=True)


@method("query")
def _query(call: Call) -> Value:
    """The expression is not parsed: the rows depend on the columns that it names."""
    data, words = call.data, set(re.findall(r"\w+", text_of(call.arg(1, "expr"))))
    named = blend_all(facts for name, facts in data.columns.items() if name in words)
    by_date = any(vocabulary.is_other_date(word) or word in ("index", "year") for word in words)
    if by_date and (bounds := _DATE_BOUND.findall(text_of(call.arg(1, "expr")))):
        typed = call.run.step("")
        for op, day in bounds:
            mask = comparison.compare(call.run, op, Data(dates_of(data.facts)), Const(day, typed))
            data = indexing.select_rows(call.run, data, mask, by_label=True)
        return data
    if by_date or not words:
        return data.map(lambda facts: timing.take(call.run, facts, unknown_rows()))
    mask = comparison.as_signal(call.run, derived(named))._replace(rows=data.facts.rows)
    return data.map(lambda facts: indexing.masked(call.run, facts, mask))


@method("sample between_time at_time take slice")
def _some_rows(call: Call) -> Value:
    if call.name == "sample" and call.option(None, "frac") == 1:
        split = tables.shuffled(call.run)
        return call.data.map(lambda f: f._replace(rows=f.rows and f.rows._replace(split=split)))
    if call.name == "sample" and call.data.facts.rows is not None and not crosswise(call):
        dealt = tables.shuffled(call.run)
        return call.data.map(lambda facts: tables.part(call.run, facts, dealt, 0.5, 0))
    if call.name.endswith("_time"):
        return call.data.map(lambda facts: facts._replace(raw=None))
    return call.data.map(lambda facts: timing.take(call.run, facts, unknown_rows()))


@method("xs asof")
def _at_label(call: Call) -> Value:
    key = call.arg(1, "key", "where") or NONE
    if crosswise(call, 2) and text_of(key):
        return tables.one_column(call.run, call.data, text_of(key))
    return indexing.select_rows(call.run, call.data, key, by_label=True)


def _sort_key(call: Call, place: int) -> Facts:
    names = members_of(call.arg(place, "by", "columns"))
    keys = [
        column(call.run, call.data, n.value) if isinstance(n, Const) else facts_of(n) for n in names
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
        order = run.step("origin: the rows are put newest first") if descending else None
        return data.map(lambda facts: facts._replace(backwards=order))
    if by.kind is Kind.NAME or by.raw is not None:
        return data.map(lambda facts: facts)
    if by.rows is not None:
        return data.map(lambda facts: timing.take(run, facts, unknown_rows()))
    order_marks = only_marks(selection.rank(run, by), Taint.RANKED, Taint.VARIANT, Taint.SEED)
    return data.map(lambda facts: informed(facts, order_marks._replace(reach=by.reach)))


@method("nlargest nsmallest top_k")
def _top(call: Call) -> Value:
    by = _sort_key(call, 2)
    if by.kind is Kind.PNL and by.rows is not None and call.name == "nsmallest":
        return Data(by._replace(rows=unknown_rows(), trait=Trait.WORST_ROWS))
    if by.rows is not None:
        picked = Facts(reach=by.reach, marks=by.marks)
        return call.data.map(
            lambda f: informed(f, picked)._replace(rows=unknown_rows(), grouping=None)
        )
    chosen = selection.choose(call.run, by)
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


@method("shift fshift bshift tshift")
def _shift(call: Call) -> Value:
    if crosswise(call):
        return call.data
    bars = call.size(1, "periods", "n") * (-1 if call.name == "bshift" else 1)
    if "freq" in call.kwargs and bars.sign != -1:
        bars = Linear.fresh("k")
    return call.each(lambda facts: _ungrouped(timing.shift(call.run, facts, bars)))


def _ungrouped(facts: Facts) -> Facts:
    return facts._replace(grouping=None) if facts.grouping else facts


@method("pct_change diff")
def _change(call: Call) -> Value:
    bars, relative = call.size(1, "periods", "n"), call.name == "pct_change"
    if crosswise(call):
        return Data(derived(facts_of(call.data)))
    return call.each(lambda f: _ungrouped(arithmetic.change(call.run, f, bars, relative=relative)))


def filled(run: Run, facts: Facts, how: object) -> Facts:
    facts = _ungrouped(facts)
    forward = how in ("ffill", "pad", "forward", "forward_fill")
    backward = how in ("bfill", "backfill", "backward", "backward_fill", "nearest")
    if not (forward or backward or how == "interpolate"):
        return facts
    if forward is (facts.backwards is None) and how != "interpolate":
        return facts._replace(filled=True)
    if facts.kind in (Kind.NAME, Kind.DATE):
        return facts
    label = "origin: gaps are filled from later rows"
    # After a forward fill only the first rows can still be empty.
    return timing.hindsight(
        run, facts, Taint.WARM_UP_FILL if facts.filled else Taint.BACKFILL, label
    )


@method("ffill pad bfill backfill forward_fill backward_fill interpolate")
def _fill(call: Call) -> Value:
    how = call.option(None, "method") if call.name == "interpolate" else None
    if crosswise(call):
        return call.data
    if call.name.startswith("b") and not is_none(call.arg(None, "limit")):
        bars = call.size(None, "limit")
        return call.each(lambda f: informed(f, timing.shift(call.run, f, bars * -1)))
    return call.each(lambda f: filled(call.run, f, how if how in ("pad", "ffill") else call.name))


@method("fillna fill_null fill_nan replace combine_first")
def _fill_with(call: Call) -> Value:
    how = call.option(None, "method", "strategy")
    filler = call.arg(2 if call.name == "replace" else 1, "value", "other")
    given = facts_of(filler)
    if how in ("mean", "max", "min"):
        return call.each(
            lambda f: with_marks(f, *reducing.statistic(call.run, derived(f), how).marks)
        )
    if how is not None:
        return call.each(lambda facts: filled(call.run, facts, how))

    def fill(facts: Facts, name: Hashable) -> Facts:
        by = filler.slots.get(name, filler.facts) if isinstance(filler, Data) else given
        if by.is_setting or facts.kind is Kind.DATE:
            return facts
        if by.trait is Trait.FIRST_VALUE:
            return timing.hindsight(
                call.run, facts, Taint.BACKFILL, "origin: gaps get the first value that comes later"
            )
        return informed(
            facts,
            by if by.rows is None else by._replace(reach=tuple(r for r in by.reach if r.cause)),
        )

    result = Data(NOTHING)
    result.slots = {name: fill(facts, name) for name, facts in call.data.slots.items()}
    return result


@method("rank qcut")
@function("pandas", "qcut")
def _rank(call: Call) -> Value:
    kind = Kind.PLAIN if call.name == "rank" else Kind.POSITION
    if call.name == "rank" and crosswise(call, 1 if not text_of(call.arg(1)) else None):
        return Data(derived(facts_of(call.data)))
    return call.each(lambda facts: _ungrouped(reducing.ranked(call.run, facts, call.name, kind)))


@method("plot hist to_string to_markdown to_json to_excel to_html style")
def _output(call: Call) -> Value:
    outputs.hand_on(call.run, call.data)
    outputs.show(call.run, call.data) if call.name not in ("plot", "hist") else None
    return Data(derived(facts_of(call.data))._replace(events=()))


@method("lower upper strip split contains startswith endswith group json duplicated")
def _text(call: Call) -> Value:
    facts = call.data.facts
    if call.name == "json" or (
        facts.kind is Kind.NAME and call.name in ("upper", "lower", "strip")
    ):
        return call.data
    if call.name == "duplicated":
        return Data(Facts(Kind.POSITION, rows=facts.rows))
    return Data(derived(facts, facts.kind if facts.kind is Kind.NAME else Kind.PLAIN))


@method("intersection union difference")
def _labels(call: Call) -> Value:
    mine, theirs = call.data.facts, facts_of(call.arg(1))
    if mine.kind is Kind.DATE and call.name != "difference":
        both = blend(mine, theirs) if call.name == "intersection" else either(theirs, mine)
        return Data(mine._replace(rows=both.rows, bar=mine.bar and theirs.bar))
    if mine.kind is Kind.DATE:
        return Data(mine._replace(rows=unknown_rows()))
    return Data(informed(mine, tables.picking(theirs)))


@method("first_valid_index last_valid_index")
def _valid_edge(call: Call) -> Value:
    return Data(
        Facts(
            Kind.DATE, number=Linear.fresh("edge", Role.UNKNOWN) if call.name[0] == "f" else END - 1
        )
    )
