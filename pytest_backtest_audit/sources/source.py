"""A Python module, a notebook or a document, read into cells of text."""

from __future__ import annotations

import hashlib
import io
import json
import re
import stat
from dataclasses import dataclass, field
from functools import cached_property
from importlib.util import decode_source
from pathlib import Path
from typing import Any

from pytest_backtest_audit.findings import NotAuditedError
from pytest_backtest_audit.sources import kinds, marimo
from pytest_backtest_audit.sources.documents import Chunk, document_text, python_chunks
from pytest_backtest_audit.sources.exports import calls_magics, expanded, folded, module_code
from pytest_backtest_audit.sources.kinds import SUFFIXES as SUFFIXES
from pytest_backtest_audit.sources.languages import names_python, reads_as_python, stated_language
from pytest_backtest_audit.sources.magics import neutralise
from pytest_backtest_audit.sources.program import Line, dedented, indented, joined, numbered

MAX_CODE_BYTES = 1_500_000
MAX_NOTEBOOK_BYTES = 150_000_000
_STARTS_INDENTED = re.compile(r"(?:[ \t]*(?:#.*)?\n)*+[ \t]+[^\s#]")
NO_CHUNKS = "not Python: it has no Python chunk that a notebook tool would run"
TOO_LARGE = f"past the limit of {kinds.MAX_SETTINGS_BYTES // 1000} kB for a settings file"
_NOT_PYTHON = "not Python: it has neither the suffix of a module or notebook, nor Python's shebang"


class NotPythonError(NotAuditedError):
    """A file of another kind, or a notebook for another language's kernel."""


class MissingError(NotAuditedError):
    """Code that belongs to the project, but that this checkout lacks."""


@dataclass(frozen=True)
class Cell:
    """Text as the user wrote it, with `\\n` line ends.

    Any file but a Jupyter notebook is one cell with no number. In a document, the lines outside
    its `chunks` are blank.
    """

    number: int | None
    text: str
    chunks: tuple[Chunk, ...] = field(default=(), repr=False)

    @cached_property
    def lines(self) -> list[str]:
        # Not `splitlines`, which also splits at characters that Python does not count.
        return self.text.removesuffix("\n").split("\n")

    @cached_property
    def code(self) -> str:
        """The text as plain Python, line for line."""
        return folded(self._plain) if calls_magics(self._plain) else self._plain

    @cached_property
    def _plain(self) -> str:
        """As `code`, but that some magics are still calls that hold code in a string."""
        if not self.chunks:
            return module_code(self.text) if self.number is None else neutralise(self.text)
        texts = {line.number: line.text for lines in self._chunk_lines for line in lines}
        return "".join(f"{texts.get(number, '')}\n" for number in range(1, len(self.lines) + 1))

    @cached_property
    def rearranged(self) -> list[Line] | None:
        """The lines that run, in order. None if they are just those of `code`."""
        if self.chunks:
            parts = list(map(_as_run, self.chunks, self._chunk_lines))
            reactive = any(chunk.reactive for chunk in self.chunks)
            return marimo.in_order(parts) if reactive else [line for p in parts for line in p]
        code = self._plain
        if self.number is None and marimo.is_notebook(code):
            return expanded(marimo.flattened(numbered(code)))
        if self.number is not None and _STARTS_INDENTED.match(code):
            return expanded(dedented(numbered(code)))
        return expanded(numbered(code)) if calls_magics(code) else None

    @cached_property
    def program(self) -> str:
        """The code that runs, in order."""
        return self.code if self.rearranged is None else joined(self.rearranged)

    @cached_property
    def _chunk_lines(self) -> list[list[Line]]:
        return [dedented(numbered(neutralise(chunk.text), chunk.line)) for chunk in self.chunks]

    def where(self, line: int) -> str:
        return f"line {line}" if self.number is None else f"cell {self.number}, line {line}"


def _as_run(chunk: Chunk, lines: list[Line]) -> list[Line]:
    """A chunk that is switched off may be run by hand: it can bring a flaw, but cure none."""
    if not chunk.switched_off:
        return expanded(lines)
    body = [Line(chunk.line, "pass"), *expanded(lines)]
    return [Line(chunk.line, "if input():"), *indented(body, "    ")]


