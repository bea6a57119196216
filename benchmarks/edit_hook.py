"""Time `audit-backtests hook` after an edit, in a generated git repository of 20,000 lines.

    python benchmarks/edit_hook.py [--repeats 9] [--folder FOLDER]

It has 100 backtests of about 180 lines. Each loads a settings file and imports two helpers: one
that all share, and one that it shares with four others. The cache is warm, and each timed edit
writes code that no run has seen. Every round times every case in turn, and the medians are shown.

With a folder, a copy of that is used instead. A seeded sample of the modules that `list` picks
there, helpers and tests among them, is edited once each. Nothing in the folder is run.
"""

import argparse
import json
import os
import random
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BACKTESTS, FAMILIES = 100, 20
COMMAND = [sys.executable, "-P", "-m", "pytest_backtest_audit"]
BACKTEST = '''\
"""Trend following, variant {number}."""

import pandas as pd
import yaml

from research.costs import charge
from research.family_{family} import trend_0

with open("settings/family_{family}.yaml") as file:
    settings = yaml.safe_load(file)
prices = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
close = prices["close"]
signal = (close > trend_0(close, settings["window"] + {number})).astype(float)
position = signal.shift(settings["lag"])
pnl = charge(position * close.pct_change(), position)
'''
STUDY = """

def study_{n}(close, signal):
    fast = close.rolling({n} + 3).mean()
    calm = close.pct_change().rolling(20).std() < 0.02
    held = (signal * (close > fast) * calm).shift(2)
    earned = charge(held * close.pct_change(), held)
    return earned.mean() / earned.std() * 252**0.5


print("Sharpe", study_{n}(close, signal))
"""
INDICATOR = """

def trend_{n}(close, window):
    smooth = close.ewm(span={n} + 2).mean()
    return smooth.rolling(window).mean()
"""
COSTS = "def charge(earned, held):\n    return earned - held.diff().abs() * 0.0005\n"
LEAK = """
peek = (close.shift(-1) > close).astype(float).shift(1)
print(charge(peek * close.pct_change(), peek).sum())
"""
# What is edited, the text that is added to it, and the status with which the hook must answer.
EDITS = {
    "a clean edit to a backtest": ("strategies/trend_0.py", "", 0),
    "an edit that adds a flaw": ("strategies/trend_1.py", LEAK, 2),
    "a helper of 5 backtests": ("research/family_2.py", "", 0),
    "the settings of 5 backtests": ("settings/family_3.yaml", "", 0),
    "an unrelated module": ("tools/deploy.py", "", 0),
    "a README": ("README.md", "", 0),
}
SHARED = ("research/costs.py", "", 0, "--time-limit=600")


def build(root):
    files = {"research/costs.py": COSTS, "tools/deploy.py": "import os\n", "README.md": "# Desk\n"}
    for family in range(FAMILIES):
        files[f"research/family_{family}.py"] = "".join(INDICATOR.format(n=n) for n in range(20))
        files[f"settings/family_{family}.yaml"] = "window: 20\nlag: 2\n"
    for number in range(BACKTESTS):
        head = BACKTEST.format(number=number, family=number % FAMILIES)
        files[f"strategies/trend_{number}.py"] = head + "".join(
            STUDY.format(n=n) for n in range(15)
        )
    for name, text in files.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text)
    for arguments in (["init", "-q"], ["add", "--all"]):
        subprocess.run(["git", *arguments], cwd=root, check=True)
    subprocess.run([*COMMAND, "check"], cwd=root, check=True, capture_output=True)
    return files


def timed(command, root, event=None, status=0):
    """Seconds on the clock, and of CPU time with the workers'."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run(
        command, cwd=root, input=json.dumps(event), capture_output=True, text=True
    )
    seconds, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    # Giving up on a module is quick, and must not pass for speed.
    if (done.returncode, done.stdout) != (status, "") and status is not None:
        sys.exit(f"status {done.returncode}, where {status} was due:\n{done.stdout}{done.stderr}")
    return seconds, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def edit(root, files, name, added, status, *flags):
    added += f"revision{':' if name.endswith('.yaml') else ' ='} {time.time_ns()}\n"
    (root / name).write_text(files[name] + added)
    given = {"file_path": str(root / name), "new_string": added}
    event = {"cwd": str(root), "tool_name": "Edit", "tool_input": given}
    cost = timed([*COMMAND, "hook", *flags], root, event, status)
    (root / name).write_text(files[name])
    return cost


def one_round(root, files):
    costs = {
        code: timed([sys.executable, "-P", "-c", code], root) for code in ("pass", "import libcst")
    }
    return costs | {label: edit(root, files, *how) for label, how in EDITS.items()}


def sample(root, folder, size):
    shutil.copytree(folder, root, symlinks=True, dirs_exist_ok=True)
    report = subprocess.run([*COMMAND, "check", "--format=json"], cwd=root, capture_output=True)
    names = [m["path"] for m in json.loads(report.stdout)["modules"] if m["path"].endswith(".py")]
    names = [name for name in names if (root / name).resolve().is_relative_to(root)]
    costs = []
    for name in random.Random(0).sample(names, min(size, len(names))):
        costs.append(edit(root, {name: (root / name).read_text()}, name, "\n", None))
        print(f"{costs[-1][0]:6.2f} s{costs[-1][1]:6.2f} s of CPU  {name}")
    seconds, cpu = map(statistics.median, zip(*costs, strict=True))
    print(f"{seconds:6.2f} s{cpu:6.2f} s of CPU  the median; load average {os.getloadavg()[0]:.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=9)
    parser.add_argument("--folder", type=Path, help="a real repository to edit a copy of")
    args = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder).resolve()
        if args.folder:
            sample(root, args.folder, args.repeats)
            return
        files = build(root)
        rounds = [one_round(root, files) for _ in range(args.repeats)]
        costs = {
            label: [*map(statistics.median, zip(*(each[label] for each in rounds), strict=True))]
            for label in rounds[0]
        }
        costs[f"a helper of all {BACKTESTS} (once)"] = edit(root, files, *SHARED)
    lines = sum(text.count("\n") for name, text in files.items() if name.endswith(".py"))
    print(f"{lines:,} lines; the target is under 1 s; load average {os.getloadavg()[0]:.1f}")
    print(f"{'':30}{'clock':>8}{'CPU':>8}{'to pass':>10}{'to libcst':>11}")
    bare, libcst = costs["pass"][0], costs["import libcst"][0]
    for label, (seconds, cpu) in costs.items():
        print(
            f"{label:30}{seconds:6.2f} s{cpu:6.2f} s{seconds / bare:9.1f}x{seconds / libcst:10.2f}x"
        )


if __name__ == "__main__":
    main()
