"""What a cure is given, and the changes of text that it may ask for."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import libcst as cst

from pytest_backtest_audit.analysis.domains.facts import Facts
from pytest_backtest_audit.analysis.domains.linear import Linear
from pytest_backtest_audit.analysis.domains.trails import Step
from pytest_backtest_audit.analysis.ledger import Decision, Ledger
from pytest_backtest_audit.analysis.rules.rule import Verdict
from pytest_backtest_audit.analysis.values import Const, External, Mapping, Scope, Value, number_of
from pytest_backtest_audit.findings import Evidence
from pytest_backtest_audit.repairs.gaps import Gaps
from pytest_backtest_audit.repairs.shapes import PANDAS, Shape
from pytest_backtest_audit.repairs.watching import Sight, Watcher, sites_of
from pytest_backtest_audit.sources import Parsed
from pytest_backtest_audit.sources.program import indent_of
from pytest_backtest_audit.sources.sites import Site, argument, called, code, operand, receiver

_LITERAL = re.compile(r"""-?[\d.]+|True|False|["']\w*["']""")


class Splice(NamedTuple):
    """Text in place of a span. With no columns, the span's whole lines go."""

    span: Evidence
    text: str


class Proposal(NamedTuple):
    """One that `retimes` the data may change when labels and returns are known."""

    summary: str
    splices: Sequence[Splice]
    retimes: bool = False


class CannotEditError(Exception):
    """The code stands where no column is known, as in a notebook's magic."""


@dataclass(eq=False)
class Case:
    """`verdicts` are all those of one finding that start at the same node as the first."""

    run: Watcher
    verdicts: Sequence[Verdict]
    verdicts_of_rule: Sequence[Verdict]  # in the whole module

    @property
    def ledger(self) -> Ledger:
        return self.run.ledger

    @property
    def trades(self) -> list[Decision]:
        return [verdict.trade for verdict in self.verdicts if verdict.trade]

    @cached_property
    def start(self) -> Step:
        return self.verdicts[0].trail[0]

    @cached_property
    def origin(self) -> Site | None:
        return self.site(self.start)

    @cached_property
    def call(self) -> cst.Call | None:
        """The origin, if it is a call."""
        node = self.origin and self.origin.node
        return node if isinstance(node, cst.Call) else None

    # What is known of the code.

    def site(self, step: Step) -> Site | None:
        """A method in a chain is cited by its name; this gives its call. None for a setting."""
        site = sites_of(step.parsed).get(step.node) if isinstance(step.parsed, Parsed) else None
        if site and site.parent and getattr(site.around, "attr", None) is site.node:
            return site.parent.parent
        return site

    def site_of(self, node: cst.CSTNode) -> Site:
        return sites_of(self._home(node))[node]

    def _home(self, node: cst.CSTNode) -> Parsed:
        likely = [sight.scope.parsed for sight in self.sights(node)[:1]]
        cited = [step.parsed for verdict in self.verdicts for step in verdict.trail]
        for parsed in (*likely, *cited, *self.ledger.modules):
            if isinstance(parsed, Parsed) and node in sites_of(parsed):
                return parsed
        raise CannotEditError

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
        return None if bars.terms else str(int(-(-bars.constant // 1)))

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

    def takes_gaps(self) -> bool:
        """Whether what comes of the origin may be missing in its first rows, and break nothing."""
        handled = (Gaps.DROPPED, Gaps.FILLED)
        fates = (fate for fate in self.gaps() if fate is Gaps.FATAL or fate in handled)
        return next(fates, None) is not Gaps.FATAL

    def gaps(self) -> list[Gaps]:
        """What becomes of missing values that come of the origin, in order."""
        return [fate for facts, fate in self.run.gap_uses if self.holds_origin(facts)]

    def mentions(self, pattern: str) -> bool:
        cells = (cell for parsed in self.ledger.modules for cell in parsed.source.cells)
        return any(re.search(pattern, cell.code) for cell in cells)

    def holds_origin(self, facts: Facts) -> bool:
        trails = [*(mark.trail for mark in facts.marks), *(reach.trail for reach in facts.reach)]
        trails += [(facts.bar.step,)] if facts.bar else []
        return any(trail and trail[0].node is self.start.node for trail in trails)

    # Changes of text.

    def span(self, node: cst.CSTNode, *, brackets: bool = False) -> Evidence:
        parsed = self._home(node)
        span = parsed.locate(node, "")
        if brackets and isinstance(node, cst.BaseExpression) and node.lpar:
            first, last = parsed.locate(node.lpar[0], ""), parsed.locate(node.rpar[-1], "")
            span = replace(first, end_line=last.end_line, end_column=last.end_column)
        if span.column is None or span.end_column is None:
            raise CannotEditError
        return span

    def put(self, node: cst.CSTNode, text: str) -> list[Splice]:
        return [Splice(self.span(node), text)]

    def wrap(self, node: cst.CSTNode, before: str, after: str) -> list[Splice]:
        span = self.span(node, brackets=True)
        start = replace(span, end_line=span.line, end_column=span.column)
        end = replace(span, line=span.end_line, column=span.end_column)
        return [each for each in (Splice(start, before), Splice(end, after)) if each.text]

    def append(self, node: cst.BaseExpression, suffix: str) -> list[Splice]:
        """Adds a method's call or a subscript."""
        bare = operand(node) == code(node)
        return self.wrap(node, "", suffix) if bare else self.wrap(node, "(", f"){suffix}")

    def between(self, first: cst.CSTNode, last: cst.CSTNode, text: str = "") -> list[Splice]:
        """Replaces what follows the first node, through the end of the last."""
        start, end = self.span(first, brackets=True), self.span(last, brackets=True)
        span = replace(end, line=start.end_line, column=start.end_column)
        return [Splice(span, text)]

    def drop_method(self, call: cst.Call) -> list[Splice]:
        owner = receiver(call)
        assert owner is not None
        start, end = self.span(owner, brackets=True), self.span(call)
        return [Splice(replace(end, line=start.end_line, column=start.end_column), "")]

    def rename(self, call: cst.Call, name: str) -> list[Splice]:
        """Calls another method, or another function of the same module."""
        if isinstance(call.func, cst.Attribute):
            return self.put(call.func.attr, name)
        module, old = self.site_of(call).module, code(call.func)
        imported = [site for site in module.names[old] if isinstance(site.around, cst.ImportAlias)]
        if len(imported) != 1:
            raise CannotEditError
        splices = self.put(call.func, name)
        if not any(isinstance(site.around, cst.ImportAlias) for site in module.names.get(name, ())):
            unused = len(module.names[old]) == 2
            splices += self.put(imported[0].node, name if unused else f"{old}, {name}")
        return splices

    def drop_argument(self, call: cst.Call, keyword: str) -> list[Splice]:
        for before, each in zip((None, *call.args), call.args, strict=False):
            if each.keyword and each.keyword.value == keyword:
                if before is not None:
                    return self.between(before.value, each.value)
                following = [self.span(other) for other in call.args[1:2]]
                span = self.span(each)
                for after in following:
                    span = replace(span, end_line=after.line, end_column=after.column)
                return [Splice(span, "")]
        return []

    def set_argument(self, call: cst.Call, keyword: str, text: str) -> list[Splice]:
        if given := argument(call, None, keyword):
            return self.put(given, text)
        if any(each.star == "**" for each in call.args):
            raise CannotEditError  # the dict may hold it too
        if not call.args:
            return self.between(call.func, call, f"({keyword}={text})")
        return self.wrap(call.args[-1].value, "", f", {keyword}={text}")

    def set_option(self, call: cst.Call, keyword: str, value: object) -> Iterator[list[Splice]]:
        if given := argument(call, None, keyword):
            yield from self.set_value(given, value)
        elif spread := self._option_values(call, keyword):
            yield from (self._where_set(each, value) for each in spread)
        else:
            yield self.set_argument(call, keyword, _literal(value, ""))

    def set_value(self, node: cst.BaseExpression, value: object) -> Iterator[list[Splice]]:
        """Ways to make an expression give another constant: where it is set, or else here.

        A value that is worked out, or comes from a settings file, is never overridden here.
        """
        sights = self.sights(node)
        ways = [way for sight in sights if (way := self._where_set(sight.value, value))]
        yield from ways
        is_typed = ways and not any(in_settings_file(sight.value) for sight in sights)
        if is_typed or _LITERAL.fullmatch(code(node)):
            yield self.put(node, _literal(value, code(node)))

    def _where_set(self, old: Value, new: object) -> list[Splice]:
        if not isinstance(old, Const) or old.step is None or old.value == new:
            return []
        step = old.step
        if not isinstance(step.parsed, Parsed):
            return _in_settings(step, old.value, new)
        # It is a string itself, or the assignment, argument or parameter that names it.
        parts = (step.node, getattr(step.node, "default", None), getattr(step.node, "value", None))
        nodes = (each for each in parts if isinstance(each, cst.BaseExpression))
        written = next((each for each in nodes if _LITERAL.fullmatch(code(each))), None)
        if written is None:
            return []
        span = step.parsed.locate(written, "")
        return [] if span.column is None else [Splice(span, _literal(new, code(written)))]

    def add_line_after(self, statement: Site, text: str) -> list[Splice]:
        if not isinstance(statement.around, cst.IndentedBlock | cst.Module):
            raise CannotEditError
        span, source = self.span(statement.node), self._home(statement.node).source
        if span.path != source.name:
            raise CannotEditError
        lines = source.lines(span.cell)
        end = len(lines[span.end_line - 1])
        place = replace(span, line=span.end_line, column=end, end_column=end)
        return [Splice(place, f"\n{indent_of(lines[span.line - 1])}{text}")]

    def delete(self, statement: Site) -> list[Splice]:
        """Removes a statement, with the loop that holds nothing else."""
        line = statement.parent if isinstance(statement.node, cst.BaseSmallStatement) else statement
        if not (line and line.parent) or len(getattr(line.around, "body", ())) < 1:
            raise CannotEditError
        if line is not statement and len(line.children) != 1:
            raise CannotEditError
        if isinstance(line.around, cst.IndentedBlock) and len(line.around.body) == 1:
            loop = line.parent.parent
            if not (loop and isinstance(loop.node, cst.For) and loop.node.orelse is None):
                raise CannotEditError
            return self.delete(loop)
        if not isinstance(line.around, cst.IndentedBlock | cst.Module):
            raise CannotEditError
        return [Splice(replace(self.span(statement.node), column=None, end_column=None), "")]


def shift_amount(node: cst.CSTNode | None) -> cst.BaseExpression | None:
    is_shift = isinstance(node, cst.Call) and called(node) == "shift"
    return argument(node, 0, "periods", "n") if is_shift and isinstance(node, cst.Call) else None


def is_unordered(facts: Facts) -> bool:
    return bool(facts.backwards) or any(root.stacked or root.panel for root in facts.roots)


def in_settings_file(value: Value) -> bool:
    step = value.step if isinstance(value, Const) else None
    return step is not None and not isinstance(step.parsed, Parsed)


def _scope_with(scope: Scope | None, name: str) -> Scope | None:
    while scope is not None and name not in scope.slots:
        scope = scope.parent
    return scope


def _literal(value: object, old: str) -> str:
    quote = "'" if old.startswith("'") else '"'
    return f"{quote}{value}{quote}" if isinstance(value, str) else str(value)


_OPPOSITES = {"true": "false", "yes": "no", "on": "off", "1": "0"}
_OPPOSITES |= {no: yes for yes, no in _OPPOSITES.items()}


def _in_settings(step: Step, old: object, new: object) -> list[Splice]:
    """The span of a setting ends with its value. The file's own quotes and spelling are kept."""
    span = step.parsed.locate(step.node, "")
    assert span.end_column is not None
    written = step.parsed.source.lines()[span.line - 1][span.column : span.end_column]
    if not (found := re.search(r"""[:=][ \t]*["']?(-?[\w.]+)(["']?)$""", written)):
        return []
    text = str(new)
    if isinstance(new, bool):
        text = _OPPOSITES.get(found[1].lower(), "")
        text = text.upper() if found[1].isupper() else text.title() if found[1].istitle() else text
    elif found[1] != str(old):
        return []  # the program has worked on it since it was read
    end = span.end_column - len(found[2])
    return [Splice(replace(span, column=end - len(found[1]), end_column=end), text)] if text else []
