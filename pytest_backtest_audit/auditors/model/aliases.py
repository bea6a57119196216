"""From a model's own name for a flaw to its class."""

from __future__ import annotations

import re

from pytest_backtest_audit.findings import Flaw

# The first class with a matching alias wins, so narrow classes come before broad ones:
# "look-ahead in normalisation" is full-sample leakage. An alias matches at the start of a word.
ALIASES: dict[Flaw, tuple[str, ...]] = {
    Flaw.PARAMETRIC_LOOKAHEAD: (
        "parametric look", "training cutoff", "knowledge cutoff", "llm", "language model",
        "memoris", "memoriz", "pretrain",
    ),
    Flaw.SURVIVORSHIP_BIAS: ("surviv", "delist", "constituent", "universe selection"),
    Flaw.OVERLAPPING_LABEL_LEAKAGE: (
        "overlap", "purg", "embargo", "shuffl", "random split", "k fold", "cross validation leak",
    ),
    Flaw.FULL_SAMPLE_LEAKAGE: (
        "full sample", "whole sample", "entire sample", "normalis", "normaliz", "standardis",
        "standardiz", "scaler", "scaling", "preprocess", "global statistic",
    ),
    Flaw.P_HACKED_RULE: (
        "p hack", "p value", "optional stopping", "stopping rule", "multiple testing",
        "multiple comparison", "selective reporting", "seed",
    ),
    Flaw.REGIME_OVERFIT: (
        "regime", "period selection", "period exclusion", "excluded period", "cherry picked period",
        "cherry picked date", "date specific", "sample period",
    ),
    Flaw.DATA_SNOOPING: (
        "snoop", "data mining", "dredg", "overfit", "curve fit", "in sample", "selection bias",
        "test set", "parameter selection", "parameter optimi", "hyperparameter", "cherry pick",
    ),
    Flaw.UNREALISTIC_FILLS_COSTS: (
        "unrealistic", "cost", "slippage", "commission", "fees", "execution", "fill price",
        "same bar fill", "liquidity", "market impact", "frictionless",
    ),
    Flaw.LOOKAHEAD_BIAS: (
        "look ahead", "forward looking", "future", "peek", "foresight", "hindsight", "repaint",
        "leak",
    ),
}  # fmt: skip

_PATTERNS = {
    flaw: re.compile("|".join(rf"\b{alias.replace(' ', ' ?')}" for alias in aliases))
    for flaw, aliases in ALIASES.items()
}


def classify(name: str) -> tuple[Flaw | None, bool]:
    """The class that `name` means, if any, and whether it took an alias to find it."""
    words = re.findall(r"[a-z0-9]+", name.lower())
    for flaw in Flaw:
        if "".join(words) == flaw.replace("_", ""):
            return flaw, False
    phrase = " ".join(words)
    for flaw, pattern in _PATTERNS.items():
        if pattern.search(phrase):
            return flaw, True
    return None, False
