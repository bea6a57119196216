"""A verdict as findings and notes, with a witness that a trader can follow."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from pytest_backtest_audit.causality.tracing.rewriting import Site
from pytest_backtest_audit.findings import (
    PROVE,
    Evidence,
    Finding,
    NotAuditedError,
    Severity,
    place,
)
from pytest_backtest_audit.gate.run_rules import (
    EARNS_OWN_BAR,
    SEES_AHEAD,
    USES_WHOLE_SAMPLE,
)
from pytest_backtest_audit.proof.data.market import Market
from pytest_backtest_audit.proof.jobs import ENGINE, Script
from pytest_backtest_audit.proof.payoffs import Form
from pytest_backtest_audit.proof.prover import Verdict
from pytest_backtest_audit.proof.readings import Reading
from pytest_backtest_audit.proof.results import Result
from pytest_backtest_audit.proof.series import Shape
from pytest_backtest_audit.reports.wording import a_few, counted
from pytest_backtest_audit.sources import Project

_FURTHEST_AHEAD = 270  # bars. What reaches further is taken for a statistic of the whole sample.


class Report:
    def __init__(self, verdict: Verdict, script: Script, project: Project) -> None:
        self._verdict, self._script, self._project = verdict, script, project
        self._market: Market = verdict.lab.market

    def finding(self) -> Finding | None:
        verdict, case = self._verdict, self._verdict.leak
        if case is None or case.proof is None:
            return None
        proof, result = case.proof, case.reader.result
        rule, what = EARNS_OWN_BAR, "is earned by positions that know their own bar"
        if change := proof.change:
            near = change.bar is not None and proof.trial.bar - change.bar < _FURTHEST_AHEAD
            by_rows = not (verdict.steps and verdict.steps[0].once)
            rule = SEES_AHEAD if near and by_rows else USES_WHOLE_SAMPLE
            what = "depends on the future"
        shown = verdict.shown
        notes = [self._past_witness(proof, result) if change else self._bar_witness(proof, result)]
        if others := [str(claim) for claim in verdict.leaking if claim is not shown]:
            notes.append(f"so {'do' if others[1:] else 'does'} {a_few(others)}")
        if not verdict.steps:
            notes.append("the leak could not be traced to its first line")
        return Finding(
            flaw=rule.flaw,
            rule=rule.id,
            severity=Severity.ERROR,
            confidence=1.0,
            auditor=PROVE,
            message=f"{shown} {what}",
            fix=rule.fix,
            evidence=self._evidence(proof, result),
            notes=tuple(notes),
        )

    def aside(self, finding: Finding) -> str:
        """A leak that may be meant, as a note."""
        span = finding.evidence[0]
        return (
            f"{finding.message}, from {place(span.path, span.cell, span.line)}: {finding.notes[0]}"
        )

    def _past_witness(self, proof: Reading, result: Result) -> str:
        change = proof.change
        assert change is not None
        when = f"element {change.element + 1} of `{result.name}`"
        if change.bar is not None:
            when = f"what `{result.name}` earned on {self._market.when(change.bar)}"
        before, after = _amounts(change.profits, result)
        more = f"; {change.total - 1:,} other past profits changed too" if change.total > 2 else ""
        return (
            f"changing only the data from {self._market.when(proof.trial.bar)} on changed {when} "
            f"from {before} to {after}{more}"
        )

    def _bar_witness(self, proof: Reading, result: Result) -> str:
        payoff, course = proof.payoff, proof.trial.courses[0]
        assert payoff is not None
        price = "open" if course.at_open else "close"
        moves = _listed([f"{move:+.1%}" for move in payoff.moves])
        halves = " (and half of the instruments the other way)" if course.split else ""
        return (
            f"moving the {price} of {self._market.when(proof.trial.bar)} by {moves}{halves} made "
            f"{'that bar' if result.timing else 'its period or trade'} earn "
            f"{_listed(_amounts(payoff.profits.tolist(), result))}. A position that was fixed "
            "before the bar would earn in proportion"
        )

    def _evidence(self, proof: Reading, result: Result) -> tuple[Evidence, ...]:
        what = "changes with later data" if proof.change else "changes with the bar that it earns"
        labelled = []
        for number, step in enumerate(self._verdict.steps):
            when = (
                f"the value at {self._market.clock.spell(step.cell.stamp)}" if step.cell else "this"
            )
            labelled.append((step.site, f"{'path' if number else 'origin'}: {when} {what}"))
        ends = [key.site for key in result.keys if key.site != ENGINE]
        labelled += [(site, "result: the figure is computed from this") for site in ends[:1]]
        spans: list[Evidence] = []
        for site, label in labelled:
            span = self.span(site, label)
            if not any(map(span.overlaps, spans)):
                spans.append(span)
        return tuple(spans) or (self._start(),)

    def _start(self) -> Evidence:
        name = self._project.name(Path(self._script.path))
        return Evidence(name, 1, 1, "the result of this script changes", self._script.parts[0].cell)

    def span(self, site: Site, label: str) -> Evidence:
        part = next((part for part in self._script.parts if part.filename == site.path), None)
        name = self._project.name(Path(self._script.path if part else site.path))
        if part and part.lines:
            line, end = sorted(part.lines[number - 1] for number in (site.line, site.end_line))
            return Evidence(name, line, end, label, part.cell)
        cell = part.cell if part else None
        try:
            lines = self._project.read(name).lines(cell)
            columns = [
                len(lines[line - 1].encode()[:offset].decode(errors="ignore"))
                for line, offset in ((site.line, site.column), (site.end_line, site.end_column))
            ]
        except (NotAuditedError, IndexError):
            return Evidence(name, site.line, site.end_line, label, cell)
        return Evidence(name, site.line, site.end_line, label, cell, *columns)

    def notes(self) -> Iterator[str]:
        """What a pass covered."""
        verdict, case = self._verdict, self._verdict.main
        assert case is not None
        result, bars = case.reader.result, [reading.trial.bar for reading in case.cuts] or [0]
        files = a_few(self._market.altered_names)
        yield f"no leak seen in {a_few(list(map(str, verdict.clean)))}"
        yield (
            f"`{result.name}` was cut on {counted(len(case.cuts), 'bar')} from "
            f"{self._market.when(min(bars))} to {self._market.when(max(bars))}, and held a "
            f"position on {case.held} of them; {verdict.runs} runs altered {files}"
        )
        if not result.timing:
            yield (
                "it has no element for each bar, so a leak of a few bars may be missed. Mark the "
                "equity to market on every bar for a full proof"
            )
        if len(case.of_form(Form.PAID, Form.CURVED)) > 1:
            yield "its profit is not in proportion to a bar's move, as with options or stops"
        if verdict.unmatched:
            yield f"{a_few(verdict.unmatched)} could not be tied to a series, and was not judged"


def _listed(words: Sequence[str]) -> str:
    return f"{', '.join(words[:-1])} and {words[-1]}"


def _amounts(values: Sequence[float], result: Result) -> list[str]:
    """With enough digits to tell them apart."""
    is_rate = result.shape is not Shape.RUNNING_TOTAL and abs(result.tracks[0].steps).mean() < 0.3
    for digits in range(2, 12):
        texts = [f"{v:+,.{digits}{'%' if is_rate else 'f'}}" if v else "0" for v in values]
        if len({text.strip("+-0.%") and text for text in texts}) > 1:
            break
    return texts
