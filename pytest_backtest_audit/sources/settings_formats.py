"""A YAML, TOML, JSON or INI file as a tree whose values know their lines."""

from __future__ import annotations

import configparser
import json
import re
import tomllib
from bisect import bisect_right
from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pytest_backtest_audit.findings import Evidence, NotAuditedError
from pytest_backtest_audit.sources.kinds import SETTINGS, suffix_of
from pytest_backtest_audit.sources.source import Source

if TYPE_CHECKING:
    import yaml

MOST_ENTRIES = 20_000  # YAML's aliases can multiply a small file
DEEPEST_ENTRY = 30
_STRING = r""""(?:\\.|[^"\\\n])*+"|'[^'\n]*+'"""
_REMARK = re.compile(rf"{_STRING}|(?P<remark>(?:^[ \t]*;|#).*)", re.MULTILINE)
_KEY = re.compile(
    rf"""(?P<key>{_STRING}|[\w-]++(?:\ [\w-]++)*+)
        (?: (?=[ \t]*+[.\]]) | \s*+[:=][ \t]*+(?:{_STRING}|[^\s,\[\]{{}}]*+) | (?P<no_key>) )""",
    re.VERBOSE,
)


@dataclass(frozen=True, eq=False, slots=True)
class Entry:
    """A scalar, a list or a dict of entries, or `...` for what only the program can work out.

    `start` and `end` are the offsets of its key and, for a scalar, its value.
    """

    value: Any
    start: int
    end: int


class SettingsFile:
    """Raises `NotAuditedError` for a file that is malformed or past a limit."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._text = source.cells[0].text
        self._lines = [0, *(found.end() for found in re.finditer("\n", self._text))]
        self._count = 0
        self.format = SETTINGS[suffix_of(source.name)]
        try:
            self.root = self._yaml() if self.format == "yaml" else self._placed(self._values())
        except (ValueError, RecursionError, configparser.Error) as error:
            # The parser's own words may quote a secret.
            lines = re.findall(r"\bline:? +(\d+)", str(error))
            where = f" at line {lines[-1]}" if lines else ""
            raise NotAuditedError(f"not valid {self.format.upper()}{where}") from error

    def locate(self, node: Entry, label: str) -> Evidence:
        line = bisect_right(self._lines, node.start)
        first, width = self._lines[line - 1], len(self._text[node.start : node.end].split("\n")[0])
        column = node.start - first
        return Evidence(self.source.name, line, line, label, None, column, column + width)

    def _values(self) -> Any:
        if self.format != "ini":
            return (json if self.format == "json" else tomllib).loads(self._text)
        # With no section of defaults, each value stays where it is written.
        parser = configparser.RawConfigParser(
            allow_no_value=True, inline_comment_prefixes="#;", default_section=""
        )
        parser.optionxform = str  # type: ignore[assignment, method-assign]
        parser.read_string(self._text)
        return {name: dict(parser[name]) for name in parser.sections()}

    def _counted(self, depth: int) -> None:
        self._count += 1
        if self._count > MOST_ENTRIES or depth > DEEPEST_ENTRY:
            raise NotAuditedError(
                f"past the limit of {MOST_ENTRIES:,} values, nested {DEEPEST_ENTRY} deep"
            )

    def _placed(self, document: Any) -> Entry:
        """These parsers give no positions, but keep the keys in the order of the text."""
        text = _REMARK.sub(lambda m: " " * len(m[0]) if m["remark"] else m[0], self._text)
        places: dict[str, list[tuple[int, int]]] = {}
        for found in _KEY.finditer(text):
            if found["no_key"] is None:
                places.setdefault(found["key"].strip("\"'"), []).append(found.span())
        reached = -1

        def entry(value: Any, at: tuple[int, int], depth: int) -> Entry:
            nonlocal reached
            self._counted(depth)
            if isinstance(value, list):
                return Entry([entry(item, at, depth + 1) for item in value], *at)
            if not isinstance(value, dict):
                return Entry(value, *at)
            inner = {}
            for key, item in value.items():
                spans = places.get(key, [])
                # TOML may come back to a table later on.
                after = (bisect_right(spans, (start, len(text))) for start in (reached, at[0]))
                span = next((spans[i] for i in after if i < len(spans)), at)
                reached = span[0]
                inner[key] = entry(item, span, depth + 1)
            return Entry(inner, *at)

        return entry(document, (0, 0), 0)

    def _yaml(self) -> Entry:
        import yaml

        def scalar(node: yaml.Node) -> Hashable:
            try:
                return loader.construct_object(node) if type(node) is yaml.ScalarNode else ...
            except yaml.YAMLError:  # a tag of the program's own
                return ...

        def entry(node: yaml.Node, key: yaml.Node, depth: int) -> Entry:
            self._counted(depth)
            start, end = key.start_mark.index, key.end_mark.index
            if isinstance(node, yaml.MappingNode) and node.tag.endswith("2002:map"):
                loader.flatten_mapping(node)
                return Entry({scalar(k): entry(v, k, depth + 1) for k, v in node.value}, start, end)
            if isinstance(node, yaml.SequenceNode) and node.tag.endswith(("2002:seq", "/tuple")):
                return Entry([entry(item, item, depth + 1) for item in node.value], start, end)
            # The value of an alias is written where its anchor is.
            return Entry(scalar(node), min(start, node.start_mark.index), node.end_mark.index)

        try:
            loader = yaml.SafeLoader(self._text)
            root = loader.get_single_node()
            return Entry(None, 0, 0) if root is None else entry(root, root, 0)
        except (yaml.YAMLError, KeyError, AttributeError) as error:  # the last two for `!!bool x`
            raise ValueError(error) from error
