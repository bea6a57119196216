"""In a settings file, a cost, gap or lag becomes 0, and `shuffle` or `center` is turned on.

The control doubles the number. YAML, TOML, JSON and INI all write a key and then its value, so
one pattern finds them where they stand, which their parsers do not report.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from pytest_backtest_audit.calibration.planting.operators.amounts import doubled, zero
from pytest_backtest_audit.calibration.planting.vocabulary import safeguard, words

LEAK, CONTROL = "unsafe-setting", "safer-setting"
_ENTRY = re.compile(
    r"""(?:^[\ufeff\s-]*+|[{,]\s*+)
        (?P<entry>(?P<quote>["']?)(?P<key>[A-Za-z][\w.-]{0,80})(?P=quote)\s*+[:=]\s*+(?P<text>["']?)
            (?P<value>(?:\d(?:_?\d){0,15}(?:\.\d{0,30})?|\.\d{1,30})(?:[eE][-+]?\d\d?)?|[Ff]alse|no)
            (?P=text))
        (?=\s*+(?:$|[,}\#;]))
      | "(?:\\.|[^"\\])*+"? | (?<!\S)[\#;].*""",
    re.VERBOSE,
)
_ON = {"false": "true", "False": "True", "no": "yes"}


class Change(NamedTuple):
    """`entry` is a key and its value, which start at `column`."""

    operator: str
    key: str
    column: int
    entry: str
    changed: str


def changes(line: str) -> Iterator[Change]:
    for found in _ENTRY.finditer(line):
        if found["entry"]:
            start = line[found.start("entry") : found.start("value")]
            for operator, value in _values(found["key"], found["value"]):
                key = found["key"].rpartition(".")[2]
                changed = start + value + found["text"]
                yield Change(operator, key, found.start("entry"), found["entry"], changed)


def _values(key: str, value: str) -> Iterator[tuple[str, str]]:
    if value in _ON:
        if words(key) & {"shuffle", "center", "centre", "centered", "centred"}:
            yield LEAK, _ON[value]
    elif safeguard(key) and float(value):
        yield LEAK, zero(value)
        yield CONTROL, doubled(value)
