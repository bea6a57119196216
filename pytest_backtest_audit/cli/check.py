"""Audit backtests without running them. A file is always audited; a folder is searched."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from pytest_backtest_audit.cli.progress import track
from pytest_backtest_audit.gate.session import Session
from pytest_backtest_audit.options import Options, add_flags
from pytest_backtest_audit.reports import FORMATS, render, text
from pytest_backtest_audit.reports.colour import paint_for
from pytest_backtest_audit.reports.files import destinations, write_reports
from pytest_backtest_audit.reports.runner import announce


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", type=Path, metavar="PATH", help="default: this folder")
    parser.add_argument("--format", choices=FORMATS, default="text", help="default: text")
    parser.add_argument(
        "--as-changed",
        action="store_true",
        help="take the PATHs as changed files: audit the backtests that they are or reach",
    )
    add_flags(parser)


def run(args: argparse.Namespace) -> int:
    options = Options.from_namespace(args)
    destinations(options.reports)
    session = Session(options, Path.cwd())
    targets = session.targets()
    verdict = session.conclude(track(session.audit(targets), len(targets), "Auditing"))
    if args.format == "text":
        sys.stdout.write(text.render(verdict, paint_for(sys.stdout)))
    else:
        sys.stdout.write(render(args.format, verdict))
    annotations = announce(verdict)
    if args.format != "github":
        # The runner reads both streams, and a format meant for a program keeps its own.
        (sys.stdout if args.format == "text" else sys.stderr).write(annotations)
    write_reports(verdict, options.reports)
    return verdict.exit_status
