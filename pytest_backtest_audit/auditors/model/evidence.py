"""Finding a claim's quote in what the model was shown. The quote decides where a finding is."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate

from pytest_backtest_audit.auditors.model.listing import Line
from pytest_backtest_audit.auditors.model.replies import Claim

Span = tuple[Line, Line]

# Less than this turns up anywhere by chance, so it proves something only as a whole cited line.
_SHORTEST_QUOTE = 8
_NEAR_LINES = 3

_LINE_NUMBER = re.compile(r"^\s*\d+ ?\|", re.MULTILINE)
_BREAK = re.compile(r"\n|\.\.\.|\u2026")
_QUOTE_MARKS = str.maketrans("'\u2018\u2019\u201c\u201d", '"' * 5, "`")


def locate(claim: Claim, lines: Sequence[Line]) -> list[Span]:
    """The lines that the claim quotes, or nothing if any of the quote is invented."""
    listing = _Listing(lines)
    for quote in (claim.quote, _LINE_NUMBER.sub("", claim.quote)):
        if span := listing.nearest(_squash(quote), claim):
            return [span]
    # Models skip comments and shorten with an ellipsis; then every piece must be real.
    pieces = [_squash(piece) for piece in _BREAK.split(_LINE_NUMBER.sub("", claim.quote))]
    if not all(piece in listing.text for piece in pieces):
        return []
    spans = (listing.nearest(piece, claim) for piece in pieces)
    return list(dict.fromkeys(span for span in spans if span))


def _squash(text: str) -> str:
    """Drop what models change as they copy: spacing and the style of quotation marks."""
    return "".join(text.translate(_QUOTE_MARKS).split())


class _Listing:
    """The squashed lines as one string, with a line break wherever they are not consecutive."""

    def __init__(self, lines: Sequence[Line]) -> None:
        self._lines = lines
        squashed = [
            _squash(line.text) + ("" if _follows(line, following) else "\n")
            for line, following in zip(lines, [*lines[1:], None], strict=True)
        ]
        self.text = "".join(squashed)
        self._ends = list(accumulate(map(len, squashed)))

    def nearest(self, quote: str, claim: Claim) -> Span | None:
        def distance(span: Span) -> tuple[bool, bool, int]:
            first = span[0]
            same_file = f"/{first.path}".endswith(f"/{claim.path.removeprefix('./')}")
            return not same_file, first.cell != claim.cell, abs(first.number - (claim.line or 0))

        spans = self._occurrences(quote) if re.search(r"\w", quote) else iter(())
        if len(quote) < _SHORTEST_QUOTE:
            spans = (
                span
                for span in spans
                if _squash(span[0].text) == quote and distance(span)[2] <= _NEAR_LINES
            )
        return min(spans, key=distance, default=None)

    def _occurrences(self, quote: str) -> Iterator[Span]:
        for match in re.finditer(re.escape(quote), self.text):
            yield self._line_at(match.start()), self._line_at(match.end() - 1)

    def _line_at(self, offset: int) -> Line:
        return self._lines[bisect_right(self._ends, offset)]


def _follows(line: Line, following: Line | None) -> bool:
    return following is not None and (following.path, following.cell, following.number) == (
        line.path,
        line.cell,
        line.number + 1,
    )
