"""The things that an expression can evaluate to. Mutable state lives in `slots`."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from pytest_backtest_audit.analysis.domains.facts import NOTHING, Facts
from pytest_backtest_audit.analysis.domains.linear import Linear
from pytest_backtest_audit.analysis.domains.merging import blend, blend_all, either, informed
from pytest_backtest_audit.analysis.domains.role import Kind
from pytest_backtest_audit.analysis.domains.rows import Bar, Root, Rows
from pytest_backtest_audit.analysis.domains.trails import Step

if TYPE_CHECKING:
    import libcst as cst

    from pytest_backtest_audit.sources import Parsed, Source

# Stands for the unknown part of a string, so that `f"ret_{n}"` is still a usable column name.
HOLE = "\0"
HOLES = re.compile(f"{HOLE}[^{HOLE}]*{HOLE}")
# The slot for every column, key or item that has no slot of its own.
REST: Hashable = object()
KEYS: Hashable = object()
PATH: Hashable = object()  # the member in which a path or an open file keeps its spelling
DEEPEST_CONTAINER = 3
MOST_SUMMED = 24
_PLUMBING = ("__init__", "__post_init__", "__repr__", "__str__", "__eq__", "__hash__", "__lt__")


class Value:
    __slots__ = ()


@dataclass(eq=False, slots=True)
class Const(Value):
    value: Any
    step: Step | None = None
    facts: Facts = NOTHING
    fallback: bool = False  # a default that a caller or a settings file may override


NONE = Const(None)


class Data(Value):
    """A number, series, table or library object. `slots[REST]` describes unnamed columns."""

    __slots__ = ("maker", "members", "name", "slots", "stands_for")

    def __init__(self, facts: Facts, columns: dict[Hashable, Facts] | None = None) -> None:
        self.slots: dict[Hashable, Facts] = {REST: facts, **columns} if columns else {REST: facts}
        self.name: Hashable = None  # of a series
        self.maker = ""  # the library call that made it
        self.members: dict[Hashable, Value] = {}  # attributes set on it, and its maker's arguments
        self.stands_for: tuple[Data, ...] = ()  # the tables that get the columns which it is given

    @property
    def facts(self) -> Facts:
        return self.slots[REST]

    @property
    def columns(self) -> dict[Hashable, Facts]:
        return {name: facts for name, facts in self.slots.items() if name is not REST}

    def map(self, change: Callable[[Facts], Facts]) -> Data:
        if len(self.slots) == 1:
            result = Data(change(self.slots[REST]))
        else:
            result = Data(NOTHING)
            result.slots = {name: change(facts) for name, facts in self.slots.items()}
        result.name = self.name
        return result


class Contents(NamedTuple):
    items: tuple[Value, ...] = ()
    more: bool = False  # the items are examples, not the whole list
    presence: Facts = NOTHING  # what decided that they are in the list


class Items(Value):
    """A list, tuple or set."""

    __slots__ = ("slots", "stands_for")

    def __init__(self, items: Iterable[Value], more: bool = False, presence: Facts = NOTHING):
        self.slots: dict[Hashable, Contents] = {REST: Contents(tuple(items), more, presence)}
        self.stands_for: tuple[Items, ...] = ()  # the lists that get what is added to it

    @property
    def contents(self) -> Contents:
        return self.slots[REST]


class Pair(Items):
    """The key of `table[rows, columns]`."""

    __slots__ = ()


@dataclass(eq=False, slots=True)
class Mapping(Value):
    """A dict. `slots[KEYS]` and `slots[REST]` stand for entries whose keys are unknown."""

    slots: dict[Hashable, Value] = field(default_factory=dict)

    @property
    def named(self) -> dict[Hashable, Value]:
        return {k: v for k, v in self.slots.items() if k is not REST and k is not KEYS}

    @property
    def values(self) -> list[Value]:
        return [value for key, value in self.slots.items() if key is not KEYS]


@dataclass(eq=False, slots=True)
class Scope:
    parsed: Parsed
    parent: Scope | None = None
    slots: dict[Hashable, Value] = field(default_factory=dict)
    outer_names: set[str] = field(default_factory=set)  # declared global or nonlocal
    fresh_in: dict[str, tuple[Hashable, ...]] = field(default_factory=dict)  # by loops' passes
    is_class: bool = False
    star_imports: list[Value] = field(default_factory=list)


@dataclass(eq=False, slots=True)
class Function(Value):
    node: cst.FunctionDef | cst.Lambda
    scope: Scope
    decorators: tuple[str, ...] = ()
    owner: Class | None = None
    markers: tuple[Value, ...] = ()  # the libraries' decorators, for an engine to read
    wraps: Function | None = None  # if a decorator has put this in its place

    @property
    def supplied(self) -> dict[Hashable, Value]:
        """The arguments that its decorators pass, as click's do, by name or by place."""
        given = (m.slots for m in self.written.markers if isinstance(m, Mapping))
        return {key: value for slots in given for key, value in slots.items()}

    @property
    def written(self) -> Function:
        return self.wraps or self

    @property
    def name(self) -> str:
        name = getattr(self.written.node, "name", None)
        return "lambda" if name is None else str(name.value)


