"""The string literals that Python code uses as credentials, found in its syntax tree."""

from __future__ import annotations

import ast
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, islice, pairwise

from pytest_backtest_audit.secrets.names import HINT, Secrecy, Span, may_be_secret, secrecy

# Stand-ins for a name: any string given to a login is secret, and an opaque one to a client.
_ALWAYS, _IF_OPAQUE = "(password)", "(key)"
_LOGIN = re.compile(
    r"(?i:log_?in|logon|sign_?in|authenticate|authori[sz]e|pro_api|credentials?"
    r"|set_?\w*(?:token|ap[ip]_?key|password|secret)|(?<![a-z])o?auth\d?)$|Auth(?:\d|Handler)?$"
)
_CLIENT = re.compile(r"^[A-Z]|api|client|connect|init|session")
_LOOKUPS = frozenset({"get", "getenv", "setdefault", "pop", "getattr", "config", "env"})
_WRAPPERS = re.compile(r"str|bytes|Secret\w*|Field|field|\w*decode|\w*encode|fromhex|join")
# Text that ends where a credential goes, as in "?apikey=" or "Bearer ".
_SLOT = r"(?:([\w-]{1,60})=|\b(?:Bearer|Token|Basic) |://[^\s/:]{0,100}:)"
_ENDS_AT_A_SLOT = re.compile(rf"{_SLOT}$")
_FILLED_SLOT = re.compile(rf"{_SLOT}(?:\{{\w*\}}|%(?:\(\w+\))?s)")
_LITERAL = re.compile(r"""("{3}|'{3}|"|')((?:\\.|(?!\1)[^\\])*+)\1|#.*?$""", re.DOTALL | re.M)

_MAGIC = re.compile(r"^([ \t]*)(?:%time(?:it)? |[%!].*)", re.MULTILINE)
# Where code can start in a line that is not plain Python.
_STARTS = re.compile(r"^\s*|#+\s*|`|>>> |\bprint ")
_COMPLETIONS = (("", ""), ("", " pass"), ("f(", ")"), ("{", "}"), ("", ")"))
_LONGEST_STATEMENT, _LONGEST_FRAGMENT, _MOST_STARTS = 12, 2000, 6


def secrets_in(code: str) -> Iterator[Span]:
    if "'" not in code and '"' not in code:
        return
    plain = code
    if (tree := _parse(code)) is None:
        plain = _MAGIC.sub(_neutral, code)
        tree = _parse(plain)
    if tree:
        yield from _Search(plain, tree).spans()
    yield from _in_fragments(code, alone=tree is None)


def _neutral(magic: re.Match[str]) -> str:
    """Python of the same length. What `%time` times stays."""
    indent, length = magic[1], len(magic[0]) - len(magic[1])
    return indent + ("0;" if magic[0].endswith(" ") else "0").ljust(length)[:length]


def _in_fragments(code: str, *, alone: bool) -> Iterator[Span]:
    """Code in comments and prose, and each statement `alone` if the whole does not parse."""
    lines = code.split("\n")
    for row, offset in enumerate(accumulate((len(line) + 1 for line in lines[:-1]), initial=0)):
        line = lines[row]
        if len(line) > _LONGEST_FRAGMENT or not HINT.search(line):
            continue
        for start in islice(_STARTS.finditer(line), _MOST_STARTS):
            first = line[start.end() :].partition("`")[0]
            if not start[0].strip() and not alone:
                continue
            following = lines[row + 1 : row + _LONGEST_STATEMENT] if alone else []
            base = offset + start.end()
            yield from (
                (base + a, base + b) for a, b in _in_statement(_statement(first, following))
            )


def _statement(first: str, following: Sequence[str]) -> str:
    """With the lines that close its brackets, if any do."""
    texts = accumulate(following, lambda text, line: f"{text}\n{line}", initial=first)
    closed = (t for t in texts if sum(map(t.count, "([{")) <= sum(map(t.count, ")]}")))
    return next(closed, first)


