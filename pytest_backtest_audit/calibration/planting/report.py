"""A planting in words and tables, for the terminal and for the page."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from pytest_backtest_audit.calibration import text
from pytest_backtest_audit.calibration.planting.diffs import Diff
from pytest_backtest_audit.calibration.planting.plants import shared_start
from pytest_backtest_audit.calibration.planting.results import LOWER_BOUND, Result, Tally, Trial
from pytest_backtest_audit.calibration.planting.verdicts import Outcome
from pytest_backtest_audit.calibration.tables import Table, percent
from pytest_backtest_audit.findings import place
from pytest_backtest_audit.reports.escaping import printable

_OUTCOMES = (Outcome.BLOCKED, Outcome.WARNED, Outcome.SILENT)


class Section(NamedTuple):
    """The terminal leaves out a section that is `good_news`."""

    title: str
    meaning: str
    trials: Sequence[Trial]
    good_news: bool = False


def as_text(results: Mapping[str, Result]) -> str:
    """The figures come last, where a long list of blind spots does not push them out of sight."""
    blocks = [
        "\n".join(_listing(f"{section.title} of {label}", section))
        for label, result in results.items()
        for section in _sections(result)
        if not section.good_news
    ]
    for label, result in results.items():
        blocks += map(text.table, _tables(label, result))
        blocks.append("\n".join(map(printable, _summary(label, result))))
    return "\n\n".join(blocks)


def as_page(results: Mapping[str, Result]) -> str:
    from pytest_backtest_audit.calibration.page import templates

    template = templates().get_template("planting.html")
    helpers = {"summary": _summary, "tables": _tables, "sections": _sections, "said": _said}
    return template.render(results=results, outcomes=_OUTCOMES, split=_split, **helpers)


def preview(diffs: Sequence[Diff]) -> str:
    return "\n".join(line for diff in diffs for line in _diff_lines(diff, ""))


def _summary(label: str, result: Result) -> Iterator[str]:
    leaks, controls, plan = result.leaks, result.controls, result.run.plan
    blocked, warned, silent = (leaks.rate(outcome).count for outcome in _OUTCOMES)
    sampled = f" (of {plan.offered}, seed {plan.seed})" if len(leaks.trials) < plan.offered else ""
    yield (
        f"{label}: {_count(len(leaks.trials), 'leak')} planted{sampled}: {blocked} blocked, "
        f"{warned} warned, {silent} silent{_apart(leaks)}; "
        f"{_count(controls.rate(Outcome.BLOCKED).count, 'false alarm')} on "
        f"{_count(len(controls.trials), 'control')}{_apart(controls)}."
    )
    if share := result.unchecked_share.value:
        counted = f"{len(result.unchecked)} of {_count(plan.backtests, 'backtest')} ({share:.1%})"
        yield f"Unchecked, with no trade judged: {counted}."
    else:
        yield f"Unchecked: 0 of {_count(plan.backtests, 'backtest')}."
    for reading in result.unreadable:
        yield f"Not audited even when untouched: {reading.path}: {reading.error}"
    yield LOWER_BOUND


def _apart(tally: Tally) -> str:
    return f", {tally.not_audited} not audited" if tally.not_audited else ""


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _tables(label: str, result: Result) -> Iterator[Table]:
    if result.leaks.trials:
        note = (
            "A count, then its percentage of the audited plants, with a 95% Wilson interval. "
            "Warned includes leads. Findings that the untouched code had count for nothing."
        )
        yield _table(f"Leaks, by {label}", note, ["Blocked", "Warned", "Silent"], result.leaks)
    if result.controls.trials:
        header = ["False alarms", "Warned", "Silent"]
        yield _table(f"Harmless controls, by {label}", "", header, result.controls)


def _table(title: str, note: str, outcomes: list[str], whole: Tally) -> Table:
    rows = [
        [
            name,
            str(len(tally.trials)),
            *(cell for r in map(tally.rate, _OUTCOMES) for cell in (str(r.count), percent(r))),
            *[str(tally.not_audited)] * bool(whole.not_audited),
        ]
        for name, tally in (whole.by_operator() | {"all": whole}).items()
    ]
    header = ["Operator", "Planted", *(cell for name in outcomes for cell in (name, "%"))]
    return Table(title, note, header + ["Not audited"] * bool(whole.not_audited), rows)


def _sections(result: Result) -> list[Section]:
    leaks, controls = result.leaks.with_outcome, result.controls.with_outcome
    sections = [
        Section("Blind spots", "the gate said nothing new of these leaks", leaks(Outcome.SILENT)),
        Section("False alarms", "these harmless edits fail the gate", controls(Outcome.BLOCKED)),
        Section("Failed audits", "in no rate", result.all.with_outcome(Outcome.NOT_AUDITED)),
        Section("Warned leaks", "the gate warns, and passes", leaks(Outcome.WARNED), True),
        Section("Blocked leaks", "these fail the gate", leaks(Outcome.BLOCKED), True),
        Section(
            "Passed controls",
            "the gate lets these harmless edits by",
            controls(Outcome.WARNED, Outcome.SILENT),
            True,
        ),
    ]
    return [section for section in sections if section.trials]


def _said(trial: Trial) -> str:
    if remark := trial.verdict.remark:
        level = "error" if remark.blocks else "lead" if remark.lead else "warning"
        origin = f" ({place(remark.path, remark.cell, remark.line)})" if remark.path else ""
        return f"{level}[{remark.flaw}]: {textwrap.shorten(remark.message, 300)}{origin}"
    return trial.verdict.error or trial.note


def _listing(title: str, section: Section) -> Iterator[str]:
    yield printable(f"{title}: {section.meaning}")
    for trial in section.trials:
        yield from _diff_lines(trial.diff, _said(trial))


def _diff_lines(diff: Diff, said: str) -> Iterator[str]:
    lines = [f"{diff.place}: {diff.operator}", f"  - {diff.before}", f"  + {diff.after}"]
    return map(printable, lines + [f"  = {said}"] * bool(said))


def _split(line: str, other: str) -> tuple[str, str, str]:
    """What comes before the part of `line` that differs, that part, and what comes after."""
    line, other = printable(line), printable(other)
    start = shared_start(line, other)
    end = len(line) - shared_start(line[start:][::-1], other[start:][::-1])
    return line[:start], line[start:end], line[end:]
