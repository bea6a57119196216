"""What must be changed in each library, once it is imported, for a run to be contained."""

from __future__ import annotations

import glob
import os
import urllib.parse
from collections.abc import Callable
from contextlib import suppress
from functools import partial, reduce, wraps
from itertools import count
from pathlib import Path
from types import ModuleType
from typing import Any

from pytest_backtest_audit.proof.child.disk import Disk
from pytest_backtest_audit.proof.child.network import Network

Adapter = Callable[[ModuleType], None]
_PATH_ARGUMENTS = ("source", "file", "path", "where", "dest", "input_file", "database", "f")
_POLARS_FORMATS = ("csv", "parquet", "ipc", "ndjson", "json", "excel", "avro", "ipc_stream")


class Adapters:
    """`curves` gathers the equity of each backtrader broker, by date."""

    def __init__(self, disk: Disk, network: Network) -> None:
        self._disk = disk
        self.curves: list[dict[Any, float]] = []
        reads = partial(_redirecting, self._readable)
        writes = partial(_redirecting, disk.for_writing, at=1)
        self.by_module: dict[str, list[Adapter]] = {
            # These open files in compiled code.
            "polars": [self._polars],
            "pyarrow": [writes("output_stream", at=0)],
            "pyarrow.parquet": [
                reads("read_table", "read_pandas"),
                reads("ParquetFile.__init__", at=1),
                writes("ParquetWriter.__init__", "write_to_dataset"),
            ],
            "pyarrow.feather": [reads("read_table"), writes("write_feather")],
            "pyarrow.csv": [reads("read_csv"), writes("write_csv")],
            "sqlite3.dbapi2": [_redirecting(self._database, "connect")],
            "duckdb": [_redirecting(self._database, "connect")],
            "h5py": [_redirecting(disk.for_updating, "File.__init__", at=1)],
            "tables": [_redirecting(disk.for_updating, "open_file")],
            "torch": [writes("save")],
            "xgboost": [writes("Booster.save_model")],
            "lightgbm": [writes("Booster.save_model")],
            # These download.
            "urllib.request": [network.replay_urllib],
            "requests": [network.replay_requests],
            "curl_cffi.curl": [network.guard_curl],
            "yfinance": [_wrapping(network.replaying, "download", "Ticker.history")],
            "pandas_datareader.data": [_wrapping(network.replaying, "DataReader")],
            # These open windows.
            "matplotlib": [_silencing("use")],
            "matplotlib.pyplot": [_silencing("show", "pause")],
            "plotly.io": [_silencing("show")],
            "webbrowser": [_silencing("open", "open_new", "open_new_tab")],
            "bokeh.io.showing": [_silencing("_show_with_state")],
            "backtrader": [self._backtrader, _silencing("Cerebro.plot")],
            "numpy.lib._datasource": [_reopen],
            "numpy.random": [_seed_new_generators],
        }

    def _readable(self, source: Any) -> Any:
        """A pattern or a folder becomes the list of its files."""
        if isinstance(source, list):
            return [self._readable(each) for each in source]
        if isinstance(source, str | os.PathLike) and not os.path.isfile(source):  # noqa: PTH113
            pattern = f"{source}/*.*" if Path(source).is_dir() else str(source)
            if files := sorted(glob.glob(pattern, recursive=True)):  # noqa: PTH207
                return [self._disk.for_reading(file) for file in files]
        return self._disk.for_reading(source)

    def _database(self, name: Any) -> Any:
        if isinstance(name, str) and name.startswith("file:") and "memory" not in name:
            parts = urllib.parse.urlsplit(name)
            path = self._disk.for_updating(urllib.parse.unquote(parts.path))
            return f"file:{urllib.parse.quote(path)}?{parts.query}"
        return name if "memory:" in str(name) else self._disk.for_updating(name)

    def _polars(self, module: ModuleType) -> None:
        def named(*verbs: str) -> list[str]:
            return [f"{verb}_{kind}" for verb in verbs for kind in _POLARS_FORMATS]

        writers = named("DataFrame.write", "LazyFrame.sink")
        _redirecting(self._readable, *named("read", "scan"))(module)
        _redirecting(self._disk.for_writing, *writers, at=1)(module)

    def _backtrader(self, module: ModuleType) -> None:
        """It keeps no equity curve unless it is asked to."""
        run, notify = module.Cerebro.runstrategies, module.Cerebro._brokernotify

        def runstrategies(*arguments: Any, **options: Any) -> Any:
            self.curves.append({})
            return run(*arguments, **options)

        def brokernotify(cerebro: Any) -> None:
            notify(cerebro)
            if moments := [data.datetime.datetime(0) for data in cerebro.datas if len(data)]:
                self.curves[-1][max(moments)] = cerebro.broker.getvalue()

        module.Cerebro.runstrategies, module.Cerebro._brokernotify = runstrategies, brokernotify


def _wrapping(wrap: Callable[[Any], Any], *names: str) -> Adapter:
    """Replace each function or `Class.method` that this version of the library has."""

    def adapt(module: ModuleType) -> None:
        for *classes, name in (each.split(".") for each in names):
            with suppress(AttributeError):
                owner = reduce(getattr, classes, module)
                setattr(owner, name, wrap(getattr(owner, name)))

    return adapt


def _redirecting(to: Callable[[Any], Any], *names: str, at: int = 0) -> Adapter:
    """`at` is the place of the path among the arguments."""

    def redirected(original: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(original)
        def call(*arguments: Any, **options: Any) -> Any:
            if len(arguments) > at:
                arguments = (*arguments[:at], to(arguments[at]), *arguments[at + 1 :])
            elif key := next((key for key in _PATH_ARGUMENTS if key in options), None):
                options[key] = to(options[key])
            return original(*arguments, **options)

        return call

    return _wrapping(redirected, *names)


def _silencing(*names: str) -> Adapter:
    return _wrapping(lambda original: wraps(original)(lambda *_, **__: None), *names)


def _reopen(module: ModuleType) -> None:
    """numpy's text readers keep the `open` that they found when they were imported."""
    module._file_openers._file_openers[None] = open


def _seed_new_generators(module: Any) -> None:
    original, seeds = module.default_rng, count()
    module.default_rng = lambda seed=None: original(next(seeds) if seed is None else seed)