@dataclass(eq=False, slots=True)
class Class(Value):
    name: str
    bases: tuple[Value, ...]
    slots: dict[Hashable, Value]
    fields: tuple[str, ...] = ()
    lineage: list[Class] = field(init=False)

    def __post_init__(self) -> None:
        inherited = [c for base in self.bases if isinstance(base, Class) for c in base.lineage]
        self.lineage = list(dict.fromkeys([self, *inherited]))

    @property
    def library_bases(self) -> list[str]:
        return [b.path for c in self.lineage for b in c.bases if isinstance(b, External)]

    @property
    def is_model(self) -> bool:
        """Pydantic's, which make objects of the dicts that they are given."""
        return any(base.startswith("pydantic") for base in self.library_bases)

    @property
    def has_methods(self) -> bool:
        return any(
            isinstance(member, Function) and name not in _PLUMBING
            for cls in self.lineage
            for name, member in cls.slots.items()
        )

    def find(self, name: str, after: Class | None = None) -> Value | None:
        if after is None and name in self.slots:
            return self.slots[name]
        lineage = self.lineage
        start = lineage.index(after) + 1 if after in lineage else 0
        return next((c.slots[name] for c in lineage[start:] if name in c.slots), None)


@dataclass(eq=False, slots=True)
class Instance(Value):
    cls: Class
    slots: dict[Hashable, Value] = field(default_factory=dict)
    facts: Facts = NOTHING  # what decided that it was made
    lasting: bool = False  # it has methods, and is no record that a loop makes on each pass


@dataclass(eq=False, slots=True)
class OneOf(Value):
    """Any of several functions, classes or objects."""

    options: tuple[Value, ...]


@dataclass(eq=False, slots=True)
class Partial(Value):
    """A callable with some arguments given: a bound method, or `functools.partial`."""

    function: Value
    args: tuple[Value, ...]
    kwargs: dict[str, Value] = field(default_factory=dict)


@dataclass(eq=False, slots=True)
class Method(Value):
    """A method that the project does not define."""

    receiver: Value
    name: str


@dataclass(eq=False, slots=True)
class Parent(Value):
    """What `super()` returns."""

    instance: Instance
    after: Class


@dataclass(eq=False, slots=True)
class External(Value):
    """A name in a library, by its dotted path."""

    path: str
    importer: Source | None = None  # set while it may still be a folder of the project's


@dataclass(eq=False, slots=True)
class Module(Value):
    scope: Scope
    name: str
    importer: Source


@dataclass(eq=False, slots=True)
class Imported(Value):
    """An import that is resolved when first used."""

    importer: Source
    module: str
    level: int = 0
    name: str | None = None
    target: Value | None = None


@dataclass(eq=False, slots=True)
class Slice(Value):
    start: Value
    stop: Value
    step: Value = NONE


@dataclass(eq=False, slots=True)
class Stream(Value):
    """An iterable that gives the element at a clock's position."""

    element: Callable[[Linear], Value]
    first: Linear | None = None
    stop: Linear | None = None
    presence: Facts = NOTHING
    rows: Rows | None = None
    unsure: frozenset[Root] = frozenset()  # tables whose rows may turn out to be bars


