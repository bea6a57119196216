"""Which files hold Python, by their names and, where a name does not tell, by their content."""

from __future__ import annotations

import re
from pathlib import Path

from pytest_backtest_audit.sources.documents import python_chunks

MODULES = (".py", ".pyw")
DOCUMENTS = (".qmd", ".rmd", ".myst", ".mystnb", ".mnb")
MARKDOWN = (".md", ".markdown")
SUFFIXES = (*MODULES, ".ipy", ".ipynb", *DOCUMENTS)
SETTINGS = {".yaml": "yaml", ".yml": "yaml", ".toml": "toml", ".json": "json"}
SETTINGS |= dict.fromkeys((".ini", ".cfg", ".conf"), "ini")
LOADED = (*SETTINGS, ".sql")
MAX_SETTINGS_BYTES = 100_000
MAX_DOCUMENT_BYTES = 20_000_000
LFS_POINTER = b"version https://git-lfs"

_SHEBANG = re.compile(
    rb"""(?:\xef\xbb\xbf)?\#!.*?[/\s](?:
        (?:i?python|pypy)[\d.]*w?(?:\.exe)?(?!\S) | (?:uv|pipx|hatch|pdm)\s+(?:-\S+\s+)*run\b
    )""",
    re.VERBOSE,
)
_OTHER_INTERPRETER = re.compile(rb"\s(?:bash|sh|zsh|node|Rscript)\s*$")
_LONGEST_SHEBANG = 512


def suffix_of(name: str) -> str:
    stem, dot, suffix = name.rpartition("/")[2].rpartition(".")
    return dot + suffix.lower() if stem else ""


def has_python_shebang(data: bytes) -> bool:
    line = data[:_LONGEST_SHEBANG].partition(b"\n")[0].replace(b"#!", b"#! ", 1)
    return bool(_SHEBANG.match(line)) and not _OTHER_INTERPRETER.search(line)


def may_hold_python(name: str) -> bool:
    """By its name alone."""
    return suffix_of(name) in (*SUFFIXES, *MARKDOWN, "")


def is_python(name: str, data: bytes) -> bool:
    """A document that cannot be read is taken for Python, so that it is reported."""
    suffix = suffix_of(name)
    if suffix not in (*DOCUMENTS, *MARKDOWN):
        return suffix in SUFFIXES or has_python_shebang(data)
    if suffix in DOCUMENTS and (
        data.startswith(LFS_POINTER) or b"\0" in data or len(data) > MAX_DOCUMENT_BYTES
    ):
        return True
    return bool(python_chunks(data, suffix))


def holds_python(path: Path) -> bool:
    """`is_python` for a file on disk, of which it reads no more than it must."""
    suffix = suffix_of(path.name)
    is_text = suffix in (*DOCUMENTS, *MARKDOWN)
    if suffix in SUFFIXES and not is_text:
        return True
    try:
        if not path.is_file():
            return suffix in DOCUMENTS and not path.is_dir()
        with path.open("rb") as file:
            data = file.read(MAX_DOCUMENT_BYTES + 1 if is_text else _LONGEST_SHEBANG)
    except OSError:
        return suffix in DOCUMENTS
    return is_python(path.name, data)
