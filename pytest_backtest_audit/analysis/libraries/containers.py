"""Methods of lists, dicts and strings."""

from __future__ import annotations

from pytest_backtest_audit.analysis.domains.facts import NOTHING, Facts
from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.domains.linear import Linear
from pytest_backtest_audit.analysis.domains.merging import blend
from pytest_backtest_audit.analysis.domains.role import Kind
from pytest_backtest_audit.analysis.domains.rows import unknown_rows
from pytest_backtest_audit.analysis.joins import element, join
from pytest_backtest_audit.analysis.libraries.pandas_rows import labelled_rows
from pytest_backtest_audit.analysis.libraries.table import ANY, Call, call_method, method
from pytest_backtest_audit.analysis.operations import (
    arithmetic,
    comparison,
    indexing,
    iteration,
    storing,
    tables,
    text,
)
from pytest_backtest_audit.analysis.operations.inputs import new_input
from pytest_backtest_audit.analysis.values import (
    HOLE,
    KEYS,
    NONE,
    REST,
    Const,
    Contents,
    Data,
    Items,
    Mapping,
    Stream,
    Value,
    changed,
    constant,
    facts_of,
    members_of,
    number_of,
    text_of,
    unknown,
)

_PURE_TEXT = "lower upper strip lstrip rstrip title capitalize startswith endswith replace split"


def _items(call: Call) -> Items:
    assert isinstance(call.args[0], Items)
    return call.args[0]


def _mapping(call: Call) -> Mapping:
    assert isinstance(call.args[0], Mapping)
    return call.args[0]


@method("append add appendleft insert put put_nowait", of=Items)
def _append(call: Call) -> Value:
    storing.append(call.run, _items(call), tuple(call.args[1:][-1:]))
    return NONE


@method("extend update", of=Items)
def _extend(call: Call) -> Value:
    iteration.extend(call.run, _items(call), call.arg(1) or Items([]))
    return NONE


@method("remove discard pop popleft clear", of=Items)
def _remove(call: Call) -> Value:
    held = _items(call)
    items, more, presence = held.contents
    unwanted = call.arg(1) if call.name in ("remove", "discard") else None
    if call.name == "clear":
        contents = Contents()
    elif unwanted is not None and comparison.is_definite(unwanted):
        contents = Contents(
            tuple(i for i in items if constant(i) != constant(unwanted)), more, presence
        )
    else:
        contents = Contents(items, True, blend(presence, call.run.screen))
    popped = element(held)
    call.run.heap.write(held.slots, REST, contents)
    return popped


@method("index", of=Items)
def _index(call: Call) -> Value:
    wanted = facts_of(call.arg(1))
    if wanted.kind is Kind.DATE and wanted.number is not None:
        return iteration.index_at(wanted.number)
    return Data(Facts(Kind.NAME, marks=tuple(wanted.marked(Taint.CHOICE))))


@method("difference intersection union", of=Items)
def _set_operation(call: Call) -> Value | None:

    other = call.arg(1)
    if call.name != "difference" and iteration.is_calendar(other):
        return other
    op = {"difference": "-", "union": "|"}.get(call.name, "&")
    return arithmetic.binary(
        call.run,
        op,
        call.args[0],
        other if isinstance(other, Items) else Items([], True, tables.picking(facts_of(other))),
    )


@method("drop", of=Items)
def _drop_names(call: Call) -> Value:
    dropped = tables.column_names(call.arg(1, "labels"))
    items, more, presence = _items(call).contents
    kept = [] if dropped is None else [item for item in items if constant(item) not in dropped]
    return Items(kept, more, presence)


@method("copy tolist to_list unique astype", of=Items)
@method("copy", of=Mapping)
def _copy(call: Call) -> Value:
    value = call.args[0]
    return (
        Items(*value.contents) if isinstance(value, Items) else Mapping(dict(_mapping(call).slots))
    )


@method(ANY, of=Items)
@method(ANY, of=Stream)
def _as_array(call: Call) -> Value:
    return call_method(call.run, call.data, call.name, call.args[1:], call.kwargs)


@method("get", of=Mapping)
def _get(call: Call) -> Value:
    mapping, key = _mapping(call), call.arg(1) or NONE
    found = indexing.lookup(call.run, mapping, key)
    default = call.arg(2, "default") or NONE
    is_amount = type(constant(default)) in (int, float)
    if found is None and not is_amount and call.run.settings.reopens(mapping):
        return new_input(rows=unknown_rows())
    if found is None and call.run.repeating and not comparison.is_definite(key):
        # Earlier passes of the loop may have stored it.
        return unknown() if number_of(default) is not None else _or(default)
    if found is None:
        return default if comparison.is_definite(key) and not call.run.uncalled else _or(default)
    return found if indexing.key_of(key) in mapping.slots else join(found, default)


def _or(default: Value) -> Value:
    """A setting that is read with a default: the default is all that we know of it."""
    if isinstance(default, Const) and default.value is not None:
        return Const(default.value, default.step, default.facts, fallback=True)
    return new_input(rows=unknown_rows())


