"""One value that stands for several, which keeps every alternative that matters."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from pytest_backtest_audit.analysis.domains.facts import NOTHING, Facts
from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.domains.merging import (
    blend,
    distinct,
    either,
    informed,
    without_marks,
)
from pytest_backtest_audit.analysis.domains.role import Kind
from pytest_backtest_audit.analysis.values import (
    DEEPEST_CONTAINER,
    NONE,
    REST,
    Const,
    Contents,
    Data,
    External,
    Instance,
    Items,
    Mapping,
    Method,
    OneOf,
    Partial,
    Value,
    constant,
    entries_of,
    facts_of,
    influenced,
    is_behaviour,
    is_setting,
    options_of,
    overridable,
)

MOST_ITEMS = 48
TYPICAL_ITEMS = 12
# Fees and taxes really do change by date.
FEE_SIZED = 0.011

Slots = dict[Hashable, Any]


def choose(a: Value, b: Value, condition: Facts, *, optional: bool = False) -> Value:
    """The value of `a if condition else b`."""
    joined = join(a, b, optional=optional)
    if a is b or (isinstance(joined, Const) and joined is a):
        return joined
    if condition.marks:
        condition = _settling_dates(a, b, condition)
    if isinstance(joined, Data) and joined.facts.kind in (Kind.INDEX, Kind.DATE):
        # "Busy until bar j" is bookkeeping: by the time that it matters, bar j has come.
        condition = Facts(marks=condition.marks)
    elif isinstance(joined, Data) and joined.facts.rows is not None:
        # A table that is repaired when some check of it fails has learnt nothing by that.
        condition = without_marks(Facts(marks=condition.marks), Taint.STATISTIC, Taint.LAST_ROW)
    return influenced(joined, condition)


def _settling_dates(a: Value, b: Value, condition: Facts) -> Facts:
    """A test of typed dates matters when it picks a setting, not when it starts a backtest."""
    held = [v.value for v in (a, b) if isinstance(v, Const) and not isinstance(v.value, bool)]
    numbers = [n for n in held if isinstance(n, (int, float)) and not 0 < abs(n) < FEE_SIZED]
    bundles = all(isinstance(v, (Instance, Mapping, Items)) for v in (a, b))
    marks = []
    for mark in condition.marks:
        if mark.taint is not Taint.DATED_SETTING or not mark.detail:
            marks.append(mark)
        elif mark.detail == "during" and _is_empty(a) and not _is_empty(b):
            marks.append(mark._replace(taint=Taint.EXCLUDED_DATES, detail=None))
        elif mark.detail == "during" and (numbers or len(held) == 2):
            blank = numbers[:1] == [0] and isinstance(a, Const)
            taint = Taint.EXCLUDED_DATES if blank else Taint.DATED_SETTING
            marks.append(mark._replace(taint=taint, detail=None))
        elif (len(numbers) == 2 and all(numbers)) or (bundles and _are_settings(a, b)):
            marks.append(mark._replace(detail=None))
    return condition._replace(marks=tuple(marks))


def _is_empty(value: Value) -> bool:
    return isinstance(value, (Items, Mapping)) and not entries_of(value)


def _are_settings(*bundles: Value) -> bool:
    sizes = [[constant(item) for item in entries_of(bundle)] for bundle in bundles]
    numbers = [n for bundle in sizes for n in bundle if isinstance(n, (int, float))]
    return all(sizes) and any(abs(n) >= FEE_SIZED for n in numbers) and sizes[0] != sizes[1]


def join(a: Value, b: Value, *, optional: bool = False, depth: int = 0) -> Value:
    if a is b:
        return a
    if isinstance(a, Const) and isinstance(b, Const):
        return _join_constants(a, b)
    if isinstance(b, Const):
        a, b = b, a
    if isinstance(a, Const):
        if not isinstance(b, Data):
            return b
        if is_setting(a) and b.facts.raw and not any(root.timed for root in b.facts.roots):
            return overridable(a)  # by an option that has no default
        alternative = NOTHING if a.value is None else facts_of(a)
        facts = either(informed(alternative, a.facts), b.facts)
        if a.value in (1, -1) and facts.kind is Kind.PLAIN and not b.facts.reach:
            facts = facts._replace(kind=Kind.POSITION)
        result = Data(facts, b.columns)
        result.maker, result.members = b.maker, b.members
        return result
    if isinstance(a, Data) and isinstance(b, Data):
        return _join_data(a, b, optional)
    if _are_rivals(a, b):
        return _one_of([*options_of(a), *options_of(b)], depth)
    if depth < DEEPEST_CONTAINER:
        if isinstance(a, Items) and isinstance(b, Items):
            return Items(*join_contents(a.contents, b.contents, depth + 1))
        if isinstance(a, Mapping) and isinstance(b, Mapping):
            return Mapping(_join_slots(a.slots, b.slots, depth + 1))
        if isinstance(a, Instance) and isinstance(b, Instance) and a.cls is b.cls:
            slots = _join_slots(a.slots, b.slots, depth + 2)
            return Instance(a.cls, slots, blend(a.facts, b.facts), a.lasting)
    return max(a, b, key=_detail)


def _are_rivals(a: Value, b: Value) -> bool:
    """Whether both must be kept, because no one value can stand for the two."""
    if isinstance(a, Instance) and isinstance(b, Instance):
        return a.cls is not b.cls or (a.lasting and b.lasting and not a.cls.fields)
    code = (Instance, External, Method)
    sides = [is_behaviour(side) or isinstance(side, code) for side in (a, b)]
    return all(sides) and (is_behaviour(a) or is_behaviour(b))


def _one_of(values: list[Value], depth: int) -> Value:
    options: list[Value] = []
    for value in values:
        twin = next((i for i, kept in enumerate(options) if _is_twin(kept, value)), None)
        if twin is None:
            options.append(value)
        elif isinstance(value, Instance):
            options[twin] = join(options[twin], value, depth=depth)
    return OneOf(tuple(options[:MOST_ITEMS])) if len(options) > 1 else options[0]


def _is_twin(a: Value, b: Value) -> bool:
    if isinstance(a, Instance) and isinstance(b, Instance):
        return a is b or not _are_rivals(a, b)
    if isinstance(a, Partial) and isinstance(b, Partial):
        return (a.function, a.args, a.kwargs) == (b.function, b.args, b.kwargs)
    return a is b


def join_all(values: Iterable[Value]) -> Value:
    total = None
    for value in values:
        total = value if total is None else join(total, value)
    return total or Data(NOTHING)


def _detail(value: Value) -> int:
    if isinstance(value, Data):
        return 2 if value.facts.reach and not value.facts.raw else 1
    if isinstance(value, Items):
        return 3 if value.contents.items else 0
    if isinstance(value, Mapping):
        return 3 if value.slots else 0
    return 3


def _join_constants(a: Const, b: Const) -> Value:
    if type(a.value) is type(b.value) and a.value == b.value:
        return a if b.facts is NOTHING else Const(a.value, a.step, blend(a.facts, b.facts))
    facts = either(facts_of(a), facts_of(b))
    sides = all(c.value is None or c.value in (-1, 0, 1) for c in (a, b))
    return Data(facts._replace(kind=Kind.POSITION) if sides else facts)


def _join_data(a: Data, b: Data, optional: bool) -> Data:
    result = Data(NOTHING)
    result.slots = {
        name: either(a.slots[name], facts, optional=optional) if name in a.slots else facts
        for name, facts in b.slots.items()
    }
    for name, facts in a.slots.items():
        result.slots.setdefault(name, facts)
    made = b if b.maker else a
    result.maker, result.members = made.maker, made.members or a.members or b.members
    return result


def _join_slots(a: Slots, b: Slots, depth: int) -> Slots:
    return {**a, **{k: join(a[k], v, depth=depth) if k in a else v for k, v in b.items()}}


def join_contents(a: Contents, b: Contents, depth: int) -> Contents:
    presence = a.presence if a.presence is b.presence else blend(a.presence, b.presence)
    if a.presence.kind is Kind.DATE or b.presence.kind is Kind.DATE:
        return a if a.presence.kind is Kind.DATE else b
    if len(a.items) == len(b.items):
        items = tuple(join(x, y, depth=depth) for x, y in zip(a.items, b.items, strict=True))
        return Contents(items, a.more or b.more, presence)
    return Contents(distinct(a.items, b.items, MOST_ITEMS), True, presence)


def element(value: Value) -> Value:
    """One value that stands for any of a container's."""
    if isinstance(value, Items):
        items, _, presence = value.contents
        return influenced(_any_of(items), presence) if items else Data(presence)
    if isinstance(value, Mapping):
        rest = value.slots.get(REST)
        return _any_of([*value.named.values(), *([rest] if rest else [])])
    return NONE


def _any_of(values: Sequence[Value]) -> Value:
    """The last few stand for the rest, but for those that may bring a flaw of their own."""
    few = [v for v in values[:-TYPICAL_ITEMS] if is_singular(v)] + [*values[-TYPICAL_ITEMS:]]
    result = join_all(few)
    if all(result is not value for value in few):
        if isinstance(result, Data):
            result.stands_for = tuple([v for v in values if isinstance(v, Data)])
        elif isinstance(result, Items):
            result.stands_for = tuple([v for v in few if isinstance(v, Items) and not v.stands_for])
    return result


def is_singular(item: Value, depth: int = 0) -> bool:
    """Whether no other item of a list can stand for this one: it is code, or it reads ahead."""
    if isinstance(item, Data):
        return any(reach.cause for facts in item.slots.values() for reach in facts.reach)
    if isinstance(item, (Items, Mapping)) and depth < 2:
        return any(is_singular(inner, depth + 1) for inner in entries_of(item))
    return is_behaviour(item)
