"""A Python module or a notebook, read into cells of text."""

from __future__ import annotations

import hashlib
import json
import re
import stat
from dataclasses import dataclass, field
from functools import cached_property
from importlib.util import decode_source
from pathlib import Path
from typing import Any

from pytest_backtest_audit.findings import NotAuditedError
from pytest_backtest_audit.sources.magics import is_run_by_cells, neutralise, neutralise_lines

SUFFIXES = (".py", ".ipynb")
MAX_CODE_BYTES = 1_500_000
MAX_NOTEBOOK_BYTES = 150_000_000
_PYTHON_IMPORT = re.compile(r"^(?:from [\w.]+ import |import [a-z][\w.]* as \w+$)", re.MULTILINE)


class NotPythonError(NotAuditedError):
    """A notebook for another language's kernel."""


@dataclass(frozen=True)
class Cell:
    """Text as the user wrote it, with `\\n` line ends. A `.py` file is one cell with no number."""

    number: int | None
    text: str

    @cached_property
    def lines(self) -> list[str]:
        # Not `splitlines`, which also splits at characters that Python does not count.
        return self.text.removesuffix("\n").split("\n")

    @cached_property
    def code(self) -> str:
        """The text as plain Python, line for line."""
        if self.number is not None:
            return neutralise(self.text)
        return neutralise_lines(self.text) if is_run_by_cells(self.text) else self.text

    def where(self, line: int) -> str:
        return f"line {line}" if self.number is None else f"cell {self.number}, line {line}"


@dataclass(frozen=True)
class Source:
    """`path` is absolute, and `name` is how reports show it. A notebook keeps only code cells."""

    path: Path
    name: str
    cells: tuple[Cell, ...] = field(repr=False, hash=False)

    @cached_property
    def digest(self) -> str:
        """Changes with the code, but not with a notebook's outputs."""
        content = "".join(f"{cell.number}:{len(cell.text)}:{cell.text}" for cell in self.cells)
        return hashlib.sha256(content.encode(errors="surrogatepass")).hexdigest()

    @property
    def size(self) -> int:
        return sum(len(cell.text) for cell in self.cells)

    def lines(self, cell: int | None = None) -> list[str]:
        return next((each.lines for each in self.cells if each.number == cell), [])

    @classmethod
    def from_file(cls, path: Path, name: str) -> Source:
        try:
            status = path.stat()
            if not stat.S_ISREG(status.st_mode):
                raise NotAuditedError("not a regular file")
            if _is_notebook(name):
                _refuse_past(MAX_NOTEBOOK_BYTES, status.st_size, "notebook")
            else:
                _refuse_past(MAX_CODE_BYTES, status.st_size, "code")
            return cls.from_bytes(path, name, path.read_bytes())
        except OSError as error:
            raise NotAuditedError(f"cannot be read: {error.strerror}") from error

    @classmethod
    def from_bytes(cls, path: Path, name: str, data: bytes) -> Source:
        source = cls(path, name, _notebook_cells(data) if _is_notebook(name) else _module(data))
        _refuse_past(MAX_CODE_BYTES, source.size, "code")
        return source


def _is_notebook(name: str) -> bool:
    return name.lower().endswith(".ipynb")


def _refuse_past(limit: int, size: int, what: str) -> None:
    if size > limit:
        raise NotAuditedError(f"{size / 1e6:.1f} MB of {what}; the limit is {limit / 1e6:g} MB")


def _module(data: bytes) -> tuple[Cell, ...]:
    remedy = "save the file as UTF-8 or name its encoding in a coding line"
    try:
        return (Cell(None, decode_source(data)),)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise NotAuditedError(f"line {line} is not valid {error.encoding}; {remedy}") from error
    except (SyntaxError, LookupError, UnicodeError) as error:
        raise NotAuditedError(f"{error}; {remedy}") from error


def _notebook_cells(data: bytes) -> tuple[Cell, ...]:
    if not data or data.isspace():  # as editors create it
        return ()
    if data.startswith(b"version https://git-lfs"):
        raise NotAuditedError("a Git LFS pointer; fetch the notebook with `git lfs pull`")
    try:
        notebook = json.loads(data)
        language = _language(notebook.get("metadata") or {})
        # Format 3 keeps its cells in worksheets, and their code under `input`.
        sheets = notebook.get("worksheets") or [notebook]
        cells = [cell for sheet in sheets for cell in sheet["cells"]]
        code = tuple(
            Cell(number, _cell_text(cell))
            for number, cell in enumerate(cells, 1)
            if cell["cell_type"] == "code"
        )
    except (ValueError, RecursionError) as error:
        cause = "it has a merge conflict" if b"\n=======" in data else error
        raise NotAuditedError(f"not a valid notebook: {cause}") from error
    except KeyError as error:
        raise NotAuditedError(f"not a valid notebook: {error} is missing") from error
    except (TypeError, AttributeError) as error:
        raise NotAuditedError("not a valid notebook: expected a list of cells") from error
    # An editor records `plaintext`, or whichever kernel was last chosen.
    if "python" not in language.lower() and not any(_PYTHON_IMPORT.search(c.text) for c in code):
        raise NotPythonError(f"the notebook's language is {language}, not Python")
    return code


def _language(metadata: dict[str, Any]) -> str:
    kernel, info = metadata.get("kernelspec") or {}, metadata.get("language_info") or {}
    return str(kernel.get("language") or info.get("name") or "python")


def _cell_text(cell: dict[str, Any]) -> str:
    text = "".join(cell["input"] if "input" in cell else cell["source"])
    return text.replace("\r\n", "\n").replace("\r", "\n")
