"""Audit backtests without running them. A file is always audited; a folder is searched."""

from __future__ import annotations

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from pytest_backtest_audit.cli.progress import track
from pytest_backtest_audit.findings import UsageError
from pytest_backtest_audit.gate.session import Session
from pytest_backtest_audit.gate.verdict import Run
from pytest_backtest_audit.options import Options, add_flags
from pytest_backtest_audit.reports import FORMATS, concise, render, runner, statistics, text
from pytest_backtest_audit.reports.colour import paint_for
from pytest_backtest_audit.reports.files import destinations, write_reports
from pytest_backtest_audit.secrets import configured_keys


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", type=Path, metavar="PATH", help="default: this folder")
    parser.add_argument("--format", choices=FORMATS, default="text", help="default: text")
    parser.add_argument(
        "--as-changed",
        action="store_true",
        help="take the PATHs as changed files: audit the backtests that they are or reach",
    )
    parser.add_argument(
        "-v",
        "--verbose",
        action="store_true",
        help="list each backtest, with the trades that were judged and the values that were lost",
    )
    repairs = parser.add_mutually_exclusive_group()
    repairs.add_argument(
        "--diff", action="store_true", help="show the repairs as a diff, and change no file"
    )
    repairs.add_argument(
        "--fix",
        action="store_true",
        help="make the repairs, which change the strategy's returns, and report what is left",
    )
    add_flags(parser)


def run(args: argparse.Namespace) -> int:
    options = Options.from_namespace(args)
    destinations(options.reports)
    if args.diff and args.format != "text":
        raise UsageError("--diff prints a diff; for another format, use --report FORMAT=FILE")
    if args.fix and options.dry_run:
        raise UsageError("--fix changes files, and --dry-run promises not to; use --diff")
    session = Session(options, Path.cwd())
    if args.diff or args.fix:
        _repair(session, args)
    if args.fix:
        session = Session(options, Path.cwd())
    targets = session.targets()
    verdict = session.conclude(track(session.audit_with_repairs(targets), len(targets), "Auditing"))
    verdict = replace(verdict, keys=tuple(configured_keys(session.settings)))
    session.context.cache.prune()
    try:
        if args.diff:
            sys.stderr.write(concise.closing(verdict))
        else:
            print_verdict(verdict, args.format, verbose=args.verbose)
    finally:
        write_reports(verdict, options.reports)
    return verdict.exit_status


def _repair(session: Session, args: argparse.Namespace) -> None:
    from pytest_backtest_audit.repairs import fixing
    from pytest_backtest_audit.reports import patch

    plan, keys = session.plan_repairs(session.targets()), configured_keys(session.settings)
    if args.fix:
        fixing.write(plan, session.project)
    else:
        sys.stdout.write(patch.render(plan, session.project, tuple(keys)))
        sys.stdout.flush()
    stream = sys.stdout if args.fix and args.format == "text" else sys.stderr
    stream.write(f"{patch.summary(plan, written=args.fix)}\n")


def print_verdict(verdict: Run, format_name: str, *, verbose: bool) -> None:
    if format_name == "text":
        sys.stdout.write(text.render(verdict, paint_for(sys.stdout), verbose=verbose))
    else:
        sys.stdout.write(render(format_name, verdict))
    sys.stdout.flush()
    if verdict.statistics and format_name not in ("text", "json", "markdown"):
        sys.stderr.writelines(f"{table}\n\n" for table in statistics.blocks(verdict))
    if format_name == "concise":
        sys.stderr.write(concise.closing(verdict))
    if format_name != "github":
        # The runner reads both streams, and a format meant for a program keeps its own.
        (sys.stdout if format_name == "text" else sys.stderr).write(runner.annotate(verdict))
    sys.stdout.flush()  # a report may go to the same place
