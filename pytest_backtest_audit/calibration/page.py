"""One self-contained HTML page: the tables, the plot, and each pair with what was said of it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from jinja2 import Environment, PackageLoader, StrictUndefined

from pytest_backtest_audit.calibration.cases import Case, Item, Line, Span, Surface
from pytest_backtest_audit.calibration.results import Result, labelled
from pytest_backtest_audit.calibration.scorer import Mark
from pytest_backtest_audit.calibration.tables import scores, tables
from pytest_backtest_audit.findings import place


@dataclass
class _Side:
    """An item, and each run's mark on it by the run's label."""

    item: Item
    marks: dict[str, Mark] = field(default_factory=dict)

    @property
    def planted(self) -> set[Line]:
        return self.item.lines_in(*self.item.targets)

    @property
    def cited(self) -> set[Line]:
        findings = (f for mark in self.marks.values() for f in mark.answer.accusations)
        return self.item.lines_in(*(Span.cited(span) for f in findings for span in f.evidence))

    @property
    def mistakes(self) -> list[tuple[str, Mark]]:
        return [(label, mark) for label, mark in self.marks.items() if not mark.correct]


def render(results: Sequence[Result]) -> str:
    pairs: dict[tuple[Case, Surface], dict[str, _Side]] = {}
    for label, result in labelled(results).items():
        for mark in result.marks:
            sides = pairs.setdefault((mark.item.case, mark.item.surface), {})
            sides.setdefault(mark.item.side, _Side(mark.item)).marks[label] = mark

    page = templates().get_template("page.html")
    return page.render(
        tables=list(tables(results)), scores=scores(results), pairs=pairs, place=place
    )


def templates() -> Environment:
    return Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
