"""Compile the user's code so that it reports its values, and run it as the main program."""

from __future__ import annotations

import ast
import builtins
import linecache
import runpy
import shlex
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import decode_source
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from pytest_backtest_audit.causality.tracing.patching import bound
from pytest_backtest_audit.proof.child.libraries import Adapter
from pytest_backtest_audit.proof.jobs import Script

Rewrite = Callable[[str, ast.Module], ast.Module]


class Importer(MetaPathFinder):
    """Rewrites the user's modules, and adapts libraries, as they are imported."""

    def __init__(
        self, libraries: Sequence[Path], adapters: Mapping[str, Sequence[Adapter]]
    ) -> None:
        self._libraries = libraries
        self._adapters = adapters
        self.rewrite: Rewrite | None = None
        self.watcher: object = None
        self.users_modules: set[str] = set()

    def install(self) -> None:
        sys.meta_path.insert(0, self)
        for name, adapters in self._adapters.items():
            for adapt in adapters if name in sys.modules else ():
                adapt(sys.modules[name])

    def is_library(self, file: str) -> bool:
        return any(map(Path(file).resolve().is_relative_to, self._libraries))

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        others = (each for each in sys.meta_path if each is not self and hasattr(each, "find_spec"))
        spec = next(filter(None, (each.find_spec(name, path, target) for each in others)), None)
        if spec is None or type(spec.loader) is not SourceFileLoader or not spec.origin:
            return spec
        if self.rewrite and not self.is_library(spec.origin):
            self.users_modules.add(name)
            spec.loader = _UsersLoader(name, spec.origin, self)
        elif name in self._adapters:
            spec.loader = _AdaptingLoader(name, spec.origin, self._adapters[name])
        return spec

    def compile(self, text: str, filename: str, echo: bool = False) -> CodeType:
        """With `echo`, the value of a last expression is printed, as a notebook shows it."""
        assert self.rewrite is not None
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text, filename)
            if echo and tree.body and isinstance(last := tree.body[-1], ast.Expr):
                label = ast.keyword("_label", ast.Constant(ast.unparse(last.value)))
                shown = ast.Call(ast.Name("__display__", ast.Load()), [last.value], [label])
                last.value = ast.fix_missing_locations(ast.copy_location(shown, last.value))
            code = compile(self.rewrite(filename, tree), filename, "exec", dont_inherit=True)
        return bound(code, self.watcher)


class _UsersLoader(SourceFileLoader):
    def __init__(self, name: str, path: str, importer: Importer) -> None:
        super().__init__(name, path)
        self._importer = importer

    def get_code(self, fullname: str) -> CodeType:
        return self._importer.compile(decode_source(self.get_data(self.path)), self.path)


class _AdaptingLoader(SourceFileLoader):
    def __init__(self, name: str, path: str, adapters: Sequence[Adapter]) -> None:
        super().__init__(name, path)
        self._adapters = adapters

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        for adapt in self._adapters:
            adapt(module)


def run_as_main(script: Script, importer: Importer) -> None:
    main = sys.modules["__main__"] = ModuleType("__main__")
    main.__file__ = script.path
    sys.argv = [script.path, *script.arguments]
    sys.path.insert(0, str(Path(script.path).parent))
    vars(builtins)["__display__"] = _display
    if script.is_notebook:
        vars(builtins).update(display=_display, get_ipython=lambda: _Shell(main))
    for part in script.parts:
        lines = part.code.splitlines(keepends=True)
        linecache.cache[part.filename] = len(part.code), None, lines, part.filename
        exec(importer.compile(part.code, part.filename, script.is_notebook), vars(main))


def _display(*values: Any, _label: str = "", **_: Any) -> None:
    for value in values:
        if value is not None:
            print(*([f"{_label}:"] if _label and isinstance(value, float) else []), value)


class _Shell:
    """Stands in for IPython. Of the magics that were left in the code, only `%run` matters."""

    def __init__(self, main: ModuleType) -> None:
        self._main = main

    def run_line_magic(self, name: str, line: str) -> None:
        if name == "run":
            file = next(word for word in shlex.split(line) if not word.startswith("-"))
            vars(self._main).update(runpy.run_path(file, vars(self._main), "__main__"))

    def __getattr__(self, name: str) -> Callable[..., None]:
        return lambda *_, **__: None
