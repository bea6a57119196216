"""An audit of one module that also notes what each expression gave, for the cures to read."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple, cast

import libcst as cst

from pytest_backtest_audit.analysis.analyzer import run_module
from pytest_backtest_audit.analysis.conventions import Conventions
from pytest_backtest_audit.analysis.coverage import coverage_of
from pytest_backtest_audit.analysis.domains.facts import NOTHING, Facts
from pytest_backtest_audit.analysis.domains.linear import Linear
from pytest_backtest_audit.analysis.ledger import Ledger
from pytest_backtest_audit.analysis.passes import under_each_setting
from pytest_backtest_audit.analysis.rules.rule import Rule, Verdict
from pytest_backtest_audit.analysis.semantics.machine import Machine
from pytest_backtest_audit.analysis.settings import Reading
from pytest_backtest_audit.analysis.values import (
    Const,
    Data,
    Deferred,
    External,
    Function,
    Items,
    Scope,
    Stream,
    Value,
    Window,
    facts_of,
    number_of,
)
from pytest_backtest_audit.analysis.verdicts import findings_from, verdicts_on
from pytest_backtest_audit.findings import Coverage, Finding
from pytest_backtest_audit.repairs import gaps, shapes
from pytest_backtest_audit.repairs.formulas import Formulas
from pytest_backtest_audit.repairs.gaps import Gaps
from pytest_backtest_audit.repairs.shapes import ONE_COLUMN, PANDAS, POLARS, Index, Shape
from pytest_backtest_audit.sources import Parsed, Project, Source
from pytest_backtest_audit.sources.sites import Site, called, code, column_of, receiver

_MOST_SIGHTS = 12  # of one expression
_PANDAS_TYPE = re.compile(r"(pd\.|pandas\.)?(DataFrame|Series)")


class Sight(NamedTuple):
    """One evaluation of an expression. A table may change later, so its facts are kept apart."""

    value: Value
    facts: Facts
    shape: Shape | None
    scope: Scope
    step: int  # orders the sights
    least: Linear | None  # for a number: its value on the first pass of each loop
    width: int  # for a table: how many columns it had


class Watcher(Machine):
    def __init__(self, project: Project, ledger: Ledger) -> None:
        super().__init__(project, ledger)
        self.sights: dict[cst.CSTNode, list[Sight]] = defaultdict(list)
        self.bindings: list[tuple[cst.BaseExpression, Sight]] = []
        self.call_sites: dict[cst.CSTNode, set[cst.CSTNode]] = defaultdict(set)  # by function
        self.gap_uses: list[tuple[Facts, Gaps]] = []
        self.formulas = Formulas()
        self._last: dict[cst.CSTNode | None, Sight] = {}
        # By identity. A library's call may hand back its receiver, so a name keeps its own shape.
        self._shapes: dict[int, Sight] = {}
        self._named: dict[tuple[str, int], Sight] = {}
        self._boolean_columns: set[str | None] = set()
        self._uses_polars = False

    def evaluate(self, node: cst.BaseExpression) -> Value:
        value = super().evaluate(node)
        sight = self._last[node] = self._sight(value, self._shape(node, value))
        if len(sights := self.sights[node]) < _MOST_SIGHTS:
            sights.append(sight)
        if type(node) is cst.Call or type(node) is cst.Subscript:
            self._note_gaps(node)
        self.formulas.evaluated(node, value)
        return value

    def assigning(self, target: cst.BaseExpression, value: Value) -> Value:
        shape, stored = self._shape_held(value), super().assigning(target, value)
        sight = self._sight(stored, shape)
        self.bindings.append((target, sight))
        self.formulas.assigned(target, stored, self.node)
        if name := _plain_name(target):
            self._named[name, id(stored)] = sight
        elif type(target) is cst.Subscript and (column := column_of(target)):
            self._boolean_columns.discard(column)
            self._boolean_columns |= {column} if shape and shape.boolean else set()
        return stored

    def sequence(self, source: Value) -> Items | Stream:
        if self._uses_polars:  # whose gaps are None in a loop, and so compare with nothing
            self.gap_uses.append((facts_of(source), Gaps.FATAL))
        return super().sequence(source)

    def returning(self, value: Value) -> Value:
        return self._sight(super().returning(value), self._shape_held(value)).value

    def called(
        self, function: Function, args: list[Value], kwargs: dict[str, Value], result: Value
    ) -> Value:
        self.call_sites[function.node].add(self.node)
        return super().called(function, args, kwargs, result)

    def _sight(self, value: Value, shape: Shape | None) -> Sight:
        least = number_of(value)
        for loop in reversed(self.loops):
            if least is not None and loop.first is not None and least.weight(loop.clock) > 0:
                least = least.substitute(loop.clock, loop.first)
        facts, width = (value.facts, len(value.slots)) if type(value) is Data else (NOTHING, 0)
        sight = Sight(value, facts, shape, self.scope, self.steps, least, width)
        if shape:
            self._shapes[id(value)] = sight
        return sight

    def _shape_held(self, value: Value) -> Shape | None:
        return sight.shape if (sight := self._shapes.get(id(value))) else None

    def _shape_of(self, node: cst.CSTNode | None) -> Shape | None:
        return sight.shape if (sight := self._last.get(node)) else None

    def _shape(self, node: cst.BaseExpression, value: Value) -> Shape | None:
        if type(value) is Deferred:
            return Shape(Index(POLARS))
        if type(value) is External:
            self._uses_polars |= value.path.startswith(POLARS)
        if type(value) is Window:
            value = value.data
        if type(value) is not Data:
            return None
        name = _plain_name(node)
        if known := self._named.get((name, id(value))):
            shape = known.shape
        else:
            shape = self._derived(node, value)
        if shape is None and value.facts.rows is not None:
            shape = Shape()
        if shape and not shape.library and self._is_annotated_as_pandas(node):
            shape.index.library = PANDAS
        if name:
            self._named[name, id(value)] = self._sight(value, shape)
        return shape

    def _is_annotated_as_pandas(self, node: cst.BaseExpression) -> bool:
        function = self.frames[-1].function
        params = function.node.params.params if function and type(node) is cst.Name else ()
        notes = [p.annotation for p in params if p.name.value == _plain_name(node) and p.annotation]
        types = (code(note.annotation) for note in notes if not self._uses_polars)
        return any(map(_PANDAS_TYPE.fullmatch, types))

    def _derived(self, node: cst.BaseExpression, value: Data) -> Shape | None:
        shape_of = self._shape_of
        match node:
            case cst.BinaryOperation(left=left, operator=operator, right=right):
                sides = [shape_of(left), shape_of(right)]
                is_logic = isinstance(operator, cst.BitAnd | cst.BitOr | cst.BitXor)
                if value.facts.rows is not None and not isinstance(operator, cst.MatrixMultiply):
                    return shapes.combined(sides, boolean=is_logic)
                return None
            case cst.Comparison(left=left, comparisons=[target]):
                return shapes.combined([shape_of(left), shape_of(target.comparator)], boolean=True)
            case cst.UnaryOperation(expression=inner):
                return shape_of(inner)
            case cst.Call() if (package := self._package(node)) is not None:
                return shapes.of_call(node, package, shape_of, self._uses_polars)
            case cst.Attribute(value=inner, attr=attr) if owner := shape_of(inner):
                is_column = value.name == attr.value
                return shapes.of_attribute(attr.value, owner, is_column, self._uses_polars)
            case cst.Subscript():
                if (selected := self._selected(node, value)) or self._owner(node):
                    return selected
        return self._shape_held(value)

    def _package(self, call: cst.Call) -> str | None:
        """That of a library's function, nothing for a method of data, and None for any other."""
        sight = self._last.get(receiver(call) or call.func)
        if sight and type(sight.value) is External:
            package = sight.value.path.partition(".")[0]
            return None if (package, called(call)) == ("builtins", "sum") else package
        return "" if sight and receiver(call) and self._owner(call.func) else None

    def _owner(self, node: cst.CSTNode) -> Shape | None:
        """The table or series that is indexed, or whose method is named."""
        inner = getattr(node, "value", None)
        if isinstance(inner, cst.Attribute) and (owner := self._shape_of(inner.value)):
            name = inner.attr.value
            if self._shape_of(inner) is None and name in ("loc", "iloc", "vbt"):
                return shapes.of_attribute(name, owner, False, self._uses_polars)
        return self._shape_of(inner)

    def _selected(self, node: cst.Subscript, value: Data) -> Shape | None:
        owner = self._owner(node)
        if owner is None or value.facts.rows is None:
            return None
        *rows, last = (each.slice for each in node.slice)
        key = self._last.get(last.value) if isinstance(last, cst.Index) else None
        is_indexer = _plain_name(node.value) in ("loc", "iloc")
        if key is None or (is_indexer and not rows) or key.shape:
            return Shape(owner.cut().index) if rows else owner.cut()
        index = owner.cut().index if rows else owner.index
        if type(key.value) is Const and isinstance(key.value.value, str):
            return Shape(index, ONE_COLUMN, column_of(node) in self._boolean_columns)
        return Shape(index) if type(key.value) is Items else Shape(Index(owner.library))

    def _note_gaps(self, node: cst.BaseExpression) -> None:
        package = self._package(node) if type(node) is cst.Call else None
        for operand, fate in gaps.uses_in(node, package):
            sight = self._last.get(operand)
            if sight and not (sight.shape and sight.shape.boolean):
                self.gap_uses.append((facts_of(sight.value), fate))


