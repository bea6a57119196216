"""`match` statements."""

from __future__ import annotations

import libcst as cst

from pytest_backtest_audit.analysis.domains.merging import blend
from pytest_backtest_audit.analysis.engine import names
from pytest_backtest_audit.analysis.engine.core import Interpreter, executes
from pytest_backtest_audit.analysis.engine.statements import branch
from pytest_backtest_audit.analysis.joins import element
from pytest_backtest_audit.analysis.values import Class, Instance, Items, Value


@executes(cst.Match)
def _match(run: Interpreter, node: cst.Match) -> str:
    subject = run.evaluate(node.subject)

    def cases(start: int) -> str:
        for place, case in enumerate(node.cases[start:], start):
            fits = _fits(run, case.pattern, subject)
            if fits is False:
                continue
            condition = run.condition(subject)
            if case.guard is not None:
                test = run.evaluate_test(case.guard)
                fits = _all([fits, run.truth(test)])
                condition = blend(condition, run.condition(test))
            if fits:
                return run.execute(case.body.body)
            if fits is None:
                run.node = node.subject
                body, rest = case.body.body, place + 1
                return branch(run, condition, lambda: run.execute(body), lambda: cases(rest))  # noqa: B023
        return ""

    return cases(0)


def _all(answers: list[bool | None]) -> bool | None:
    return False if False in answers else None if None in answers else True


def _fits(run: Interpreter, pattern: cst.CSTNode, subject: Value) -> bool | None:
    """Bind the pattern's names. None if it cannot be told whether the subject fits."""
    if isinstance(pattern, (cst.MatchValue, cst.MatchSingleton)):
        return run.truth(run.equal(subject, run.evaluate(pattern.value)))
    if isinstance(pattern, (cst.MatchAs, cst.MatchStar)):
        if pattern.name is not None:
            names.bind(run, pattern.name.value, subject)
        inner = getattr(pattern, "pattern", None)
        return True if inner is None else _fits(run, inner, subject)
    if isinstance(pattern, cst.MatchOr):
        answers = [_fits(run, each.pattern, subject) for each in pattern.patterns]
        return True if True in answers else None if None in answers else False
    if isinstance(pattern, cst.MatchSequence):
        places = [getattr(each, "value", each) for each in pattern.patterns]
        items = subject.contents.items if isinstance(subject, Items) else ()
        if isinstance(subject, Items) and not subject.contents.more and len(items) == len(places):
            return _all([_fits(run, *pair) for pair in zip(places, items, strict=True)])
        for place in places:
            _fits(run, place, element(subject) if items else subject)
    elif isinstance(pattern, cst.MatchMapping):
        for entry in pattern.elements:
            _fits(run, entry.pattern, run.library_item(subject, run.evaluate(entry.key)))
    elif isinstance(pattern, cst.MatchClass):
        cls = run.evaluate(pattern.cls)
        fields = cls.fields if isinstance(cls, Class) else ()
        parts = [(name, each.value) for name, each in zip(fields, pattern.patterns, strict=False)]
        for name, inner in [*parts, *((each.key.value, each.pattern) for each in pattern.kwds)]:
            _fits(run, inner, run.attribute(subject, name))
        if isinstance(subject, Instance) and isinstance(cls, Class):
            return None if cls in subject.cls.lineage else False
    return None
