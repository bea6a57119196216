"""Whether a notebook is in Python. Editors record `plaintext`, or the kernel last chosen."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from pytest_backtest_audit.sources.magics import neutralise
from pytest_backtest_audit.sources.program import tree_of

_NAMES_PYTHON = re.compile(r"python|pyspark|^py\d*$", re.IGNORECASE)
_NAMES_NO_LANGUAGE = frozenset({"", "plaintext", "text", "raw", "none", "unknown", "markdown"})
_ONLY_PYTHON = re.compile(
    r"""^(?: from\ [\w.]+\ import\ | import\ [a-z][\w.]*\ as\ \w+$ | def\ \w+\(.*\):$
           | import\ (?:pandas|numpy|polars|scipy|sklearn|yfinance|backtrader|matplotlib)\b )""",
    re.MULTILINE | re.VERBOSE,
)
# To Python, `x <- 1` is a comparison.
_ONLY_R = re.compile(r"^[ \t]*(?:[\w.$]+[ \t]*<-|(?:library|require)\()", re.MULTILINE)


def stated_language(metadata: Mapping[str, Any]) -> str:
    """Python, if any field of a notebook's metadata says so. Empty if none names a language."""
    fields = (("kernelspec", "language"), ("language_info", "name"), ("jupytext", "main_language"))
    tables = ((metadata.get(table), key) for table, key in fields)
    names = [str(table.get(key) or "") for table, key in tables if isinstance(table, dict)]
    named = [name for name in names if name.lower() not in _NAMES_NO_LANGUAGE]
    return next(filter(names_python, named), None) or next(iter(named), "")


def names_python(language: str) -> bool:
    return bool(_NAMES_PYTHON.search(language))


def reads_as_python(cells: Sequence[str]) -> bool:
    if any(map(_ONLY_PYTHON.search, cells)):
        return True
    if not any(map(str.strip, cells)) or any(map(_ONLY_R.search, cells)):
        return False
    return all(tree_of(neutralise(cell)) for cell in cells)
