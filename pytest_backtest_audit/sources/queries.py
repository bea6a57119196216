"""Which SQL files some code loads, told from its text without parsing it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from pytest_backtest_audit.sources.source import Source

_DEEPEST_FOLDER = 4
_USUAL_FOLDERS = frozenset({"sql", "queries"})
_FILE = re.compile(r"""(?<=["'/\\])((?:[\w.*-]|\{[^{}\n]*\})*+)(?<=\.sql)["']""", re.IGNORECASE)
_FOLDER = re.compile(r"""(?<=["'/\\])[\w-]+(?=["'/\\])""")


def queries_in(source: Source, top: Path, listing: Callable[[Path], frozenset[str]]) -> list[Path]:
    """For each name, the files nearest the code: beside it or above, or in folders it names."""
    text = "\n".join(cell.text for cell in source.cells)
    if ".sql" not in text.lower() or not source.path.is_relative_to(top):
        return []
    names = {re.sub(r"^(?=\.)|\{[^{}]*\}", "*", name) for name in _FILE.findall(text)}
    words = _USUAL_FOLDERS.union(_FOLDER.findall(text))

    def files(folder: Path, depth: int) -> Iterator[Path]:
        for name in sorted(listing(folder)):
            if name.lower().endswith(".sql"):
                yield folder / name
            elif name in words and depth < _DEEPEST_FOLDER:
                yield from files(folder / name, depth + 1)

    found: list[Path] = []
    for start in (folder for folder in source.path.parents if folder.is_relative_to(top)):
        seen = list(files(start, 0)) if names else []
        matches = {name: [f for f in seen if fnmatchcase(f.name, name)] for name in sorted(names)}
        found += (file for each in matches.values() for file in each)
        names = {name for name in names if not matches[name]}
    return found
