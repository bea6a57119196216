"""A proved leak as a `Finding`."""

from __future__ import annotations

import linecache
import traceback
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pytest_backtest_audit.causality.containers import SOLE
from pytest_backtest_audit.causality.differences import Difference
from pytest_backtest_audit.causality.experiment import Experiment
from pytest_backtest_audit.causality.reach import bars_ahead
from pytest_backtest_audit.causality.search import Leak
from pytest_backtest_audit.causality.tracing.blame import Step, Trail, code_of, trace
from pytest_backtest_audit.causality.tracing.rewriting import Site
from pytest_backtest_audit.findings import (
    ASSERT_CAUSAL,
    Evidence,
    Finding,
    FindingError,
    Flaw,
    Severity,
)
from pytest_backtest_audit.reports.text import diagnostic
from pytest_backtest_audit.sources import Project

_NAMES_LISTED = 5
_LONGEST_VALUE = 40


class _Verdict(NamedTuple):
    flaw: Flaw
    rule: str
    what: str
    fix: str


def failure(experiment: Experiment, leak: Leak) -> FindingError:
    verdict, change = _verdict(experiment, leak), leak.changes[0]
    trail = trace(experiment, leak)
    finding = Finding(
        flaw=verdict.flaw,
        rule=verdict.rule,
        severity=Severity.ERROR,
        confidence=1.0,
        auditor=ASSERT_CAUSAL,
        message=f"{change.name} at {_where(experiment, change.cell)} {verdict.what}",
        fix=verdict.fix,
        evidence=_evidence(experiment, trail, change.name),
        notes=_notes(experiment, leak, trail),
    )
    # Reports want absolute paths, since a test may have changed folder; a reader wants short ones.
    project = Project(Path.cwd())
    shown = tuple(replace(span, path=project.name(Path(span.path))) for span in finding.evidence)
    return FindingError(diagnostic(replace(finding, evidence=shown), project), [finding])


def _verdict(experiment: Experiment, leak: Leak) -> _Verdict:
    if leak.probe.turn is None:
        return _removal_verdict(experiment, leak)
    ahead = bars_ahead(experiment, leak)
    if ahead is None:
        return _Verdict(
            Flaw.FULL_SAMPLE_LEAKAGE,
            "uses-whole-sample",
            "uses the whole sample",
            "compute this over a trailing or expanding window, or fit it on earlier rows only",
        )
    if ahead <= 0:
        what = "its own bar" if ahead == 0 else f"data {_bars(-ahead)} old"
        return _Verdict(
            Flaw.LOOKAHEAD_BIAS,
            "misses-lag",
            f"uses {what}, which lag={experiment.lag} rules out",
            f"shift the output by {experiment.lag + ahead} more",
        )
    return _Verdict(
        Flaw.LOOKAHEAD_BIAS,
        "sees-ahead",
        f"sees {_bars(ahead)} ahead",
        "compute each row from that row and earlier ones; if this output is a label, pass its "
        "name in ignore=",
    )


def _bars(count: int) -> str:
    return "1 bar" if count == 1 else f"{count:,} bars"


def _removal_verdict(experiment: Experiment, leak: Leak) -> _Verdict:
    if leak.probe.leavers or experiment.sample.loses_instruments():
        return _Verdict(
            Flaw.SURVIVORSHIP_BIAS,
            "knows-later-rows",
            "depends on which instruments have rows later in the whole sample",
            "choose the instruments on each date from the rows up to that date",
        )
    return _Verdict(
        Flaw.FULL_SAMPLE_LEAKAGE,
        "knows-later-rows",
        "depends on how many rows the whole sample has",
        "use a fixed size or date, or the number of rows so far",
    )


def _notes(experiment: Experiment, leak: Leak, trail: Trail | None) -> tuple[str, ...]:
    clock, (change, *others) = experiment.clock, leak.changes
    how = "replaced" if leak.probe.turn else "removed"
    how += " for half of the instruments" if leak.probe.leavers else ""
    notes = [
        f"with the rows after {clock.spell(clock.stamps[leak.probe.cut])} {how}, it went from "
        f"{_shown(change.cell.before)} to {_shown(change.cell.after)}"
    ]
    if others:
        more = len(others) - _NAMES_LISTED
        listed = ", ".join(other.name for other in others[:_NAMES_LISTED])
        notes.append(f"also changed: {listed}" + (f" and {more} more" if more > 0 else ""))
    if trail is None:
        notes.append("the leak could not be traced to a line within the function")
    return tuple(notes)


def _where(experiment: Experiment, cell: Difference) -> str:
    when = experiment.clock.spell(cell.stamp)
    return when if cell.instrument is None else f"{when} ({cell.instrument})"


def _shown(value: Any) -> str:
    return f"{value:.8g}" if isinstance(value, float | np.floating) else str(value)[:_LONGEST_VALUE]


def _evidence(experiment: Experiment, trail: Trail | None, output: str) -> tuple[Evidence, ...]:
    if trail is None:
        return (_definition(experiment),)
    origin, *path = trail.steps
    labelled = [(origin.site, f"origin: {_difference(experiment, origin)}")]
    labelled += [(step.site, f"path: {_difference(experiment, step)}") for step in path]
    if trail.returned_at:
        labelled.append((trail.returned_at, f"output: it reaches {output}"))
    spans: list[Evidence] = []
    for site, label in labelled:
        span = _span(site, label)
        if not any(map(span.overlaps, spans)):
            spans.append(span)
    return tuple(spans)


def _difference(experiment: Experiment, step: Step) -> str:
    cell = step.cell
    if cell is None:
        return "this changes with later rows"
    subject = "the value" if cell.column == SOLE else f"column {cell.column!r}"
    return f"{subject} at {_where(experiment, cell)} changes with later rows"


def _span(site: Site, label: str) -> Evidence:
    def characters(line: int, offset: int) -> int:
        return len(linecache.getline(site.path, line).encode()[:offset].decode(errors="ignore"))

    return Evidence(
        str(Path(site.path).absolute()),
        site.line,
        site.end_line,
        label,
        column=characters(site.line, site.column),
        end_column=characters(site.end_line, site.end_column),
    )


def _definition(experiment: Experiment) -> Evidence:
    """The function's first line or, if it has no source, the line that asked for the check."""
    code = code_of(experiment.function)
    if code and linecache.getline(code.co_filename, code.co_firstlineno):
        path, line = code.co_filename, code.co_firstlineno
    else:
        callers = (frame for frame, _ in traceback.walk_stack(None))
        caller = next(f for f in callers if f.f_globals.get("__package__") != __package__)
        path, line = caller.f_code.co_filename, caller.f_lineno
    return Evidence(str(Path(path).absolute()), line, line, "the output of this function changes")
