"""The safeguards that one backtest has lost, between two versions of its files."""

from __future__ import annotations

import ast
import copy
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from pytest_backtest_audit.gate.safeguards import amounts, lags, switches
from pytest_backtest_audit.gate.safeguards.code import Code, Line
from pytest_backtest_audit.gate.safeguards.edits import Edits
from pytest_backtest_audit.gate.safeguards.kinds import LAG, Constants, Safeguard, Term, Use
from pytest_backtest_audit.gate.safeguards.syntax import (
    UNKNOWN,
    bindings,
    calls,
    inputs,
    name_of,
    names,
    targets,
    words,
)

_DEFINITIONS_FOLLOWED = 3


class Removal(NamedTuple):
    """`line` is what `was` became, or follows it if it is `deleted`.

    If that line only sets a constant, the safeguard was in the statements that are its `users`.
    """

    safeguard: Safeguard
    was: Line
    line: Line
    deleted: bool = False
    users: tuple[Line, ...] = ()


def _uses(node: ast.stmt, constants: Constants) -> Counter[Use]:
    return Counter(use for each in (lags, switches, amounts) for use in each.uses(node, constants))


def _count(uses: Counter[Use], safeguard: Safeguard) -> int:
    return sum(count for use, count in uses.items() if use.safe and use.safeguard is safeguard)


class Comparison:
    """`unchanged` reads the backtest's other files, which few changes need."""

    def __init__(self, edits: Edits, unchanged: Callable[[], list[Line]]) -> None:
        self._edits = edits
        self._unchanged = unchanged
        self._gained: dict[Safeguard, list[Line]] = {}

    @cached_property
    def whole(self) -> Code:
        return Code([*self._edits.new.lines, *self._unchanged()])

    def removals(self) -> list[Removal]:
        found = [*self._by_constants(), *self._by_edits(), *self._by_deletions()]
        first: dict[object, Removal] = {}
        for removal in found:
            if not self._is_made_up_for(removal):
                first.setdefault((removal.line, removal.safeguard.name), removal)
        return list(first.values())

    def _by_edits(self) -> Iterator[Removal]:
        for was, now in self._edits.edited.items():
            for safeguard in self._lost(was, now.node, now):
                yield Removal(safeguard, was, now)

    def _by_deletions(self) -> Iterator[Removal]:
        """Of statements that only adjust what is there, such as `pnl -= fees`."""
        edits = self._edits
        for was in edits.deleted:
            if not (neutral := _doing_nothing(was)):
                continue
            if not (lost := list(self._lost(was, neutral))):
                continue
            # If more of what it adjusts is deleted or added, the logic itself is another.
            rest = (each for each in (*edits.deleted, *edits.added) if each.scope == was.scope)
            if any(
                each is not was and each.writes & was.writes and not self._guards(each, lost)
                for each in rest
            ):
                continue
            later = edits.after(was)
            readers = (line for line in later if line.reads & was.writes)
            if line := next(readers, None) or self._handed_on(was, later):
                yield from (Removal(safeguard, was, line, deleted=True) for safeguard in lost)

    def _handed_on(self, was: Line, later: list[Line]) -> Line | None:
        """A column or an attribute may be read in another function."""
        is_local = any(isinstance(target, ast.Name) for target in targets(was.node))
        is_read = not is_local and any(line.reads & was.writes for line in self.whole.lines)
        return later[0] if later and (is_read or isinstance(was.node, ast.Expr)) else None

    def _by_constants(self) -> Iterator[Removal]:
        """As when `BARS = 1` becomes `BARS = 0`, and `shift(BARS)` stays."""
        old, new = self._edits.old.constants, self._edits.new.constants
        for was, now in self._edits.edited.items():
            for name in dict.fromkeys(name for name, _ in bindings(now.node)):
                before, after = old.get(name, UNKNOWN), new.get(name, UNKNOWN)
                if UNKNOWN in (before, after) or before == after or not _may_switch_off(after):
                    continue
                users: dict[Safeguard, list[Line]] = {}
                for line in (each for each in self.whole.lines if name in each.reads):
                    had, has = (_uses(line.node, {name: value}) for value in (before, after))
                    for use in had - has:
                        users.setdefault(use.safeguard, []).extend([line] if use.safe else [])
                for safeguard, lines in users.items():
                    yield from [Removal(safeguard, was, now, users=tuple(lines))] if lines else ()

    def _lost(self, was: Line, after: ast.stmt, now: Line | None = None) -> Iterator[Safeguard]:
        # A safeguard may be in a variable that only one of the two statements reads.
        old, new, edited = self._edits.old, self._edits.new, self._edited
        before = _spelled_out(was, old, now.reads if now else was.writes, edited)
        yield from self._dropped(was.node, after)
        if before is not was.node:
            yield from self._dropped(before, after)
        if now:
            after = _spelled_out(now, new, names(before), edited)
        yield from self._switched_off(before, after)

    @cached_property
    def _edited(self) -> set[Line]:
        return {*self._edits.edited, *self._edits.edited.values()}

    def _dropped(self, before: ast.stmt, after: ast.stmt) -> Iterator[Safeguard]:
        if _only_shrinks(before, after):
            had = Counter(amounts.uses(before, self._edits.old.constants))
            for use in had - Counter(amounts.uses(after, self._edits.new.constants)):
                if isinstance(use.subject, Term) and not self._has_a_default(use.subject):
                    yield use.safeguard

    def _switched_off(self, before: ast.stmt, after: ast.stmt) -> Iterator[Safeguard]:
        had = _uses(before, self._edits.old.constants)
        has = _uses(after, self._edits.new.constants)
        for use in had - has:
            twin = use._replace(safe=False)
            if not use.safe or has[twin] <= had[twin]:
                continue
            if use.safeguard is not LAG:
                is_fewer = _count(has, use.safeguard) < _count(had, use.safeguard)
                is_lost = is_fewer or not use.safeguard.movable
            else:
                # In `close > close.shift(1)` the shift is the signal, and may become any other.
                is_lost = not had[twin] or lags.without_lags(before) == lags.without_lags(after)
            if is_lost:
                yield use.safeguard

    def _has_a_default(self, term: Term) -> bool:
        """Whether the project's own function does as well without a keyword that it was given."""
        if not term.keyword or term.callee not in self.whole.definitions:
            return False
        defaults = (
            use.safe
            for line in self.whole.definitions[term.callee]
            if isinstance(line.node, ast.FunctionDef | ast.AnnAssign)
            for use in amounts.uses(line.node, self.whole.constants)
            if use.subject == f"{term.keyword} ="
        )
        return next(defaults, True)

    def _is_made_up_for(self, removal: Removal) -> bool:
        safeguard, line = removal.safeguard, removal.line
        if not safeguard.movable:
            return False
        called = {name_of(call) for call in calls(line.node)} - removal.was.reads
        for name in () if removal.deleted else called:
            body = self.whole.definitions.get(name, ())
            if safeguard is LAG and words(name) & lags.LAG_WORDS and name not in lags.LAG_WORDS:
                return True
            if any(self._guards(each, [safeguard]) for each in body):
                return True
        if safeguard not in self._gained:
            self._gained[safeguard] = list(self._gainers(safeguard))
        loser = removal.was if removal.deleted else line
        return any(self.whole.are_linked(loser, gainer) for gainer in self._gained[safeguard])

    def _gainers(self, safeguard: Safeguard) -> Iterator[Line]:
        """The statements that have this safeguard, and did not before."""
        edits = self._edits
        yield from (line for line in edits.added if self._guards(line, [safeguard]))
        for was, now in edits.edited.items():
            if self._guards(now, [safeguard]) > self._guards(was, [safeguard]):
                yield now

    def _guards(self, line: Line, safeguards: Iterable[Safeguard]) -> int:
        """How many such safeguards a statement applies. To name an amount is not to apply it."""
        found = _uses(line.node, self._edits.new.constants)
        return sum(
            count
            for use, count in found.items()
            if use.safe
            and use.safeguard in safeguards
            and not str(use.subject).endswith(" =")
            and not found[use._replace(safe=False)]
        )


