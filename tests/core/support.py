"""Small backtests, and ways to lay them out."""

import json
import subprocess

from pytest_backtest_audit.auditors import Audit
from pytest_backtest_audit.findings import Evidence, Finding, Flaw, Severity

FLAWED = """\
import pandas as pd
close = pd.read_csv("prices.csv")["close"]
signal = close.shift(-1) > close
pnl = signal.shift(1) * close.pct_change()
"""
CLEAN = FLAWED.replace("close.shift(-1) > close", "close > close.shift(1)")
HELPER = "def peek(x):\n    return x.shift(-1)\n"
CALLER = "from helper import peek\n" + FLAWED.replace("close.shift(-1)", "peek(close)")
UNRELATED = "import signal\n\ndef stop(server):\n    server.close()\n    signal.alarm(0)\n"
# Leaves a trace if anything ever runs it.
TRIPWIRE = "open('it-ran', 'w').close()\n"


def write(root, files):
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


def notebook(*cells, language="python", outputs=()):
    """A string is a code cell, and None is a Markdown cell."""
    made = [
        {"cell_type": "markdown", "source": ["# Notes"]}
        if text is None
        else {"cell_type": "code", "source": text.splitlines(True), "outputs": list(outputs)}
        for text in cells
    ]
    metadata = {"kernelspec": {"language": language}}
    return json.dumps({"cells": made, "metadata": metadata, "nbformat": 4})


def errors_of(module):
    return [each for each in module["findings"] if each["severity"] == "error"]


def git(root, *arguments):
    identity = ["-c", "user.name=Quant", "-c", "user.email=quant@example.com"]
    subprocess.run(["git", *identity, *arguments], cwd=root, check=True, capture_output=True)


def finding(*spans, auditor="static", **changes):
    """A finding that cites each (path, line) or each `Evidence`."""
    evidence = [s if isinstance(s, Evidence) else Evidence(*s, s[1], "here") for s in spans]
    fields = {
        "flaw": Flaw.LOOKAHEAD_BIAS,
        "rule": "future-shift",
        "severity": Severity.ERROR,
        "confidence": 0.95,
        "auditor": auditor,
        "message": "the signal reads tomorrow's close",
        "fix": "use past closes",
        "evidence": tuple(evidence),
    }
    return Finding(**fields | changes)


class Scripted:
    """An auditor that gives every source the same answer."""

    def __init__(self, name, *findings, errors=()):
        self.name, self._findings, self._errors = name, findings, errors

    def audit(self, sources, project):
        return (Audit(source, self._findings, self._errors) for source in sources)
