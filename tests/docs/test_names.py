"""Every command, option and setting that the manual names is one that the product has."""

import argparse
import re
import tomllib
from functools import cache
from importlib import import_module

import pytest
import yaml

import fincad.cli
from pytest_backtest_audit import cli
from pytest_backtest_audit.auditors import Context
from pytest_backtest_audit.auditors.hooks import create_auditor
from pytest_backtest_audit.config import parse_settings
from pytest_backtest_audit.tables import Table
from tests.docs.pages import CHECKOUT, PAGES, blocks, first_cells, inline, name_of, tokens

OPTION = re.compile(r"(?<![\w-])--[a-z][a-z-]*[a-z](?![\w-])")
COMMAND = re.compile(r"(?:^|\$ |: |\")(audit-backtests|pytest) +(?=[a-z-])([^#|&\"\n]*)", re.M)
HYPHENATED = re.compile(r"[a-z]+(?:-[a-z]+)+")


@cache
def options_of(command):
    parser = argparse.ArgumentParser()
    import_module(f"{cli.__name__}.{command}").add_arguments(parser)
    return set(parser._option_string_actions)


@cache
def options_of_fincad():
    found = set()
    for name in fincad.cli.COMMANDS:
        parser = argparse.ArgumentParser()
        import_module(f"fincad.cli.{name}").configure(parser)
        found |= set(parser._option_string_actions)
    return found


@pytest.fixture
def pytest_options(pytestconfig):
    # `--lf` is not registered in a run that turns pytest's cache off.
    return {"--lf", *pytestconfig._parser.optparser._option_string_actions}


def spans(page):
    return [span.content for span in inline(page, "code_inline")]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_its_command_lines_have_real_commands_and_options(page, pytest_options):
    fenced = [token.content for token in tokens(page) if token.type == "fence"]
    for program, rest in COMMAND.findall("\n".join(spans(page) + fenced)):
        first = rest.split()[0]
        if program == "pytest":
            known = pytest_options
        elif first.startswith("-"):
            known = {"--help", "--version"}
        else:
            assert first in cli.COMMANDS
            known = options_of(first)
        assert set(OPTION.findall(rest.partition(" -- ")[0])) <= known, f"{program} {rest}"


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_an_option_that_is_named_alone_exists(page, pytest_options):
    known = pytest_options.union(*map(options_of, cli.COMMANDS))
    text = page.read_text(encoding="utf-8")
    if "fincad" in text.lower():
        known |= options_of_fincad()
    for script in (CHECKOUT / "benchmarks").glob("*.py"):
        if re.search(rf"benchmarks[./]{script.stem}\b", text):
            known |= set(OPTION.findall(script.read_text(encoding="utf-8")))
    for span in spans(page):
        command = span.partition(" ")[0]
        if command in cli.COMMANDS or span.startswith("--"):
            allowed = options_of(command) if command in cli.COMMANDS else known
            assert set(OPTION.findall(span)) <= allowed, span


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_its_examples_of_settings_are_accepted(page, tmp_path):
    for block in blocks(page, "toml"):
        if "audit-backtests" in tomllib.loads(block).get("tool", {}):
            parse_settings(block.encode(), tmp_path)


@cache
def literals():
    """Settings, rules, prompts and plants are each spelled out whole in the source."""
    packages = ("pytest_backtest_audit", "fincad")
    files = [file for package in packages for file in (CHECKOUT / package).rglob("*.py")]
    source = "\n".join(file.read_text(encoding="utf-8") for file in files)
    action = yaml.safe_load((CHECKOUT / "action.yml").read_text(encoding="utf-8"))
    return {*re.findall(r'(?<=")[a-z-]+(?=")', source), *action["inputs"], *action["outputs"]}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_a_setting_or_rule_that_is_named_alone_exists(page):
    names = {span.partition(" = ")[0] for span in spans(page)}
    cells = first_cells(page, headed=("Setting", "Input"))
    heads = {name for cell in cells for name in re.findall(r"`([a-z]+)`", cell)}
    assert {*filter(HYPHENATED.fullmatch, names), *heads} - literals() == set()


def test_every_setting_is_named_in_the_manual(tmp_path, monkeypatch):
    asked, get = set(), Table.get
    monkeypatch.setattr(
        Table, "get", lambda self, key, *rest: asked.add(key) or get(self, key, *rest)
    )
    model = 'provider = "anthropic"\nmodel = "m"\nplatform = "vertex"\nregion = "r"\nproject = "p"'
    settings = parse_settings(f"[tool.audit-backtests.auditors.model]\n{model}".encode(), tmp_path)
    create_auditor(settings.auditors["model"], Context(settings, dry_run=True))
    named = {span.partition(" = ")[0] for page in PAGES for span in spans(page)}
    assert {"same-close-fills", "max-retries"} <= asked
    assert asked - named == {"tool"}
