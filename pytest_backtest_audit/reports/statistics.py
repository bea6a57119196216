"""Findings counted by rule, and by the folder in which each starts."""

from __future__ import annotations

import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterator

from pytest_backtest_audit.gate.verdict import Run
from pytest_backtest_audit.reports import wording
from pytest_backtest_audit.reports.escaping import printable

_COLUMNS = ("errors", "warnings", "leads", "repairable")

Table = dict[str, dict[str, int]]


def tables(run: Run) -> dict[str, Table]:
    """The worst row of each comes first."""
    rules: dict[str, Counter[str]] = defaultdict(Counter)
    folders: dict[str, Counter[str]] = defaultdict(Counter)
    for finding, modules, _ in run.groups:
        path = finding.evidence[0].path if finding.evidence else modules[0]
        for row in rules[finding.rule], folders[posixpath.dirname(path) or "."]:
            row[f"{wording.level(finding)}s"] += 1
            row["repairable"] += finding.repair is not None
    return {"rules": _ordered(rules), "folders": _ordered(folders)}


def _ordered(rows: dict[str, Counter[str]]) -> Table:
    names = sorted(rows, key=lambda name: ([-rows[name][column] for column in _COLUMNS], name))
    return {name: {column: rows[name][column] for column in _COLUMNS} for name in names}


def blocks(run: Run) -> Iterator[str]:
    for title, table in tables(run).items():
        rows = [
            "  ".join([*(f"{n:>{len(column)}}" for column, n in row.items()), printable(name)])
            for name, row in table.items()
        ]
        if rows:
            yield "\n".join(["  ".join([*_COLUMNS, title.removesuffix("s")]), *rows])
