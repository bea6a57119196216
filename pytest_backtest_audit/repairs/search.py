"""Trying cures on one module until a second audit is content. This runs in a worker."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pytest_backtest_audit.analysis.conventions import Conventions
from pytest_backtest_audit.analysis.rules.rule import Verdict
from pytest_backtest_audit.findings import Edit, NotAuditedError, Repair
from pytest_backtest_audit.repairs.case import Case, Proposal
from pytest_backtest_audit.repairs.cures import CURES
from pytest_backtest_audit.repairs.editing import CannotEditError, Splice
from pytest_backtest_audit.repairs.files import UnfitError, applied, edits_between
from pytest_backtest_audit.repairs.second_audit import Key, Outcome
from pytest_backtest_audit.repairs.watching import watch
from pytest_backtest_audit.sources import Project
from pytest_backtest_audit.sources.program import tree_of

# One cure may uncover the next flaw, as a split in order does a missing gap.
MOST_CURES = 5
MOST_AUDITS = 16  # for one finding
MOST_STEPS = 600_000  # of the analyzer, for all the findings of a module


@dataclass(eq=False)
class _Draft:
    project: Project
    outcome: Outcome
    summaries: tuple[str, ...] = ()
    retimed: bool = False


class Search:
    def __init__(self, path: Path, project: Project, conventions: Conventions) -> None:
        self._path, self._project, self._conventions = path, project, conventions
        self._steps = self._audits = 0

    @cached_property
    def _start(self) -> _Draft:
        return _Draft(self._project, self._audit(self._project, ()))

    def repair(self, key: Key, frozen: Collection[str]) -> tuple[Repair, bool] | None:
        """A repair that edits none of the `frozen` files, and whether it retimes the data."""
        self._audits = 0
        if key.rule not in CURES or not (found := self._cured(self._start, key, key, frozen)):
            return None
        summary = ", and ".join(dict.fromkeys(found.summaries))
        return Repair(summary[0].upper() + summary[1:], tuple(found.outcome.edits)), found.retimed

    def effect(self, edits: Sequence[Edit], key: Key, *, retimed: bool) -> tuple[bool, bool]:
        """Whether another module's repair harms this one, and whether the finding is gone here."""
        project, before = self._start.project, self._start.outcome
        after = self._audit(project.with_contents(applied(edits, project)), edits)
        harmed = after.new_since(before) or not after.keeps(before, retimed=retimed)
        return bool(harmed), key not in after.standing

    def _audit(self, project: Project, edits: Sequence[Edit]) -> Outcome:
        watched = watch(project.read(self._path), project, self._conventions)
        self._steps += watched.steps
        self._audits += 1
        return Outcome(watched, edits)

    def _cured(self, draft: _Draft, key: Key, goal: Key, frozen: Collection[str]) -> _Draft | None:
        """The cure that ends the matter, or else the first that others complete."""
        partial = []
        for proposal in _proposals(draft.outcome, key):
            if self._audits >= MOST_AUDITS or self._steps >= MOST_STEPS:
                break
            if any(splice.span.path in frozen for splice in proposal.splices):
                continue
            if not (tried := self._tried(draft, proposal)):
                continue
            left = [goal] if goal in tried.outcome.standing else []
            left += tried.outcome.new_since(self._start.outcome)
            if not left:
                return tried
            if _reach(tried.outcome, key) < _reach(draft.outcome, key):
                partial.append((tried, left[0]))
        for tried, following in partial if len(draft.summaries) + 1 < MOST_CURES else ():
            is_lead = tried.outcome.findings[following].lead
            if not is_lead and (found := self._cured(tried, following, goal, frozen)):
                return found
        return None

    def _tried(self, draft: _Draft, proposal: Proposal) -> _Draft | None:
        start = self._start
        with suppress(UnfitError, NotAuditedError):
            step = list(_as_edits(proposal.splices, draft.project))
            project = draft.project.with_contents(applied(step, draft.project))
            if any(_no_longer_compiles(edit, draft.project, project) for edit in step):
                return None
            names = sorted({edit.path for edit in (*draft.outcome.edits, *step)})
            pairs = ((start.project.read_text(name), project.read_text(name)) for name in names)
            outcome = self._audit(project, [e for pair in pairs for e in edits_between(*pair)])
            retimed = draft.retimed or proposal.retimes
            if outcome.keeps(start.outcome, retimed=retimed):
                return _Draft(project, outcome, (*draft.summaries, proposal.summary), retimed)
        return None


def _no_longer_compiles(edit: Edit, before: Project, after: Project) -> bool:
    """libcst takes more than this Python may, such as the same quotes within an f-string."""
    sources = [project.read_text(edit.path) for project in (before, after)]
    old, new = (next(c for c in source.cells if c.number == edit.cell) for source in sources)
    return not sources[0].prose and tree_of(new.code) is None and tree_of(old.code) is not None


def _cases(outcome: Outcome, key: Key) -> list[Case]:
    for one in outcome.watched.passes:
        by_origin: dict[object, list[Verdict]] = defaultdict(list)
        of_rule = [verdict for rule, verdict in one.verdicts if rule.id == key.rule]
        for verdict in of_rule:
            start = verdict.trail[0]
            if Key.of(key.rule, start.parsed.locate(start.node, ""), outcome.edits) == key:
                by_origin[start.node].append(verdict)
        if by_origin:
            return [Case(one.run, verdicts, of_rule) for verdicts in by_origin.values()]
    return []


def _reach(outcome: Outcome, key: Key) -> int:
    """How many paths a finding has. A cure that leaves as many has done nothing."""
    return sum(len({v.trail[-1].node for v in case.verdicts}) for case in _cases(outcome, key))


def _proposals(outcome: Outcome, key: Key) -> Iterator[Proposal]:
    made = []
    for case in _cases(outcome, key)[:1]:
        for cure in CURES.get(key.rule, ()):
            with suppress(CannotEditError):
                for proposal in cure(case):
                    if proposal.splices and proposal.splices not in made:
                        made.append(proposal.splices)
                        yield proposal


def _as_edits(splices: Sequence[Splice], project: Project) -> Iterator[Edit]:
    by_cell = defaultdict(list)
    for splice in splices:
        by_cell[splice.span.path, splice.span.cell].append(splice)
    for (path, cell), own in by_cell.items():
        lines = project.read_text(path).lines(cell)
        starts = [0]
        for line in lines:
            starts.append(starts[-1] + len(line) + 1)
        text = "".join(f"{line}\n" for line in lines)
        limit = len(text)
        for start, end, new in sorted((_offsets(s, starts) for s in own), reverse=True):
            if end > limit:
                raise UnfitError(path)
            text, limit = text[:start] + new + text[end:], start
        deletes = any(splice.span.column is None for splice in own)
        if not deletes and text.count("#") < sum(line.count("#") for line in lines):
            raise UnfitError(path)  # a comment would be lost
        after = text.split("\n")[:-1]
        first = min(splice.span.line for splice in own) - 1
        kept = len(lines) - max(splice.span.end_line for splice in own)
        old, new_lines = lines[first : len(lines) - kept], after[first : len(after) - kept]
        yield Edit(path, cell, first + 1, tuple(old), tuple(new_lines))


def _offsets(splice: Splice, starts: Sequence[int]) -> tuple[int, int, str]:
    span = splice.span
    if span.column is None or span.end_column is None:
        return starts[span.line - 1], starts[span.end_line], splice.text
    start, end = starts[span.line - 1] + span.column, starts[span.end_line - 1] + span.end_column
    return start, end, splice.text
