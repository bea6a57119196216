"""The report for a terminal: a diagnostic for each finding, then a summary."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from pytest_backtest_audit.findings import (
    ASSERT_CAUSAL,
    PROVE,
    RUN_AUDITORS,
    Finding,
    Status,
    place,
)
from pytest_backtest_audit.gate.verdict import ExitStatus, Run
from pytest_backtest_audit.reports import advice, statistics, wording
from pytest_backtest_audit.reports.colour import Paint, plain
from pytest_backtest_audit.reports.escaping import printable
from pytest_backtest_audit.reports.excerpt import Excerpt
from pytest_backtest_audit.reports.masking import Mask, masked
from pytest_backtest_audit.reports.wording import Entry, Rank
from pytest_backtest_audit.sources import Project

_FEW = 10
_EXAMPLES = 5
_SINGULAR = {"calls": "call", "cache hits": "cache hit"}  # a plugin's counters stay as named


def render(
    run: Run, paint: Paint = plain, *, errors_in_full: bool = True, verbose: bool = False
) -> str:
    """pytest has already shown each error in full, as a failure, and wants only a line for it."""
    run = masked(run)
    entries = [] if run.statistics else wording.entries(run)
    seen = [e for e in entries if not errors_in_full and e.rank is Rank.ERROR]
    full, brief = _split(entries[len(seen) :], verbose)
    blocks = [
        diagnostic(each.finding, run.project, paint, reached_from=each.modules, keys=run.keys)
        for each in full
    ]
    if run.statistics:
        blocks += statistics.blocks(run)
    closing = list(briefly([*seen, *brief], paint))
    if brief:
        blocks.append("\n".join(closing))
        closing = [f"{paint('note', 'strong')}: {_shortened(run, len(brief))}"]
    closing += _coverage(run, paint) if verbose else _unchecked(run, paint)
    closing += remarks(run, paint)
    if offer := advice.repairs(run):
        closing.append(f"{paint('help', 'strong')}: {offer}")
    closing.append(paint(wording.totals(run), _mood(run)))
    if step := advice.next_step(run, verbose=verbose):
        closing.append(f"{paint('next', 'strong')}: {step}")
    return "\n\n".join([*blocks, "\n".join(closing)]) + "\n"


def _split(entries: list[Entry], verbose: bool) -> tuple[list[Entry], list[Entry]]:
    """Those to show in full, and the rest. Of many, the worst of each rule stands for its kind."""
    if verbose or len(entries) <= _FEW:
        return entries, []
    examples: dict[str, Entry] = {}
    for entry in entries:
        if entry.rank is entries[0].rank and len(examples) < _EXAMPLES:
            examples.setdefault(entry.finding.rule, entry)
    # A reviewer must see all that a new waiver hides.
    full = [each for each in entries if each.waiver or examples.get(each.finding.rule) is each]
    shown = set(map(id, full))
    return full, [each for each in entries if id(each) not in shown]


def briefly(entries: Sequence[Entry], paint: Paint) -> Iterator[str]:
    """Every error's place, under its message. Of warnings and leads, the worst of each rule."""
    kinds: dict[object, list[Entry]] = {}
    for entry in entries:
        message = entry.finding.message if entry.rank is Rank.ERROR else None
        kinds.setdefault((entry.rank, entry.finding.rule, message), []).append(entry)
    for first, *rest in kinds.values():
        headline = _headline(first.finding, paint)
        if not rest:
            yield f"{_where(first)}: {headline}{_reach(first)}"
        elif first.rank is Rank.ERROR:
            yield headline
            arrow = paint("-->", "frame")
            yield from (f"  {arrow} {_where(each)}{_reach(each)}" for each in (first, *rest))
        else:
            more = f"and {len(rest)} more of {printable(first.finding.rule)}"
            yield f"{_where(first)}: {headline} ({more})"


def _where(entry: Entry) -> str:
    return printable(place(entry.origin.path, entry.origin.cell, entry.origin.line))


def _reach(entry: Entry) -> str:
    return f" ({len(entry.modules)} backtests)" if entry.modules[1:] else ""


def _shortened(run: Run, brief: int) -> str:
    counts = run.counts
    levels = {"error": counts.errors, "warning": counts.warnings, "lead": counts.leads}
    found = ", ".join(wording.counted(count, level) for level, count in levels.items() if count)
    return f"{found}; {brief} are cut short here (-v shows all in full)"


def _headline(finding: Finding, paint: Paint) -> str:
    title = paint(f"{wording.level(finding)}[{finding.flaw}]", finding.severity)
    return f"{title}: {paint(printable(finding.message), 'strong')}"


