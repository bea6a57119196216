"""What a proved leak was worth: the same figure, from a repaired copy that no longer leaks."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pytest_backtest_audit.causality.clock import DAY
from pytest_backtest_audit.causality.tables import Axis
from pytest_backtest_audit.findings import Finding, Repair, UsageError
from pytest_backtest_audit.gate.policy import cites
from pytest_backtest_audit.proof.jobs import Job, Script
from pytest_backtest_audit.proof.lab import Lab
from pytest_backtest_audit.proof.prover import Verdict
from pytest_backtest_audit.proof.request import CannotTellError
from pytest_backtest_audit.proof.results import Claim, Finder, Result
from pytest_backtest_audit.proof.scripts import script_of
from pytest_backtest_audit.proof.search import Search
from pytest_backtest_audit.repairs import Plan
from pytest_backtest_audit.repairs.files import UnfitError, applied
from pytest_backtest_audit.reports.wording import CHANGES_RETURNS
from pytest_backtest_audit.sources import Project

_MOST_TRIED_ALONE = 3
_CUTS = 4

Files = Mapping[Path, bytes]


class Repairs(NamedTuple):
    """The script's static findings, each with its own repair if any; and all repairs together."""

    findings: Callable[[], Sequence[Finding]]
    plan: Callable[[], Plan]


class _NotRepairedError(Exception):
    """The message says what the copy did."""


def with_worth(finding: Finding, verdict: Verdict, repairs: Repairs, project: Project) -> Finding:
    """A repair bears on the leak if it ends it, or else if its finding shares a line with it."""
    offered = [each for each in repairs.findings() if each.repair]
    cited = [each for each in offered if cites(each, finding.evidence)]
    nearest, failures = cited[0].repair if cited else None, []
    for alone, files in _candidates([*cited, *offered], repairs, project):
        try:
            worth = _worth(verdict, _copy(verdict.lab, files, project))
        except _NotRepairedError as error:
            failures.append(f"with the repair, {error}")
        except CannotTellError as error:
            failures.append(f"the repaired copy could not be judged: {error}")
        else:
            how = "" if alone else ", once every flaw that `check --diff` shows is repaired"
            notes = (f"{worth}{how}", CHANGES_RETURNS, *finding.notes)
            return replace(finding, repair=alone or nearest, notes=notes)
    if nearest is None:
        return finding
    return replace(finding, repair=nearest, notes=(*failures[:1], *finding.notes))


def _candidates(
    offered: Sequence[Finding], repairs: Repairs, project: Project
) -> Iterator[tuple[Repair | None, Files]]:
    """One repair at a time, so that the figure owes nothing to the others; and then all."""
    with suppress(UnfitError, UsageError):  # a file was edited while the proof ran
        for repair in list(dict.fromkeys(each.repair for each in offered))[:_MOST_TRIED_ALONE]:
            assert repair is not None
            yield repair, applied(repair.edits, project)
        if offered and len((plan := repairs.plan()).findings) > 1:
            yield None, plan.files


def _copy(lab: Lab, files: Files, project: Project) -> Script:
    edited = []
    for path, content in files.items():
        copy = Path(tempfile.mkdtemp(dir=lab.runner.scratch), path.name)
        copy.write_bytes(content)
        edited.append((str(path.resolve()), str(copy)))
    source = project.with_contents(files).read(Path(lab.script.path))
    return script_of(source, lab.script.arguments)._replace(edited=tuple(edited))


def _worth(verdict: Verdict, script: Script) -> str:
    leak, claim = verdict.leak, verdict.shown
    assert leak is not None
    lab = Lab(verdict.lab.runner, script, verdict.lab.market)
    real = lab.runner.submit(lambda _: Job(script)).result()
    if real.error:
        raise _NotRepairedError(f"the script fails: {real.error}")
    finder = lab.finder(real)
    result = _counterpart(claim, leak.reader.result, finder)
    lab.wanted = frozenset([result.key])
    case = Search(lab, [result], _CUTS).repeat(leak)
    if case.proof:
        raise _NotRepairedError(f"`{result.name}` still leaks, so no figure is given for it")
    if case.doubt:
        raise CannotTellError(case.doubt)
    if claim.figure and claim.place:
        label = claim.words[-50:] or claim.kind
        before, after = claim.figure.text, finder.printed[claim.place].text
    else:
        label, before = _sharpe(leak.reader.result)
        after = _sharpe(result)[1]
    return f"{label} {before} as written, {after} repaired"


def _counterpart(claim: Claim, leaking: Result, finder: Finder) -> Result:
    """The series behind the same printed figure or, if none is printed, that of the same name."""
    results = [each for each in finder.results if each.shape is leaking.shape]
    results = [each for each in results if leaking.name in each.names][-1:]
    if claim.place:
        if claim.place not in finder.printed:
            raise _NotRepairedError(f"the script prints no number in place of {claim}")
        tied = [c for c in finder.claims(finder.runs, finder.results) if c.place == claim.place]
        results = [result for each in tied for result in each.results] or results
    if not results:
        raise CannotTellError(f"`{leaking.name}` was not found in it")
    result = max(results, key=lambda each: (leaking.name in each.names, bool(each.timing)))
    return finder.finest(result)


def _sharpe(result: Result) -> tuple[str, str]:
    """A label and a figure, for a script that prints none."""
    clock, steps = result.finder.market.clock, result.tracks[0].steps
    ratio, label = steps.mean() / (steps.std() or np.inf), f"`{result.name}` has Sharpe"
    if result.timing is None or clock.axis is not Axis.NANOSECONDS:
        return f"{label} (not annualised)", f"{ratio:.3f}"
    stamps = clock.stamps[result.timing.grid]
    return label, f"{ratio * np.sqrt(len(stamps) * 365.25 * DAY / np.ptp(stamps)):.2f}"