@dataclass(eq=False, slots=True)
class Deferred(Value):
    """An expression that gets its columns later, as in polars."""

    evaluate: Callable[[Data], Value]
    name: Hashable = None


@dataclass(eq=False, slots=True)
class Window(Value):
    """Rolling windows or resampled bins, before they are aggregated."""

    data: Data
    bar: Bar | None = None  # for bins


def unknown(kind: Kind = Kind.PLAIN, name: str = "k") -> Data:
    return Data(Facts(kind, number=Linear.fresh(name)))


def number_of(value: Value | None) -> Linear | None:
    if isinstance(value, Data):
        return value.facts.number
    if isinstance(value, Const) and isinstance(value.value, (int, float)):
        return Linear(value.value) if abs(value.value) < 1e15 else None
    if isinstance(value, External):
        return _setting(value.path)
    return None


@lru_cache(maxsize=4096)
def _setting(path: str) -> Linear:
    """A name from a module that we cannot see is the same number wherever it is used."""
    return Linear.fresh(path.rpartition(".")[2])


def is_callable(value: Value | None) -> bool:
    if isinstance(value, OneOf):
        return any(map(is_callable, value.options))
    if isinstance(value, Instance):
        return value.cls.find("__call__") is not None
    return isinstance(value, (Function, Partial, Class))


def is_behaviour(value: Value) -> bool:
    """Code, or an object with code of its own, as opposed to data."""
    return isinstance(value, (Function, Partial, Class, OneOf)) or (
        isinstance(value, Instance) and value.lasting
    )


def options_of(value: Value) -> tuple[Value, ...]:
    return value.options if isinstance(value, OneOf) else (value,)


def constant(value: Value | None, default: Any = None) -> Any:
    return value.value if isinstance(value, Const) else default


def text_of(value: Value | None) -> str:
    return value.value if isinstance(value, Const) and isinstance(value.value, str) else ""


def is_setting(value: Value | None) -> bool:
    """Whether a settings file gave this constant."""
    return isinstance(value, Const) and value.step is not None and value.step.parsed.source.prose


def holds_settings(value: Value | None, depth: int = 0) -> bool:
    if isinstance(value, (Mapping, Items)) and depth <= DEEPEST_CONTAINER:
        return any(holds_settings(entry, depth + 1) for entry in entries_of(value)[:MOST_SUMMED])
    return is_setting(value)


def overridable(value: Value) -> Value:
    """A default, which a caller, a command line or the environment may replace."""
    if isinstance(value, Data) and PATH in value.members:
        path = value.map(lambda facts: facts)
        path.maker, path.members = value.maker, {PATH: overridable(value.members[PATH])}
        return path
    return Const(value.value, value.step, value.facts, True) if isinstance(value, Const) else value


def is_none(value: Value | None) -> bool:
    return value is None or (isinstance(value, Const) and value.value is None)


def is_blank(value: Value | None) -> bool:
    """None, zero or NaN: what stands where there is no position."""
    held = constant(value, 1) if value is not None else None
    return held is None or held == 0 or (isinstance(held, float) and math.isnan(held))


def members_of(value: Value | None) -> tuple[Value, ...]:
    """A list's items, or the value alone."""
    if isinstance(value, Items):
        return value.contents.items
    return () if value is None or is_none(value) else (value,)


def entries_of(value: Value) -> list[Value]:
    """What a list, a dict or an object holds."""
    if isinstance(value, Items):
        return list(value.contents.items)
    return list(value.slots.values()) if isinstance(value, (Mapping, Instance)) else []


def parts_of(value: Value, depth: int = 0) -> list[Facts]:
    """What is known of each column or item apart."""
    if isinstance(value, Data):
        return list(value.slots.values())
    if isinstance(value, OneOf):
        return [facts for option in value.options for facts in parts_of(option, depth + 1)]
    if depth < 3 and isinstance(value, (Items, Mapping, Instance)):
        parts = [
            facts for item in _telling(entries_of(value)) for facts in parts_of(item, depth + 1)
        ]
        return [*parts, value.contents.presence] if isinstance(value, Items) else parts
    return [facts_of(value)]


