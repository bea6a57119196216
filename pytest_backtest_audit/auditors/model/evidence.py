"""Finding a quote in what the model was shown. The quote decides where a finding is."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, zip_longest
from typing import NamedTuple

from pytest_backtest_audit.auditors.model.listing import Line
from pytest_backtest_audit.auditors.model.replies import Quote, number
from pytest_backtest_audit.findings import Evidence, Finding, place

# Less than this turns up anywhere by chance, so it proves something only as a whole cited line.
_SHORTEST_QUOTE = 8
_NEAR_LINES = 3

_LINE_NUMBER = re.compile(r"^\s*\d+ ?\|", re.MULTILINE)
_BREAK = re.compile(r"\n|\.\.\.|\u2026")
_QUOTE_MARKS = str.maketrans("'\u2018\u2019\u201c\u201d", '"' * 5, "`")


class Span(NamedTuple):
    first: Line
    last: Line

    def __str__(self) -> str:
        return place(self.first.name, self.first.cell, self.first.number)

    def evidence(self, label: str) -> Evidence:
        first = self.first
        return Evidence(first.name, first.number, self.last.number, label, first.cell)


class Shown:
    """The squashed lines as one string, with a line break wherever they are not consecutive."""

    def __init__(self, lines: Sequence[Line]) -> None:
        self._lines = lines
        squashed = [
            _squash(line.text) + ("" if _follows(line, following) else "\n")
            for line, following in zip_longest(lines, lines[1:])
        ]
        self._text = "".join(squashed)
        self._ends = list(accumulate(map(len, squashed)))

    def locate(self, cited: Quote) -> list[Span]:
        """The lines that are quoted, or nothing if any of the quote is invented."""
        bare = _LINE_NUMBER.sub("", cited.quote)
        for quote in (cited.quote, bare):
            if span := self._nearest(_squash(quote), cited):
                return [span]
        # Models skip comments and shorten with an ellipsis; then every piece must be real.
        pieces = [_squash(piece) for piece in _BREAK.split(bare)]
        if not all(piece in self._text for piece in pieces):
            return []
        spans = (self._nearest(piece, cited) for piece in pieces)
        return list(dict.fromkeys(span for span in spans if span))

    def pointed_at(self, cited: Quote) -> Line | None:
        """Where a wrong quote was said to be, if that is in a file that was shown."""
        lines = (line for line in self._lines if not _distance(line, cited)[0])
        return min(lines, key=lambda line: _distance(line, cited), default=None)

    def _nearest(self, quote: str, cited: Quote) -> Span | None:
        spans = self._occurrences(quote) if re.search(r"\w", quote) else iter(())
        if len(quote) < _SHORTEST_QUOTE:
            spans = (
                span
                for span in spans
                if _squash(span.first.text) == quote
                and _distance(span.first, cited)[-1] <= _NEAR_LINES
            )
        return min(spans, key=lambda span: _distance(span.first, cited), default=None)

    def _occurrences(self, quote: str) -> Iterator[Span]:
        for match in re.finditer(re.escape(quote), self._text):
            yield Span(self._line_at(match.start()), self._line_at(match.end() - 1))

    def _line_at(self, offset: int) -> Line:
        return self._lines[bisect_right(self._ends, offset)]


def repeats(finding: Finding, earlier: Finding) -> bool:
    """Requests share lines, and a model that is asked again repeats itself."""
    return finding.flaw is earlier.flaw and finding.evidence[0].overlaps(earlier.evidence[0])


def _distance(line: Line, cited: Quote) -> tuple[bool, bool, bool, float]:
    path = (cited.path or "").removeprefix("./")
    return (
        not f"/{line.path}".endswith(f"/{path}"),
        line.path != path,
        line.cell != number(cited.cell),
        abs(line.number - (number(cited.line) or 0)),
    )


def _squash(text: str) -> str:
    """Drop what models change as they copy: spacing and the style of quotation marks."""
    return "".join(text.translate(_QUOTE_MARKS).split())


def _follows(line: Line, following: Line | None) -> bool:
    after = (line.path, line.cell, line.number + 1)
    return following is not None and (following.path, following.cell, following.number) == after
