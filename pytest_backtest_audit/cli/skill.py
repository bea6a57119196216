"""Print the skill file that has a coding agent answer the requests of `check --auditor agent`."""

from __future__ import annotations

import argparse
from importlib.resources import files


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Save it as audit-backtests/SKILL.md in the folder of your agent's skills."


def run(args: argparse.Namespace) -> int:
    skill = files("pytest_backtest_audit.auditors.model") / "SKILL.md"
    print(skill.read_text("utf-8"), end="")
    return 0
