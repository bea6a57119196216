"""What the user is told when a run cannot go on."""

from __future__ import annotations

import errno
import os
from typing import TextIO

from pytest_backtest_audit.findings import UsageError
from pytest_backtest_audit.reports.escaping import printable_lines
from pytest_backtest_audit.secrets import mask_secrets

# Neither is a fault of the gate's, so neither gets a traceback.
PROBLEMS = (UsageError, OSError)
_OUT_OF_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def describe(error: Exception) -> str:
    """Fit to print: no secret, and nothing that a terminal or a CI log would obey."""
    return printable_lines(mask_secrets(_wording(error)))


def say(stream: TextIO, text: str) -> None:
    """Last words, to a stream that may itself be the problem."""
    try:
        stream.write(text)
        stream.flush()
    except OSError:
        # Python flushes again as it exits, and would complain and change the exit status.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _wording(error: Exception) -> str:
    if isinstance(error, UsageError):
        return str(error)
    if not isinstance(error, OSError):
        from traceback import format_exception

        return "".join(format_exception(error))
    cause = error.strerror or str(error)
    if error.filename:
        cause = f"{error.filename}: {cause}"
    if error.errno in _OUT_OF_ROOM:
        cause += "; make room for the output, and in the temporary folder (TMPDIR)"
    return cause
