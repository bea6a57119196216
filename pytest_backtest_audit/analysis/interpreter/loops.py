"""Loops and comprehensions. A loop over time is run twice: now, and some bars later."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import libcst as cst

from pytest_backtest_audit.analysis.facts import NOTHING, Facts, Kind, Mark, Taint, Trait
from pytest_backtest_audit.analysis.heap import is_singular
from pytest_backtest_audit.analysis.interpreter import names, syntax
from pytest_backtest_audit.analysis.interpreter.assignments import assign
from pytest_backtest_audit.analysis.interpreter.core import Exits, Interpreter, evaluates, executes
from pytest_backtest_audit.analysis.interpreter.restating import finish
from pytest_backtest_audit.analysis.interpreter.searches import note_threshold
from pytest_backtest_audit.analysis.interpreter.statements import branch, rejoin
from pytest_backtest_audit.analysis.linear import STRIDE, Linear, Role, Symbol
from pytest_backtest_audit.analysis.merging import blend, only_marks, with_marks
from pytest_backtest_audit.analysis.operations import (
    comparison,
    dates,
    iteration,
    selection,
    storing,
    timing,
)
from pytest_backtest_audit.analysis.run import Loop
from pytest_backtest_audit.analysis.values import (
    Const,
    Contents,
    Data,
    Items,
    Mapping,
    Scope,
    Stream,
    Value,
    changed,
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

Body = Callable[[], str]
Binder = Callable[[Value], None]


def _new_loop(run: Interpreter) -> Loop:
    clock = Symbol("t", Role.CLOCK)
    before = len(run.ledger.decisions), len(run.calls)
    return Loop(clock, Linear.of(clock), run.step(""), *before)


def _one_pass(run: Interpreter, loop: Loop, begin: Callable[[], Facts], body: Body) -> str:
    outer = run.guard, run.screen, run.touches, run.missed
    exits = Exits()
    run.frames[-1].loop_exits.append(exits)
    gate = begin()
    if gate.reach or gate.marks:
        run.guard = blend(run.guard, gate)
    leaves = body()
    run.frames[-1].loop_exits.pop()
    rejoin(run, exits)
    run.guard, run.screen, run.touches, run.missed = outer
    return leaves


def _widen(run: Interpreter, assigned: Iterable[cst.BaseExpression]) -> None:
    for target in assigned:
        if type(target) is cst.Name:
            held = run.scope.slots.get(target.value)
            if isinstance(held, Const):
                names.bind(run, target.value, names.widened(held, target.value))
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
                    run.heap.write(slots, key, names.widened(held, "k"))


def _tried(run: Interpreter, loop: Loop, value: Value) -> Value:
    """A loop's numbers may turn out to be parameters under trial."""
    mark = Mark(Taint.VARIANT, (loop.step._replace(label="path: variants are tried"),), detail=loop)

    def vary(item: Value, depth: int = 0) -> Value:
        if isinstance(item, Items) and depth < 2:
            items, more, presence = item.contents
            return Items([vary(inner, depth + 1) for inner in items], more, presence)
        if isinstance(item, Mapping) and depth < 2:
            return Mapping({key: vary(inner, depth + 1) for key, inner in item.slots.items()})
        numeric = isinstance(item, Const) or (
            isinstance(item, Data) and not (item.facts.reach or item.facts.rows)
        )
        if (numeric and number_of(item) is not None) or (depth and dates.literal(item)):
            return changed(item, lambda facts: with_marks(facts, mark))
        return item

    return vary(value)


def iterate(
    run: Interpreter,
    iterable: Value,
    bind: Binder,
    body: Body,
    assigned: Callable[[], Iterable[cst.BaseExpression]] = tuple,
    *,
    twice: bool = True,
) -> None:
    loop = _new_loop(run)
    source = iteration.sequence(run, iterable)
    checkpoint = run.heap.checkpoint()
    run.loops.append(loop)
    if isinstance(source, Items) and source.contents.items:
        _over_items(run, loop, source.contents, bind, body, assigned)
    elif not isinstance(source, Items) or source.contents.more or twice:
        stream = iteration.as_stream(run, source)
        loop.first, loop.stop, loop.rows = stream.first, stream.stop, stream.rows
        _widen(run, assigned())
        _over_stream(run, loop, stream, bind, body, twice)
    finish(run, loop, checkpoint)


