"""The registry of library knowledge, and dispatch to it."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeVar

from pytest_backtest_audit.analysis.domains.facts import Facts
from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.domains.linear import Linear
from pytest_backtest_audit.analysis.domains.merging import blend_all
from pytest_backtest_audit.analysis.domains.role import Kind
from pytest_backtest_audit.analysis.domains.trails import Trail
from pytest_backtest_audit.analysis.libraries import unknown_code
from pytest_backtest_audit.analysis.operations import deferring, fates, indexing, tables
from pytest_backtest_audit.analysis.operations.arithmetic import settled
from pytest_backtest_audit.analysis.operations.inputs import new_input, use
from pytest_backtest_audit.analysis.recognise import selection
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import (
    Class,
    Const,
    Data,
    Deferred,
    External,
    Instance,
    Mapping,
    Method,
    Parent,
    Value,
    Window,
    constant,
    facts_of,
    is_none,
    is_setting,
    number_of,
    text_of,
)

ANY = "*"
_UNBOUND = ("pandas.Series.", "pandas.DataFrame.")
_LEARNING = ("fit", "predict", "transform", "fit_transform", "score")
SEEDS = ("seed", "random_state", "random_seed")


@dataclass(slots=True)
class Call:
    """A call to a library. A method's receiver is its first argument."""

    run: Run
    name: str
    args: list[Value]
    kwargs: dict[str, Value]
    path: str = ""

    def arg(self, place: int | None, *names: str) -> Value | None:
        if place is not None and place < len(self.args):
            return self.args[place]
        for name in names:
            if name in self.kwargs:
                return self.kwargs[name]
        return None

    def option(self, place: int | None, *names: str, default: Any = None) -> Any:
        """An argument's constant value: the default if it is absent, `...` if it is unknown."""
        value = self.arg(place, *names)
        self._consult(value)
        return default if value is None else constant(value, ...)

    def size(self, place: int | None, *names: str, default: int = 1) -> Linear:
        value = self.arg(place, *names)
        if value is None or is_none(value):
            return Linear(default)
        selection.as_parameter(facts_of(value))
        self._consult(value)
        return number_of(value) or Linear.fresh("k")

    def _consult(self, value: Value | None) -> None:
        """A switch that is on, or a negative count, may be what makes this call read ahead."""
        if isinstance(value, Const) and value.step is not None:
            number = number_of(value)
            if value.value is True or (number is not None and number.sign == -1):
                self.run.consulted = (value.step._replace(label=f"path: set to {value.value}"),)

    @property
    def data(self) -> Data:
        first = self.args[0] if self.args else next(iter(self.kwargs.values()), None)
        return tables.as_data(first)

    @property
    def values(self) -> list[Value]:
        return [*self.args, *self.kwargs.values()]

    def inputs(self, skipped: int = 0) -> Facts:
        """Everything that the arguments know."""
        parts = [selection.as_parameter(facts_of(value)) for value in self.values[skipped:]]
        if any(part.reach and not part.is_setting for part in parts) or skipped:
            parts = [settled(part) if part.is_setting else part for part in parts]
        return blend_all(parts)

    def each(self, change: Callable[[Facts], Facts]) -> Data:
        """Apply to every column; the other arguments pass on how they were chosen."""
        settings = [m for v in self.values[1:] for m in facts_of(v).marked(Taint.CHOICE)]
        result = self.data.map(change)
        if settings:
            return result.map(lambda facts: facts._replace(marks=(*facts.marks, *settings)))
        return result

    def made(self, facts: Facts) -> Data:
        """An object that remembers which call made it, and with what."""
        result = Data(facts)
        result.maker = self.path or self.name
        result.members.update(enumerate(self.args))
        result.members.update(self.kwargs.items())
        return result


Handler = Callable[[Call], Value | None]
Property = Callable[[Run, Data, str], Value | None]
Getter = Callable[[Run, Value], Value]
Setter = Callable[[Run, Value, Value], None]
ItemSetter = Callable[[Run, str, Value], None]
Driver = Callable[[Run, Class], None]
_F = TypeVar("_F")

