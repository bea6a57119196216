"""Where an edit could go, and what the text around it says. Nothing here follows a value."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cache, cached_property

import libcst as cst

_NO_MODULE = cst.Module([])
_LAYOUT = re.compile(r"whitespace|lines|par$|bracket$|brace$|comma|colon|^(header|footer|dot)$")
_TIGHT = cst.AssignEqual(cst.SimpleWhitespace(""), cst.SimpleWhitespace(""))
_LOOKUPS = ("get", "getfloat", "getint", "setdefault", "pop", "getattr")


@dataclass(frozen=True, eq=False)
class Site:
    """A node, and the nodes around it. The outermost is the module."""

    node: cst.CSTNode
    parent: Site | None = None

    @cached_property
    def children(self) -> list[Site]:
        # Several times quicker than libcst's `children`, which visits every space.
        values = (getattr(self.node, name) for name in _parts(type(self.node)))
        nodes = (n for v in values for n in (v if isinstance(v, list | tuple) else [v]))
        return [Site(node, self) for node in nodes if isinstance(node, cst.CSTNode)]

    def walk(self) -> Iterator[Site]:
        pending = [self]
        while pending:
            yield (site := pending.pop())
            pending += reversed(site.children)

    def outwards(self) -> Iterator[Site]:
        site: Site | None = self
        while site:
            yield site
            site = site.parent

    def within(self, *kinds: type[cst.CSTNode]) -> Site | None:
        return next((site for site in self.outwards() if isinstance(site.node, kinds)), None)

    @property
    def around(self) -> cst.CSTNode | None:
        return self.parent.node if self.parent else None

    @property
    def is_variable(self) -> bool:
        """Whether a name stands for a value, and not for an attribute or a keyword."""
        labels = (getattr(self.around, part, None) for part in ("attr", "keyword"))
        return isinstance(self.node, cst.Name) and self.node not in labels

    @property
    def module(self) -> Site:
        return list(self.outwards())[-1]

    @property
    def scope(self) -> Site:
        return self.within(cst.FunctionDef) or self.module

    @property
    def function(self) -> str:
        node = self.scope.node
        return node.name.value if isinstance(node, cst.FunctionDef) else ""

    @cached_property
    def statement(self) -> Site:
        """The simple statement, or the part of a block's header, that holds the node."""
        site = self
        while site.parent and not isinstance(site.node, cst.BaseSmallStatement):
            if isinstance(site.around, cst.BaseCompoundStatement):
                break
            site = site.parent
        return site

    @cached_property
    def text(self) -> str:
        return code(self.node)

    @cached_property
    def imports(self) -> str:
        """The text of every import below this site."""
        kinds = cst.Import | cst.ImportFrom
        return "\n".join(site.text for site in self.walk() if isinstance(site.node, kinds))

    @cached_property
    def purpose(self) -> str:
        """The name that the result is given: a variable, key, column or function."""
        for site in self.outwards():
            if name := site.name:
                return name
            if isinstance(site.node, cst.Return):
                return self.function
        return ""

    @cached_property
    def name(self) -> str:
        """What this very expression is called, if it is the whole of a named value."""
        if self.parent is None:
            return ""
        match self.around:
            case cst.Assign(targets=[*_, last], value=value) if value is self.node:
                return _last_name(last.target)
            case cst.AnnAssign(target=target, value=value) if value is self.node:
                return _last_name(target)
            case cst.Param(name=name, default=value) if value is self.node:
                return name.value
            case cst.DictElement(key=key, value=value) if value is self.node:
                return string(key) or ""
            case cst.Arg(value=value) as argument if value is self.node and self.parent.parent:
                return _argument_name(argument, self.parent.parent)
        return ""

    @cached_property
    def uses(self) -> list[Site]:
        """Where its scope reads the variable that this expression is assigned to, if it is."""
        match self.around:
            case cst.Assign(targets=[cst.AssignTarget(target=cst.Name(value=variable))]):
                return [
                    site
                    for site in self.scope.names.get(variable, ())
                    if not isinstance(site.around, cst.AssignTarget)
                ]
        return []

    @cached_property
    def names(self) -> dict[str, list[Site]]:
        found = defaultdict(list)
        for site in self.walk():
            if isinstance(site.node, cst.Name):
                found[site.node.value].append(site)
        return found

    @cached_property
    def clocks(self) -> frozenset[str]:
        """The names that the loops around the node count with."""
        loops: list[cst.For | cst.CompFor] = []
        for site in self.outwards():
            if isinstance(site.node, cst.For):
                loops.append(site.node)
            elif isinstance(site.node, cst.BaseComp):
                loops.append(site.node.for_in)
        return frozenset(name for each in loops for name in re.findall(r"\w+", code(each.target)))


