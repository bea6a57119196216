"""The numbers that a script prints, each known by the words before it."""

from __future__ import annotations

import re
from collections import Counter
from typing import NamedTuple

_NUMBER = re.compile(
    r"""(?P<skip>\d{4}-\d\d(?:-\d\d)?|\d\d?:\d\d(?::\d\d)?(?:[.,]\d+)?|\d+/\d+/\d+)
      | (?<![\w.])(?P<sign>[-+\u2212]?)[$€£]?(?P<minus>-?)
        (?P<whole>\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.(?P<decimals>\d+))?(?:[eE](?P<power>[-+]?\d+))?
      | (?<![\w.])(?P<undefined>[-+]?(?:nan|NaN|inf))(?!\w)""",
    re.VERBOSE,
)
_WORD = re.compile(r"[^\W\d_][\w&]*")
_STYLE = re.compile(r"\x1b\[[\d;]*[A-Za-z]|np\.float\d+")
_FIRST_LINES, _LAST_LINES = 100, 500
_LONGEST_LINE = 600


class Place(NamedTuple):
    """The same in every run: the last words before a number, and which number follows them."""

    words: tuple[str, ...]
    after: int
    repeat: int


class Figure(NamedTuple):
    """`unit` is that of its last digit. `label` is the text since the last words of a number."""

    value: float
    unit: float
    text: str
    label: str
    line: str


def figures_in(printed: str) -> dict[Place, Figure]:
    found = {}
    repeats: Counter[tuple[tuple[str, ...], int]] = Counter()
    lines = _STYLE.sub("", printed).splitlines()
    del lines[_FIRST_LINES:-_LAST_LINES]  # a log of trades
    for whole_line in lines:
        line, label, end, after = whole_line[:_LONGEST_LINE], "", 0, 0
        for match in _NUMBER.finditer(line):
            before, end = line[end : match.start()], match.end()
            if _WORD.search(before):
                label, after = " ".join(before.split()).strip("%,;:=|({}'\" ").lstrip(")],; "), 0
            after += 1
            words = tuple(_WORD.findall(label.lower())[-2:])
            repeats[words, after] += 1
            if match["whole"]:
                power = int(match["power"] or 0) if len(match["power"] or "") < 4 else 0
                size = float(f"{match['whole'].replace(',', '')}.{match['decimals'] or 0}e{power}")
                sign = -1 if match["minus"] or match["sign"] in ("-", "\u2212") else 1
                unit = 10.0 ** (power - len(match["decimals"] or ""))
                text = match[0] + "%" * line.startswith("%", end)
                figure = Figure(sign * size, unit, text, label, " ".join(line.split()))
                found[Place(words, after, repeats[words, after])] = figure
    return found
