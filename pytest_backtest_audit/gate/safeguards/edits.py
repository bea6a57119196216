"""Which statement of a change became which, whatever was moved, renamed or reformatted."""

from __future__ import annotations

import ast
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from difflib import SequenceMatcher

from pytest_backtest_audit.gate.safeguards.code import Code, Line, Scope
from pytest_backtest_audit.gate.safeguards.syntax import defined_name, name_of, targets

# The share of names that two statements have in common, by whether they write the same thing.
_LEAST_LIKENESS = {True: 0.3, False: 0.6}
_METHOD = re.compile(r"\.\w+\(")
_MOST_COMPARISONS = 100_000


class Edits:
    """`became` maps each old statement that survives, edited or not, to its new form."""

    def __init__(self, old: Code, new: Code) -> None:
        self.old, self.new = old, new
        self.became: dict[Line, Line] = {}
        self._taken: set[Line] = set()
        shared = [scope for scope in old.scopes if scope in new.scopes]
        for scope in shared:
            self._pair_in_order(old.scopes[scope], new.scopes[scope])
        self._pair_equal(lambda line: (line.scope, line.text))
        for scope in shared:
            self._pair_alike(old.scopes[scope], new.scopes[scope], same_head=True)
        self._pair_equal(lambda line: (line.statement.scope, line.text))
        self._pair_equal(lambda line: line.text)
        for scope, lines in old.scopes.items():
            heirs = [line for heir in self._heirs(scope) for line in new.scopes[heir]]
            self._pair_alike(lines, heirs, same_head=True)
            self._pair_alike(lines, heirs, same_head=False)
        self._pair_equal(lambda line: (line.scope, _METHOD.sub(".(", line.text)))
        self.edited = {was: now for was, now in self.became.items() if was.text != now.text}
        self.deleted = self._left(old.lines)
        self.added = self._left(new.lines)

    def _left(self, lines: Iterable[Line]) -> list[Line]:
        return [line for line in lines if line not in self._taken]

    def _join(self, was: Line, now: Line) -> None:
        if was not in self._taken and now not in self._taken:
            self.became[was] = now
            self._taken |= {was, now}

    def _pair_in_order(self, old: Sequence[Line], new: Sequence[Line]) -> None:
        matcher = SequenceMatcher(None, [each.text for each in old], [each.text for each in new])
        for i, j, size in matcher.get_matching_blocks():
            for step in range(size):
                self._join(old[i + step], new[j + step])

    def _pair_equal(self, key: Callable[[Line], Hashable]) -> None:
        waiting = defaultdict(list)
        for line in reversed(self._left(self.new.lines)):
            waiting[key(line)].append(line)
        for line in self._left(self.old.lines):
            if waiting[key(line)]:
                self._join(line, waiting[key(line)].pop())

    def _pair_alike(self, old: Sequence[Line], new: Sequence[Line], *, same_head: bool) -> None:
        groups: dict[str, tuple[list[Line], list[Line]]] = defaultdict(lambda: ([], []))
        for side, lines in enumerate((old, new)):
            for line in self._left(lines):
                groups[_head(line) if same_head else ""][side].append(line)
        for were, are in groups.values():
            if len(were) * len(are) > _MOST_COMPARISONS:  # a rewrite, and no edit
                continue
            least = 0 if same_head and len(were) == len(are) == 1 else _LEAST_LIKENESS[same_head]
            pairs = [(_likeness(was, now), was, now) for was in were for now in are]
            for likeness, was, now in sorted(pairs, key=lambda pair: -pair[0]):
                if likeness >= least:
                    self._join(was, now)

    def _heirs(self, scope: Scope) -> list[Scope]:
        """The scope itself, and any new one that has its name or took half of its statements."""
        lines = self.old.scopes[scope]
        moved = Counter(self.became[line].scope for line in lines if line in self.became)
        is_gone = scope not in self.new.scopes
        return [
            each
            for each in self.new.scopes
            if each == scope
            or (
                each not in self.old.scopes
                and (2 * moved[each] >= len(lines) or (is_gone and each[1] == scope[1] != ""))
            )
        ]

    def after(self, deleted: Line) -> list[Line]:
        """What now follows the place of a deleted statement, in its scope."""
        lines = self.old.scopes[deleted.scope]
        later = (self.became.get(line) for line in lines[lines.index(deleted) :])
        heirs = self._heirs(deleted.scope)
        return [line for line in later if line and line.scope in heirs]


def _head(line: Line) -> str:
    if written := targets(line.node):
        return f"{type(line.node) is ast.AugAssign} {' '.join(map(name_of, written))}"
    called = name_of(line.node.value) if isinstance(line.node, ast.Expr) else ""
    return f"{type(line.node).__name__} {called or defined_name(line.node)}"


def _likeness(first: Line, second: Line) -> float:
    ours, theirs = first.reads | first.writes, second.reads | second.writes
    return 2 * len(ours & theirs) / (len(ours) + len(theirs) or 1)