_FUNCTIONS: dict[tuple[str, str], list[Handler]] = {}
_METHODS: dict[tuple[object, str], list[Handler]] = {}
_PROPERTIES: dict[str, Property] = {}
_SETTERS: dict[str, Setter] = {}
_ITEM_GETTERS: dict[str, Getter] = {}
_ITEM_SETTERS: dict[str, ItemSetter] = {}
_DRIVERS: dict[str, Driver] = {}
_SAMPLE_TABLES = ("test.GOOG", "test.EURUSD", "test.BTCUSD")
_CONSTANTS = {"nan": math.nan, "NaN": math.nan, "inf": math.inf, "NaT": None, "newaxis": None}


def _registrar(store: Callable[[_F], object]) -> Callable[[_F], _F]:
    def register(handler: _F) -> _F:
        store(handler)
        return handler

    return register


def function(
    packages: str, names: str = ANY, *, first: bool = False
) -> Callable[[Handler], Handler]:
    """Describe functions of these packages; without names, all that have no other entry."""
    keys = [(package, name) for package in packages.split() for name in names.split()]

    def store(handler: Handler) -> None:
        for key in keys:
            handlers = _FUNCTIONS.setdefault(key, [])
            handlers.insert(0 if first else len(handlers), handler)

    return _registrar(store)


def method(names: str, of: object = Data, *, first: bool = False) -> Callable[[Handler], Handler]:
    """Describe methods of a kind of value, or of the objects that the named packages make.

    A handler returns None to decline. One that shares a name with a general one goes `first`.
    """
    owners = of.split() if isinstance(of, str) else [of]
    keys = [(owner, name) for owner in owners for name in names.split()]

    def store(handler: Handler) -> None:
        for key in keys:
            handlers = _METHODS.setdefault(key, [])
            handlers.insert(0 if first else len(handlers), handler)

    return _registrar(store)


def operation(names: str, packages: str = "numpy") -> Callable[[Handler], Handler]:
    """Describe what is both a method and a function, as `x.mean()` and `np.mean(x)` are."""
    return lambda handler: function(packages, names)(method(names)(handler))


def prop(names: str) -> Callable[[Property], Property]:
    return _registrar(lambda h: _PROPERTIES.update(dict.fromkeys(names.split(), h)))


def setter(names: str) -> Callable[[Setter], Setter]:
    return _registrar(lambda h: _SETTERS.update(dict.fromkeys(names.split(), h)))


def item_setter(package: str) -> Callable[[ItemSetter], ItemSetter]:
    return _registrar(lambda h: _ITEM_SETTERS.update({package: h}))


def item_getter(path: str) -> Callable[[Getter], Getter]:
    return _registrar(lambda handler: _ITEM_GETTERS.update({path: handler}))


def driver(package: str) -> Callable[[Driver], Driver]:
    """Describe how an engine calls the strategies that subclass its classes."""
    return _registrar(lambda h: _DRIVERS.update({package: h}))


def package_of(path: str) -> str:
    return path.partition(".")[0]


_ALWAYS_LIBRARIES = frozenset({"numpy", "pandas", "scipy", "sklearn", "polars", "matplotlib"})
# An engine is known by its conventions, even where a project holds a copy of it.
_ALWAYS_LIBRARIES |= {"backtrader", "freqtrade", "pybroker", "skfolio", "vectorbt", "zipline"}
_ALWAYS_LIBRARIES |= {"nautilus_trader", "qlib", "rqalpha", "vnpy", "vnpy_ctastrategy"}
_ALWAYS_LIBRARIES |= {"moonshot", "pyalgotrade", "qstrader"}
# Projects often have modules of their own by these names.
_OFTEN_SHADOWED = frozenset({"signal", "statistics", "calendar", "types", "profile", "trace"})


def is_library(module: str) -> bool:
    package = package_of(module)
    standard = package in sys.stdlib_module_names and package not in _OFTEN_SHADOWED
    # The strategies that come with an engine are read like any other.
    return standard or (package in _ALWAYS_LIBRARIES and ".examples" not in module)


