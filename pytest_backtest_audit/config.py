"""`[tool.audit-backtests]` in `pyproject.toml`, validated."""

from __future__ import annotations

import datetime
import os
import re
import tomllib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pytest_backtest_audit.findings import UsageError
from pytest_backtest_audit.proof.request import Limits, Request
from pytest_backtest_audit.tables import Table

SECTION = "tool.audit-backtests"
BASELINE = "audit-backtests-baseline.json"
LEVELS = ("error", "warning", "off")
_NAMES_THE_SECTION = re.compile(rb"""^[^#\n]*(?:tool\W+|^)audit-backtests["']?\s*[.=\]]""", re.M)
SAME_CLOSE_FILLS = ("warn", "forbid", "allow")
_LONGEST_NOTE = 2000
_GATE_KEYS = ("provider", "gate", "max-fpr")


@dataclass(frozen=True)
class AuditorSettings:
    """One `[tool.audit-backtests.auditors.NAME]`. Its provider validates `options`."""

    name: str
    provider: str
    gate: bool = True
    max_fpr: float | None = None
    options: Mapping[str, Any] = field(default_factory=dict)

    def table(self) -> Table:
        return Table(self.options, f"{SECTION}.auditors.{self.name}", known=_GATE_KEYS)


STATIC = AuditorSettings("static", "static")


@dataclass(frozen=True)
class Nested:
    """What a settings file in `folder`, below a run's own, adds to the search of that run."""

    folder: str
    include: tuple[str, ...]
    exclude: tuple[str, ...]
    has_rules: bool  # other settings, which only a run in that folder obeys


@dataclass(frozen=True)
class Settings:
    """Paths and patterns are relative to `root`, the folder of the settings file."""

    root: Path
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    import_roots: tuple[str, ...] = ()
    order_functions: tuple[str, ...] = ()
    same_close_fills: str = "warn"
    select: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    levels: Mapping[str, str] = field(default_factory=dict)
    model_cutoffs: Mapping[str, datetime.date] = field(default_factory=dict)
    auditors: Mapping[str, AuditorSettings] = field(default_factory=lambda: {"static": STATIC})
    token_budget: int | None = None
    conventions: str = ""
    max_fpr: float | None = None
    baseline: str = BASELINE
    allow_new_waivers: bool = True
    prove: tuple[Request, ...] = ()
    nested: tuple[Nested, ...] = ()

    @property
    def baseline_file(self) -> Path:
        return Path(os.path.normpath(self.root / self.baseline))

    def fpr_limit(self, auditor: AuditorSettings) -> float | None:
        """The false-positive rate above which a model may not gate. An advisory one has none."""
        if not auditor.gate:
            return None
        return self.max_fpr if auditor.max_fpr is None else auditor.max_fpr


Reader = Callable[[Path], bytes | None]


def read_file(file: Path) -> bytes | None:
    try:
        return file.read_bytes() if file.is_file() else None
    except OSError as error:
        raise UsageError(f"cannot read {file}: {error.strerror}") from error


def find_settings(
    start: Path, default_root: Path | None = None, read: Reader = read_file
) -> Settings:
    """The nearest settings at or above `start`, within its repository; else the defaults."""
    nearest_project = None
    for folder in (start, *start.parents):
        file = folder / "pyproject.toml"
        if (data := read(file)) is not None:
            section = _section(data, str(file))
            if section is not None:
                return _settings(section, folder)
            nearest_project = nearest_project or folder
        if (folder / ".git").exists():
            return Settings(folder)
    return Settings(nearest_project or default_root or start)


def nested_settings(files: Iterable[Path], root: Path, read: Reader) -> tuple[Nested, ...]:
    """Of those files below `root` that name our table. Any other may be a template, not TOML."""
    nested = []
    for file in sorted(file for file in files if root in file.parent.parents):
        data = read(file) or b""
        folder = file.parent.relative_to(root).as_posix()
        if not _NAMES_THE_SECTION.search(data):
            continue
        origin = f"{folder}/{file.name}"
        if (section := _section(data, origin)) is not None:
            table = Table(section, f"{SECTION} of {origin}")
            table.strings("import-roots")
            has_rules = not set(section) <= {"include", "import-roots"}
            nested.append(
                Nested(folder, table.strings("include"), table.strings("exclude"), has_rules)
            )
    return tuple(nested)


def top_of_project(root: Path, cwd: Path) -> Path:
    """How high imports are sought: the same folder, wherever in the project a run starts."""
    lineage = (root, *root.parents)
    if repository := next((folder for folder in lineage if (folder / ".git").exists()), None):
        return repository
    marked = [each for each in lineage if each == cwd or os.path.isfile(each / "pyproject.toml")]  # noqa: PTH113
    return marked[-1] if marked else root


