"""A repository under the default review, driven through the command line."""

import json
import re
import subprocess
from dataclasses import dataclass

from pytest_backtest_audit.cli import main
from tests.models.desk import claim
from tests.models.server import finds, rules

PEEK = "close.shift(-1)"
TRADE = "pnl = signal.shift(1) * close.pct_change()"


def listed(text):
    """(path, line number, text) of each line in a request."""
    for row in text.split("\n"):
        if row.startswith("FILE "):
            path = row.split()[1]
        elif numbered := re.fullmatch(r"(\d+)\| (.*)", row):
            yield path, int(numbered[1]), numbered[2]


def quotes(text, words):
    return [
        {"path": path, "cell": None, "line": line, "quote": row}
        for path, line, row in listed(text)
        if words in row
    ]


def is_verification(text):
    return "\nThe accusations:\n" in text


def reader(grade="confirmed", words=PEEK, trade=TRADE):
    """Accuses each line with these words, and traces it to the first trade in sight."""

    def answer(text):
        trades = quotes(text, trade)[:1]
        if not is_verification(text):
            return finds(*(claim(**each, reaches=trades) for each in quotes(text, words)))
        count = len(re.findall(r"^\d+\. ", text.rpartition("The accusations:")[2], re.M))
        return rules(*[grade] * count, trace=[each | {"role": "traded"} for each in trades])

    return answer


def strategy(name, library="", rows=0):
    filler = "".join(f"{name}_{n} = close.rolling({n + 2}).mean()\n" for n in range(rows))
    head = f"import {library}\n" if library else ""
    return (
        f'{head}import pandas as pd\nclose = pd.read_csv("prices.csv")["close"]\n{filler}'
        f"signal = close > close.shift(1)\n{TRADE}\nsharpe_{name} = pnl.mean() / pnl.std()\n"
    )


@dataclass
class Report:
    status: int
    text: str
    out: str

    @property
    def modules(self):
        return {module["path"]: module for module in json.loads(self.out)["modules"]}

    @property
    def statuses(self):
        return {path: module["status"] for path, module in self.modules.items()}

    @property
    def findings(self):
        return [finding for module in self.modules.values() for finding in module["findings"]]


class Firm:
    def __init__(self, root, server, capsys):
        self.root, self.server, self._capsys = root, server, capsys
        self.configure()
        self.reads(reader())

    def reads(self, answer):
        self.server.script(lambda call: answer(call.user))

    def configure(self, top="", options=""):
        self.write(
            {
                "pyproject.toml": f"[tool.audit-backtests]\n{top}\n"
                '[tool.audit-backtests.auditors.reviewer]\nprovider = "openai"\nmodel = "m"\n'
                f'base-url = "{self.server.url}"\n{options}'
            }
        )

    def write(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text, encoding="utf-8")

    def edit(self, name, old, new):
        text = (self.root / name).read_text()
        assert old in text
        self.write({name: text.replace(old, new)})

    def commit(self):
        author = ["-c", "user.name=a", "-c", "user.email=a@example.invalid"]
        for command in (["init", "-q"], ["add", "-A"], [*author, "commit", "-qm", "Change"]):
            subprocess.run(["git", *command], cwd=self.root, check=True)

    def run(self, *arguments):
        self.server.calls.clear()
        status = main(list(arguments))
        out, err = self._capsys.readouterr()
        return Report(status, out + err, out)

    def check(self, *arguments, auditor="reviewer"):
        return self.run("check", "--format", "json", "--auditor", auditor, *arguments)

    @property
    def proposals(self):
        return [call.user for call in self.server.calls if not is_verification(call.user)]

    @property
    def verifications(self):
        return [call.user for call in self.server.calls if is_verification(call.user)]