def _may_switch_off(value: object) -> bool:
    return not isinstance(value, int | float) or isinstance(value, bool) or value <= 0


def _only_shrinks(before: ast.stmt, after: ast.stmt) -> bool:
    """Anything new in a statement may do the work of what it lost."""
    were, are = (
        [node for part in inputs(each) for node in ast.walk(part)] for each in (before, after)
    )
    has_zero = any(isinstance(node, ast.Constant) and node.value == 0 for node in are)
    is_plainer = all(names(part) <= names(before) for part in inputs(after))
    return is_plainer and (len(are) < len(were) or has_zero)


def _doing_nothing(line: Line) -> ast.stmt | None:
    """A statement that adjusts something, as it would be if it left that alone."""
    match line.node:
        case ast.AugAssign(target=target):
            return ast.Assign([target], target)
        case ast.Assign(targets=[target], value=value) if _holds(value, target):
            return ast.Assign([target], target)
        case ast.Expr(value=ast.Call() as call) if amounts.named(name_of(call)):
            return ast.Pass()
    return None


def _holds(whole: ast.expr, part: ast.expr) -> bool:
    alike = (each for each in ast.walk(whole) if type(each) is type(part))
    return ast.unparse(part) in map(ast.unparse, alike)


def _spelled_out(line: Line, code: Code, shared: set[str], edited: set[Line]) -> ast.stmt:
    """A statement with each variable that is not `shared` replaced by what it was assigned.

    An `edited` assignment answers for itself.
    """

    class Substitute(ast.NodeTransformer):
        def __init__(self, at: Line, depth: int) -> None:
            self.at, self.depth = at, depth

        def visit(self, node: ast.AST) -> ast.AST:
            is_read = isinstance(getattr(node, "ctx", None), ast.Load)
            name = name_of(node) if is_read else ""
            if name and name not in shared and self.depth:
                source = code.assignment(name, self.at)
                if (
                    source
                    and source not in edited
                    and ast.unparse(targets(source.node)[0]) == ast.unparse(node)
                ):
                    value = copy.deepcopy(inputs(source.node)[0])
                    return Substitute(source, self.depth - 1).visit(value)
            return self.generic_visit(node)

    if line.reads <= shared:
        return line.node
    spelled = copy.deepcopy(line.node)
    Substitute(line, _DEFINITIONS_FOLLOWED).generic_visit(spelled)
    return spelled
