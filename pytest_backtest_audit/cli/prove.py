"""Run a script or a notebook on altered copies of its data, to show whether the result that it
prints depends on the future. This runs its code about thirty times, and is no sandbox."""

from __future__ import annotations

import argparse
from dataclasses import replace
from pathlib import Path

from pytest_backtest_audit.cli.check import print_verdict
from pytest_backtest_audit.cli.progress import counter
from pytest_backtest_audit.findings import UsageError
from pytest_backtest_audit.gate import runs
from pytest_backtest_audit.gate.session import Session
from pytest_backtest_audit.options import Options, add_flags, positive_integer
from pytest_backtest_audit.proof.request import Limits, Request
from pytest_backtest_audit.reports import FORMATS
from pytest_backtest_audit.reports.files import destinations, write_reports

_SHARED = ("select", "ignore", "config", "config_from", "no_baseline", "reports")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    usual = Limits()
    parser.usage = "%(prog)s [options] SCRIPT [-- ARG ...]"
    parser.add_argument("script", type=Path, metavar="SCRIPT", help="it runs in this folder")
    parser.add_argument(
        "--result",
        metavar="NAME",
        help="the variable or column that holds the returns or the equity, or a figure's label",
    )
    parser.add_argument(
        "--allow-network",
        action="store_true",
        help="make the script's downloads once, and replay them",
    )
    counts = {
        "--cuts": (usual.cuts, "the bars at which to cut; more find rarer leaks"),
        "--runs": (usual.runs, "the most times to run the script"),
    }
    for flag, (default, purpose) in counts.items():
        explained = f"{purpose} (default: {default})"
        parser.add_argument(
            flag, type=positive_integer, default=default, metavar="N", help=explained
        )
    parser.add_argument(
        "--time-limit",
        type=float,
        default=usual.seconds,
        metavar="SECONDS",
        help=f"for the whole proof (default: {usual.seconds:g})",
    )
    parser.add_argument(
        "--jobs",
        type=positive_integer,
        metavar="N",
        help="runs at a time (default: one for each core, up to 8)",
    )
    parser.add_argument("--format", choices=FORMATS, default="text", help="default: text")
    add_flags(parser, only=_SHARED)


def run(args: argparse.Namespace) -> int:
    limits = Limits(args.cuts, args.runs, args.time_limit, args.jobs)
    if limits.fault:
        raise UsageError(limits.fault)
    if args.script.is_dir():
        raise UsageError(f"{args.script} is a folder; name the script or the notebook to run")
    options = replace(Options.from_namespace(args), paths=[args.script], no_cache=True)
    destinations(options.reports)
    session = Session(options, Path.cwd())
    request = Request(
        str(args.script), tuple(args.passed_on), args.result, ".", args.allow_network, limits
    )
    with counter(limits.usual_runs, "Proving") as on_run:
        verdict = runs.conclude(session, [runs.prove(session, request, session.cwd, on_run)])
    try:
        print_verdict(verdict, args.format, verbose=False)
    finally:
        write_reports(verdict, options.reports)
    return verdict.exit_status
