"""Audit the backtests that an edit reaches, and put the result in few enough words for an agent."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pytest_backtest_audit.agents.events import Event
from pytest_backtest_audit.config import find_settings
from pytest_backtest_audit.findings import Evidence, NotAuditedError, UsageError
from pytest_backtest_audit.gate.session import Session
from pytest_backtest_audit.gate.verdict import Run
from pytest_backtest_audit.git import Changes
from pytest_backtest_audit.options import Options
from pytest_backtest_audit.reports import text
from pytest_backtest_audit.reports.colour import plain
from pytest_backtest_audit.reports.masking import masked
from pytest_backtest_audit.reports.wording import Entry, Rank, entries
from pytest_backtest_audit.secrets import configured_keys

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


def review(event: Event, options: Options) -> Feedback:
    blocks: list[str] = []
    has_errors = False
    for paths in _by_project(event):
        run = _audit(paths, event.cwd, options)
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


def _audit(paths: Sequence[Path], cwd: Path, options: Options) -> Run:
    folders = [next(filter(Path.is_dir, path.parents)) for path in paths]
    session = Session(replace(options, paths=folders, as_changed=True), cwd)
    if session.auditor_settings("static").provider != "static":
        raise UsageError("the hook sends no code to a model, but the auditor `static` is one")
    deleted = frozenset(path for path in paths if not os.path.lexists(path))
    session.changes = Changes(frozenset(paths), deleted=deleted)
    return masked(replace(session.run(), keys=tuple(configured_keys(session.settings))))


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
