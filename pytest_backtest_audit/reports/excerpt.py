"""Quoted source: a finding's evidence, underlined and labelled, and the lines of its repair."""

from __future__ import annotations

import os
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import groupby

from pytest_backtest_audit.findings import Edit, Evidence, Finding, place
from pytest_backtest_audit.reports.colour import Paint
from pytest_backtest_audit.reports.escaping import printable
from pytest_backtest_audit.reports.masking import Line, Mask

_WIDEST_QUOTE = 160
_LEAD_IN = 40  # characters kept before a span, in a line too long to quote whole
_TALLEST_SPAN = 5


class Excerpt:
    def __init__(self, finding: Finding, mask: Mask, paint: Paint):
        self._spans = finding.evidence
        self._edits = finding.repair.edits if finding.repair else ()
        ends = [span.end_line for span in self._spans]
        ends += [edit.line + max(len(edit.old), len(edit.new)) - 1 for edit in self._edits]
        self.gutter = " " * max([2, *(len(str(end)) for end in ends)])
        self._mask = mask
        self._paint = paint
        self._accent = finding.severity

    def lines(self) -> Iterator[str]:
        rule = self._paint(f"{self.gutter} |", "frame")
        groups = groupby(self._spans, key=lambda span: (span.path, span.cell))
        for (path, cell), group in groups:
            spans = list(group)
            column = "" if spans[0].column is None else f":{spans[0].column + 1}"
            arrow = self._paint("-->", "frame")
            yield f"{self.gutter}{arrow} {printable(place(path, cell, spans[0].line))}{column}"
            yield rule
            yield from self._quote(spans)
            yield rule

    def edits(self) -> Iterator[str]:
        """A file or cell is named unless it is the only one that the evidence quotes."""
        places = {(span.path, span.cell) for span in self._spans}
        for edit in self._edits:
            if places != {(edit.path, edit.cell)}:
                where = printable(place(edit.path, edit.cell, edit.line))
                yield f"{self.gutter}{self._paint('-->', 'frame')} {where}"
            places = {(edit.path, edit.cell)}
            for sign, style, lines in zip("-+", ("removed", "added"), changed(edit), strict=True):
                for number, line in enumerate(lines, edit.line):
                    yield self._paint(f"{number:>{len(self.gutter)}} {sign} {line}".rstrip(), style)

    def _quote(self, spans: Sequence[Evidence]) -> Iterator[str]:
        last_number, last_quote = None, None
        for span in spans:
            numbers = range(span.line, max(span.line, span.end_line) + 1)
            shown = numbers if len(numbers) <= _TALLEST_SPAN else [*numbers[:3], numbers[-1]]
            for number in shown:
                line = self._mask.line(span.path, span.cell, number)
                text, start, end = _window(line.text, *_columns(span, number, line))
                if (number, text) != (last_number, last_quote):
                    if last_number is not None and number != last_number + 1:
                        yield self._paint("...", "frame")
                    margin = self._paint(f"{number:>{len(self.gutter)}} |", "frame")
                    yield f"{margin} {printable(text)}".rstrip()
                last_number, last_quote = number, text
                if number == shown[-1]:
                    yield self._underline(span, text[:start], text[start:end])
                elif text[start:end].strip():
                    yield self._underline(span, text[:start], text[start:end], labelled=False)

    def _underline(self, span: Evidence, before: str, cited: str, labelled: bool = True) -> str:
        mark, style = ("^", self._accent) if span is self._spans[-1] else ("-", "frame")
        marks = f"{mark * max(_width(cited), 1)} {printable(span.label) if labelled else ''}"
        margin = self._paint(f"{self.gutter} |", "frame")
        return f"{margin} {' ' * _width(before)}{self._paint(marks.rstrip(), style)}"


def changed(edit: Edit) -> tuple[list[str], list[str]]:
    """The old and the new lines, fit to print. A very long one is cut down to where they differ."""

    def shown(lines: Sequence[str], others: Sequence[str]) -> Iterator[str]:
        for index, line in enumerate(lines):
            same = len(os.path.commonprefix([line, "".join(others[index : index + 1])]))  # noqa: RUF071
            yield printable(_window(line, same, same + _LEAD_IN)[0])

    return list(shown(edit.old, edit.new)), list(shown(edit.new, edit.old))


def _columns(span: Evidence, number: int, line: Line) -> tuple[int, int]:
    text = line.text
    start = span.column if number == span.line else None
    end = span.end_column if number == span.end_line else None
    return (
        len(text) - len(text.lstrip()) if start is None else line.column(start),
        len(text.rstrip()) if end is None else line.column(end),
    )


def _window(text: str, start: int, end: int) -> tuple[str, int, int]:
    """Cut a very long line down to the part around its span."""
    if len(text) > _WIDEST_QUOTE and end > _WIDEST_QUOTE and start > _LEAD_IN:
        cut = start - _LEAD_IN
        text, start, end = "..." + text[cut:], start - cut + 3, end - cut + 3
    if len(text) > _WIDEST_QUOTE:
        text = text[:_WIDEST_QUOTE] + "..."
    return text, start, end


def _width(text: str) -> int:
    return sum(
        0 if unicodedata.combining(char) else 1 + (unicodedata.east_asian_width(char) in "WF")
        for char in printable(text)
    )
