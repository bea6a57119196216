"""The changes of text that a cure may ask for. libcst says where, and all else stays as it is."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import libcst as cst

from pytest_backtest_audit.analysis.domains.trails import Step
from pytest_backtest_audit.analysis.values import Const, Value
from pytest_backtest_audit.findings import Evidence
from pytest_backtest_audit.repairs.observed import Observed
from pytest_backtest_audit.sources import Parsed
from pytest_backtest_audit.sources.program import indent_of
from pytest_backtest_audit.sources.sites import Site, argument, code, operand

_LITERAL = re.compile(r"""-?[\d.]+|True|False|["']\w*["']""")


class Splice(NamedTuple):
    """Text in place of a span. With no columns, the span's whole lines go."""

    span: Evidence
    text: str


class CannotEditError(Exception):
    """The code stands where no column is known, as in a notebook's magic."""


class Editor(Observed):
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

    def between(
        self, first: cst.CSTNode, last: cst.CSTNode, text: str = "", *, brackets: bool = False
    ) -> list[Splice]:
        """Replaces what follows the first node, through the end of the last or its `brackets`."""
        start, end = self.span(first, brackets=True), self.span(last, brackets=brackets)
        span = replace(end, line=start.end_line, column=start.end_column)
        return [Splice(span, text)]

    def drop_method(self, call: cst.Call) -> list[Splice]:
        return self.between(cst.ensure_type(call.func, cst.Attribute).value, call)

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
                    return self.between(before.value, each.value, brackets=True)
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
        block = line.parent if line and (line is statement or len(line.children) == 1) else None
        if not (block and isinstance(block.node, cst.IndentedBlock | cst.Module)):
            raise CannotEditError  # it shares its line
        if block.parent and len(block.children) == 1:
            if not isinstance(block.around, cst.For) or block.around.orelse:
                raise CannotEditError
            return self.delete(block.parent)
        return [Splice(replace(self.span(statement.node), column=None, end_column=None), "")]


def in_settings_file(value: Value) -> bool:
    step = value.step if isinstance(value, Const) else None
    return step is not None and not isinstance(step.parsed, Parsed)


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
