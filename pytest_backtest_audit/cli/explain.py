"""Describe a flaw class or a rule, with examples. With no name, list them all."""

from __future__ import annotations

import argparse
import sys
import textwrap
from collections.abc import Iterator
from typing import Any

from pytest_backtest_audit.analysis.rules import RULES
from pytest_backtest_audit.analysis.rules.rule import Rule
from pytest_backtest_audit.findings import Flaw, UsageError
from pytest_backtest_audit.gate.change_rules import CHANGE_RULES
from pytest_backtest_audit.gate.policy import MODEL_RULE
from pytest_backtest_audit.gate.run_rules import RUN_RULES
from pytest_backtest_audit.reports.colour import Paint, paint_for
from pytest_backtest_audit.reports.escaping import inert_json
from pytest_backtest_audit.tables import unknown

_RULES = RULES | CHANGE_RULES | RUN_RULES
_WIDTH = 96
_EXAMPLES = {"flawed": "Flawed", "repaired": "Repaired", "lookalike": "Looks alike, and is fine"}
_RULE_KEYS = ("id", "flaw", "severity", "summary", "explanation", "fix", *_EXAMPLES)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="FLAW_OR_RULE")
    parser.add_argument("--format", choices=("text", "json"), default="text", help="default: text")


def run(args: argparse.Namespace) -> int:
    flaws, rules = _look_up(args.name)
    if args.format == "json":
        classes = [{"id": flaw, "meaning": flaw.meaning} for flaw in flaws]
        sys.stdout.write(inert_json({"version": 1, "flaws": classes, "rules": _as_json(rules)}))
        return 0
    paint = paint_for(sys.stdout)
    blocks = ["\n".join(_overview(flaw, paint)) for flaw in flaws]
    if args.name:
        blocks += [block for rule in rules for block in _in_full(rule, paint)]
    if args.name == MODEL_RULE:
        meanings = (f"  {flaw}: {flaw.meaning}" for flaw in flaws)
        blocks = [f"{MODEL_RULE}: a model auditor's finding, of any class", "\n".join(meanings)]
    print("\n\n".join(blocks))
    return 0


def _look_up(name: str | None) -> tuple[list[Flaw], list[Rule]]:
    if name is None:
        return list(Flaw), list(_RULES.values())
    if rule := _RULES.get(name.lower().replace("_", "-")):
        return [], [rule]
    if name == MODEL_RULE:  # a model may report any class
        return list(Flaw), []
    try:
        flaw = Flaw(name.lower().replace("-", "_"))
    except ValueError:
        raise UsageError(unknown("flaw class or rule", name, [*Flaw, *_RULES])) from None
    return [flaw], [rule for rule in _RULES.values() if rule.flaw is flaw]


def _as_json(rules: list[Rule]) -> list[dict[str, Any]]:
    return [{key: getattr(rule, key) for key in _RULE_KEYS} for rule in rules]


def _overview(flaw: Flaw, paint: Paint) -> Iterator[str]:
    yield f"{paint(flaw.value, 'strong')}: {flaw.meaning}"
    width = max(map(len, _RULES))
    for rule in _RULES.values():
        if rule.flaw is flaw:
            level = paint(f"{rule.severity:7}", rule.severity)
            yield f"  {rule.id:{width}}  {level}  {rule.summary}"


def _in_full(rule: Rule, paint: Paint) -> Iterator[str]:
    level = paint(f"{rule.severity}[{rule.flaw}]", rule.severity)
    yield f"{paint(rule.id, 'strong')}, {level}: {rule.summary}"
    yield from _paragraphs(rule.explanation)
    yield from _paragraphs(f"Fix: {rule.fix.strip()}")
    for key, heading in _EXAMPLES.items():
        code = textwrap.indent(textwrap.dedent(getattr(rule, key)).strip("\n"), "    ")
        yield f"{paint(heading + ':', 'strong')}\n{code.rstrip()}"
    yield f"To waive it, on a cited line: # audit-backtests: ignore[{rule.id}] your reason"


def _paragraphs(text: str) -> Iterator[str]:
    for paragraph in text.strip().split("\n\n"):
        yield textwrap.fill(" ".join(paragraph.split()), _WIDTH)
