"""Paths and files, as far as they tell which settings file is loaded."""

from __future__ import annotations

import posixpath
from collections.abc import Callable

from pytest_backtest_audit.analysis.libraries.table import Call, function, method, prop
from pytest_backtest_audit.analysis.operations import paths
from pytest_backtest_audit.analysis.operations.inputs import new_input
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import HOLE, Const, Data, Items, Value, text_of

_MOST_PARENTS = 8
_RENAMED: dict[str, Callable[[str, str], str]] = {
    "dirname": lambda path, _: _parent(path),
    "with_name": lambda path, name: f"{_parent(path)}/{name}",
    "with_suffix": lambda path, suffix: posixpath.splitext(path)[0] + suffix,
}


def _parent(path: str) -> str:
    return posixpath.dirname(path) or (path if HOLE in path else ".")


def _handle(call: Call) -> Data:
    result = new_input()
    result.maker = call.path or "pathlib.Path"
    return result


@function("pathlib", "Path PurePath PosixPath WindowsPath cwd")
@function("os", "join abspath realpath normpath expanduser expandvars fspath getcwd")
@function("hydra", "to_absolute_path get_original_cwd")
@method("joinpath resolve absolute expanduser as_posix", first=True)
def _path(call: Call) -> Value | None:
    return paths.joined(_handle(call), call.args) if call.path or paths.held(call.data) else None


@function("os", "dirname")
@method("with_name with_suffix")
def _renamed(call: Call) -> Value:
    path, name = paths.spelling(call.arg(0)), paths.spelling(call.arg(1))
    return paths.at(_handle(call), _RENAMED[call.name](path.value, name.value), path)


@prop("parent parents")
def _above(run: Run, data: Data, name: str) -> Value | None:
    if (path := paths.held(data)) is None:
        return None
    folders = [path.value]
    for _ in range(_MOST_PARENTS):
        folders.append(_parent(folders[-1]))
    parents = Items(paths.at(new_input(), folder, path) for folder in folders[1:])
    return parents if name == "parents" else parents.contents.items[0]


@function("builtins io codecs", "open")
@method("open read_text read_bytes", of=Const)  # a default, which a parser has made a path
@method("open read read_text read_bytes write_text decode", first=True)
def _opened(call: Call) -> Value | None:
    given = call.arg(0, "file")
    raw = call.data.facts.raw
    # Anything may have a `read`, but only a path has a `read_text`.
    may_be_path = raw and not raw.root.timed and call.name in ("read_text", "open")
    if not (call.path or paths.held(given) or text_of(given) or may_be_path):
        return None
    path, settings = paths.spelling(given), call.run.settings
    mode = text_of(call.arg(1, "mode")) if call.name == "open" else call.name
    if mode.startswith(("w", "a", "x")) and HOLE not in path.value.rpartition("/")[2]:
        settings.written.update(settings.matches(path.value))
    return None if call.name == "write_text" else paths.at(_handle(call), path.value, path)


@function("os", "exists isfile")
@method("exists is_file", first=True)
def _exists(call: Call) -> Value | None:
    """A file of results, which is there on one run and not on the next, settles nothing."""
    settings, path = call.run.settings, paths.spelling(call.arg(0)).value
    found = settings.matches(path) if HOLE not in path.rpartition("/")[2] else []
    return settings.presence(found[0]) if len(found) == 1 else None
