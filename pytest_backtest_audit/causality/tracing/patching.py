"""Swap the user's functions for watched copies, and back."""

from __future__ import annotations

import ast
import gc
import linecache
import site
import sys
import sysconfig
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import CodeType, FrameType, FunctionType

from pytest_backtest_audit.causality.tracing.rewriting import WATCHER, Rewriter, Site
from pytest_backtest_audit.causality.tracing.watcher import Watcher


def library_folders() -> list[Path]:
    libraries = [
        *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
        *site.getsitepackages(),
        site.getusersitepackages(),
        str(Path(__file__).parents[2]),
    ]
    return [Path(folder).resolve() for folder in libraries]


def user_code_run_by(action: Callable[[], object], own_file: str | None) -> list[CodeType]:
    """Installed libraries are not the user's, except for `own_file`."""
    called: dict[int, CodeType] = {}

    def note(frame: FrameType, event: str, _: object) -> None:
        called[id(frame.f_code)] = frame.f_code

    previous = sys.getprofile()
    if not callable(previous):  # a native profiler's hook could not be put back
        previous = None
    sys.setprofile(note)
    try:
        action()
    finally:
        sys.setprofile(previous)
    folders = library_folders()
    files = {code.co_filename for code in called.values()}
    theirs = {file for file in files if any(map(Path(file).resolve().is_relative_to, folders))}
    return [code for code in called.values() if code.co_filename not in theirs - {own_file}]


@contextmanager
def watched(codes: list[CodeType], watcher: Watcher) -> Iterator[list[Site]]:
    sites: list[Site] = []
    copies: dict[int, CodeType] = {}
    for path in dict.fromkeys(code.co_filename for code in codes):
        starts = {code.co_firstlineno for code in codes if code.co_filename == path}
        pairs = _compile_both_ways(path, starts, sites, watcher)
        for code in codes:
            if code.co_filename == path and (copy := _copy_of(code, pairs)):
                copies[id(code)] = copy
    gc.unfreeze()  # a frozen function is not listed as a referrer
    originals = {
        function: function.__code__
        for function in gc.get_referrers(*codes)
        if type(function) is FunctionType and id(function.__code__) in copies
    }
    try:
        for function, code in originals.items():
            function.__code__ = copies[id(code)]
        yield sites
    finally:
        for function, code in originals.items():
            function.__code__ = code


def _compile_both_ways(
    path: str, starts: set[int], sites: list[Site], watcher: Watcher
) -> list[tuple[CodeType, CodeType]]:
    """The functions of a file that start on these lines, as written and as watched."""
    source = "".join(linecache.getlines(path))
    try:
        with warnings.catch_warnings(action="ignore"):  # given when the file was first compiled
            plain = compile(source, path, "exec", dont_inherit=True)
            tree = ast.parse(source)
            tree.body = [node for node in tree.body if not _is_unused_function(node, starts)]
            tree = Rewriter(path, sites).rewrite(tree)
            rewritten = bound(compile(tree, path, "exec", dont_inherit=True), watcher)
    except (SyntaxError, RecursionError):
        return []
    twins: dict[tuple[str, int], list[CodeType]] = {}
    for code in _within(rewritten):
        twins.setdefault(_identity(code), []).append(code)
    return [(c, twins[_identity(c)].pop(0)) for c in _within(plain) if twins.get(_identity(c))]


def _is_unused_function(node: ast.stmt, starts: set[int]) -> bool:
    if not isinstance(node, ast.FunctionDef):
        return False
    first = min([node.lineno, *(each.lineno for each in node.decorator_list)])
    return starts.isdisjoint(range(first, (node.end_lineno or first) + 1))


def _copy_of(code: CodeType, pairs: list[tuple[CodeType, CodeType]]) -> CodeType | None:
    # pytest rewrites asserts, so the code may equal none; lambdas may share a line.
    alike = [pair for pair in pairs if _identity(pair[0]) == _identity(code)]
    exact = [pair for pair in alike if pair[0] == code]
    return next((c for _, c in exact or alike if c.co_freevars == code.co_freevars), None)


def _identity(code: CodeType) -> tuple[str, int]:
    return code.co_qualname, code.co_firstlineno


def _within(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _within(constant)


def bound(code: CodeType, watcher: object) -> CodeType:
    """As a constant, the watcher needs no name in the user's module."""

    def bind(constant: object) -> object:
        if isinstance(constant, CodeType):
            return bound(constant, watcher)
        return watcher if isinstance(constant, str) and constant == WATCHER else constant

    return code.replace(co_consts=tuple(map(bind, code.co_consts)))
