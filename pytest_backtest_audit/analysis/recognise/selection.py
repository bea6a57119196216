"""Scores, and choosing by them."""

from __future__ import annotations

from pytest_backtest_audit.analysis.domains.facts import Facts
from pytest_backtest_audit.analysis.domains.hindsight import Mark, Taint
from pytest_backtest_audit.analysis.domains.merging import (
    derived,
    hedged,
    with_marks,
    without_marks,
)
from pytest_backtest_audit.analysis.domains.role import Kind, Trait
from pytest_backtest_audit.analysis.ledger import Decision
from pytest_backtest_audit.analysis.operations.timing import at_position
from pytest_backtest_audit.analysis.run import Loop, Run

# What a result inherits from how its trades and rows were picked.
INHERITED = (
    Taint.VARIANT,
    Taint.SEED,
    Taint.CHOICE,
    Taint.ROSTER,
    Taint.TICKERS,
    Taint.SNAPSHOT,
    Taint.COMPLETE,
    Taint.FINAL_RANK,
    Taint.EXCLUDED_DATES,
    Taint.DATED_SETTING,
)
_MEASURES = (Taint.SCORE, Taint.STATISTIC, Taint.LAST_ROW, Taint.FITTED)


def score(run: Run, of: Facts, kind: Kind = Kind.SCORE) -> Facts:
    """A measure of how well a strategy or model did on the rows of `of`."""
    mark = run.mark(Taint.SCORE, "path: scored on these rows", of)
    known = at_position(of, of.rows.stop - 1).reach if of.rows is not None else of.reach
    return run.scored(mark, Facts(kind, known, tuple(of.marked(*INHERITED))))


def as_score(run: Run, figure: Facts) -> Facts:
    """A statistic that is filed under a score's name, though we did not see the trades."""
    measures = figure.marked(Taint.STATISTIC)
    if figure.rows is not None or not measures or figure.marked(Taint.SCORE):
        return figure
    mark = measures[-1]
    trail = (mark.trail[0]._replace(label="path: scored on these rows"), *mark.trail[1:])
    mark = mark._replace(taint=Taint.SCORE, trail=trail, about=Kind.PNL, detail=None)
    return run.scored(mark, Facts(Kind.SCORE, figure.reach, tuple(figure.marked(*INHERITED))))


def as_parameter(facts: Facts, taint: Taint = Taint.VARIANT) -> Facts:
    """Note that loop variables in this number shape a strategy."""
    if not facts.marks:
        return facts
    for mark in facts.marked(Taint.VARIANT):
        loop = mark.detail
        if isinstance(loop, Loop) and (loop.variant is None or taint is Taint.SEED):
            loop.variant = mark._replace(taint=taint, detail=None)
    return without_marks(facts, Taint.VARIANT)


def rank(run: Run, facts: Facts) -> Facts:
    """Sorted by a measure, with nothing left out yet."""
    measures = facts.marked(*_MEASURES)
    if not measures or facts.rows is not None:
        return facts
    by = (facts.marked(Taint.SCORE) or measures)[-1]
    return with_marks(
        without_marks(facts, Taint.RANKED), by._replace(taint=Taint.RANKED, detail=by)
    )


def keep_top(run: Run, facts: Facts, *, several: bool = False) -> Facts:
    """The first or last few of a collection: a choice, if it was sorted by a measure."""
    order = facts.marked(Taint.RANKED) if facts.marks else None
    if not order or facts.rows is not None:
        return facts if several else hedged(facts, "", Taint.CHOICE)
    # Only the measure that it was sorted by has chosen, whatever other columns hold.
    by = [mark.detail for mark in order[-1:] if isinstance(mark.detail, Mark)]
    chosen = [_choice(run, measure, "origin: the best is chosen here", facts) for measure in by]
    dropped = [Taint.RANKED, *([] if by[0].taint is Taint.SCORE else _MEASURES[1:])]
    top = with_marks(without_marks(facts, *dropped), *chosen)
    return shortlisted(top) if several else top


def shortlisted(chosen: Facts) -> Facts:
    return hedged(chosen, "a table of several results singles out none of them", Taint.CHOICE)


