"""Every plant that a project offers: in its backtests, what they import, and their settings."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import libcst as cst

from pytest_backtest_audit.cache import cache_key
from pytest_backtest_audit.calibration.planting import settings_files
from pytest_backtest_audit.calibration.planting.operators import IN_CODE, setting
from pytest_backtest_audit.calibration.planting.operators.operator import only_shows_or_tests
from pytest_backtest_audit.calibration.planting.plants import TREE_BUDGET_BYTES, Plant, shared_start
from pytest_backtest_audit.findings import NotAuditedError
from pytest_backtest_audit.sources import Parsed, Project
from pytest_backtest_audit.sources.sites import Site, code

_EDITED = cst.Call | cst.Subscript | cst.Integer | cst.Float | cst.Assign

Reach = Mapping[Path, tuple[Path, ...]]


def reach_of(backtests: Sequence[Path], project: Project) -> Reach:
    """For each file of code, the backtests that are it or import it, the nearest first."""
    distances = defaultdict(list)
    for backtest in filter(lambda path: _parsed(path, project), backtests):
        for distance, path in enumerate([backtest, *project.imported_paths(backtest)]):
            distances[path].append((distance, backtest))
    return {path: tuple(each for _, each in sorted(distances[path])) for path in sorted(distances)}


def in_code(path: Path, backtests: tuple[Path, ...], project: Project) -> Iterator[Plant]:
    if not (parsed := _parsed(path, project)):
        return
    module = Site(cst.Module(parsed.body))  # type: ignore[arg-type]
    for site in module.walk():
        for operator in IN_CODE if isinstance(site.node, _EDITED) else ():
            new = None
            # Such as a piece of several lines, which is no expression without its brackets.
            with suppress(cst.ParserSyntaxError, cst.CSTValidationError):
                new = operator.edit(site)
            if new is None or only_shows_or_tests(site):
                continue
            if edit := _one_line(site.node, new, parsed):
                name = _id(operator.name, path, project, *edit[:3])
                yield Plant(name, operator.name, operator.leak, path, *edit, backtests)


def in_settings(reach: Reach, project: Project) -> Iterator[Plant]:
    readers = settings_files.Readers(reach, project)
    for path, data in settings_files.find(project):
        for number, line in enumerate(data.decode(errors="surrogateescape").split("\n"), 1):
            for change in setting.changes(line):
                if backtests := readers.of(path, change.key):
                    yield Plant(
                        id=_id(change.operator, path, project, None, number, change.column),
                        operator=change.operator,
                        leak=change.operator == setting.LEAK,
                        path=path,
                        cell=None,
                        line=number,
                        column=change.column,
                        old=change.entry,
                        new=change.changed,
                        backtests=backtests,
                        is_setting=True,
                    )


def _parsed(path: Path, project: Project) -> Parsed | None:
    project.release_trees(TREE_BUDGET_BYTES)
    try:
        return project.parse(project.read(path))
    except NotAuditedError:
        return None  # the audit of the untouched code says why


def _id(operator: str, path: Path, project: Project, *place: int | None) -> str:
    return cache_key(operator, os.path.relpath(path, project.root).replace(os.sep, "/"), place)[:16]


def _one_line(
    node: cst.CSTNode, new: cst.CSTNode | str, parsed: Parsed
) -> tuple[int | None, int, int, str, str] | None:
    """The cell, line, column, old text and new text of an edit that changes one line only."""
    if brackets := getattr(node, "lpar", None):  # a node's place leaves out its own brackets
        bare = node.with_changes(lpar=(), rpar=())
        if isinstance(new, cst.CSTNode) and getattr(new, "lpar", None) is brackets:
            new = new.with_changes(lpar=(), rpar=())
    else:
        bare = node
    before, after = code(bare).split("\n"), (new if isinstance(new, str) else code(new)).split("\n")
    changed = [row for row, text in enumerate(before) if [text] != after[row : row + 1]]
    if len(before) != len(after) or len(changed) != 1:
        return None
    span, row = parsed.locate(node, ""), changed[0]
    if span.path != parsed.source.name or span.column is None:
        return None  # in a file that this one runs, or in the string of an exported magic
    old, fresh = before[row].lstrip(), after[row].lstrip()
    text = parsed.source.lines(span.cell)[span.line + row - 1]
    column = text.find(old, 0 if row else span.column)
    if column < 0:
        return None
    # Two edits in one chain of calls start at one column, but differ from different ones.
    same = shared_start(old, fresh)
    return span.cell, span.line + row, column + same, old[same:], fresh[same:]
