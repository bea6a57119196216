"""OmegaConf and Hydra: merging, interpolation and lists of defaults."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from pytest_backtest_audit.analysis.libraries import settings_files
from pytest_backtest_audit.analysis.libraries.table import Call, function
from pytest_backtest_audit.analysis.operations import paths
from pytest_backtest_audit.analysis.operations.inputs import new_input
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import (
    HOLE,
    NONE,
    Class,
    Const,
    Instance,
    Items,
    Mapping,
    Value,
    is_none,
    members_of,
    text_of,
    unknown,
)

_REFERENCE = re.compile(r"\$\{([^{}]*)\}")
_EXPONENT = re.compile(r"[-+]?[\d.]+[eE][-+]?\d+")  # text to PyYAML, a number to OmegaConf
_PACKAGE = re.compile(r"#\s*@package\s+(\S+)")
_DEEPEST = 6  # references to references, and defaults of defaults


@dataclass(eq=False, slots=True)
class _Resolved(Const):
    """What an interpolation gives for now. A merge may change that."""

    written: Const = NONE


def _interpolated(value: Value, above: Sequence[Value] = (), depth: int = 0) -> Value:
    if isinstance(value, Mapping):
        inside = (*above, value)
        return Mapping({k: _interpolated(v, inside, depth) for k, v in value.slots.items()})
    if isinstance(value, Items):
        items, more, presence = value.contents
        return Items([_interpolated(item, above, depth) for item in items], more, presence)
    written = value.written if isinstance(value, _Resolved) else value
    text = text_of(written)
    if not isinstance(written, Const) or not text:
        return value
    if _EXPONENT.fullmatch(text):
        with suppress(ValueError):
            return Const(float(text), written.step)
    if "${" not in text:
        return unknown() if text == "???" else value

    def target(reference: str) -> Value:
        dots = len(reference) - len(reference.lstrip("."))
        chain = list(above[: len(above) - dots + 1] if dots else above[:1])
        found = _selected(chain, reference.lstrip(".")) if chain and depth < _DEEPEST else None
        return _interpolated(found, chain, depth + 1) if found else Const(HOLE * 2)

    if whole := _REFERENCE.fullmatch(text):
        found = target(whole[1])
    else:
        parts = _REFERENCE.sub(lambda m: str(getattr(target(m[1]), "value", HOLE * 2)), text)
        found = Const(parts, written.step)
    if not isinstance(found, Const):
        return found
    return _Resolved(found.value, found.step, found.facts, found.fallback, written)


def _selected(chain: list[Value], dotted: str) -> Value | None:
    """What a dotted key leads to from the end of the chain, which grows on the way."""
    for key in dotted.split("."):
        if not isinstance(holder := chain[-1], Mapping) or key not in holder.slots:
            return None
        chain.append(holder.slots[key])
    return chain.pop()


def _merged(base: Value, over: Value) -> Value:
    if not (isinstance(base, Mapping) and isinstance(over, Mapping)):
        return over
    slots = {k: _merged(base.slots[k], v) if k in base.slots else v for k, v in over.slots.items()}
    return Mapping(base.slots | slots)


def _under(dotted: str, value: Value) -> Value:
    for key in reversed([key for key in re.split(r"[./]", dotted) if key and key != "_global_"]):
        value = Mapping({key: value})
    return value


@function("omegaconf", "load")
def _load(call: Call) -> Value | None:
    found = settings_files.load(call.run, call.arg(0, "file_"), "yaml json")
    return found and _interpolated(found)


@function("omegaconf", "create structured to_container to_object DictConfig")
def _create(call: Call) -> Value | None:
    return _interpolated(_as_mapping(call.run, call.arg(0) or Mapping()))


def _as_mapping(run: Run, value: Value) -> Value:
    value = run.call(value, []) if isinstance(value, Class) else value
    if not isinstance(value, Instance):
        return value
    return Mapping(
        {name: _as_mapping(run, run.attribute(value, name)) for name in value.cls.fields}
    )


@function("omegaconf", "merge unsafe_merge")
def _merge(call: Call) -> Value | None:
    """What is unknown, as a command line is, may override anything and is taken not to."""
    layers = [each for v in call.args if isinstance(each := _as_mapping(call.run, v), Mapping)]
    if not layers or not isinstance(_as_mapping(call.run, call.args[0]), Mapping):
        return None
    total: Value = Mapping()
    for layer in layers:
        total = _merged(total, layer)
    return _interpolated(total)


@function("omegaconf", "select")
def _select(call: Call) -> Value | None:
    return _selected(call.args[:1] or [NONE], text_of(call.arg(1, "key")))


@function("hydra", "initialize initialize_config_dir")
def _initialize(call: Call) -> Value:
    run, given = call.run, call.arg(0, "config_path", "config_dir")
    beside = posixpath.dirname(run.settings.spelt(run.scope.parsed.source.path))
    folder = "." if is_none(given) else paths.spelling(given).value
    run.settings.hydra_folder = posixpath.normpath(posixpath.join(beside, folder))
    return new_input()


@function("hydra", "main")
def _main(call: Call) -> Value:
    _initialize(call)
    settings = _Composition(call.run, []).whole(text_of(call.arg(1, "config_name")))
    return Mapping({0: settings})  # the decorated function's first argument


@function("hydra", "compose")
def _compose(call: Call) -> Value:
    overrides = [text_of(each).lstrip("+") for each in members_of(call.arg(1, "overrides"))]
    return _Composition(call.run, overrides).whole(text_of(call.arg(0, "config_name")))


class _Composition:
    def __init__(self, run: Run, overrides: list[str]) -> None:
        self._run = run
        self._overrides = dict(each.split("=", 1) for each in overrides if "=" in each)
        self._options = dict(self._overrides)  # by group
        self._files_left = 200

    def whole(self, name: str) -> Value:
        import yaml

        total = self._file("", name, "")
        if not isinstance(total, Mapping):
            return total or new_input()
        for key, text in self._overrides.items():
            if not isinstance(_selected([total], key), Mapping):
                value: Value = unknown()
                with suppress(yaml.YAMLError, ValueError):
                    if isinstance(given := yaml.safe_load(text), int | float | str):
                        value = Const(given)
                total = _merged(total, _under(key, value))
        return _interpolated(total)

    def _file(
        self, group: str, name: str, package: str, *, is_option: bool = False
    ) -> Value | None:
        settings = self._run.settings
        stem = posixpath.normpath(f"{settings.hydra_folder}/{group}/{name}").removesuffix(".yaml")
        self._files_left -= 1
        if not (found := settings.matches(f"{stem}.yaml")[:1]) or self._files_left < 0:
            return None
        if is_option and group not in self._overrides:
            found += [p for p in settings.files.values() if p.parent == found[0].parent]
        path = settings.among(list(dict.fromkeys(found))) or found[0]
        own = settings_files.content(self._run, path, overridable=True)
        if not isinstance(own, Mapping):
            return own and (Mapping() if is_none(own) else _under(package, own))
        if header := _PACKAGE.match(settings.project.read_text(path).cells[0].text.lstrip()):
            package = header[1].replace("_group_", group)
        defaults = list(members_of(own.slots.pop("defaults", None)))
        if "_self_" not in map(text_of, defaults):
            defaults.append(Const("_self_"))
        listed = [item for each in defaults for item in _entries(each)]
        for key, option in listed:
            if key.startswith("override "):
                self._options.setdefault(key.split()[-1].lstrip("/"), option)
        total: Value = Mapping()
        for key, option in listed:
            layer = _under(package, own) if option == "_self_" else None
            if layer is None and not key.startswith("override "):
                layer = self._default(group, package, key.removeprefix("optional "), option)
            total = _merged(total, layer) if layer else total
        return total

    def _default(self, group: str, package: str, key: str, option: str) -> Value | None:
        """One item of a list of defaults: `group@package: option`, or `group/file@package`."""
        where, _, renamed = (key or option).partition("@")
        where, option = (where, option) if key else posixpath.split(where)
        inner = posixpath.join(f"/{group}", where).strip("/")
        inside = renamed if renamed.startswith("_global_") else f"{package}.{renamed or where}"
        option = self._options.get(inner, option) if key else option
        return self._file(inner, option, inside.replace("_here_", ""), is_option=bool(key))


def _entries(default: Value) -> list[tuple[str, str]]:
    named: dict[Hashable, Value] = default.named if isinstance(default, Mapping) else {"": default}
    return [(str(key), text_of(v)) for key, held in named.items() for v in members_of(held)]


@function("hydra", "instantiate call")
def _instantiate(call: Call) -> Value | None:
    return _built(call.run, call.args[0], call.args[1:], call.kwargs) if call.args else None


def _built(run: Run, node: Value, args: list[Value], kwargs: dict[str, Value]) -> Value | None:
    slots = node.slots if isinstance(node, Mapping) else {}
    module, _, name = text_of(slots.get("_target_")).rpartition(".")
    if (
        not module
        or "_partial_" in slots
        or not run.settings.covers(run.scope.parsed.source, module)
    ):
        return None
    own = {str(k): _built(run, v, [], {}) or v for k, v in slots.items() if str(k)[:1] != "_"}
    return run.call(run.attribute(run.module(module), name), args, own | kwargs)
