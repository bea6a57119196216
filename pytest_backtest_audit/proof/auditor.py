"""The proof as an auditor, so that its findings meet levels, waivers, the baseline and reports."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pytest_backtest_audit.auditors import Audit, Auditor
from pytest_backtest_audit.findings import PROVE, Finding, NotAuditedError
from pytest_backtest_audit.gate.policy import cites
from pytest_backtest_audit.proof.prover import Prover
from pytest_backtest_audit.proof.report import Report
from pytest_backtest_audit.proof.request import CannotTellError, Request
from pytest_backtest_audit.proof.runner import Runner
from pytest_backtest_audit.proof.scripts import script_of
from pytest_backtest_audit.proof.worth import Repairs, with_worth
from pytest_backtest_audit.sources import Project, Source
from pytest_backtest_audit.sources.imports import imported_names


class ProofAuditor:
    """`static` and `repairs` are asked only once the script is proved to leak."""

    name = PROVE

    def __init__(
        self,
        request: Request,
        cwd: Path,
        static: Auditor,
        repairs: Repairs,
        on_run: Callable[[], None] = lambda: None,
    ) -> None:
        self._request, self._cwd, self._on_run = request, cwd, on_run
        self._static, self._repairs = static, repairs

    def audit(self, sources: Sequence[Source], project: Project) -> Iterator[Audit]:
        for source in sources:
            try:
                yield self._prove(source, project)
            except CannotTellError as error:
                yield Audit(source, errors=[f"could not tell: {error}"])

    def _prove(self, source: Source, project: Project) -> Audit:
        request, script = self._request, script_of(source, self._request.arguments)
        modules = _libraries(source, project)
        with Runner(self._cwd, modules, request.limits, self._on_run) as runner:
            verdict = Prover(runner, script, request, project.name).verdict()
            report = Report(verdict, script, project)
            finding = report.finding()
            if finding and not verdict.doubt:
                finding = self._joined(finding, source, project)
                return Audit(source, [with_worth(finding, verdict, self._repairs, project)])
        if verdict.doubt:
            notes = [report.aside(finding)] if finding else []
            return Audit(source, errors=[f"could not tell: {verdict.doubt}"], notes=notes)
        return Audit(source, notes=list(report.notes()))

    def _joined(self, finding: Finding, source: Source, project: Project) -> Finding:
        read = [each for audit in self._static.audit([source], project) for each in audit.findings]
        shared = (
            f for f in read if cites(f, finding.evidence[:1]) or cites(finding, f.evidence[:1])
        )
        static = min(shared, key=lambda each: (each.flaw != finding.flaw, each.lead), default=None)
        if static is None:
            return finding
        return replace(
            finding,
            fix=static.fix or finding.fix,
            notes=(*finding.notes, f"{static.rule}: {static.message}"),
            also_found_by=(static.auditor,),
        )


def _libraries(source: Source, project: Project) -> list[str]:
    """What the script and its own modules import."""
    sources = [source]
    for path in project.imported_paths(source.path):
        try:
            sources.append(project.read(path))
        except NotAuditedError:
            continue
    names = (name for each in sources for name, level in imported_names(each) if not level)
    return list(dict.fromkeys(names))
