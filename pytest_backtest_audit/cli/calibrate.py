"""Score auditors on flawed backtests and their clean twins. `--auditor keyword` is a baseline."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from pytest_backtest_audit.calibration import flags, grid, record, results, runner, text
from pytest_backtest_audit.calibration.cases import Surface
from pytest_backtest_audit.calibration.log import Condition, Log
from pytest_backtest_audit.calibration.results import Result
from pytest_backtest_audit.cli.progress import Steps, say
from pytest_backtest_audit.findings import UsageError
from pytest_backtest_audit.gate.session import Session
from pytest_backtest_audit.options import Options, add_flags
from pytest_backtest_audit.reports.escaping import inert_json
from pytest_backtest_audit.writing import write_file

_SHARED = ("auditors", "config", "no_cache", "cache_dir", "jobs", "token_budget")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_flags(parser, only=_SHARED)
    flags.add_flags(parser.add_argument)
    parser.add_argument("--format", choices=("text", "json"), default="text", help="default: text")
    parser.add_argument("--html", type=Path, metavar="FILE", help="also write one HTML page")
    parser.add_argument(
        "--save", action="store_true", help=f"record the rates in {record.FILE_NAME}"
    )
    logs = parser.add_mutually_exclusive_group()
    logs.add_argument(
        "--log", type=Path, metavar="FILE", help=f"the log (default: in {runner.LOG_FOLDER}/)"
    )
    logs.add_argument("--rescore", type=Path, metavar="LOG", help="score a log, and audit nothing")
    planting = parser.add_argument_group("on your own code")
    planting.add_argument(
        "--plant",
        action="store_true",
        help="plant leaks in your backtests, in memory, and report those that the gate misses; "
        "--sample N then plants N leaks and N harmless edits",
    )
    planting.add_argument(
        "paths", nargs="*", type=Path, metavar="PATH", help="backtests to plant in (default: all)"
    )
    planting.add_argument("--seed", type=int, metavar="N", help="chooses the sample (default: 0)")
    planting.add_argument(
        "--dry-run",
        action="store_true",
        help="list the plants and what a model would cost, and audit nothing",
    )


def run(args: argparse.Namespace) -> int:
    if args.plant:
        from pytest_backtest_audit.cli import plant

        return plant.run(args)
    if args.paths or args.seed is not None or args.dry_run:
        raise UsageError("a PATH, --seed and --dry-run go with --plant")
    request = flags.Request.from_namespace(args)
    session = Session(Options.from_namespace(args), Path.cwd())
    scored = _rescore(session, request, args) if args.rescore else _measure(session, request, args)

    try:
        if args.format == "json":
            sys.stdout.write(inert_json(results.to_json(scored)))
        else:
            print(text.render(scored), flush=True)
    finally:  # a pager that closes the pipe must not cost the files
        if args.save:
            _save(session.settings.root, scored)
        if args.html:
            _write_page(args.html, scored)
    return _exit_status(session, request, scored)


def _measure(session: Session, request: flags.Request, args: argparse.Namespace) -> list[Result]:
    root = session.settings.root
    cells = grid.plan(session, request)
    if args.save:
        _check_can_save(root, [cell.condition for cell in cells])
    log = Log(args.log) if args.log else runner.default_log(root, cells)
    say(f"Log: {session.project.name(session.cwd / log.path)}")
    try:
        return runner.run(cells, log, Steps)
    except KeyboardInterrupt:
        say("The answers so far are in the log. Run the same command again to carry on.")
        raise


def _rescore(session: Session, request: flags.Request, args: argparse.Namespace) -> list[Result]:
    axes = (request.prompt, request.surface, request.persona, request.strength, request.sample)
    if session.options.auditors or any(axes):
        raise UsageError("--rescore scores every run in the log, so it takes no grid options")
    root, log = session.settings.root, Log(args.rescore)
    scored = runner.rescore(log, root, request.items and session.cwd / request.items)
    if args.save:
        _check_can_save(root, [result.condition for result in scored])
    return scored


def _write_page(path: Path, scored: Sequence[Result]) -> None:
    from pytest_backtest_audit.calibration import page

    write_file(path, page.render(scored), "the page")


def _savable(condition: Condition) -> bool:
    return condition.surface is Surface.CODE and not condition.sample


def _check_can_save(root: Path, conditions: Sequence[Condition]) -> None:
    if not any(map(_savable, conditions)):
        raise UsageError("--save needs the code surface, and no --sample")
    record.load(root)


def _save(root: Path, scored: Sequence[Result]) -> None:
    entries = [r.entry() for r in scored if _savable(r.condition) and not r.shortfall]
    say(f"Saved {record.save(root, entries)}; commit it." if entries else "Nothing was saved.")


def _exit_status(session: Session, request: flags.Request, scored: Sequence[Result]) -> int:
    over_a_limit = unmeasured = False
    for label, result in results.labelled(scored).items():
        breaches = result.breaches(request, session.settings)
        for problem in filter(None, [result.shortfall, *breaches]):
            say(f"{label}: {problem}")
        if result.condition.identity and (lost := sum(m.answer.cut_short for m in result.marks)):
            say(f"{label}: no reply came on {lost} of the items; the same command asks again")
        over_a_limit |= bool(breaches)
        unmeasured |= bool(result.shortfall)
    if request.limited and not any(result.condition.applicable for result in scored):
        say(results.NONE_APPLIES)
        unmeasured = True
    return results.exit_status(over_a_limit, unmeasured)
