"""Audit what a coding agent has just edited, and hand the findings back to it. This is an
after-edit hook for Claude Code, Gemini CLI and Codex, and reads their JSON on standard input."""

from __future__ import annotations

import argparse
import json
import sys
from dataclasses import replace

from pytest_backtest_audit.agents.events import read_event
from pytest_backtest_audit.findings import UsageError
from pytest_backtest_audit.options import Options, add_flags, positive_integer

_USUAL_SECONDS = 5
_TO_THE_AGENT = 2  # the one status on which an agent reads standard error


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--time-limit",
        type=positive_integer,
        default=_USUAL_SECONDS,
        metavar="SECONDS",
        help=f"for the backtests that use the edited file (default: {_USUAL_SECONDS})",
    )
    add_flags(parser, only=["select", "ignore", "config", "cache_dir", "jobs"])


def run(args: argparse.Namespace) -> int:
    if sys.stdin is None or sys.stdin.isatty():
        raise UsageError("`hook` reads a coding agent's JSON on standard input; try `check`")
    event = read_event(sys.stdin.buffer.read())
    if not event.paths:
        return 0
    from pytest_backtest_audit.agents.feedback import review

    options = replace(Options.from_namespace(args), auditors=["static"])
    feedback = review(event, options, args.time_limit)
    if feedback.has_errors and not event.errors_replace_the_result:
        sys.stderr.write(feedback.text)
        return _TO_THE_AGENT
    if feedback.text:
        context = {"hookEventName": event.name, "additionalContext": feedback.text}
        print(json.dumps({"hookSpecificOutput": context}))
    return 0