def library_constant(path: str) -> Value | None:
    package, _, name = path.partition(".")
    if package in ("numpy", "math", "pandas") and name in _CONSTANTS:
        return Const(_CONSTANTS[name])
    if package == "backtesting" and name in _SAMPLE_TABLES:
        return new_input(loaded=True)
    return None


def _first(call: Call, handlers: tuple[Handler, ...]) -> Value | None:
    call.run.consulted = ()
    outer, result = call.run.given, None
    call.run.given = _settings_given(call) if call.run.settings.in_use else ()
    for handler in handlers:
        if (result := handler(call)) is not None:
            fates.combined(call.run, call.args, result)
            break
    call.run.given = outer
    return result


def _settings_given(call: Call) -> Trail:
    """Also notes a lag or a centring that a file which could not be read was to set."""
    settings = call.run.settings
    timing = call.arg(1, "periods") if call.name == "shift" else call.kwargs.get("center")
    for root in facts_of(timing).roots & settings.unread.keys():
        reason = f"`{call.name}` gets a setting from {settings.unread[root]}"
        settings.doubts.setdefault(root, call.run.step(reason))
    return tuple(
        value.step._replace(label="path: set here")
        for value in call.values
        if isinstance(value, Const) and value.step and is_setting(value) and not text_of(value)
    )


@lru_cache(maxsize=4096)
def _function_handlers(path: str) -> tuple[Handler, ...]:
    package, name = package_of(path), path.rpartition(".")[2]
    keys = ((package, name), (ANY, name), (package, ANY))
    return tuple(handler for key in keys for handler in _FUNCTIONS.get(key, ()))


@lru_cache(maxsize=4096)
def _method_handlers(owners: tuple[object, ...], name: str) -> tuple[Handler, ...]:
    keys = [(owner, name) for owner in (*owners, ANY)] + [(owner, ANY) for owner in owners]
    return tuple(handler for key in keys for handler in _METHODS.get(key, ()))


def call(run: Run, callee: Value, args: list[Value], kwargs: dict[str, Value]) -> Value:
    for name in SEEDS if kwargs else ():
        if name in kwargs:
            selection.as_parameter(facts_of(kwargs[name]), Taint.SEED)
    if isinstance(callee, External):
        name = callee.path.rpartition(".")[2]
        if args and callee.path.startswith(_UNBOUND) and not name.startswith("from_"):
            return call_method(run, args[0], name, args[1:], kwargs)
        result = _first(Call(run, name, args, kwargs, callee.path), _function_handlers(callee.path))
        if result is not None:
            return result
        unknown_code.handed_over(run, name, [*args, *kwargs.values()], package_of(callee.path))
        return unknown_code.result_of(run, name, args, kwargs, callee.path)
    if isinstance(callee, Method):
        return call_method(run, callee.receiver, callee.name, args, kwargs)
    return call_method(run, callee, "__call__", args, kwargs)


def _owners(receiver: Value) -> tuple[object, ...]:
    if isinstance(receiver, Data):
        return (package_of(receiver.maker), Data) if receiver.maker else (Data,)
    if isinstance(receiver, Parent):
        receiver = receiver.instance
    if isinstance(receiver, Instance):
        return (*map(package_of, receiver.cls.library_bases), Instance)
    return (type(receiver),)


def _is_foreign(value: Data) -> bool:
    """An object that a package which we do not know has made, and that is not used as a table."""
    raw = value.facts.raw
    is_handle = raw is not None and not raw.root.timed and raw.parent is None
    return is_handle and bool(value.maker) and (package_of(value.maker), ANY) not in _METHODS


def call_method(
    run: Run, receiver: Value, name: str, args: list[Value], kwargs: dict[str, Value]
) -> Value:
    request = Call(run, name, [receiver, *args], kwargs)
    if isinstance(receiver, Data):
        if name not in _LEARNING and _is_foreign(receiver):
            # Its `add` or `update` need not be a table's.
            unknown_code.handed_over(run, name, request.values[1:])
        use(receiver.facts)
    result = _first(request, _method_handlers(_owners(receiver), name))
    if result is None:
        is_data = not isinstance(receiver, (Instance, Parent))
        maker = receiver.maker if isinstance(receiver, Data) else ""
        is_series = isinstance(receiver, Data) and receiver.facts.reach and not receiver.facts.raw
        package = package_of(maker) or ("pandas" if is_series else "")
        unknown_code.handed_over(run, name, request.values[1:], package)
        return unknown_code.result_of(run, name, request.args if is_data else args, kwargs, maker)
    in_place = "inplace" in kwargs and request.option(None, "inplace")
    if in_place and isinstance(receiver, Data) and isinstance(result, Data):
        replace(run, receiver, result)
    return result


