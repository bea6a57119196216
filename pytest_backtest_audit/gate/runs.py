"""Findings that come from running code meet the same levels, waivers and baseline as the rest."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pytest_backtest_audit.auditors import Auditor
from pytest_backtest_audit.auditors.hooks import create_auditor
from pytest_backtest_audit.config import STATIC
from pytest_backtest_audit.findings import Finding, ModuleResult, UsageError
from pytest_backtest_audit.gate.audit import audit
from pytest_backtest_audit.gate.policy import apply_levels, check_ids, merge
from pytest_backtest_audit.gate.session import Session
from pytest_backtest_audit.gate.verdict import Run
from pytest_backtest_audit.gate.waivers import waive, waivers_near
from pytest_backtest_audit.proof.request import Request
from pytest_backtest_audit.secrets import configured_keys
from pytest_backtest_audit.sources import Project
from pytest_backtest_audit.sources.project import absolute


def _static(gate: Session) -> Auditor:
    return create_auditor(STATIC, gate.context)


def prove(
    gate: Session, request: Request, root: Path, on_run: Callable[[], None] = lambda: None
) -> ModuleResult:
    """The request's paths are relative to `root`."""
    from pytest_backtest_audit.proof.auditor import ProofAuditor
    from pytest_backtest_audit.proof.worth import Repairs

    script, cwd = absolute(root / request.script), absolute(root / request.cwd)
    if not cwd.is_dir():
        raise UsageError(f"no such folder to run {request.script} in: {request.cwd}")
    static, ratchet = _static(gate), gate.ratchet
    check_ids(gate.settings, [static])

    def read(project: Project) -> Iterator[ModuleResult]:
        return audit([script], project, gate.settings, [static])

    def offered() -> list[Finding]:
        modules = gate.repairer.offer(read(gate.project))
        return [finding for module in modules for finding in module.findings]

    repairs = Repairs(offered, lambda: gate.repairer.plan(read))
    auditor = ProofAuditor(request, cwd, static, repairs, on_run)
    (result,) = audit([script], gate.project, gate.settings, [auditor])
    return ratchet.screen_run(result, static)


def screen_raised(gate: Session, findings: Iterable[Finding]) -> list[ModuleResult]:
    """File each finding that a test raised under the module where it starts."""
    project = gate.project
    by_module = defaultdict(list)
    for finding in findings:
        spans = [replace(s, path=project.name(project.cwd / s.path)) for s in finding.evidence]
        by_module[spans[0].path if spans else "."].append(replace(finding, evidence=tuple(spans)))
    results = []
    for path, raised in by_module.items():
        kept = list(apply_levels(raised, gate.settings))
        standing, waived = waive(kept, waivers_near(kept, project))
        result = ModuleResult(path, standing, waived=waived)
        results.append(gate.ratchet.screen_run(result, _static(gate)))
    return results


def conclude(gate: Session, results: Sequence[ModuleResult], read: Run | None = None) -> Run:
    """One verdict on these results and, if the code was also `read`, on that."""
    run = read or Run((), gate.project)
    modules = {module.path: module for module in run.modules}
    for result in results:
        known = modules.get(result.path)
        modules[result.path] = _together(known, result) if known else result
    refusals = [each for each in gate.ratchet.notices(results, (), whole=False) if each.fails]
    return replace(
        run,
        modules=tuple(modules[path] for path in sorted(modules)),
        notices=tuple(dict.fromkeys((*run.notices, *refusals))),
        keys=tuple(configured_keys(gate.settings)),
    )


def _together(one: ModuleResult, other: ModuleResult) -> ModuleResult:
    return replace(
        one,
        findings=tuple(merge([*one.findings, *other.findings])),
        errors=(*one.errors, *other.errors),
        waived=(*one.waived, *other.waived),
        known=(*one.known, *other.known),
        notes=(*one.notes, *other.notes),
        checked=one.checked or other.checked,
    )