def load_settings(file: Path, root: Path | None = None, read: Reader = read_file) -> Settings:
    if (data := read(file)) is None:
        raise UsageError(f"cannot read {file}: no such file")
    return parse_settings(data, root or file.parent, str(file))


def parse_settings(data: bytes, root: Path, origin: str = "pyproject.toml") -> Settings:
    return _settings(_section(data, origin) or {}, root)


def _section(data: bytes, origin: str) -> dict[str, Any] | None:
    try:
        document = tomllib.loads(data.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{origin} is not valid TOML: {error}") from error
    tools = Table(document, origin).table("tool")
    for name in tools.values:
        spelling = name.lower().replace("_", "-").removesuffix("s")
        if name != "audit-backtests" and spelling in ("audit-backtest", "pytest-backtest-audit"):
            raise UsageError(f"{origin}: unknown table [tool.{name}]; did you mean [{SECTION}]?")
    return tools.get("audit-backtests", dict)


def _settings(section: Mapping[str, Any], root: Path) -> Settings:
    table = Table(section, SECTION)
    levels, cutoffs, auditors = map(table.table, ("levels", "model-cutoffs", "auditors"))
    settings = Settings(
        root=root,
        include=table.strings("include"),
        exclude=table.strings("exclude"),
        import_roots=table.strings("import-roots"),
        order_functions=table.strings("order-functions"),
        same_close_fills=table.choice("same-close-fills", SAME_CLOSE_FILLS, "warn"),
        select=table.strings("select"),
        ignore=table.strings("ignore"),
        levels={name: levels.choice(name, LEVELS, "error") for name in levels.values},
        model_cutoffs={model: _cutoff(cutoffs, model) for model in cutoffs.values},
        auditors={"static": STATIC} | {name: _auditor(auditors, name) for name in auditors.values},
        token_budget=table.get("token-budget", int),
        conventions=_conventions(table),
        max_fpr=_max_fpr(table),
        baseline=table.get("baseline", str, BASELINE),
        allow_new_waivers=table.get("allow-new-waivers", bool, True),
        prove=tuple(_proof(table, entry) for entry in table.get("prove", list, [])),
    )
    table.finish()
    return settings


def _proof(parent: Table, entry: Any) -> Request:
    entry = {"script": entry} if isinstance(entry, str) else entry
    if not isinstance(entry, dict) or "script" not in entry:
        raise parent.error(f"each of `prove` is a path, or a table with a `script`, not {entry!r}")
    table, usual = Table(entry, f"{SECTION}.prove"), Limits()
    request = Request(
        script=table.get("script", str, ""),
        arguments=table.strings("args"),
        result=table.get("result", str),
        cwd=table.get("cwd", str, "."),
        allow_network=table.get("allow-network", bool, False),
        limits=Limits(
            cuts=table.get("cuts", int, usual.cuts),
            runs=table.get("runs", int, usual.runs),
            seconds=table.get("time-limit", float, usual.seconds),
        ),
    )
    table.finish()
    if fault := request.limits.fault:
        raise table.error(fault)
    return request


def _cutoff(table: Table, model: str) -> datetime.date:
    value = table.values[model]
    if isinstance(value, dict):
        raise table.error(f'put a model name that has a dot in quotes: "{model}.…" = 2024-06-30')
    try:
        return datetime.datetime.fromisoformat(str(value)).date()
    except ValueError:
        raise table.error(f"`{model}` must be a date such as 2024-06-30, not {value!r}") from None


def _conventions(table: Table) -> str:
    note = table.get("conventions", str, "").strip()
    if len(note) > _LONGEST_NOTE:
        raise table.error(
            f"`conventions` goes with every request, so it may have {_LONGEST_NOTE:,} characters, "
            f"not {len(note):,}"
        )
    return note


def _max_fpr(table: Table) -> float | None:
    max_fpr = table.get("max-fpr", float)
    if max_fpr is not None and not 0 <= max_fpr <= 1:
        raise table.error(f"`max-fpr` is a rate from 0 to 1, not {max_fpr}")
    return max_fpr


def _auditor(auditors: Table, name: str) -> AuditorSettings:
    table = auditors.table(name)
    return AuditorSettings(
        name=name,
        provider=table.get("provider", str, name),
        gate=table.get("gate", bool, True),
        max_fpr=_max_fpr(table),
        options={key: value for key, value in table.values.items() if key not in _GATE_KEYS},
    )
