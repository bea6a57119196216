"""Which settings files some code may load, told from its text without parsing it."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from pytest_backtest_audit.findings import NotAuditedError
from pytest_backtest_audit.sources.kinds import SETTINGS, suffix_of
from pytest_backtest_audit.sources.lexical import COMMENT, STRING
from pytest_backtest_audit.sources.source import Source

DEEPEST_FOLDER = 4
_LOADERS = {
    "yaml": ("yaml", "OmegaConf", "hydra"),
    "toml": ("toml",),
    "json": ("json.load", "_json(", "parse_file("),
    "ini": ("onfigParser",),
}
_SUFFIX = "|".join(suffix[1:] for suffix in SETTINGS)
_ENDING = re.compile(rf"\.(?:{_SUFFIX})", re.IGNORECASE)
_FILE = re.compile(rf"(?<![\w.*-])[\w.*-]*\.(?:{_SUFFIX})(?![\w.])", re.IGNORECASE)
_TOKEN = re.compile(f"{STRING}|{COMMENT}")
_COMPUTED = re.compile(r"\{[^{}]*\}|%[sd]")
_HYDRA_FOLDER = re.compile(r"""config_(?:path|dir)\s*=\s*["']([^"']*)""")
_HYDRA_NAME = re.compile(r"""config_name\s*=\s*["']([\w/-]+)""")
_TAKING_A_PATH = ("argparse", "argv", "click", "typer", "environ", "getenv", "hydra")
_OF_PATHS = (*SETTINGS, "path", "Path", "dir", "DIR", "hydra", "import_module")
_SETTINGS_WORD = re.compile(r"(?<![a-z])(conf(ig(uration)?)?|cfg|setting|param(eter)?)s?(?![a-z])")
_DOTTED = re.compile(r"(?<![\w./])[A-Za-z_]\w*(?:\.\w+)*")
_PACKAGE = re.compile(r"(?:[a-z_]\w*\.)+\*?")
_CREDENTIALS = re.compile(r"secret|credential|password")


class Found(NamedTuple):
    """`possible` are not named, but look like settings that a command line could pass."""

    named: tuple[Path, ...] = ()
    possible: tuple[Path, ...] = ()
    modules: tuple[str, ...] = ()  # what the code may import by name


class _Mentions(NamedTuple):
    files: frozenset[str]  # names, with `*` for each part that is computed
    words: frozenset[str]  # that may be folders
    trees: frozenset[str]  # folders from which Hydra may take any file
    takes_a_path: bool = False


def looks_like_settings(name: str) -> bool:
    """Whether a file or a folder is called as settings are."""
    return not name.startswith(".") and bool(_SETTINGS_WORD.search(name.rsplit(".", 1)[0].lower()))


class SettingsSearch:
    """Seeks beside the code and above it, up to `top`, and in the folders that it names."""

    def __init__(self, top: Path, listing: Callable[[Path], frozenset[str]]) -> None:
        self._top, self._listing = top, listing
        self._told: dict[Path, _Mentions] = {}  # by each settings file
        self._contents: dict[Path, tuple[list[str], set[str]]] = {}

    def find(self, code: list[Source], read: Callable[[Path], Source]) -> Found:
        formats = frozenset[str]().union(*map(_formats, code))
        if not formats:
            return Found(modules=_modules(code, ()))
        told = list(map(_in_code, code))
        homes = {os.path.dirname(each.path): each.path for each in code}  # noqa: PTH120
        starts = dict.fromkeys(f for file in homes.values() for f in self._ancestors(file))
        named: dict[Path, None] = {}
        while True:
            files = {name for each in told for name in each.files}
            trees = {name for each in told for name in each.trees}
            seen = list(self._files(starts, frozenset[str]().union(*(m.words for m in told))))
            patterns = [name for name in files if "*" in name]
            fresh = [
                path
                for path, route in seen
                if path not in named
                and (
                    path.name in files
                    or (SETTINGS[suffix_of(path.name)] == "yaml" and not trees.isdisjoint(route))
                    or any(_fits(path.name, route, pattern) for pattern in patterns)
                )
            ]
            named |= dict.fromkeys(fresh)
            # One settings file may name another.
            for path in (path for path in fresh if path not in self._told):
                self._told[path] = _in_settings(_text(path, read))
            further = [self._told[path] for path in fresh if self._told[path].files]
            if not further:
                break
            told += further
        is_open = not named or any(each.takes_a_path for each in told)
        possible = tuple(
            path
            for path, route in (seen if is_open else ())
            if path not in named
            and SETTINGS[suffix_of(path.name)] in formats
            and any(map(looks_like_settings, (*route, path.name)))
        )
        texts = (_text(path, read) for path in (*named, *possible))
        return Found(tuple(named), possible, _modules(code, texts))

    def _ancestors(self, file: Path) -> list[Path]:
        depth = len(file.parts) - len(self._top.parts) if file.is_relative_to(self._top) else 1
        return list(file.parents)[:depth]

    def _files(
        self, starts: Iterable[Path], words: frozenset[str]
    ) -> Iterator[tuple[Path, tuple[str, ...]]]:
        """Each settings file in reach, with the folders that lead down to it."""
        routes: dict[Path, tuple[str, ...]] = {
            f: (f.name,) if f != self._top and looks_like_settings(f.name) else () for f in starts
        }
        folders = list(routes)
        for folder in folders:
            route = routes[folder]
            files, usual = self._content(folder)
            yield from ((folder / name, route) for name in files)
            names = self._listing(folder)
            inner = names if any(map(looks_like_settings, route)) else (names & words) | usual
            for name in sorted(inner) if len(route) < DEEPEST_FOLDER else ():
                if "." not in name and folder / name not in routes:
                    routes[folder / name] = (*route, name)
                    folders.append(folder / name)

    def _content(self, folder: Path) -> tuple[list[str], set[str]]:
        if folder not in self._contents:
            names = self._listing(folder)
            files = (n for n in names if suffix_of(n) in SETTINGS)
            self._contents[folder] = (
                sorted(name for name in files if not _CREDENTIALS.search(name.lower())),
                {name for name in names if "." not in name and looks_like_settings(name)},
            )
        return self._contents[folder]


def _fits(name: str, route: tuple[str, ...], pattern: str) -> bool:
    """A computed name of a JSON file is mostly that of a quote or a result."""
    if not fnmatchcase(name, pattern):
        return False
    if any(map(looks_like_settings, (*route, name))):
        return True
    return suffix_of(name) != ".json" and bool(route or pattern.rsplit(".", 1)[0].strip("*"))


@lru_cache(maxsize=4096)
def _formats(source: Source) -> frozenset[str]:
    return frozenset(
        format
        for format, signs in _LOADERS.items()
        if any(sign in cell.text for cell in source.cells for sign in signs)
    )


@lru_cache(maxsize=4096)
def _in_code(source: Source) -> _Mentions:
    code = "\n".join(cell.text for cell in source.cells)
    takes_a_path = any(sign in code for sign in _TAKING_A_PATH)
    tokens = _TOKEN.findall(code) if any(sign in code for sign in _OF_PATHS) else ()
    strings = {each[1:-1] for each in tokens if not each.startswith(("#", '"""', "'''"))}
    literals = _COMPUTED.sub("*", "\n".join(strings))
    files = {f"*{name}" if name.rfind(".") == 0 else name for name in _files_in(literals)}
    trees: set[str] = set()
    if "hydra" in code:
        files |= {f"{Path(n).name}.{s}" for n in _HYDRA_NAME.findall(code) for s in ("yaml", "yml")}
        trees = {Path(folder).name for folder in _HYDRA_FOLDER.findall(code)}
    words = frozenset(re.split(r"[/\\\n]", literals))
    return _Mentions(frozenset(files), words, frozenset(trees), takes_a_path)


def _files_in(text: str) -> list[str]:
    return _FILE.findall("\n".join(filter(_ENDING.search, text.split("\n"))))


def _modules(code: list[Source], settings: Iterable[str]) -> tuple[str, ...]:
    """Every word that may be imported by name, alone or after a package such as `f"rules.{x}"`."""
    texts = [cell.text for each in code for cell in each.cells]
    if not any("import_module" in text or "hydra" in text for text in texts):
        return ()
    words = {word for each in code for word in _in_code(each).words}
    packages = {"", *(word.rstrip("*") for word in words if _PACKAGE.fullmatch(word))}
    names = {*filter(_DOTTED.fullmatch, words), *_DOTTED.findall("\n".join(settings))}
    return tuple(sorted(package + name for package in packages for name in names))


def _text(path: Path, read: Callable[[Path], Source]) -> str:
    with suppress(NotAuditedError):
        return read(path).cells[0].text
    return ""


def _in_settings(text: str) -> _Mentions:
    files = frozenset(name for name in _files_in(text) if "*" not in name)
    return _Mentions(files, frozenset(re.findall(r"(?<![\w-])[\w-]+(?=/)", text)), frozenset())
