"""Rewritings of a program that leave what it computes alone."""

import ast
import json

_DECLARATIONS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef)
_OWN_SCOPE = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def variables(code):
    """The names that the program chose. A function that it never calls is an engine's hook."""
    nodes = list(ast.walk(ast.parse(code)))
    names = [node for node in nodes if isinstance(node, ast.Name)]
    functions = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    chosen = {name.id for name in names if isinstance(name.ctx, ast.Store) or name.id in functions}
    return sorted(chosen | {node.arg for node in nodes if isinstance(node, ast.arg)})


def renamed(code, new_names):
    """Names that are also a class's members or a call's keywords stay, being used as such."""
    tree = ast.parse(code)
    nodes = list(ast.walk(tree))
    kept = {node.arg for node in nodes if isinstance(node, ast.keyword)}
    kept |= _bound(node for node in nodes if isinstance(node, ast.ClassDef))
    new_names = {old: new for old, new in new_names.items() if old not in kept}
    field_of = {ast.Name: "id", ast.arg: "arg", ast.FunctionDef: "name"}
    for node in nodes:
        if field := field_of.get(type(node)):
            setattr(node, field, new_names.get(getattr(node, field), getattr(node, field)))
    return ast.unparse(tree)


def _mentioned(nodes):
    return {name.id for node in nodes for name in ast.walk(node) if isinstance(name, ast.Name)}


def _bound(nodes):
    """The names that these statements bind in their own scope."""
    names = set()
    for node in nodes:
        if isinstance(node, ast.FunctionDef):
            names.add(node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif not isinstance(node, _OWN_SCOPE):
            names |= _bound(ast.iter_child_nodes(node))
    return names


def statement_runs(code):
    """Each run of top-level statements that could become a function, as its start and stop."""
    body = ast.parse(code).body
    return [
        (start, stop)
        for start in range(len(body))
        for stop in range(start + 1, len(body) + 1)
        if not any(isinstance(statement, _DECLARATIONS) for statement in body[start:stop])
    ]


def with_statements_extracted(code, start, stop):
    """The program with a call to `helper` in place of these statements, and that function."""
    body = ast.parse(code).body
    moved = body[start:stop]
    parameters = ", ".join(sorted(_mentioned(moved) & _bound(body[:start])))
    results = ", ".join(sorted(_bound(moved)))
    helper = ast.parse(f"def helper({parameters}): return {results}").body[0]
    helper.body[:0] = moved
    call = f"{results} = helper({parameters})" if results else f"helper({parameters})"
    body[start:stop] = ast.parse(call).body
    return _text(body), _text([helper])


def _movable(tree):
    """Comparisons, arithmetic and method calls."""
    return [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.BinOp | ast.Compare)
        or (isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute))
    ]


def expressions(code):
    return _movable(ast.parse(code))


def with_expression_extracted(code, which):
    """The program with a call to `helper` in place of one expression, and that function."""
    tree = ast.parse(code)
    moved = _movable(tree)[which]
    parameters = ", ".join(
        sorted((_mentioned([moved]) - _bound_inside(moved)) & {*variables(code)})
    )

    class Replace(ast.NodeTransformer):
        def visit(self, node):
            if node is moved:
                return ast.parse(f"helper({parameters})", mode="eval").body
            return self.generic_visit(node)

    helper = f"def helper({parameters}):\n    return {ast.unparse(moved)}\n"
    return _text(Replace().visit(tree).body), helper


def _bound_inside(expression):
    nodes = list(ast.walk(expression))
    loop_variables = _bound(node.target for node in nodes if isinstance(node, ast.comprehension))
    return loop_variables | {node.arg for node in nodes if isinstance(node, ast.arg)}


def imports_of(code):
    return _text(s for s in ast.parse(code).body if isinstance(s, ast.Import | ast.ImportFrom))


def as_notebook(code, breaks):
    """A notebook with prose and a new cell before each of these top-level statements."""
    cells = [{"cell_type": "code", "source": ["%matplotlib inline\n", "!pip list\n"]}]
    for number, statement in enumerate(ast.parse(code).body):
        if number in breaks:
            cells.append({"cell_type": "markdown", "source": ["## Now `close.shift(-1)`"]})
            cells.append({"cell_type": "code", "source": []})
        cells[-1]["source"] += _text([statement]).splitlines(keepends=True)
    return json.dumps({"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": cells})


def _text(statements):
    return "".join(f"{ast.unparse(statement)}\n" for statement in statements)
