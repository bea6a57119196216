"""pandas: building tables, and their columns and labels."""

from __future__ import annotations

import re
from collections.abc import Hashable

from pytest_backtest_audit.analysis.domains.facts import NOTHING, Facts
from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.domains.linear import END, ROW, THIS_ROW, Linear, Role
from pytest_backtest_audit.analysis.domains.merging import (
    blend,
    derived,
    either,
    informed,
    only_marks,
    with_marks,
)
from pytest_backtest_audit.analysis.domains.quotes import Field
from pytest_backtest_audit.analysis.domains.role import Kind, Trait
from pytest_backtest_audit.analysis.domains.rows import ALL_ROWS, Grouping, unknown_rows
from pytest_backtest_audit.analysis.domains.time import Cause
from pytest_backtest_audit.analysis.libraries.table import (
    Call,
    function,
    method,
    prop,
    replace,
    setter,
)
from pytest_backtest_audit.analysis.operations import (
    fates,
    indexing,
    storing,
    tables,
    timing,
    vocabulary,
)
from pytest_backtest_audit.analysis.operations.inputs import (
    column,
    dates_of,
    new_input,
    note_time_axis,
)
from pytest_backtest_audit.analysis.recognise import outputs, selection
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import (
    NONE,
    Const,
    Data,
    Function,
    Items,
    Mapping,
    Value,
    constant,
    facts_of,
    is_callable,
    members_of,
    text_of,
)

_LABEL = Facts(trait=Trait.LOOKS_AHEAD)


@function("pandas polars", "DataFrame Series from_dict from_records from_pandas")
def _construct(call: Call) -> Value:
    source = call.arg(0, "data")
    data = tables.as_data(source).map(lambda facts: facts)
    raw = data.facts.raw
    if (
        call.name == "DataFrame"
        and raw
        and raw.parent
        and not (raw.root.timed or raw.root.from_file)
    ):
        # One entry of a reply from a server is a whole table.
        data = Data(
            with_marks(
                new_input(loaded=raw.root.loaded, rows=data.facts.rows or ALL_ROWS).facts,
                *data.facts.marks,
            )
        )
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
        data = data.map(lambda facts: informed(facts, picked))
        typed_out = isinstance(source, Items) and not source.contents.more
        return tables.noting_layers(source, data) if typed_out else data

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
    facts = data.facts if data.facts.rows or data.facts.reach else facts_of(data)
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
        Const(key, None, _LABEL if timing.lead(f) and tables.may_be_label(key, f) else NOTHING)
        for key, f in data.columns.items()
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
        replace(run, owner, _stamped(run, owner, facts_of(index)))


def _stamped(run: Run, data: Data, index: Facts) -> Data:
    if index.kind is not Kind.DATE:
        return data
    note_time_axis(data.facts)
    opening = index.trait is Trait.OPENING_TIME and index.number == THIS_ROW
    step = run.step("origin: each bar is stamped with the time at which it opens")
    for root in data.facts.roots:
        root.indexed_by_open = step if opening else None
    late = index.marked(Taint.UNPUBLISHED)
    moved = index.number is not None and index.number.weight(ROW) and index.number != THIS_ROW

    def stamp(facts: Facts) -> Facts:
        if moved and index.number is not None:
            offset = index.number - THIS_ROW
            facts = timing.retimed(facts, lambda t: t.substitute(ROW, THIS_ROW - offset))
        kept = [m for m in facts.marks if m.taint is not Taint.UNPUBLISHED or m.detail]
        is_price = bool(facts.quotes) and facts.quotes[0].field is not Field.OTHER
        marks = (*kept, *([] if is_price else late))
        return facts._replace(bar=index.bar if facts.bar else None, marks=marks)

    return data.map(stamp)


@method("set_index")
def _set_index(call: Call) -> Value:
    data = call.data
    keys = members_of(call.arg(1, "keys"))
    for root in data.facts.roots:
        root.levels = tuple(map(text_of, keys))
    for key in keys:
        stamps = column(call.run, data, key.value) if isinstance(key, Const) else facts_of(key)
        if stamps.kind is Kind.DATE:
            return _stamped(call.run, data, stamps)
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
    if isinstance(index, str) and vocabulary.is_date(index):
        note_time_axis(data.facts)
    values = Data(column(call.run, data, name)) if isinstance(name, str) else data
    stamps = column(call.run, data, index) if isinstance(index, str) else NOTHING
    return _stamped(call.run, values, stamps)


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
        if 0 in new and not columns:
            columns[constant(new[0], new[0])] = data.facts
        return Data(data.facts, columns)
    pattern = "{1}{0}" if call.name == "add_prefix" else "{0}{1}"
    return Data(data.facts, {pattern.format(n, affix): f for n, f in data.columns.items()})


@method("assign")
def _assign(call: Call) -> Value:
    result = call.data.map(lambda facts: facts)
    for name, value in call.kwargs.items():
        computed = call.run.call(value, [result]) if is_callable(value) else value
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
        by_length = whole.number is None and not whole.marks
        marks = selection.choose(call.run, whole).marks
        if by_length and data.facts.grouping is Grouping.ALL_DATES:
            marks = (complete,)
        return data.map(lambda facts: with_marks(facts._replace(grouping=None), *marks))
    if pattern is None and like is None:
        return None
    try:
        matches = re.compile(pattern if pattern is not None else re.escape(like)).search
    except (re.error, TypeError):
        return tables.without_columns(data, None)
    kept: dict[Hashable, Facts] = {
        n: f for n, f in data.columns.items() if isinstance(n, str) and matches(n[:80])
    }
    return Data(data.facts, kept)


@method("plot hist to_string to_markdown to_json to_excel to_html style")
def _output(call: Call) -> Value:
    outputs.hand_on(call.run, call.data)
    if call.name in ("plot", "hist"):
        for value in call.values:
            fates.shown(call.run, value)
    else:
        outputs.show(call.run, call.data)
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
    if call.name == "intersection":
        # Two rows are lined up by their names, which say nothing of an untested return.
        mine, theirs = (
            f._replace(reach=tuple([r for r in f.reach if r.tested or r.cause is not Cause.INDEX]))
            for f in (mine, theirs)
        )
    return Data(informed(mine, tables.picking(theirs)))


@method("first_valid_index last_valid_index")
def _valid_edge(call: Call) -> Value:
    return Data(
        Facts(
            Kind.DATE, number=Linear.fresh("edge", Role.UNKNOWN) if call.name[0] == "f" else END - 1
        )
    )
