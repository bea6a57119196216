"""The `audit-backtests` command. Each subcommand is a module, imported only when it is called."""

from __future__ import annotations

import argparse
import gc
import io
import sys
from collections.abc import Sequence
from importlib import import_module

from pytest_backtest_audit.problems import PROBLEMS, describe, say

COMMANDS = {
    "check": "audit backtests, without running them",
    "prove": "run a backtest on altered data, to show whether its result knows the future",
    "list": "show which files would be audited, and why",
    "baseline": "record today's findings, so that only new ones fail",
    "explain": "describe a flaw class or a rule",
    "calibrate": "score auditors on flawed backtests and their clean twins",
    "hook": "audit what a coding agent has just edited, as its after-edit hook",
    "skill": "print the skill file with which a coding agent answers the model's requests",
}
_OBJECTS_BETWEEN_COLLECTIONS = 50_000
_HOOK_FAILED, _USAGE_ERROR, _NOT_AUDITED, _INTERRUPTED, _BROKEN_PIPE = 1, 2, 3, 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    if argv is not None:
        return _run(argv)
    # The process is ours. Most of what it makes lives to the end, and needs no search for cycles.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    status = _run(sys.argv[1:])
    gc.freeze()
    return status


def _run(arguments: Sequence[str]) -> int:
    # An agent takes status 2 from its hook for findings, and 1 for the hook's own failure.
    is_hook = "hook" in arguments[:1]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = dispatch(arguments)
        sys.stdout.flush()
    except SystemExit as refusal:
        if is_hook and refusal.code:
            return _HOOK_FAILED
        raise
    except KeyboardInterrupt:
        return _stop(_INTERRUPTED, "audit-backtests: interrupted\n")
    except BrokenPipeError:
        return _stop(_BROKEN_PIPE, "")
    except PROBLEMS as error:
        status = _HOOK_FAILED if is_hook else _USAGE_ERROR
        return _stop(status, f"audit-backtests: error: {describe(error)}\n")
    except Exception as error:
        # Python's own status for a crash is 1, which here means that flaws were found.
        status = _HOOK_FAILED if is_hook else _NOT_AUDITED
        return _stop(status, f"{describe(error)}audit-backtests: crashed\n")
    return status


def _stop(status: int, message: str) -> int:
    say(sys.stdout, "")
    say(sys.stderr, message)
    return status


def dispatch(arguments: Sequence[str]) -> int:
    if not arguments or arguments[0] not in COMMANDS:
        return _without_a_command(arguments)
    name = arguments[0]
    command = import_module(f"{__name__}.{name}")
    parser = argparse.ArgumentParser(
        prog=f"audit-backtests {name}", description=command.__doc__, allow_abbrev=False
    )
    command.add_arguments(parser)
    own, passed_on = [*arguments[1:]], []  # here `list` is a command's module
    if name == "prove" and "--" in own:  # what follows is for the script
        own, passed_on = own[: own.index("--")], own[own.index("--") + 1 :]
    parser.set_defaults(passed_on=passed_on)
    return int(command.run(parser.parse_intermixed_args(own)))


def _without_a_command(arguments: Sequence[str]) -> int:
    from importlib.metadata import version

    parser = argparse.ArgumentParser(
        prog="audit-backtests",
        description="Fail a backtest that peeks at the future, with line-cited evidence.",
        epilog="Exit status: 0 passed, 1 flaws found, 2 wrong usage, 3 not audited or not judged.",
    )
    parser.add_argument("--version", action="version", version=version("pytest-backtest-audit"))
    commands = parser.add_subparsers(metavar="COMMAND")
    for name, purpose in COMMANDS.items():
        commands.add_parser(name, help=purpose)
    parser.parse_args(arguments)
    parser.print_help(sys.stderr)
    return _USAGE_ERROR
