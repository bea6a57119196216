"""Loops and comprehensions. A loop that carries state is run twice: now, and some passes later."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import libcst as cst

from pytest_backtest_audit.analysis.domains.facts import NOTHING, Facts
from pytest_backtest_audit.analysis.domains.linear import STRIDE, Linear, Role
from pytest_backtest_audit.analysis.domains.merging import blend
from pytest_backtest_audit.analysis.engine import names, syntax
from pytest_backtest_audit.analysis.engine.assignments import assign
from pytest_backtest_audit.analysis.engine.core import Exits, Interpreter, Loop, evaluates, executes
from pytest_backtest_audit.analysis.engine.statements import branch, rejoin
from pytest_backtest_audit.analysis.joins import is_singular
from pytest_backtest_audit.analysis.values import (
    Const,
    Contents,
    Data,
    Items,
    Mapping,
    Scope,
    Stream,
    Value,
    entries_of,
    influenced,
    number_of,
    text_of,
    unknown,
)

# A list is unrolled while that costs less than this; otherwise its ends stand for it.
UNROLLING_STEPS = 700
DEEPEST_SECOND_PASS = 3
MOST_ROUNDS = 3
LONGEST_CHAIN = 10

Body = Callable[[], str]
Binder = Callable[[Value], None]


def _one_pass(run: Interpreter, begin: Callable[[], Facts], body: Body) -> str:
    guard, outer = run.guard, run.surroundings
    exits = Exits()
    run.frames[-1].loop_exits.append(exits)
    gate = begin()
    if gate.reach or gate.marks:
        run.guard = blend(run.guard, gate)
    leaves = body()
    run.frames[-1].loop_exits.pop()
    rejoin(run, exits)
    run.guard, run.surroundings = guard, outer
    return leaves


def _widen(run: Interpreter, assigned: Iterable[cst.BaseExpression]) -> None:
    for target in assigned:
        if type(target) is cst.Name:
            held = run.scope.slots.get(target.value)
            if isinstance(held, Const):
                names.bind(run, target.value, run.widened(held, target.value))
            elif held is None and run.scope.parent is None:
                # It is read only on a later pass, and is no input.
                names.bind(run, target.value, unknown(name=target.value))
        elif type(target) is cst.Subscript and type(target.value) is cst.Name:
            state = run.scope.slots.get(target.value.value)
            slots = state.slots if isinstance(state, Mapping) else {}
            for key, held in list(slots.items()):
                if (
                    isinstance(held, Const)
                    and isinstance(key, str)
                    and key in syntax.dotted(target)
                ):
                    run.heap.write(slots, key, run.widened(held, "k"))


def iterate(
    run: Interpreter,
    iterable: Value,
    bind: Binder,
    body: Body,
    assigned: Callable[[], Iterable[cst.BaseExpression]] = tuple,
    *,
    twice: bool = True,
) -> None:
    loop = run.new_loop()
    source = run.sequence(iterable)
    checkpoint = run.heap.checkpoint()
    run.loops.append(loop)
    if isinstance(source, Items) and source.contents.items:
        _over_items(run, loop, source.contents, bind, body, assigned)
    elif not isinstance(source, Items) or source.contents.more or twice:
        stream = run.as_stream(source)
        loop.first, loop.stop = stream.first, stream.stop
        _widen(run, assigned())
        _over_stream(run, loop, stream, bind, body, twice)
    run.finish_loop(checkpoint)
    run.loops.pop()


def _over_items(
    run: Interpreter,
    loop: Loop,
    contents: Contents,
    bind: Binder,
    body: Body,
    assigned: Callable[[], Iterable[cst.BaseExpression]],
) -> None:
    items, more, presence = contents
    gate, picked = run.gate(presence), run.picked(presence)
    loop.exact = not more
    if more:
        _widen(run, assigned())

    def visit(item: Value) -> str:
        def begin() -> Facts:
            bind(influenced(run.tried(item) if len(items) > 1 else item, picked))
            return gate

        return _one_pass(run, begin, body)

    for place, item in enumerate(items):
        before = run.steps
        if visit(item) in ("break", "return", "answer"):
            return
        left = len(items) - place - 1
        if left > 1 and (run.steps - before) * left > UNROLLING_STEPS / len(run.loops) ** 2:
            loop.exact = False
            _widen(run, assigned())
            if len(run.loops) <= DEEPEST_SECOND_PASS:
                # A function among them is not read at all unless it is visited.
                others = filter(is_singular, items[place + 1 : -1] if not run.timeline else ())
                for other in (*others, items[-1]):
                    visit(other)
            return


def _over_stream(
    run: Interpreter, loop: Loop, stream: Stream, bind: Binder, body: Body, twice: bool
) -> None:
    def begin() -> Facts:
        bind(run.tried(stream.element(loop.now)))
        return run.gate_at(stream, loop.now)

    _one_pass(run, begin, body)
    run.went_through(stream)
    if twice and len(run.loops) <= DEEPEST_SECOND_PASS and run.needs_second_pass():
        loop.now += Linear.of(STRIDE)
        _one_pass(run, begin, body)


@executes(cst.For)
def _for(run: Interpreter, node: cst.For) -> str:
    iterable = _spelled_out(node, run.evaluate(node.iter))
    run.node = node.iter
    iterate(
        run,
        iterable,
        lambda value: assign(run, node.target, value, node.target),
        lambda: run.execute(node.body.body),
        lambda: [target for target, _ in syntax.targets([node.body])],
    )
    if (orelse := node.orelse) is not None:
        # It runs only when no `break` did, so it cannot undo what the loop found.
        return branch(run, NOTHING, lambda: run.execute([orelse]), lambda: "")
    return ""


def _spelled_out(node: cst.For, iterable: Value) -> Value:
    """One pass cannot stand for the rest where each reads a name that the one before has made."""
    call = node.iter
    counts = type(call) is cst.Call and syntax.dotted(call) == "range" and len(call.args) < 3
    if not (counts and isinstance(iterable, Stream) and iterable.first and iterable.stop):
        return iterable
    first, stop = iterable.first, iterable.stop
    if first.terms or stop.terms or not syntax.chains_names(node):
        return iterable
    numbers = range(int(first.constant), int(stop.constant))
    kept = [*numbers[:-1][:LONGEST_CHAIN], *numbers[-1:]]
    return Items(map(Const, kept), more=len(kept) < len(numbers))


@executes(cst.While)
def _while(run: Interpreter, node: cst.While) -> str:
    run.node = node.test
    loop = run.new_loop()
    assigned = list(syntax.targets([node.body]))
    tested = _tested_names(node.test)
    counters = (t for t, by in assigned if syntax.updates(t, by) and syntax.dotted(t) in tested)
    counter = next(counters, None)
    if counter is not None:
        start = run.evaluate(counter)
        loop.first = number_of(start)
        if loop.first is None or (isinstance(start, Const) and not isinstance(start.value, int)):
            counter = None
    checkpoint = run.heap.checkpoint()
    run.loops.append(loop)
    _widen(run, [target for target, _ in assigned])

    def begin() -> Facts:
        if counter is not None:
            assign(run, counter, run.tried(run.counted(start)), node.test)
        condition = run.condition(run.evaluate(node.test))
        run.node = node.test
        run.goes_on_while(condition)
        return run.gate(condition)

    loop.stop = loop.first and loop.first + Linear.fresh("several")
    if loop.first is not None and not loop.first.has(Role.CLOCK):
        loop.stop = None
    waiting = _queues_in(run, node.test)
    before = [queue.contents.items for queue in waiting]
    _one_pass(run, begin, lambda: run.execute(node.body.body))
    for _ in range(MOST_ROUNDS if len(run.loops) <= DEEPEST_SECOND_PASS else 0):
        # Handling one event may queue another, which is handled at the same moment.
        now = [queue.contents.items for queue in waiting]
        if list(map(_kinds_of, now)) == list(map(_kinds_of, before)):
            break
        before = now
        _one_pass(run, begin, lambda: run.execute(node.body.body))
    if len(run.loops) <= DEEPEST_SECOND_PASS and run.needs_second_pass():
        loop.now += Linear.of(STRIDE)
        _one_pass(run, begin, lambda: run.execute(node.body.body))
    run.finish_loop(checkpoint)
    run.loops.pop()
    return ""


def _queues_in(run: Interpreter, test: cst.BaseExpression) -> list[Items]:
    """The list that `while events:` or `while not self.events.empty():` is working through."""
    if type(test) is cst.UnaryOperation:
        return _queues_in(run, test.expression)
    if type(test) is cst.Comparison:
        return _queues_in(run, test.left)
    if type(test) is cst.Call:
        owner = test.func.value if type(test.func) is cst.Attribute else None
        return _queues_in(run, owner or (test.args[0].value if test.args else cst.Ellipsis()))
    held = run.evaluate(test) if type(test) in (cst.Name, cst.Attribute) else None
    return [held] if isinstance(held, Items) else []


def _kinds_of(events: tuple[Value, ...]) -> set[object]:
    """Events differ by their class, or by the texts that they hold."""
    return {
        (getattr(event, "cls", None), *filter(None, map(text_of, entries_of(event))))
        for event in events
    }


def _tested_names(test: cst.BaseExpression) -> list[str]:
    if type(test) is cst.BooleanOperation:
        return _tested_names(test.left) + _tested_names(test.right)
    if type(test) is cst.Comparison:
        return [syntax.dotted(operand) for operand in syntax.operands(test.left)]
    return []


@evaluates(cst.ListComp, cst.SetComp, cst.GeneratorExp, cst.DictComp)
def _comprehension(
    run: Interpreter, node: cst.ListComp | cst.SetComp | cst.GeneratorExp | cst.DictComp
) -> Value:
    result = Mapping() if type(node) is cst.DictComp else Items([])
    outer_loops = len(run.loops)

    def produce() -> str:
        if type(node) is cst.DictComp and isinstance(result, Mapping):
            key, value = run.evaluate(node.key), run.evaluate(node.value)
            run.node = node
            run.set_entry(result, key, value)
        elif isinstance(result, Items) and not isinstance(node, cst.DictComp):
            value = run.evaluate(node.elt)
            run.node = node
            run.append(result, (value,), made_in=outer_loops)
        return ""

    def clause(current: cst.CompFor | None) -> str:
        if current is None:
            return produce()
        iterable = run.evaluate(current.iter)
        run.node = current.iter
        if isinstance(iterable, Data) and iterable.columns and syntax.filters_names(current):
            iterable = run.attribute(iterable, "columns")
        iterate(
            run,
            iterable,
            lambda value: assign(run, current.target, value, current.target),
            lambda: filtered(current, 0),
            twice=False,
        )
        return ""

    def filtered(current: cst.CompFor, place: int) -> str:
        if place == len(current.ifs):
            return clause(current.inner_for_in)
        test = run.evaluate(current.ifs[place].test)
        known = run.truth(test)
        if known is not None:
            return filtered(current, place + 1) if known else ""
        run.node = current.ifs[place].test
        if run.may_be_excluded(current):
            return ""
        condition = run.condition(test)
        return branch(run, condition, lambda: filtered(current, place + 1), lambda: "")

    outer = run.scope
    run.scope = Scope(outer.parsed, outer)
    clause(node.for_in)
    run.scope = outer
    return result