def _plain_name(node: cst.CSTNode) -> str:
    if type(node) is cst.Attribute:
        return node.attr.value
    return node.value if type(node) is cst.Name else ""


@lru_cache(maxsize=64)
def sites_of(parsed: Parsed) -> dict[cst.CSTNode, Site]:
    return {site.node: site for site in Site(cst.Module(cast("Any", parsed.body))).walk()}


@dataclass(eq=False)
class Pass:
    """One pass over the module, under one choice of settings files."""

    run: Watcher
    verdicts: list[tuple[Rule, Verdict]]

    @property
    def ledger(self) -> Ledger:
        return self.run.ledger


@dataclass(eq=False)
class Watched:
    """`findings` are just those of the static auditor."""

    findings: list[Finding] = field(default_factory=list)
    coverage: Coverage = field(default_factory=Coverage)
    passes: list[Pass] = field(default_factory=list)

    @property
    def steps(self) -> int:
        return sum(each.run.steps for each in self.passes)


def watch(source: Source, project: Project, conventions: Conventions) -> Watched:
    watched = Watched()

    def one_pass(settings: Reading) -> tuple[list[Finding], Coverage]:
        run = Watcher(project, Ledger(conventions))
        verdicts = verdicts_on(run_module(run, source, settings))
        watched.passes.append(Pass(run, verdicts))
        # A trade that counts only while an error rests on it is rightly gone after the repair.
        return findings_from(verdicts), coverage_of(run.ledger, ())

    project.parse(source)
    findings, coverage = under_each_setting(source, project, one_pass)
    return replace(watched, findings=findings, coverage=coverage)
