"""Audit the backtests that an edit reaches, and put the result in few enough words for an agent."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from time import monotonic
from typing import NamedTuple

from pytest_backtest_audit.agents.events import Event
from pytest_backtest_audit.config import find_settings
from pytest_backtest_audit.findings import Evidence, ModuleResult, NotAuditedError, UsageError
from pytest_backtest_audit.gate.audit import audit
from pytest_backtest_audit.gate.session import Session
from pytest_backtest_audit.gate.verdict import Run
from pytest_backtest_audit.git import Changes
from pytest_backtest_audit.options import Options
from pytest_backtest_audit.reports import text
from pytest_backtest_audit.reports.advice import argument
from pytest_backtest_audit.reports.colour import plain
from pytest_backtest_audit.reports.escaping import printable
from pytest_backtest_audit.reports.masking import masked
from pytest_backtest_audit.reports.wording import Entry, Rank, counted, entries
from pytest_backtest_audit.secrets import configured_keys
from pytest_backtest_audit.sources.discovery import TEST_MODULE

_IN_FULL = 3
_MOST_CHARACTERS = 8000  # an agent cuts a hook's output short, and pays for every word
_ON_ERRORS = (
    "audit-backtests: the edit was saved, but these errors fail the backtests that it reaches. "
    "Mend each at its origin. Ask the user before you waive one, or change the baseline or the "
    "audit's settings."
)
_OTHERWISE = "audit-backtests: the edit was saved. Take note of what its audit says."
_CUT_SHORT = "...\n`audit-backtests check --format concise` lists the rest."


class Feedback(NamedTuple):
    text: str
    has_errors: bool


def review(event: Event, options: Options, seconds: float) -> Feedback:
    blocks: list[str] = []
    has_errors = False
    for paths in _by_project(event):
        run, left_out = _audit(paths, event.cwd, options, seconds)
        if left_out:
            blocks.append(_unfinished(left_out, map(run.project.name, filter(Path.exists, paths))))
            run = replace(run, notices=())  # a waiver may be there for one of those
        blocks += _blocks(run, event)
        has_errors |= bool(run.counts.errors)
    if not blocks:
        return Feedback("", has_errors)
    said = "\n\n".join([_ON_ERRORS if has_errors else _OTHERWISE, *blocks])
    if len(said) > _MOST_CHARACTERS:
        said = said[: said.rindex("\n", 0, _MOST_CHARACTERS) + 1] + _CUT_SHORT
    return Feedback(said + "\n", has_errors)


def _by_project(event: Event) -> list[list[Path]]:
    """One patch may edit files that answer to different settings."""
    projects = defaultdict(list)
    for path in event.paths:
        projects[find_settings(path.parent, event.cwd).root].append(path)
    return list(projects.values())


def _audit(paths: Sequence[Path], cwd: Path, options: Options, seconds: float) -> tuple[Run, int]:
    """With the number of backtests for which there was no time."""
    folders = [next(filter(Path.is_dir, path.parents)) for path in paths]
    session = Session(replace(options, paths=folders, as_changed=True), cwd)
    if session.auditor_settings("static").provider != "static":
        raise UsageError("the hook sends no code to a model, but the auditor `static` is one")
    deleted = frozenset(path for path in paths if not os.path.lexists(path))
    session.changes = Changes(frozenset(paths), deleted=deleted)
    targets = session.targets()
    results = _in_time(session, targets, paths, seconds)
    run = session.conclude(session.ratchet.screen(results, session.auditors), partial=True)
    run = replace(run, keys=tuple(configured_keys(session.settings)))
    return masked(run), len(targets) - len(run.modules)


def _in_time(
    session: Session, targets: Sequence[Path], edited: Sequence[Path], seconds: float
) -> Iterator[ModuleResult]:
    """A hundred modules may reach one helper, and an agent drops the answer of a slow hook."""

    def audited(paths: Sequence[Path]) -> Iterator[ModuleResult]:
        return audit(paths, session.project, session.settings, session.auditors)

    yield from audited([path for path in targets if path in edited])
    deadline = monotonic() + seconds
    users = [path for path in targets if path not in edited]
    tests = [path for path in users if TEST_MODULE.fullmatch(path.name)]
    for result in chain(audited([path for path in users if path not in tests]), audited(tests)):
        yield result
        if monotonic() > deadline:
            return


def _unfinished(left_out: int, edited: Iterable[str]) -> str:
    paths = " ".join(argument(name) for name in edited)
    command = f"audit-backtests check --auditor static{paths and ' --as-changed '}{paths}"
    more = counted(left_out, "more backtest")
    return printable(
        f"There was no time for {more}. When you have finished editing, run: {command}"
    )


def _blocks(run: Run, event: Event) -> Iterator[str]:
    edited = set(map(run.project.name, event.paths))

    def cited(entry: Entry) -> list[Evidence]:
        return [span for span in entry.finding.evidence if span.path in edited]

    # A warning is given once, when its line is written, and not again after every edit.
    shown = [
        entry
        for entry in entries(run)
        if entry.rank is Rank.ERROR or any(_was_written(s, run, event) for s in cited(entry))
    ]
    shown.sort(key=lambda entry: (entry.rank, not cited(entry)))
    for entry in shown[:_IN_FULL]:
        yield text.diagnostic(entry.finding, run.project, reached_from=entry.modules, keys=run.keys)
    about_the_edit = tuple(each for each in run.notices if each.path in edited and each.line)
    remarks = text.remarks(replace(run, notices=about_the_edit), plain)
    if rest := [*text.briefly(shown[_IN_FULL:], plain), *remarks]:
        yield "\n".join(rest)


def _was_written(span: Evidence, run: Run, event: Event) -> bool:
    written = event.written.strip()
    with suppress(NotAuditedError):
        lines = run.project.read_text(span.path).lines(span.cell)[span.line - 1 : span.end_line]
        code = filter(None, map(str.strip, lines))
        return bool(written) and any(line in written or written in line for line in code)
    return False
