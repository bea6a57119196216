"""The `fincad` command. Each subcommand is a module here with `configure` and `run`."""

import argparse
import importlib
import io
import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import AbstractContextManager
from importlib.metadata import version
from typing import NoReturn

from fincad.cli.display import print_aside, printable
from fincad.errors import FinCADError, missing_extra, naming_memory, respelled

# Only the chosen command's module is imported, so that `fincad --help` is instant.
COMMANDS = {
    "generate": "generate one reply with the model's memory suppressed",
    "probe": "show how sure the model is of a stock's future, date by date",
    "discover": "search for the instruction that best activates the model's memory",
    "profile": "measure the two constants that scale the strength to a model",
    "backtest": "trade a stock with a model, with or without FinCAD",
    "honesty": "measure how much of a strategy's in-sample result FinCAD takes away",
    "align": "compare in-sample rankings of models with their out-of-sample ranking",
    "reasoning": "measure what a fixed strength costs on a reasoning benchmark",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(printable(message))


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A pipe on Windows is not UTF-8.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        options = _parser(arguments[0] if arguments else None).parse_args(arguments)
        with warnings.catch_warnings(), _naming_memory(options):
            warnings.showwarning = _show_notice
            status: int = options.run(options)
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except ModuleNotFoundError as error:
        return _fail(missing_extra(error))
    except (FinCADError, OSError) as error:
        return _fail(str(error))
    except KeyboardInterrupt:
        return 130


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = _Parser(
        prog="fincad", description="Suppress a language model's memory of how stocks did."
    )
    parser.add_argument("--version", action="version", version=version("pytest-backtest-audit"))
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name == chosen:
            module = importlib.import_module(f"{__name__}.{name}")
            module.configure(command)
            command.set_defaults(run=module.run)
    return parser


def _naming_memory(options: argparse.Namespace) -> AbstractContextManager[None]:
    """For an allocation that fails outside the engine, which has its own messages."""
    return naming_memory("while running", getattr(options, "dtype", None), "lower `batch_size`")


def _with_flags(message: object) -> str:
    return respelled(message, lambda setting: f"--{setting}")


def _show_notice(message: Warning | str, *_args: object, **_kwargs: object) -> None:
    print_aside(f"fincad: notice: {_with_flags(message)}")


def _fail(message: str) -> int:
    print_aside(f"fincad: error: {_with_flags(message)}")
    return 2