def facts_of(value: Value | None, depth: int = 0) -> Facts:
    """Everything that is known of a value, its columns or items taken together."""
    if isinstance(value, Data):
        if len(value.slots) == 1:
            return value.slots[REST]
        parts = list(value.slots.values())
        if not parts[0].reach and len({part.kind for part in parts[1:]}) == 1:
            return _alike(parts[1:], parts[0])
        if len({part.kind for part in parts}) == 1 and parts[0].earns:
            return _alike(parts, NOTHING)
        return blend_all(parts)
    if isinstance(value, Const):
        if value.facts is NOTHING and isinstance(value.value, (int, float)):
            return _of_number(value.value)
        return value.facts._replace(number=number_of(value)) if value.facts.marks else value.facts
    if isinstance(value, Instance):
        if not value.cls.fields or depth > 1:
            return value.facts
        return _alike(
            [facts_of(item, depth + 2) for item in list(value.slots.values())[:24]], value.facts
        )
    if isinstance(value, OneOf):
        return _alike([facts_of(option, depth + 1) for option in value.options], NOTHING)
    if isinstance(value, Window):
        return facts_of(value.data)
    if isinstance(value, External):
        return Facts(number=number_of(value))
    if isinstance(value, Stream):
        return value.presence
    if depth > DEEPEST_CONTAINER:
        return NOTHING
    if isinstance(value, Items):
        items, _, presence = value.contents
        return _alike([facts_of(item, depth + 1) for item in _telling(items)], presence)
    if isinstance(value, Mapping):
        keys = facts_of(value.slots.get(KEYS), depth + 1)
        return _alike([facts_of(v, depth + 1) for v in _telling(value.values)], keys)
    if isinstance(value, Slice):
        return blend(facts_of(value.start, depth + 1), facts_of(value.stop, depth + 1))
    return NOTHING


def _telling(items: Sequence[Value]) -> list[Value]:
    """The first of many stand for the rest, but for those that know of the future."""
    later = (i for i in items[MOST_SUMMED:] if isinstance(i, Data) and i.facts.has_hindsight)
    return [*items[:MOST_SUMMED], *later]


@lru_cache(maxsize=1024, typed=True)
def _of_number(number: float) -> Facts:
    return Facts(number=number_of(Const(number)))


def own_facts(value: Value | None) -> Facts:
    """Of a table, what is known of it apart from its named columns."""
    is_table = isinstance(value, Data) and (value.facts.rows or value.facts.reach)
    return value.facts if isinstance(value, Data) and is_table else facts_of(value)


def _alike(parts: list[Facts], context: Facts) -> Facts:
    parts = [part for part in parts if part.reach or part.marks or part.kind is not Kind.PLAIN]
    total = parts[0] if parts else NOTHING
    for part in parts[1:]:
        total = either(total, part)
    if total.rows is None and context.rows is not None:
        total = total._replace(rows=context.rows)
    return informed(total, context)


def changed(value: Value, change: Callable[[Facts], Facts], depth: int = 0) -> Value:
    """A copy of the value with `change` applied to the facts of all that it holds."""
    if isinstance(value, Data):
        result = value.map(change)
        result.maker, result.members = value.maker, value.members
        return result
    if isinstance(value, Const):
        return Const(value.value, value.step, change(value.facts), value.fallback)
    if depth >= DEEPEST_CONTAINER:
        return value
    if isinstance(value, Items):
        items, more, presence = value.contents
        return Items([changed(item, change, depth + 1) for item in items], more, change(presence))
    if isinstance(value, Mapping):
        return Mapping({k: changed(v, change, depth + 1) for k, v in value.slots.items()})
    if isinstance(value, Instance) and value.cls.fields and len(value.cls.fields) < 24:
        slots = {k: changed(v, change, depth + 2) for k, v in value.slots.items()}
        return Instance(value.cls, slots, change(value.facts), value.lasting)
    if isinstance(value, OneOf):
        return OneOf(tuple([changed(option, change, depth) for option in value.options]))
    return value


def influenced(value: Value, by: Facts) -> Value:
    if not by.reach and not by.marks:
        return value
    result = changed(value, lambda facts: informed(facts, by))
    if isinstance(value, (Data, Items)) and isinstance(result, (Data, Items)):
        result.stands_for = value.stands_for or (value,)  # type: ignore[assignment]  # same kind
    return result