@method("get")
def _get_unknown(call: Call) -> Value | None:
    data, key = call.data, call.arg(1)
    if key is None or call.run.engine == "backtrader" or "size" in call.kwargs:
        return None
    default = call.arg(2, "default")
    untimed = not any(root.timed for root in data.facts.roots) and not data.facts.marks
    if untimed and data.facts.rows and text_of(key) and constant(default) is not None:
        return _or(default or NONE)
    return indexing.subscript(call.run, data, key)


@method("setdefault", of=Mapping)
def _setdefault(call: Call) -> Value:
    key, default = call.arg(1) or NONE, call.arg(2) or NONE
    found = indexing.lookup(call.run, _mapping(call), key)
    if found is None:
        storing.set_entry(call.run, _mapping(call), key, default)
    return found or default


@method("pop", of=Mapping)
def _pop(call: Call) -> Value | None:
    value = _get(call)
    call.run.heap.delete(_mapping(call).slots, indexing.key_of(call.arg(1) or NONE))
    return value


@method("update", of=Mapping)
def _update(call: Call) -> Value:
    mapping, other = _mapping(call), call.arg(1)
    added = dict(other.slots) if isinstance(other, Mapping) else {}
    added.update(call.kwargs.items())
    if other is not None and not isinstance(other, Mapping):
        added |= {REST: other, KEYS: Data(NOTHING)}
    for key, value in added.items():
        call.run.heap.write(mapping.slots, key, value)
    return NONE


@method("keys values items", of=Mapping)
def _view(call: Call) -> Value:
    mapping = _mapping(call)
    keys, more, presence = iteration.keys_of(mapping).contents
    if call.name == "keys":
        return Items(keys, more, presence)
    values = [value for key, value in mapping.named.items() if not isinstance(key, Value)]
    if REST in mapping.slots:
        values.append(mapping.slots[REST])
        keys = keys if len(keys) == len(values) else (*keys, Data(NOTHING))
    if call.name == "values":
        return Items(values, more or REST in mapping.slots, presence)
    return Items(map(Items, zip(keys, values, strict=False)), more, presence)


@method("items iteritems keys values")
def _entries(call: Call) -> Value | None:
    """Of a series, a table or an unknown dict."""

    data = call.data
    facts = data.facts
    if call.name == "keys":
        return Items([Data(Facts(Kind.NAME))], True, tables.picking(facts))
    is_series = facts.rows is not None and len(data.slots) == 1 and facts.raw is None
    if is_series and call.name != "values":
        return labelled_rows(call)
    entry = tables.one_column(call.run, data, object())
    name = Data(Facts(Kind.NAME, facts.reach if facts.rows is None else (), facts.marks))
    pair = entry if call.name == "values" else Items([name, entry])
    return Items([pair], True, tables.picking(facts))


@method("append extend")
def _append_unknown(call: Call) -> Value | None:
    added = call.arg(1)
    if added is None:
        return None
    if isinstance(added, Data) and added.facts.rows is not None:
        return tables.stacked([call.data, added])
    return tables.stacked([call.data, tables.as_data(storing.recorded(call.run, added))])


@method(_PURE_TEXT, of=Const)
def _pure_text(call: Call) -> Value | None:
    first = call.args[0]
    arguments = [
        tuple(map(constant, value.contents.items))
        if isinstance(value, Items)
        else constant(value, ...)
        for value in call.args[1:]
    ]
    if not isinstance(first, Const) or not isinstance(first.value, str):
        return None
    if HOLE in first.value and call.name in ("endswith", "split"):
        return None
    try:
        result = getattr(first.value, call.name)(*arguments)
    except (TypeError, ValueError):
        return None
    if isinstance(result, list):
        return Items(
            [Const(part, first.step, first.facts) for part in result[:48]], len(result) > 48
        )
    return Const(
        result[: text.LONGEST_TEXT] if isinstance(result, str) else result, first.step, first.facts
    )


@method("format join", of=Const)
def _format(call: Call) -> Value:
    template = text_of(call.args[0])
    if call.name == "format" and template.count("{}") == len(call.args) - 1 > 0:
        pieces = [changed(call.args[0], lambda f: f) for _ in template.split("{}")]
        parts: list[Value] = []
        for piece, literal, value in zip(
            pieces, template.split("{}"), [*call.args[1:], Const("")], strict=True
        ):
            assert isinstance(piece, Const)
            parts += [Const(literal, piece.step, piece.facts), value]
        return text.joined(parts)
    return text.joined([part for value in call.values for part in members_of(value)])


@method(ANY, of=Const)
def _other(call: Call) -> Value:
    first = call.args[0]
    if call.name in ("date", "strftime", "isoformat", "normalize", "tz_localize", "to_pydatetime"):
        return first
    return Data(call.inputs()._replace(kind=Kind.PLAIN, number=Linear.fresh("k")))
