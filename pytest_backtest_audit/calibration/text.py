"""The report for a terminal: the tables, then the items that each run got wrong."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Sequence

from pytest_backtest_audit.calibration.results import Result, labelled
from pytest_backtest_audit.calibration.tables import Table, tables
from pytest_backtest_audit.reports.escaping import printable

WIDTH = 100


def render(results: Sequence[Result]) -> str:
    return "\n\n".join(map(table, [*tables(results), *_mistakes(results)]))


def _mistakes(results: Sequence[Result]) -> Iterator[Table]:
    for label, result in labelled(results).items():
        rows = [
            [mark.item.case.name, mark.item.side, mark.outcome, textwrap.shorten(mark.said, WIDTH)]
            for mark in result.marks
            if not mark.correct
        ]
        if rows:
            header = ["Case", "Side", "Outcome", "Said"]
            yield Table(f"What {label} got wrong", "", header, rows, text_columns=len(header))


def table(figures: Table) -> str:
    # Cells are padded and never wrapped or cut, so that a CI log keeps every figure whole.
    rows = [[printable(cell) for cell in row] for row in (figures.header, *figures.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    lines = (
        "  ".join(
            cell.ljust(width) if column < figures.text_columns else cell.rjust(width)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    )
    return "\n".join([printable(figures.title), *lines, *textwrap.wrap(figures.note, WIDTH)])
