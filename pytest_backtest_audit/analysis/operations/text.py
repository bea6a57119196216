"""Strings that are built from parts: column names, addresses and prompts."""

from __future__ import annotations

import re

from pytest_backtest_audit.analysis.domains.facts import NOTHING, Facts
from pytest_backtest_audit.analysis.domains.hindsight import Mark, Taint
from pytest_backtest_audit.analysis.domains.merging import blend
from pytest_backtest_audit.analysis.domains.quotes import Field
from pytest_backtest_audit.analysis.domains.role import Kind, Trait
from pytest_backtest_audit.analysis.domains.trails import Step
from pytest_backtest_audit.analysis.operations import paths
from pytest_backtest_audit.analysis.values import (
    HOLE,
    Const,
    Items,
    Value,
    facts_of,
    is_setting,
    text_of,
)
from pytest_backtest_audit.sources.kinds import SETTINGS, suffix_of

LONGEST_TEXT = 20_000
FEWEST_TICKERS = 5
_TICKER = re.compile(r"[A-Z]{1,5}([.-][A-Z]{1,3})?")


def joined(parts: list[Value]) -> Const:
    pieces, facts, step, dated, quoting = [], NOTHING, None, False, False
    parts = [_settings_path(part) or part for part in parts]
    for part in parts:
        if type(part) is Const and part.facts is NOTHING:
            pieces.append(str(part.value))
            step = step or part.step
            continue
        known = facts_of(part)
        dated |= known.kind is Kind.DATE or known.trait is Trait.DATED
        cell = any(quote.exact and quote.field is Field.OTHER for quote in known.quotes)
        quoting |= (cell and known.rows is None) or known.trait is Trait.QUOTING
        if isinstance(part, Const):
            pieces.append(str(part.value))
            step = step or part.step
        else:
            # The same unknown gives the same text, so a column stored by it can be read again.
            pieces.append(f"{HOLE}{id(part):x}{HOLE}")
        if known.reach or known.marks:
            facts = blend(
                facts, known, Kind.SCORE if Kind.SCORE in (facts.kind, known.kind) else Kind.PLAIN
            )
    if dated or quoting:
        facts = facts._replace(trait=Trait.DATED if dated else Trait.QUOTING)
    whole = "".join(pieces)[:LONGEST_TEXT]
    constants = [part for part in parts if isinstance(part, Const)]
    step = next((part.step for part in constants if is_setting(part)), step)
    return Const(
        whole, step, facts, suffix_of(whole) in SETTINGS and any(c.fallback for c in constants)
    )


def _settings_path(value: Value) -> Const | None:
    path = paths.held(value)
    return path if path and suffix_of(path.value) in SETTINGS else None


def is_ticker(value: Value) -> bool:
    return _TICKER.fullmatch(text_of(value)) is not None


def noting_tickers(step: Step, listed: Items) -> Items:
    items = listed.contents.items
    if len(items) < FEWEST_TICKERS or not all(map(is_ticker, items)):
        return listed
    step = step._replace(label="origin: instruments picked today")
    return Items(items, presence=Facts(marks=(Mark(Taint.TICKERS, (step,)),)))
