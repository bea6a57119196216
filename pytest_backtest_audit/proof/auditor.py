"""The proof as an auditor, so that its findings meet levels, waivers, the baseline and reports."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pytest_backtest_audit.auditors import Audit, Auditor
from pytest_backtest_audit.findings import PROVE, Finding, NotAuditedError
from pytest_backtest_audit.gate.policy import cites
from pytest_backtest_audit.proof.jobs import Part, Script
from pytest_backtest_audit.proof.prover import Prover
from pytest_backtest_audit.proof.report import Report
from pytest_backtest_audit.proof.request import CannotTellError, Request
from pytest_backtest_audit.proof.runner import Runner
from pytest_backtest_audit.sources import Project, Source
from pytest_backtest_audit.sources.imports import imported_names


class ProofAuditor:
    """`static` is asked about a script only once it is proved to leak, to explain the line."""

    name = PROVE

    def __init__(
        self,
        request: Request,
        cwd: Path,
        static: Auditor,
        on_run: Callable[[], None] = lambda: None,
    ) -> None:
        self._request, self._cwd, self._static, self._on_run = request, cwd, static, on_run

    def audit(self, sources: Sequence[Source], project: Project) -> Iterator[Audit]:
        for source in sources:
            try:
                yield self._prove(source, project)
            except CannotTellError as error:
                yield Audit(source, errors=[f"could not tell: {error}"])

    def _prove(self, source: Source, project: Project) -> Audit:
        request, script = self._request, _script(source, self._request)
        modules = _libraries(source, project)
        with Runner(self._cwd, modules, request.limits, self._on_run) as runner:
            verdict = Prover(runner, script, request, project.name).verdict()
        report = Report(verdict, script, project)
        finding = report.finding()
        if verdict.doubt:
            notes = [report.aside(finding)] if finding else []
            return Audit(source, errors=[f"could not tell: {verdict.doubt}"], notes=notes)
        if finding:
            return Audit(source, [self._joined(finding, source, project)])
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


def _script(source: Source, request: Request) -> Script:
    if source.prose:
        raise NotAuditedError("not Python: it has no code to run")
    parts = tuple(
        Part(
            str(source.path) if cell.number is None else f"{source.path} cell {cell.number}",
            cell.program,
            cell.number,
            tuple(line.number for line in cell.rearranged or ()),
        )
        for cell in source.cells
    )
    is_notebook = any(
        c.number is not None or c.chunks or "get_ipython" in c.text for c in source.cells
    )
    return Script(str(source.path), parts, request.arguments, is_notebook)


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
