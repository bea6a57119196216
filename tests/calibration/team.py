"""A team's project on disk: its own paired cases, its settings, and a scripted model."""

import json
import re
from dataclasses import dataclass

import yaml

from pytest_backtest_audit.cli import main
from tests.models.server import Says, finds

CODE = """\
import pandas as pd
close = pd.read_csv("{prices}.csv")["close"]
signal = {signal}
position = signal.shift(1)
pnl = position * close.pct_change()
print(pnl.sum())
"""
PROSE = "We trade {prices} daily.\nWe buy when {rule}.\nCosts are 5 bp.\nWe report the total.\n"
PEEK, PEEK_IN_PROSE = "close.shift(-1) > close", "tomorrow's close is higher"


def write_case(folder, prices="gold", *, prose=True, **fields):
    """A field set to None is left out."""
    for side, signal in (("flawed", PEEK), ("clean", "close > close.shift(1)")):
        (folder / side).mkdir(parents=True, exist_ok=True)
        (folder / side / "backtest.py").write_text(CODE.format(prices=prices, signal=signal))
    labels = {
        "flaw": "lookahead_bias",
        "also_accept": [],
        "difficulty": "obvious",
        "targets": [{"file": "backtest.py", "lines": [3, 3]}],
    }
    if prose:
        labels["prose_targets"] = [{"lines": [2, 2]}]
        for side, rule in (("flawed", PEEK_IN_PROSE), ("clean", "the close has risen")):
            (folder / f"{side}.md").write_text(PROSE.format(prices=prices, rule=rule))
    labels = {key: value for key, value in (labels | fields).items() if value is not None}
    (folder / "case.yaml").write_text(yaml.safe_dump(labels))
    return folder


def accuse(call, words, **changes):
    """A reply that quotes the first line of the listing with these words."""
    number, quote = re.search(rf"^(\d+)\| (.*{re.escape(words)}.*)$", call.user, re.M).groups()
    claim = {
        "flaw": "lookahead_bias",
        "path": re.search(r"^FILE (\S+)", call.user, re.M)[1],
        "cell": None,
        "line": int(number),
        "end_line": int(number),
        "quote": quote,
        "explanation": "It reads the next close.",
        "fix": "Lag the signal by one bar.",
        "confidence": 0.9,
    }
    return finds(claim | changes)


def perfect(call, **changes):
    peek = next((words for words in (PEEK, PEEK_IN_PROSE) if words in call.user), None)
    return accuse(call, peek, **changes) if peek else Says()


def wary_of_gold(call):
    """Finds every flaw, and raises one false alarm."""
    reply = perfect(call)
    return (
        accuse(call, "gold", confidence=0.6) if reply == Says() and "gold" in call.user else reply
    )


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def runs(self):
        return json.loads(self.out)["runs"]


class Team:
    def __init__(self, root, server, capsys):
        self.root, self.server, self._capsys = root, server, capsys
        for prices in ("gold", "oil", "corn", "tin"):
            write_case(root / "pairs" / f"{prices}-peek", prices)
        server.script(perfect)
        self.configure()

    def configure(self, top="", **options):
        usual = {"provider": "openai", "base_url": self.server.url, "prompt": "clean-aware"}
        options = {"model": "m"} | usual | options
        lines = [f"{key.replace('_', '-')} = {json.dumps(v)}" for key, v in options.items()]
        tables = ["[tool.audit-backtests]", top, "[tool.audit-backtests.auditors.reviewer]", *lines]
        (self.root / "pyproject.toml").write_text("\n".join(tables))

    def command(self, *arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return Ran(status, *self._capsys.readouterr())

    def calibrate(self, *arguments, auditor="reviewer"):
        return self.command("calibrate", "--auditor", auditor, "--items", "pairs", *arguments)

    def figures(self, *arguments, **options):
        (run,) = self.calibrate("--format", "json", *arguments, **options).runs
        return run