@cache
def _parts(kind: type) -> list[str]:
    return [field.name for field in fields(kind) if not _LAYOUT.search(field.name)]


def _last_name(target: cst.BaseExpression) -> str:
    match target:
        case cst.Attribute(attr=attr):
            return attr.value
        case cst.Subscript(value=value, slice=[*_, cst.SubscriptElement(slice=cst.Index() as key)]):
            is_text = isinstance(key.value, cst.BaseString) or code(key.value).isupper()
            return code(key.value) if is_text else _last_name(value)
    return code(target)


def _argument_name(argument: cst.Arg, caller: Site) -> str:
    if not isinstance(call := caller.node, cst.Call):
        return ""
    keyword = argument.keyword.value if argument.keyword else ""
    is_fallback = called(call) in _LOOKUPS and argument is call.args[-1] and len(call.args) > 1
    if keyword == "default" or is_fallback:
        keys = [key for each in call.args if not each.keyword and (key := string(each.value))]
        return keys[-1] if keys else caller.name
    return keyword


def code(node: cst.CSTNode) -> str:
    return _NO_MODULE.code_for_node(node)


def called(node: cst.CSTNode | None) -> str:
    """The last name of what a call calls. Nothing for any other node."""
    match node:
        case cst.Call(func=cst.Name(value=name) | cst.Attribute(attr=cst.Name(value=name))):
            return name
    return ""


def receiver(node: cst.CSTNode | None) -> cst.BaseExpression | None:
    """The `x` of `x.method()`."""
    match node:
        case cst.Call(func=cst.Attribute(value=value)):
            return value
    return None


def next_call(site: Site) -> Site | None:
    """The `x.method()` in which this site is the `x`."""
    outer = site.parent and site.parent.parent
    return outer if outer and receiver(outer.node) is site.node else None


def renamed(call: cst.Call, method: str) -> cst.Call:
    return call.with_changes(func=call.func.with_changes(attr=cst.Name(method)))


def argument(call: cst.Call, position: int | None, *keywords: str) -> cst.BaseExpression | None:
    for index, each in enumerate(call.args):
        if each.keyword.value in keywords if each.keyword else index == position and not each.star:
            return each.value
    return None


def with_argument(call: cst.Call, old: cst.BaseExpression, new: str) -> cst.Call:
    value = cst.parse_expression(new)
    args = [each.with_changes(value=value) if each.value is old else each for each in call.args]
    return call.with_changes(args=args)


def with_keyword(call: cst.Call, keyword: str, value: str) -> cst.Call:
    if old := argument(call, None, keyword):
        return with_argument(call, old, value)
    added = cst.Arg(cst.parse_expression(value), cst.Name(keyword), _TIGHT)
    args: Sequence[cst.Arg] = [added]
    if call.args:  # it takes over whatever followed the last argument, so that no line moves
        *others, last = call.args
        tail = {"comma": last.comma, "whitespace_after_arg": last.whitespace_after_arg}
        bare = cst.Arg(last.value, last.keyword, last.equal, star=last.star)
        args = [*others, bare, added.with_changes(**tail)]
    return call.with_changes(args=args)


def operand(node: cst.BaseExpression) -> str:
    """Its text, in brackets if an operator beside it would otherwise split it."""
    whole = cst.Name | cst.BaseNumber | cst.Attribute | cst.Subscript | cst.Call
    return code(node) if isinstance(node, whole) or node.lpar else f"({code(node)})"


def string(node: cst.CSTNode | None) -> str | None:
    return node.raw_value if isinstance(node, cst.SimpleString) else None


def column_of(node: cst.CSTNode) -> str | None:
    """The name in `table["name"]`, `table.loc[rows, "name"]` or `table.name`."""
    match node:
        case cst.Subscript(slice=[*_, cst.SubscriptElement(cst.Index(value=key))]):
            return string(key)
        case cst.Attribute(attr=attr):
            return attr.value
    return None


def integer(node: cst.CSTNode | None) -> int | None:
    match node:
        case cst.Integer():
            return node.evaluated_value
        case cst.UnaryOperation(operator=cst.Minus(), expression=cst.Integer() as size):
            return -size.evaluated_value
    return None


def offset(node: cst.CSTNode | None) -> tuple[str, int] | None:
    """`i - 1` as `("i", -1)`, and `i` as `("i", 0)`."""
    match node:
        case cst.Name() | cst.Attribute():
            return code(node), 0
        case cst.BinaryOperation(
            left=cst.Name() | cst.Attribute(),
            operator=cst.Add() | cst.Subtract(),
            right=cst.Integer(evaluated_value=size),
        ):
            return code(node.left), size if isinstance(node.operator, cst.Add) else -size
    return None
