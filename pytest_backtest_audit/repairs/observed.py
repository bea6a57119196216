"""What a watched audit showed of the code."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator

import libcst as cst

from pytest_backtest_audit.analysis.domains.facts import Facts
from pytest_backtest_audit.analysis.domains.linear import Linear
from pytest_backtest_audit.analysis.domains.trails import Step
from pytest_backtest_audit.analysis.values import Const, External, Mapping, Scope, Value, number_of
from pytest_backtest_audit.repairs.shapes import PANDAS, Shape
from pytest_backtest_audit.repairs.watching import Sight, Watcher, sites_of
from pytest_backtest_audit.sources import Parsed
from pytest_backtest_audit.sources.sites import Site, argument, called, receiver


class Observed:
    def __init__(self, run: Watcher) -> None:
        self.run, self.ledger = run, run.ledger
        self._walked: dict[Parsed, None] = {}  # the modules whose nodes are likely to be asked for

    def site(self, step: Step) -> Site | None:
        """A method in a chain is cited by its name; this gives its call. None for a setting."""
        if not isinstance(step.parsed, Parsed):
            return None
        self._walked[step.parsed] = None
        site = sites_of(step.parsed).get(step.node)
        if site and site.parent and getattr(site.around, "attr", None) is site.node:
            return site.parent.parent
        return site

    def site_of(self, node: cst.CSTNode) -> Site:
        return sites_of(self._home(node))[node]

    def _home(self, node: cst.CSTNode) -> Parsed:
        likely = [sight.scope.parsed for sight in self.sights(node)[:1]]
        modules = (*likely, *self._walked, *self.ledger.modules)
        return next(parsed for parsed in modules if node in sites_of(parsed))

    def sights(self, node: cst.CSTNode | None) -> list[Sight]:
        return self.run.sights.get(node, []) if node else []

    def sight(self, node: cst.CSTNode | None) -> Sight | None:
        return next(iter(self.sights(node)), None)

    def shape(self, node: cst.CSTNode | None) -> Shape | None:
        """None unless it was of the same library each time."""
        shapes = [sight.shape for sight in self.sights(node)]
        libraries = {shape.library if shape else None for shape in shapes}
        return shapes[0] if len(libraries) == 1 else None

    def library(self, node: cst.CSTNode | None) -> str:
        return shape.library if (shape := self.shape(node)) else ""

    def is_one_series(self, node: cst.CSTNode | None) -> bool:
        """Whether the row above is the bar before: not so in a stacked panel, or newest first."""
        facts = [sight.facts for sight in self.sights(node)]
        return bool(facts) and all(f.rows is not None and not is_unordered(f) for f in facts)

    def is_pandas_series(self, node: cst.CSTNode | None) -> bool:
        return self.library(node) == PANDAS and self.is_one_series(node)

    def constant(self, node: cst.CSTNode | None) -> object:
        sight = self.sight(node)
        return sight.value.value if sight and isinstance(sight.value, Const) else None

    def number(self, node: cst.CSTNode | None) -> Linear | None:
        return number_of(sight.value) if (sight := self.sight(node)) else None

    def path(self, call: cst.Call) -> str:
        """The dotted name of the library's function that is called."""
        sight = self.sight(receiver(call) or call.func)
        if not (sight and isinstance(sight.value, External)):
            return ""
        method = f".{call.func.attr.value}" if isinstance(call.func, cst.Attribute) else ""
        return sight.value.path + method

    def can_move(self, node: cst.CSTNode, to: cst.CSTNode) -> bool:
        """Whether an expression would mean the same if it were written at another."""
        there = self.sight(to)
        names = [site.node for site in Site(node).walk() if isinstance(site.node, cst.Name)]
        for name in names:
            if (sight := self.sight(name)) and name.value not in ("True", "False", "None"):
                is_builtin = isinstance(sight.value, External) and "builtins." in sight.value.path
                if not (there and (is_builtin or self._holds(there, name.value, sight))):
                    return False
        return True

    def _holds(self, there: Sight, name: str, sight: Sight) -> bool:
        scope = _scope_with(there.scope, name)
        if scope is None or scope is not _scope_with(sight.scope, name):
            return False
        bound = [
            (each.step, each.value)
            for target, each in self.run.bindings
            if each.scope is scope and isinstance(target, cst.Name) and target.value == name
        ]
        # A parameter or an import is there from the start.
        earlier = [value for step, value in bound if step <= there.step]
        return earlier[-1] is sight.value if earlier else not bound

    def visible(self, at: cst.CSTNode) -> Iterator[tuple[str, Sight]]:
        """The variables that have been assigned when an expression is evaluated, latest first."""
        there, found = self.sight(at), set()
        for target, sight in reversed(self.run.bindings) if there else ():
            if there and isinstance(target, cst.Name) and sight.step <= there.step:
                name = target.value
                if name not in found and _scope_with(there.scope, name) is sight.scope:
                    found.add(name)
                    yield name, sight

    def spelling(self, bars: Linear, at: cst.CSTNode, lead: Site | None) -> str | None:
        """So many bars or one more, in the words of the shift `lead`, or else as a number."""
        amount = shift_amount(lead.node) if lead else None
        for site in Site(amount).walk() if amount else ():
            numbers = [number_of(sight.value) for sight in self.sights(site.node)]
            text = site.text if isinstance(site.node, cst.BaseExpression) else ""
            if not numbers or numbers[0] is None or not re.search(r"[^\W\d]", text):
                continue
            size = numbers[0]
            if re.fullmatch(r"-[\w.* ]+", text):
                size, text = size * -1, text[1:]
            fits = (size - bars) in (Linear(0), Linear(1)) and len(set(numbers)) == 1
            if fits and self.can_move(site.node, at):
                return text
        return None if bars.terms else str(math.ceil(bars.constant))

    def definitions(self, name: cst.BaseExpression) -> list[cst.BaseExpression]:
        """What gives a name its value, if only one assignment, argument or default does."""
        if not isinstance(name, cst.Name):
            return []
        site = self.site_of(name)
        function = site.scope.node
        params = function.params.params if isinstance(function, cst.FunctionDef) else ()
        own = [param for param in params if param.name.value not in ("self", "cls")]
        for place, param in enumerate(own):
            if param.name.value == name.value:
                calls = [c for c in self.run.call_sites[function] if isinstance(c, cst.Call)]
                given = [argument(call, place, name.value) or param.default for call in calls]
                return [each for each in given if each and len(given) == 1]
        for scope in (site.scope, site.module):
            targets = (each for each in scope.names.get(name.value, ()) if each.scope is scope)
            statements = [
                t.statement.node for t in targets if isinstance(t.around, cst.AssignTarget)
            ]
            if statements:
                return [
                    s.value
                    for s in statements
                    if isinstance(s, cst.Assign) and len(statements) == 1
                ]
        return []

    def option(self, call: cst.Call, keyword: str) -> object:
        """A keyword's constant, whether it is written out or comes in a dict."""
        values = self._option_values(call, keyword)
        return next((value.value for value in values if isinstance(value, Const)), None)

    def _option_values(self, call: cst.Call, keyword: str) -> list[Value]:
        dicts = [
            s.value for each in call.args if each.star == "**" for s in self.sights(each.value)
        ]
        spread = [d.slots[keyword] for d in dicts if isinstance(d, Mapping) and keyword in d.slots]
        return spread or [sight.value for sight in self.sights(argument(call, None, keyword))]

    def mentions(self, pattern: str) -> bool:
        cells = (cell for parsed in self.ledger.modules for cell in parsed.source.cells)
        return any(re.search(pattern, cell.code) for cell in cells)


def shift_amount(node: cst.CSTNode | None) -> cst.BaseExpression | None:
    if isinstance(node, cst.Call) and called(node) == "shift":
        return argument(node, 0, "periods", "n")
    return None


def is_unordered(facts: Facts) -> bool:
    return bool(facts.backwards) or any(root.stacked or root.panel for root in facts.roots)


def _scope_with(scope: Scope | None, name: str) -> Scope | None:
    while scope is not None and name not in scope.slots:
        scope = scope.parent
    return scope