def choose(run: Run, facts: Facts, label: str = "origin: the best is chosen here") -> Facts:
    """The winners among alternatives, by whatever measure these facts hold."""
    if facts.rows is not None or not facts.marks:
        return facts
    scores = facts.marked(Taint.SCORE)
    chosen = [
        _choice(run, mark, label, facts) for mark in (scores or facts.marked(*_MEASURES))[-3:]
    ]
    events = tuple([event for event in facts.events if not isinstance(event, Decision)])
    rest = without_marks(facts, Taint.RANKED, *([] if scores else _MEASURES))
    return with_marks(rest._replace(events=events), *chosen)


def extreme(run: Run, scores: Facts, how: str) -> Facts:
    """The least of several results is the worst case, which flatters nobody."""
    measured = {mark.about for mark in scores.marked(Taint.SCORE)}
    worst = "min" in how and scores.kind is Kind.SCORE and measured <= {Kind.PNL, Kind.CASH}
    # Inside one try of a search, the largest figure is that try's best day or trade.
    tries = [loop for loop in run.loops if loop.variant and loop.calls_before < len(run.calls)]
    own = {mark.trail[0].node for loop in tries if (mark := loop.variant)}
    within = own and all(mark.trail[0].node in own for mark in scores.marked(Taint.VARIANT))
    if (worst and measured) or within or scores.trait is Trait.DISTANCE:
        return scores
    return choose(run, scores)


def _choice(run: Run, measure: Mark, label: str, facts: Facts) -> Mark:
    measure = measure._replace(hedge="")
    if measure.taint is Taint.SCORE:
        run.ledger.searched = True
        tried = facts.marked(Taint.SEED) or facts.marked(Taint.VARIANT)
        trail = (
            run.step(label),
            *run.callers,
            *measure.trail,
            *(tried[-1].trail[:1] if tried else ()),
        )
        return measure._replace(taint=Taint.CHOICE, trail=trail, detail=tried and tried[-1].taint)
    trail = (*measure.trail, run.step("path: instruments or inputs are picked by it"), *run.callers)
    by_size = measure.taint is Taint.LAST_ROW or (
        measure.about is Kind.PLAIN and measure.detail in ("mean", "sum", "median", "max")
    )
    taint = Taint.FINAL_RANK if by_size else Taint.CHOICE
    return measure._replace(taint=taint, trail=trail, detail=None)


def winner(run: Run, facts: Facts) -> Facts:
    """Which one wins, as `argmax` gives it."""
    return derived(choose(run, facts), Kind.NAME)


def counting_trials(run: Run, figure: Facts) -> Facts:
    """A number of trials, or a measure of the luck that so many would bring."""
    return with_marks(figure, Mark(Taint.TRIALS, (run.step("path: the trials are counted"),)))


def note_correction(run: Run, op: str, result: Facts, other: Facts) -> None:
    """A result is corrected for a search once the number of trials reaches it."""
    if result.kind not in (Kind.SCORE, Kind.PVALUE) or result.rows is not None:
        return
    number = other.number
    # Twice a p-value is two-sided, and a hundred times is a percentage.
    many = number is not None and (number.terms or (number.constant > 2 and number.constant != 100))
    scaled = result.kind is Kind.PVALUE and op in ("*", "**") and bool(many)
    if scaled or other.marked(Taint.TRIALS):
        run.ledger.deflates |= bool(result.marked(Taint.CHOICE))
        run.ledger.corrects_p_values |= result.kind is Kind.PVALUE


def rivals(a: Facts, b: Facts) -> bool:
    """Whether two values are the same score of different attempts."""
    if not a.marks or not b.marks:
        return False
    theirs = b.marked(Taint.SCORE)
    return any(_same_score(mine, other) for mine in a.marked(Taint.SCORE) for other in theirs)


def _same_score(a: Mark, b: Mark) -> bool:
    if a is b:
        return False
    if a.detail is not None:  # the key under which unknown code returned it
        return a.detail == b.detail and a.roots != b.roots
    return a.trail[0].node is b.trail[0].node and a.roots == b.roots
