"""A project on disk, and a model auditor pointed at the scripted server."""

import json

from pytest_backtest_audit.auditors import Context
from pytest_backtest_audit.auditors.hooks import create_auditor
from pytest_backtest_audit.cache import Cache
from pytest_backtest_audit.config import AuditorSettings, Settings
from pytest_backtest_audit.sources import Project

KEY = "test-key-never-to-be-shown"

LEAKY = """\
import pandas as pd
close = pd.read_csv("prices.csv")["close"]
signal = close.shift(-1) > close
pnl = signal.shift(1) * close.pct_change()
"""
SOUND = LEAKY.replace("close.shift(-1) > close", "close > close.shift(1)")


def claim(**changes):
    return {
        "flaw": "lookahead_bias",
        "path": "strategy.py",
        "cell": None,
        "line": 3,
        "end_line": 3,
        "quote": "signal = close.shift(-1) > close",
        "explanation": "The signal reads tomorrow's close.",
        "fix": "Compare with yesterday's close.",
        "confidence": 0.9,
    } | changes


def notebook(*cells):
    """A cell that starts with `# ` is Markdown."""
    kinds = ["markdown" if cell.startswith("# ") else "code" for cell in cells]
    entries = [{"cell_type": k, "source": c} for k, c in zip(kinds, cells, strict=True)]
    return json.dumps({"nbformat": 4, "cells": entries})


def spans(audit):
    return [
        (span.path, span.cell, span.line, span.end_line)
        for finding in audit.findings
        for span in finding.evidence
    ]


class Desk:
    def __init__(self, root, server, provider):
        self.root, self.server, self.provider = root, server, provider
        self.cache = Cache(root / "cache")

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return name

    def many(self, count):
        return [self.write(f"strategy_{number:02}.py", SOUND) for number in range(count)]

    def auditor(self, *, dry_run=False, token_budget=None, **options):
        """An option set to None is left out."""
        usual = {"base_url": self.server.url, "api_key_env": "DESK_KEY", "prompt": "clean-aware"}
        options = {"model": "m"} | usual | options
        table = {key.replace("_", "-"): v for key, v in options.items() if v is not None}
        entry = AuditorSettings("reviewer", self.provider, options=table)
        settings = Settings(self.root, auditors={entry.name: entry}, token_budget=token_budget)
        return create_auditor(entry, Context(settings, self.cache, dry_run=dry_run))

    def run(self, auditor, names, cwd=None):
        project = Project(self.root, cwd)
        return auditor.audit([project.read(self.root / name) for name in names], project)

    def audit_all(self, names, **options):
        audits = self.run(self.auditor(**options), names)
        return sorted(audits, key=lambda audit: audit.source.name)

    def audit(self, text=LEAKY, name="strategy.py", **options):
        (audit,) = self.audit_all([self.write(name, text)], **options)
        return audit
