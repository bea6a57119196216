"""The loaders of settings files, and the objects that hold what they give."""

from __future__ import annotations

import configparser
import re
from collections.abc import Callable, Hashable
from pathlib import Path

from pytest_backtest_audit.analysis.domains.trails import Step
from pytest_backtest_audit.analysis.libraries.table import ANY, Call, function, method
from pytest_backtest_audit.analysis.operations import paths, text
from pytest_backtest_audit.analysis.operations.inputs import new_input
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.settings import is_series
from pytest_backtest_audit.analysis.values import (
    HOLE,
    HOLES,
    NONE,
    REST,
    Class,
    Const,
    Instance,
    Items,
    Mapping,
    Value,
    constant,
    members_of,
    text_of,
    unknown,
)
from pytest_backtest_audit.findings import NotAuditedError
from pytest_backtest_audit.sources.kinds import SETTINGS, suffix_of
from pytest_backtest_audit.sources.settings_formats import Entry, SettingsFile
from pytest_backtest_audit.sources.settings_search import looks_like_settings

_FORMATS = {
    **dict.fromkeys(["yaml", "ruamel"], "yaml json"),
    **dict.fromkeys(["tomllib", "tomli", "toml", "tomlkit", "rtoml"], "toml"),
    **dict.fromkeys(["json", "ujson", "orjson", "simplejson"], "json"),
}
_CONVERSIONS: dict[str, Callable[[str], object]] = {
    "getint": int,
    "getfloat": float,
    "getboolean": lambda word: configparser.RawConfigParser.BOOLEAN_STATES[word.lower()],
}
_NO_WORD = re.compile(r"\$\{|^[-+.\de]+$")  # an interpolation, or a number in an INI file
_INTERPOLATED = re.compile(r"%\((\w+)\)s|\$\{(\w+)\}")


def load(run: Run, source: Value | None, formats: str) -> Value | None:
    """The settings in the file that a path, an open file or its text stands for."""
    given = paths.spelling(source)
    name = given.value.rpartition("/")[2]
    is_named = HOLE not in name
    # Most JSON is data, so something must say that this is not.
    hints = [*re.findall(r"\w+", given.value), run.function_name]
    if formats == "json" and not (is_named or any(map(looks_like_settings, hints))):
        return None
    path, has_rivals = run.settings.choose(given.value, formats, overridable=given.fallback)
    if path is not None:
        found = content(run, path, overridable=has_rivals)
        return found and _without_words(run, found)
    is_settings = formats != "json" or looks_like_settings(name)
    if is_named and is_settings and suffix_of(name) in SETTINGS:
        return _unread(run, f"{HOLES.sub('', name)}, which was not found")
    return None


def content(run: Run, path: Path, *, overridable: bool) -> Value | None:
    run.settings.in_use = True
    try:
        file = run.settings.read(path)
    except NotAuditedError as error:
        return _unread(run, f"{run.settings.project.name(path)}, which is {error}")
    return _value(file, file.root, overridable) if file else None


def _without_words(run: Run, value: Value) -> Value:
    """Modes and the names of columns choose code in ways that no test shows."""
    if isinstance(value, Mapping):
        return Mapping({key: _without_words(run, inner) for key, inner in value.slots.items()})
    word = text_of(value)
    is_word = word and suffix_of(word) not in SETTINGS and not _NO_WORD.search(word)
    return (
        new_input()
        if (is_word or isinstance(value, Items)) and run.settings.reopens(value)
        else value
    )


def _unread(run: Run, why: str) -> Value:
    result = new_input()
    run.settings.in_use = True
    run.settings.unread |= dict.fromkeys(result.facts.roots, why)
    return result


def _value(file: SettingsFile, entry: Entry, overridable: bool) -> Value:
    held, step = entry.value, Step(file, entry, "")
    if held is ... or is_series(entry):
        return new_input()
    if isinstance(held, dict):
        return Mapping({key: _value(file, inner, overridable) for key, inner in held.items()})
    if isinstance(held, list):
        # An empty list is mostly one that the user has yet to fill in.
        listed = Items((_value(file, inner, overridable) for inner in held), more=not held)
        return text.noting_tickers(step, listed)
    return Const(held, step, fallback=overridable and not isinstance(held, str))