def diagnostic(
    finding: Finding,
    project: Project,
    paint: Paint = plain,
    *,
    reached_from: Sequence[str] = (),
    keys: Sequence[str] = (),
) -> str:
    """With `reached_from`, the audited modules that lead to the finding, it says how to replay."""
    mask = Mask(project, keys)
    finding = mask.finding(finding)
    excerpt = Excerpt(finding, mask, paint)
    lines = [_headline(finding, paint), *excerpt.lines()]
    for heading, text in _footnotes(finding, reached_from):
        first, *rest = map(printable, text.rstrip().split("\n"))
        lines.append(f"{excerpt.gutter} {paint('=', 'frame')} {paint(heading, 'strong')}: {first}")
        lines += [f"{excerpt.gutter}     {line}".rstrip() for line in rest]
        if heading == "help":
            lines += excerpt.edits()
    return "\n".join(lines)


def _footnotes(finding: Finding, modules: Sequence[str]) -> Iterator[tuple[str, str]]:
    confidence = finding.confidence
    grade = "high" if confidence >= 0.85 else "medium" if confidence >= 0.6 else "low"
    yield "confidence", f"{grade} ({confidence:.2f})"
    if finding.also_found_by or finding.auditor != "static":
        yield "found by", ", ".join((finding.auditor, *finding.also_found_by))
    if finding.repair:
        yield "help", f"{finding.repair.summary}:"
        if wording.CHANGES_RETURNS not in finding.notes:
            yield "note", wording.CHANGES_RETURNS
    elif finding.fix:
        yield "help", finding.fix
    yield from (("note", note) for note in wording.notes(finding))
    if set(modules) - {span.path for span in finding.evidence} or len(modules) > 1:
        yield "reached from", printable(wording.a_few(modules))
    topic = finding.rule if finding.auditor in ("static", *RUN_AUDITORS) else finding.flaw
    yield "docs", f"audit-backtests explain {topic}"
    if modules and finding.auditor != ASSERT_CAUSAL:
        command = "prove" if finding.auditor == PROVE else "check"
        yield "replay", printable(f"audit-backtests {command} {advice.argument(modules[0])}")


def _unchecked(run: Run, paint: Paint) -> Iterator[str]:
    if names := [module.path for module in run.unchecked if module.path not in run.repeats]:
        named = printable(wording.a_few(names))
        yield f"{paint('unchecked', 'warning')}: {named}: {wording.UNCHECKED} (-v says more)"


def _coverage(run: Run, paint: Paint) -> Iterator[str]:
    styles = {Status.PASSED: "passed", Status.UNCHECKED: "warning", Status.FAILED: "error"}
    first = next((module.path for module in run.unchecked), None)  # the rest have the same cause
    for module in run.modules:
        if style := styles.get(module.status):
            why = f": {wording.UNCHECKED}" if module.path == first else ""
            yield f"{paint(module.status, style)}: {printable(module.path)}{why}"
        for trade in module.coverage.trades:
            yield printable(f"  trade at {place(trade.path, trade.cell, trade.line)}")
        for loss in module.coverage.lost:
            yield printable(f"  lost at {place(loss.path, loss.cell, loss.line)}: {loss.reason}")


def remarks(run: Run, paint: Paint) -> Iterator[str]:
    # One request to a model may serve hundreds of modules, so what it comes to is said once.
    said: dict[tuple[str, str], list[str]] = {}
    for module in run.modules:
        for error in module.errors:
            said.setdefault((paint("not audited", "error"), error), []).append(module.path)
        for note in module.notes:
            said.setdefault((paint("note", "strong"), note), []).append(module.path)
    for (heading, remark), paths in said.items():
        yield f"{heading}: {printable(f'{wording.a_few(paths)}: {remark}')}"
    for notice in run.notices:
        heading = paint("error", "error") if notice.fails else paint("note", "warning")
        yield f"{heading}: {printable(str(notice))}"
    if run.nothing_judged:
        yield f"{paint('error', 'error')}: {wording.NOTHING_JUDGED}"
    yield from map(printable, usage_lines(run))


def usage_lines(run: Run) -> Iterator[str]:
    for auditor, counters in run.usage.items():
        spent = [
            f"{count:,} {_SINGULAR.get(what, what) if count == 1 else what}"
            for what, count in counters.items()
        ]
        if spent:
            yield f"{auditor}: {', '.join(spent)}"


def _mood(run: Run) -> str:
    if run.exit_status is not ExitStatus.PASSED:
        return "error"
    return "warning" if run.unchecked else "passed"