def _over_items(
    run: Interpreter,
    loop: Loop,
    contents: Contents,
    bind: Binder,
    body: Body,
    assigned: Callable[[], Iterable[cst.BaseExpression]],
) -> None:
    items, more, presence = contents
    gate = comparison.guarding(presence)._replace(rows=None)
    picked = only_marks(presence, *selection.INHERITED)
    loop.exact = not more
    if more:
        _widen(run, assigned())

    def visit(item: Value) -> str:
        def begin() -> Facts:
            bind(influenced(_tried(run, loop, item) if len(items) > 1 else item, picked))
            return gate

        return _one_pass(run, loop, begin, body)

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
        bind(_tried(run, loop, stream.element(loop.now)))
        return iteration.gate_at(stream, loop.now)

    _one_pass(run, loop, begin, body)
    if stream.rows and any(root.of_bars for root in stream.unsure):
        timing.walk(run, Facts(rows=stream.rows, roots=stream.unsure), loop.now)
    if twice and _needs_second_pass(run, loop):
        loop.now += Linear.of(STRIDE)
        _one_pass(run, loop, begin, body)


def _needs_second_pass(run: Interpreter, loop: Loop) -> bool:
    """State carried from bar to bar, and a best-so-far score, only show the second time."""
    if len(run.loops) > DEEPEST_SECOND_PASS:
        return False
    inner = any(outer.clock in run.ledger.walks for outer in run.loops[:-1])
    scanning = inner and loop.first is not None and loop.first.has(Role.CLOCK)
    return (loop.clock in run.ledger.walks and not scanning) or bool(loop.scores)


@executes(cst.For)
def _for(run: Interpreter, node: cst.For) -> str:
    iterable = run.evaluate(node.iter)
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


@executes(cst.While)
def _while(run: Interpreter, node: cst.While) -> str:
    run.node = node.test
    loop = _new_loop(run)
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
            kind = start.facts.kind if isinstance(start, Data) else Kind.INDEX
            now = Data(Facts(Kind.DATE if kind is Kind.DATE else Kind.INDEX, number=loop.now))
            assign(run, counter, _tried(run, loop, now), node.test)
        condition = comparison.condition(run.evaluate(node.test))
        run.node = node.test
        note_threshold(run, condition, leaves_if=False)
        return comparison.guarding(condition)._replace(rows=None)

    loop.stop = loop.first and loop.first + Linear.fresh("several")
    if loop.first is not None and not loop.first.has(Role.CLOCK):
        loop.stop = None
    waiting = _queues_in(run, node.test)
    before = [queue.contents.items for queue in waiting]
    _one_pass(run, loop, begin, lambda: run.execute(node.body.body))
    for _ in range(MOST_ROUNDS if len(run.loops) <= DEEPEST_SECOND_PASS else 0):
        # Handling one event may queue another, which is handled in the same bar.
        now = [queue.contents.items for queue in waiting]
        if list(map(_kinds_of, now)) == list(map(_kinds_of, before)):
            break
        before = now
        _one_pass(run, loop, begin, lambda: run.execute(node.body.body))
    if _needs_second_pass(run, loop):
        loop.now += Linear.of(STRIDE)
        _one_pass(run, loop, begin, lambda: run.execute(node.body.body))
    finish(run, loop, checkpoint)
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
            storing.set_entry(run, result, key, value)
        elif isinstance(result, Items) and not isinstance(node, cst.DictComp):
            value = run.evaluate(node.elt)
            run.node = node
            storing.append(run, result, (value,), made_in=outer_loops)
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
        known = comparison.truth(test)
        if known is not None:
            return filtered(current, place + 1) if known else ""
        run.node = current.ifs[place].test
        if _may_be_excluded_column(run, current):
            return ""
        condition = comparison.condition(test)
        return branch(run, condition, lambda: filtered(current, place + 1), lambda: "")

    outer = run.scope
    run.scope = Scope(outer.parsed, outer)
    clause(node.for_in)
    run.scope = outer
    return result


def _may_be_excluded_column(run: Interpreter, clause: cst.CompFor) -> bool:
    """A filter that cannot be evaluated may be just what keeps a label out of the features."""
    name = run.scope.slots.get(syntax.dotted(clause.target))
    return isinstance(name, Const) and name.facts.trait is Trait.LOOKS_AHEAD