@function(" ".join(_FORMATS), "load loads safe_load full_load unsafe_load parse")
@method("load", of="ruamel")
def _load(call: Call) -> Value | None:
    package = call.path.partition(".")[0] or "ruamel"
    source = call.arg(0 if call.path else 1, "stream", "fp")
    takes_a_path = package in ("toml", "rtoml") and call.name == "load"
    if not (takes_a_path or paths.held(source)):
        return None
    return load(call.run, source, _FORMATS[package])


@function("ruamel", "YAML")
def _loader(call: Call) -> Value:
    return call.made(new_input().facts)


@function("box munch easydict addict dotmap attrdict", "Box Munch EasyDict Dict DotMap AttrDict")
@function("munch", "munchify fromDict")
def _with_attributes(call: Call) -> Value | None:
    given = call.arg(0)
    return Mapping(dict(call.kwargs.items())) if given is None else given


@method("model_validate parse_obj model_validate_json parse_raw parse_file", of=Class)
@function("dacite", "from_dict")
def _validated(call: Call) -> Value | None:
    cls, given = call.arg(0, "data_class"), call.arg(1, "data")
    if call.name.endswith(("json", "raw", "file")):
        given = load(call.run, given, "json")
    if not (isinstance(cls, Class) and isinstance(given, Mapping)):
        return new_input()
    return call.run.call(cls, [], {str(key): value for key, value in given.named.items()})


@method("model_dump dict model_copy", of="pydantic pydantic_settings")
def _dumped(call: Call) -> Value | None:
    model, update = call.args[0], call.kwargs.get("update", Mapping())
    if not (isinstance(model, Instance) and isinstance(update, Mapping)):
        return None
    fields: dict[Hashable, Value] = {n: call.run.attribute(model, n) for n in model.cls.fields}
    fields |= update.slots
    return Instance(model.cls, fields) if call.name == "model_copy" else Mapping(fields)


class _Sections(Mapping):
    """A `ConfigParser`, whose `get` is not a dict's."""

    __slots__ = ()


@function("configparser", "ConfigParser RawConfigParser SafeConfigParser")
def _parser(call: Call) -> Value:
    return _Sections()


@method("read read_file read_string", of=_Sections)
def _read(call: Call) -> Value:
    run, parser = call.run, call.args[0]
    assert isinstance(parser, _Sections)
    for source in members_of(call.arg(1, "filenames")):
        found = load(run, source, "ini")
        if not isinstance(found, Mapping):
            run.heap.write(parser.slots, REST, found or new_input())
            continue
        for name, section in found.slots.items():
            layers = (found.slots.get("DEFAULT"), parser.slots.get(name), section)
            run.heap.write(parser.slots, name, _section(layers))
    return unknown()


def _section(layers: tuple[Value | None, ...]) -> Mapping:
    given = [item for each in layers if isinstance(each, Mapping) for item in each.named.items()]
    options = {str(key).lower(): value for key, value in given}
    for key, value in options.items():
        if found := _INTERPOLATED.search(text_of(value)):
            whole = found[0] == text_of(value) and options.get((found[1] or found[2]).lower())
            options[key] = whole or unknown()
    return Mapping({name: options[str(key).lower()] for key, _ in given for name in _cases(key)})


def _cases(key: Hashable) -> tuple[str, ...]:
    return str(key), str(key).lower(), str(key).upper()


@method("get getint getfloat getboolean", of=_Sections)
@method("getint getfloat getboolean", of=Mapping)
def _option(call: Call) -> Value:
    run, (section, *keys) = call.run, call.args
    if isinstance(section, _Sections) and keys:
        section = run.item(section, keys.pop(0))
    value = run.call_method(section, "get", [*keys, call.kwargs.get("fallback", NONE)][:2], {})
    if not (isinstance(value, Const) and text_of(value) and call.name in _CONVERSIONS):
        return value
    try:
        return Const(_CONVERSIONS[call.name](value.value), value.step, fallback=value.fallback)
    except (ValueError, KeyError):
        return unknown()


@method("set", of=_Sections)
def _set(call: Call) -> Value:
    section = call.run.item(call.args[0], call.arg(1) or NONE)
    if isinstance(section, Mapping):
        for key in _cases(constant(call.arg(2))):
            call.run.heap.write(section.slots, key, call.arg(3) or NONE)
    return NONE


@method(ANY, of=_Sections)
def _other(call: Call) -> Value:
    if call.name == "items" and len(call.args) == 2:
        return call.run.call_method(call.run.item(*call.args), "items", [], {})
    return new_input()