@dataclass(frozen=True)
class Source:
    """`path` is absolute, and `name` is how reports show it. A notebook keeps only code cells.

    Ordinary Markdown is `prose`: a description of a backtest, which only a model can audit.
    """

    path: Path
    name: str
    cells: tuple[Cell, ...] = field(repr=False, hash=False)
    prose: bool = False

    @cached_property
    def digest(self) -> str:
        """Changes with the code, but not with a notebook's outputs."""
        content = "".join(f"{cell.number}:{len(cell.text)}:{cell.text}" for cell in self.cells)
        content += "".join(repr(tuple(chunk)) for cell in self.cells for chunk in cell.chunks)
        return hashlib.sha256(content.encode(errors="surrogatepass")).hexdigest()

    @property
    def size(self) -> int:
        return sum(len(cell.text) for cell in self.cells)

    def lines(self, cell: int | None = None) -> list[str]:
        return next((each.lines for each in self.cells if each.number == cell), [])

    @cached_property
    def runs(self) -> list[str]:
        """Each `%run` and `%load`, less its `%`."""
        return [line.runs for cell in self.cells for line in cell.rearranged or () if line.runs]

    @classmethod
    def from_file(cls, path: Path, name: str) -> Source:
        try:
            status = path.stat()
            if not stat.S_ISREG(status.st_mode):
                raise NotAuditedError("not a regular file")
            suffix = kinds.suffix_of(name)
            if suffix not in (*SUFFIXES, *kinds.MARKDOWN):
                with path.open("rb") as file:
                    if not kinds.has_python_shebang(file.read(1024)):
                        raise NotPythonError(_NOT_PYTHON)
            _refuse_large(suffix, status.st_size)
            return cls.from_bytes(path, name, path.read_bytes())
        except OSError as error:
            raise NotAuditedError(f"cannot be read: {error.strerror}") from error

    @classmethod
    def from_bytes(cls, path: Path, name: str, data: bytes) -> Source:
        suffix = kinds.suffix_of(name)
        _refuse_large(suffix, len(data))
        if suffix in SUFFIXES and data.startswith(kinds.LFS_POINTER):
            raise MissingError("a Git LFS pointer; fetch the file with `git lfs pull`")
        if suffix == ".ipynb":
            source = cls(path, name, _notebook_cells(data))
        elif suffix in (*kinds.DOCUMENTS, *kinds.MARKDOWN):
            cells = _document(data, suffix)
            source = cls(path, name, cells or (Cell(None, _decoded(data)),), prose=not cells)
        elif kinds.is_python(name, data):
            text = _decoded(data)
            for_ipython = suffix == ".ipy" or re.match(r"#!.*\bipython", text)
            source = cls(path, name, (Cell(None, text, (Chunk(1, text),) if for_ipython else ()),))
        else:
            raise NotPythonError(_NOT_PYTHON)
        _refuse_past(MAX_CODE_BYTES, source.size, "code")
        return source

    @classmethod
    def from_settings(cls, path: Path, name: str, data: bytes) -> Source:
        if len(data) > kinds.MAX_SETTINGS_BYTES:
            raise NotAuditedError(TOO_LARGE)
        # A remark in another encoding changes no value.
        text = io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data), "replace").read()
        return cls(path, name, (Cell(None, text),), prose=True)


def _refuse_large(suffix: str, size: int) -> None:
    if suffix == ".ipynb":
        _refuse_past(MAX_NOTEBOOK_BYTES, size, "notebook")
    elif suffix in (*kinds.DOCUMENTS, *kinds.MARKDOWN):
        _refuse_past(kinds.MAX_DOCUMENT_BYTES, size, "document")
    else:
        _refuse_past(MAX_CODE_BYTES, size, "code")


def _refuse_past(limit: int, size: int, what: str) -> None:
    if size > limit:
        raise NotAuditedError(f"{size / 1e6:.1f} MB of {what}; the limit is {limit / 1e6:g} MB")


def _decoded(data: bytes) -> str:
    remedy = "save the file as UTF-8 or name its encoding in a coding line"
    try:
        return decode_source(data)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise NotAuditedError(f"line {line} is not valid {error.encoding}; {remedy}") from error
    except (SyntaxError, LookupError, UnicodeError) as error:
        raise NotAuditedError(f"{error}; {remedy}") from error


def _document(data: bytes, suffix: str) -> tuple[Cell, ...]:
    """No cell for ordinary Markdown."""
    if not (chunks := python_chunks(data, suffix)):
        if suffix in kinds.MARKDOWN:
            return ()
        if b"\0" in data:
            raise NotAuditedError("it has null bytes; save the file as UTF-8")
        raise NotPythonError(NO_CHUNKS)
    kept = {line.number for chunk in chunks for line in numbered(chunk.text, chunk.line)}
    lines = numbered(document_text(data) + "\n")[: max(kept)]
    text = "".join(f"{line.text if line.number in kept else ''}\n" for line in lines)
    return (Cell(None, text, chunks),)


def _notebook_cells(data: bytes) -> tuple[Cell, ...]:
    if not data or data.isspace():  # as editors create it
        return ()
    try:
        notebook = json.loads(data)
        language = stated_language(notebook.get("metadata") or {})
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
    if language and not (names_python(language) or reads_as_python([cell.text for cell in code])):
        raise NotPythonError(f"the notebook's language is {language}, not Python")
    return code


def _cell_text(cell: dict[str, Any]) -> str:
    text = "".join(cell["input"] if "input" in cell else cell["source"])
    return text.replace("\r\n", "\n").replace("\r", "\n")