@lru_cache(maxsize=1024)
def _in_statement(text: str) -> list[Span]:
    for before, after in _COMPLETIONS if "'" in text or '"' in text else ():
        if tree := _parse(whole := before + text + after):
            return [(a - len(before), b - len(before)) for a, b in _Search(whole, tree).spans()]
    return []


def _parse(code: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


class _Search:
    def __init__(self, code: str, tree: ast.Module) -> None:
        self._code = code
        self._bindings = [pair for node in ast.walk(tree) for pair in _bindings(node)]
        self._values: dict[str, list[ast.expr]] = defaultdict(list)
        for name, value in self._bindings:
            self._values[name].append(value)
        self._lines = re.split(r"(?<=\n)|(?<=\r)(?!\n)", code)
        self._starts = list(accumulate(map(len, self._lines), initial=0))

    def spans(self) -> Iterator[Span]:
        seen: set[tuple[Secrecy, ast.expr]] = set()
        pending = [(secrecy(name), value) for name, value in self._bindings if may_be_secret(name)]
        while pending:
            kind, node = entry = pending.pop()
            if entry in seen:
                continue
            seen.add(entry)
            if isinstance(node, ast.Constant | ast.JoinedStr):
                yield from self._literal(kind, node)
            # A credential may get to its use by way of a variable with an innocent name.
            if isinstance(node, ast.Name | ast.Attribute):
                pending += ((kind, value) for value in self._values.get(_name(node), ()))
            else:
                pending += ((kind, part) for part in _parts(node))

    def _literal(self, kind: Secrecy, node: ast.Constant | ast.JoinedStr) -> Iterator[Span]:
        if isinstance(node, ast.JoinedStr):
            value = "".join(filter(None, map(_string, node.values)))
            if len(value.removeprefix("Bearer ")) < 8:
                return
        elif isinstance(node.value, str | bytes):
            value = node.value if isinstance(node.value, str) else node.value.decode("latin-1")
        else:
            return
        if kind.covers(value):
            start = self._offset(node.lineno, node.col_offset)
            stop = self._offset(node.end_lineno or node.lineno, node.end_col_offset or 0)
            yield from (m.span(2) for m in _LITERAL.finditer(self._code, start, stop) if m[2])

    def _offset(self, line: int, column: int) -> int:
        return self._starts[line - 1] + len(
            self._lines[line - 1].encode()[:column].decode(errors="ignore")
        )


def _bindings(node: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    """Each value that the node gives a name to."""
    match node:
        case ast.Assign(targets=targets, value=value):
            for target in targets:
                yield from _assigned(target, value)
        case ast.AnnAssign() | ast.AugAssign() | ast.NamedExpr() if node.value:
            yield _name(node.target), node.value
        case ast.keyword(arg=str(name), value=value):
            yield _ALWAYS if name == "auth" and isinstance(value, ast.Tuple) else name, value
        case ast.Dict(keys=keys, values=values):
            yield from ((_name(k), v) for k, v in zip(keys, values, strict=True) if k)
        case ast.Tuple(elts=[ast.Constant(value=str(name)), value]) if not _names_one(value):
            yield name, value
        case ast.Compare(left=left, ops=[ast.Eq() | ast.NotEq()], comparators=[right]):
            if not isinstance(left, ast.Constant):
                yield _name(left), right
        case ast.arguments():
            named = [*node.posonlyargs, *node.args][::-1], node.defaults[::-1]
            pairs = [
                *zip(*named, strict=False),
                *zip(node.kwonlyargs, node.kw_defaults, strict=True),
            ]
            yield from ((parameter.arg, value) for parameter, value in pairs if value)
        case ast.FunctionDef(name=name, body=[*_, ast.Return(value=ast.expr() as value)]):
            yield name, value
        case ast.BoolOp(values=[ast.Call(args=[ast.Constant(value=str(name)), *_]), *rest]):
            yield from ((name, value) for value in rest)
        case ast.Call():
            yield from _arguments(node)
        case ast.BinOp(left=left, op=ast.Add(), right=right):
            before = left.right if isinstance(left, ast.BinOp) else left
            yield from _filling(_ENDS_AT_A_SLOT, before, [right])
        case ast.BinOp(left=left, op=ast.Mod(), right=right):
            yield from _filling(_FILLED_SLOT, left, [right])
        case ast.JoinedStr(values=values):
            for before, part in pairwise(values):
                if isinstance(part, ast.FormattedValue):
                    yield from _filling(_ENDS_AT_A_SLOT, before, [part.value])


def _assigned(target: ast.expr, value: ast.expr) -> Iterator[tuple[str, ast.expr]]:
    if not isinstance(target, ast.Tuple | ast.List):
        yield _name(target), value
    elif isinstance(value, ast.Tuple | ast.List):
        for each, part in zip(target.elts, value.elts, strict=False):
            yield from _assigned(each, part)


def _arguments(call: ast.Call) -> Iterator[tuple[str, ast.expr]]:
    function = _name(call.func)
    given = [*call.args, *(keyword.value for keyword in call.keywords)]
    if _LOGIN.search(function):
        yield from ((_ALWAYS, value) for value in given)
    elif _CLIENT.search(function):
        yield from ((_IF_OPAQUE, value) for value in call.args)
    if function == "format" and isinstance(call.func, ast.Attribute):
        yield from _filling(_FILLED_SLOT, call.func.value, given)
    # As in getenv("API_KEY", "..."), add_header("X-Token", "...") and add_argument("--secret", ...)
    defaults = [k.value for k in call.keywords if k.arg in ("default", "fallback", "value")]
    for first, second in pairwise([*call.args, None]):
        if (name := _string(first)) and " " not in name:
            values = [second] if second and not _names_one(second) else []
            yield from ((name, value) for value in (*values, *defaults))


def _filling(
    slot: re.Pattern[str], template: ast.expr, values: Sequence[ast.expr]
) -> Iterator[tuple[str, ast.expr]]:
    if isinstance(template, ast.JoinedStr) and template.values:
        template = template.values[-1]
    for found in slot.finditer((_string(template) or "")[-_LONGEST_FRAGMENT:]):
        if not found[1] or may_be_secret(found[1]):
            yield from ((_ALWAYS if len(values) == 1 else _IF_OPAQUE, each) for each in values)
            yield from ((_ALWAYS, each) for each in values if isinstance(each, ast.Constant))


def _parts(node: ast.expr) -> Sequence[ast.expr]:
    """The expressions that a value may be, or be made of."""
    match node:
        case ast.BoolOp(values=parts) | ast.Dict(values=parts):
            return parts
        case ast.List(elts=parts) | ast.Tuple(elts=parts) | ast.Set(elts=parts):
            return parts
        case ast.IfExp(body=first, orelse=second) | ast.BinOp(first, ast.Add(), second):
            return first, second
        case ast.Call(func=function, args=arguments, keywords=keywords):
            name = _name(function)
            parts = [
                k.value for k in keywords if k.arg in ("default", "fallback") or name == "dict"
            ]
            if name in _LOOKUPS:
                return [*parts, *arguments[1:]]
            if isinstance(function, ast.Attribute) and name in ("strip", "encode", "decode"):
                return [function.value]
            return [*parts, *arguments[:1]] if _WRAPPERS.fullmatch(name) else parts
    return ()


def _name(node: ast.expr) -> str:
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name) | ast.Constant(value=str(name)):
            return name
        case ast.Subscript(value=value, slice=index):
            return _string(index) or _name(value)
    return ""


def _string(node: ast.expr | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def _names_one(node: ast.expr) -> bool:
    """As the second of ("api_key", "api_secret") does."""
    text = _string(node) or ""
    return bool(re.fullmatch(r"[a-z_]+|[A-Z_]+", text)) and "_" in text and may_be_secret(text)
