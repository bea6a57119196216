"""Show which files would be audited, and why."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from pytest_backtest_audit.gate.session import Session
from pytest_backtest_audit.gate.verdict import ExitStatus
from pytest_backtest_audit.options import Options, add_flags
from pytest_backtest_audit.reports.colour import paint_for
from pytest_backtest_audit.reports.escaping import inert_json, printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", type=Path, metavar="PATH", help="default: this folder")
    parser.add_argument("--format", choices=("text", "json"), default="text", help="default: text")
    parser.add_argument("--all", action="store_true", help="also show the files passed over")
    add_flags(parser, only=["config", "changed_since", "config_from"])


def run(args: argparse.Namespace) -> int:
    session = Session(Options.from_namespace(args), Path.cwd())
    choices = session.choices()
    picked, skipped = (
        [
            {"path": session.project.name(choice.path), "reason": choice.reason}
            for choice in choices
            if choice.picked is wanted
        ]
        for wanted in (True, False)
    )
    if args.format == "json":
        report = {"version": 1, "modules": picked} | ({"skipped": skipped} if args.all else {})
        sys.stdout.write(inert_json(report))
    else:
        paint = paint_for(sys.stdout)
        for row in picked:
            print(f"{paint(printable(row['path']), 'strong')}: {printable(row['reason'])}")
        for row in skipped if args.all else ():
            print(printable(f"skipped {row['path']}: {row['reason']}"))
        hint = " (--all says why)" if skipped and not args.all else ""
        print(f"{len(picked)} picked, {len(skipped)} passed over{hint}")
    return ExitStatus.PASSED if picked or session.changes else ExitStatus.NOT_AUDITED
