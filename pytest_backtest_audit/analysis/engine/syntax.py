"""Questions about the shape of code, answered without evaluating it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import libcst as cst

_SEQUENCES = (cst.IndentedBlock, cst.SimpleStatementLine, cst.SimpleStatementSuite)
_CLAUSES = (cst.With, cst.Else, cst.Finally, cst.ExceptHandler, cst.ExceptStarHandler)
_DEFINITIONS = (cst.FunctionDef, cst.ClassDef)
_INDEXERS = ("loc", "iloc", "at", "iat")
# By exact type: libcst's classes are abstract, which makes a failed `isinstance` slow.
_NESTED_BLOCKS: dict[type, tuple[str, ...]] = {
    **dict.fromkeys((*_SEQUENCES, *_CLAUSES, *_DEFINITIONS, cst.MatchCase), ("body",)),
    **dict.fromkeys((cst.If, cst.For, cst.While), ("body", "orelse")),
    **dict.fromkeys((cst.Try, cst.TryStar), ("body", "orelse", "finalbody", "handlers")),
    cst.Match: ("cases",),
}


def statements(body: Iterable[cst.CSTNode], *, into_definitions: bool) -> Iterator[cst.CSTNode]:
    stack = list(body)
    while stack:
        node = stack.pop()
        if type(node) is cst.SimpleStatementLine:
            yield from reversed(node.body)
            continue
        yield node
        if into_definitions or type(node) not in _DEFINITIONS:
            stack += _nested(node)


def _nested(node: cst.CSTNode) -> list[cst.CSTNode]:
    found: list[cst.CSTNode] = []
    for name in _NESTED_BLOCKS.get(type(node), ()):
        block = getattr(node, name)
        if isinstance(block, (tuple, list)):
            found += block
        elif block is not None:
            found.append(block)
    return found


def leaves(target: cst.BaseExpression) -> Iterator[cst.BaseExpression]:
    if type(target) is cst.Tuple or type(target) is cst.List:
        for element in target.elements:
            yield from leaves(element.value)
    else:
        yield target


def targets(body: Iterable[cst.CSTNode]) -> Iterator[tuple[cst.BaseExpression, cst.CSTNode]]:
    """Everything that a block assigns to, with the statement that does it."""
    for node in statements(body, into_definitions=False):
        for target in _assigned_by(node):
            yield target, node


def chains_names(loop: cst.For) -> bool:
    """Whether passes build on one another by name: `t[f"a{k}"] = change(t[f"a{k - 1}"])`."""
    assigned = [(to, by) for to, by in targets([loop.body]) if type(by) is cst.Assign]
    if not any(type(to) is cst.Subscript for to, _ in assigned):
        return False
    counter = dotted(loop.target)
    return any(_spells_a_neighbour(by.value, counter) for _, by in assigned)


def _spells_a_neighbour(node: cst.CSTNode, counter: str, in_text: bool = False) -> bool:
    if type(node) is cst.BinaryOperation:
        if in_text and type(node.left) is cst.Name and node.left.value == counter:
            return True
        in_text |= type(node.left) is cst.SimpleString
    in_text |= type(node) is cst.FormattedString
    in_text |= type(node) is cst.Call and last_name(node) in ("format", "str")
    return any(_spells_a_neighbour(child, counter, in_text) for child in node.children)


def updates(target: cst.BaseExpression, statement: cst.CSTNode) -> bool:
    """Whether a target is assigned to with `+=` or the like."""
    if type(statement) is cst.Assign:
        return is_self_update(target, statement.value)
    return type(statement) is cst.AugAssign


def reassigned_attributes(body: Iterable[cst.CSTNode]) -> dict[str, bool]:
    """Attributes that change after construction, and whether they count up."""
    changing: dict[str, bool] = {}
    stack = [(node, False) for node in body]
    while stack:
        node, repeats = stack.pop()
        if type(node) is cst.SimpleStatementLine or type(node) is cst.SimpleStatementSuite:
            for statement in node.body if repeats else ():
                for target in _assigned_by(statement):
                    if type(target) is cst.Attribute:
                        name = target.attr.value
                        changing[name] = changing.get(name, False) or updates(target, statement)
            continue
        if type(node) is cst.FunctionDef:
            repeats = not node.name.value.endswith("init__")
        elif type(node) is cst.For or type(node) is cst.While:
            repeats = True
        elif type(node) is cst.ClassDef:
            repeats = False
        stack += [(inner, repeats) for inner in _nested(node)]
    return changing


def _assigned_by(statement: cst.CSTNode) -> list[cst.BaseExpression]:
    if type(statement) is cst.Assign:
        first = statement.targets[0].target
        if type(first) is cst.Name and len(statement.targets) == 1:
            return [first]
        return [leaf for assigned in statement.targets for leaf in leaves(assigned.target)]
    if type(statement) is cst.AugAssign or type(statement) is cst.AnnAssign:
        return [statement.target]
    return []


def dotted(node: cst.BaseExpression | None) -> str:
    """`a.b.c` for a name or attribute; subscripts and calls are looked through."""
    if type(node) is cst.Name:
        return node.value
    if type(node) is cst.Attribute:
        return f"{dotted(node.value)}.{node.attr.value}"
    if type(node) is cst.Subscript:
        key = node.slice[0].slice
        inner = key.value if type(key) is cst.Index else None
        column = inner.value if type(inner) is cst.SimpleString else ""
        return dotted(node.value) + column
    return dotted(node.func) if type(node) is cst.Call else ""


def last_name(target: cst.BaseExpression) -> str:
    """What a value is called once it is stored: the variable, the attribute or the typed key."""
    if type(target) is cst.Subscript:
        key = target.slice[-1].slice
        text = key.value if type(key) is cst.Index else None
        if type(text) is cst.SimpleString:
            return text.raw_value
        if type(text) is cst.FormattedString:
            return "…".join(getattr(part, "value", "") for part in text.parts)
        owner = target.value
        is_indexer = type(owner) is cst.Attribute and owner.attr.value in _INDEXERS
        return last_name(owner.value if is_indexer and type(owner) is cst.Attribute else owner)
    return dotted(target).rpartition(".")[2]


def operands(node: cst.BaseExpression) -> Iterator[cst.BaseExpression]:
    if type(node) is cst.BinaryOperation:
        yield from operands(node.left)
        yield from operands(node.right)
    else:
        yield node


def is_self_update(target: cst.BaseExpression, value: cst.BaseExpression) -> bool:
    """`cash = cash - cost`, or `equity[i] = equity[i - 1] * growth`."""
    if type(value) is not cst.BinaryOperation:
        return False
    name = dotted(target)
    return bool(name) and any(
        type(operand) is type(target) and dotted(operand) == name for operand in operands(value)
    )


def is_factor(target: cst.BaseExpression, value: cst.BaseExpression) -> bool:
    """Whether the value is the target times something, with nothing added to it first."""
    if type(value) is not cst.BinaryOperation:
        return same_expression(target, value)
    scales = isinstance(value.operator, (cst.Multiply, cst.Divide))
    return scales and (is_factor(target, value.left) or is_factor(target, value.right))


def is_faded(target: cst.BaseExpression, value: cst.BaseExpression) -> bool:
    """Whether some term of a sum is a multiple of the target, as in a moving average."""
    if type(value) is not cst.BinaryOperation:
        return False
    if isinstance(value.operator, (cst.Add, cst.Subtract)):
        return is_faded(target, value.left) or is_faded(target, value.right)
    return any(same_expression(target, operand) for operand in operands(value))


def is_subtracted(target: cst.BaseExpression, value: cst.BaseExpression) -> bool:
    """The step of `average += (new - average) / length`."""
    if type(value) is not cst.BinaryOperation:
        return False
    if isinstance(value.operator, cst.Subtract) and same_expression(target, value.right):
        return True
    return is_subtracted(target, value.left) or is_subtracted(target, value.right)


def filters_names(clause: cst.CompFor) -> bool:
    """`for c in table if c != "label"`: a row would not be compared, or matched, as a whole."""
    test = clause.ifs[0].test if clause.ifs else None
    test = test.expression if type(test) is cst.UnaryOperation else test
    if type(test) is cst.Comparison:
        sides = (test.left, test.comparisons[0].comparator)
        return any(same_expression(clause.target, side) for side in sides)
    return dotted(test) in (f"{dotted(clause.target)}.{end}swith" for end in ("start", "end"))


def same_expression(a: cst.BaseExpression, b: cst.BaseExpression) -> bool:
    return type(a) is type(b) and dotted(a) == dotted(b) != ""


_SERIES_METHODS = frozenset(
    [
        "mean",
        "std",
        "min",
        "max",
        "sum",
        "rank",
        "rolling",
        "ewm",
        "shift",
        "diff",
        "cumsum",
        "cumprod",
        "quantile",
        "median",
        "dropna",
        "pct_change",
        "expanding",
        "index",
        "iloc",
        "reindex",
        "corr",
    ]
)


def uses_as_series(function: cst.FunctionDef | cst.Lambda, place: int) -> bool:
    params = function.params.params
    if place >= len(params):
        return False
    name = params[place].name.value
    stack: list[cst.CSTNode] = [function.body]
    while stack:
        node = stack.pop()
        if (
            type(node) is cst.Attribute
            and node.attr.value in _SERIES_METHODS
            and dotted(node.value).partition(".")[0] == name
        ):
            return True
        stack.extend(node.children)
    return False


def new_extremes(node: cst.If) -> list[cst.CSTNode]:
    """The assignments in `if value > peak: peak = value`, and one that carries the peak over."""
    test = node.test.right if type(node.test) is cst.BooleanOperation else node.test
    if type(test) is not cst.Comparison:
        return []
    sides = {dotted(test.left), dotted(test.comparisons[0].comparator)} - {""}
    otherwise = node.orelse.body.body if type(node.orelse) is cst.Else else ()
    lines = [ln for ln in (*node.body.body, *otherwise) if type(ln) is cst.SimpleStatementLine]
    return [
        line
        for line in statements(lines or node.body.body[:1], into_definitions=False)
        if type(line) is cst.Assign
        and len(sides) == 2
        and {dotted(line.targets[0].target), dotted(line.value)} <= sides
    ]
