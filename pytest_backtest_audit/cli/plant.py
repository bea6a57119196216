"""`calibrate --plant`: score auditors on leaks planted in the user's own code."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Mapping
from pathlib import Path

from pytest_backtest_audit.auditors.pool import default_jobs
from pytest_backtest_audit.calibration.flags import Request
from pytest_backtest_audit.calibration.planting import cost, report, results, runner
from pytest_backtest_audit.calibration.planting.experiment import Experiment, prepare
from pytest_backtest_audit.calibration.planting.log import Log, Run
from pytest_backtest_audit.calibration.results import exit_status, labels
from pytest_backtest_audit.calibration.runner import default_log_path
from pytest_backtest_audit.cli.progress import Steps, say
from pytest_backtest_audit.findings import UsageError
from pytest_backtest_audit.gate.session import Session
from pytest_backtest_audit.options import Options
from pytest_backtest_audit.reports.escaping import inert_json
from pytest_backtest_audit.writing import write_file


def run(args: argparse.Namespace) -> int:
    request = Request.from_namespace(args)
    _refuse_misfits(request, args)
    if args.rescore:
        if not (runs := list(Log(args.rescore).runs.values())):
            raise UsageError(f"{args.rescore} is missing or holds no run")
    else:
        session = Session(Options.from_namespace(args), Path.cwd())
        experiment = prepare(session, request, args.seed or 0, Steps("Planting"))
        if args.dry_run:
            return _preview(experiment)
        runs = _measure(experiment, session, args.log)

    scored = results.labelled(runs)
    try:
        if args.format == "json":
            sys.stdout.write(inert_json(results.to_json(list(scored.values()))))
        else:
            print(report.as_text(scored), flush=True)
    finally:  # a pager that closes the pipe must not cost the page
        if args.html:
            write_file(args.html, report.as_page(scored), "the page")
    return _exit_status(request, scored)


def _refuse_misfits(request: Request, args: argparse.Namespace) -> None:
    if args.save:
        raise UsageError(
            "--plant takes no --save: its controls count only new findings, so they do not show "
            "how often an auditor accuses correct code"
        )
    if request.items or request.surface:
        raise UsageError("--plant audits your own code, so it takes no --items or --surface")
    choices = (args.paths, args.auditors, request.prompt, request.persona, request.strength)
    if args.rescore and (any(choices) or request.sample or args.seed is not None or args.dry_run):
        raise UsageError("--rescore reports every run in the log, so it takes no PATH or choice")
    if args.dry_run and (args.html or args.format == "json"):
        raise UsageError("--dry-run lists the plants as text, so it takes no --html or --format")


def _preview(experiment: Experiment) -> int:
    print(report.preview(experiment.plan.diffs), flush=True)
    leaks = sum(plant.leak for plant in experiment.plants)
    say(f"Leaks: {leaks}. Controls: {len(experiment.plants) - leaks}. Nothing was audited.")
    _say_costs(experiment, [Run(each, experiment.plan) for each, _ in experiment.auditors])
    return exit_status(over_a_limit=False, unmeasured=not leaks)


def _measure(experiment: Experiment, session: Session, log_path: Path | None) -> list[Run]:
    conditions, auditors = zip(*experiment.auditors, strict=True)
    log = Log(log_path or default_log_path(session.settings.root, conditions))
    say(f"Log: {session.project.name(session.cwd / log.path)}")
    runs = runner.runs_to_fill(experiment, log)
    _say_costs(experiment, runs)
    jobs = session.options.jobs or default_jobs()
    try:
        return [
            runner.fill(each, auditor, experiment, log, jobs, Steps(label))
            for each, auditor, label in zip(runs, auditors, labels(conditions), strict=True)
        ]
    except KeyboardInterrupt:
        say("The answers so far are in the log. Run the same command again to carry on.")
        raise


def _say_costs(experiment: Experiment, runs: list[Run]) -> None:
    names = labels([each.condition for each in runs])
    for label, each, (_, auditor) in zip(names, runs, experiment.auditors, strict=True):
        if each.condition.identity:
            say(f"{label}: {cost.estimate(experiment, each, auditor)}")


def _exit_status(request: Request, scored: Mapping[str, results.Result]) -> int:
    over_a_limit = unmeasured = False
    for label, result in scored.items():
        shortfall, breaches = result.shortfall(request), result.breaches(request)
        for problem in filter(None, [shortfall, *breaches]):
            say(f"{label}: {problem}")
        lost = sum(verdict.cut_short for verdict in result.run.verdicts.values())
        if lost and result.run.condition.identity:
            say(f"{label}: no reply came on {lost} of the plants; the same command asks again")
        over_a_limit |= bool(breaches)
        unmeasured |= bool(shortfall)
    return exit_status(over_a_limit, unmeasured)