def replace(run: Run, target: Data, by: Data) -> None:
    for name in [name for name in target.slots if name not in by.slots]:
        run.heap.delete(target.slots, name)
    for name, facts in list(by.slots.items()):
        run.heap.write(target.slots, name, facts)


def attribute(run: Run, value: Value, name: str) -> Value:
    if isinstance(value, Deferred):
        return value if name in ("dt", "str", "list", "name") else Method(value, name)
    if isinstance(value, Window):
        return indexing.subscript(run, value, Const(name))
    if (
        isinstance(value, Const)
        and hasattr(value.value, name)
        and name in ("year", "month", "days")
    ):
        return Const(getattr(value.value, name), value.step, value.facts)
    if isinstance(value, Const) and name == "value":
        return value  # of an enumeration's member
    if isinstance(value, Mapping) and name in value.slots:
        return value.slots[name]  # as in OmegaConf's and Box's dicts
    if not isinstance(value, Data):
        if name in indexing.BY_LABEL + indexing.BY_POSITION:
            return Method(tables.as_data(value), name)
        if (type(value), name) in _METHODS:
            return Method(value, name)
        return attribute(run, tables.as_data(value), name)
    if name in value.members:
        held = value.members[name]
        changing = isinstance(held, Const) and run.repeating and isinstance(held.value, bool)
        return Data(Facts(Kind.POSITION)) if changing else held
    if name in indexing.BY_LABEL or name in indexing.BY_POSITION:
        return Method(value, name)
    if (
        name not in value.slots
        and name in _PROPERTIES
        and (result := _PROPERTIES[name](run, value, name)) is not None
    ):
        return result
    return tables.one_column(run, value, name)


def set_attribute(run: Run, owner: Value, name: str, value: Value) -> None:
    if name in _SETTERS:
        _SETTERS[name](run, owner, value)
    elif isinstance(owner, Mapping):
        run.heap.write(owner.slots, name, value)
    elif isinstance(owner, Data) and name in owner.slots:
        run.heap.write(owner.slots, name, facts_of(value))
    elif isinstance(owner, Data):
        selection.as_parameter(facts_of(value))
        run.heap.write(owner.members, name, value)


def get_item(run: Run, container: Value, key: Value) -> Value:
    if isinstance(container, External) and container.path in _ITEM_GETTERS:
        return _ITEM_GETTERS[container.path](run, key)
    return indexing.subscript(run, container, key)


def set_item(run: Run, container: Value, key: Value, value: Value) -> bool:
    """Handle a library's global settings; False if that is not what this is."""
    if not isinstance(container, External):
        return False
    if (handler := _ITEM_SETTERS.get(package_of(container.path))) is not None:
        handler(run, text_of(key), value)
    return True


def drive(run: Run, cls: Class) -> None:
    for package in dict.fromkeys(map(package_of, cls.library_bases)):
        if package in _DRIVERS:
            _DRIVERS[package](run, cls)


def deferred(call: Call, operation: Callable[[Call], Value]) -> Deferred:
    count, names = len(call.args), list(call.kwargs)

    def later(*values: Value) -> Value:
        kwargs = dict(zip(names, values[count:], strict=True))
        return operation(Call(call.run, call.name, list(values[:count]), kwargs, call.path))

    return deferring.defer(call.run, later, call.values)


def crosswise(call: Call, place: int | None = None) -> bool:
    """Whether an `axis` argument leaves time alone. An unknown axis is given that benefit."""
    axis = call.option(place, "axis", "dim", "level", default=0)
    return axis not in (0, None, "index", "rows")


def is_kind(value: Value | None, *kinds: Kind) -> bool:
    return facts_of(value).kind in kinds
