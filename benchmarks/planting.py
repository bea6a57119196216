"""Time `calibrate --plant` on a generated repository, as a ratio to one `check` of all of it.

    python benchmarks/planting.py [--lines 20000] [--leaks 200] [--jobs 2] [--folder FOLDER]

Each strategy imports two of the project's modules of indicators, and the engine that all share.
Both commands run uncached, and are timed from start-up. `--folder` times your own code instead.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COMMAND = [sys.executable, "-P", "-m", "pytest_backtest_audit"]
LIBRARIES, INDICATORS_EACH, STUDIES_EACH = 10, 40, 16

ENGINE = """
def earnings(position, close, fee=0.0005):
    held = position.shift(1)
    return held * close.pct_change() - held.diff().abs() * fee


def score(pnl):
    return pnl.mean() / pnl.std() * 252**0.5
"""
INDICATOR = """

def indicator_{n}(prices, window={n} + 5):
    close = prices["close"].ffill()
    trend = close.rolling(window).mean()
    spread = close.rolling(window).std()
    momentum = close / close.shift(window) - 1
    stretch = (close - trend) / spread
    if window > 20:
        stretch = stretch.clip(-3, 3)
    return stretch + momentum
"""
STRATEGY = """import numpy as np
import pandas as pd

from engine import earnings, score
import indicators_{first} as fast
import indicators_{second} as slow

prices = pd.read_csv("prices_{n}.csv")
"""
STUDY = """

def study_{n}(prices, slippage=0.0002):
    close = prices["close"]
    blend = fast.indicator_{n}(prices) + slow.indicator_{other}(prices)
    calm = close.pct_change().rolling(30).std() < 0.02
    edge = blend - blend.expanding(60).median()
    position = np.sign(edge) * calm
    for cap in (0.5, 1.0):
        position = position.clip(-cap, cap)
    pnl = earnings(position, close, slippage)
    return score(pnl)


print("study {n}", study_{n}(prices))
"""


def generate(folder: Path, lines: int) -> None:
    library = "".join(INDICATOR.format(n=n) for n in range(INDICATORS_EACH))
    files = {"engine": ENGINE} | {f"indicators_{n}": library for n in range(LIBRARIES)}
    studies = "".join(STUDY.format(n=n, other=n + STUDIES_EACH) for n in range(STUDIES_EACH))
    while sum(text.count("\n") for text in files.values()) < lines:
        n = len(files)
        head = STRATEGY.format(n=n, first=n % LIBRARIES, second=(n + 3) % LIBRARIES)
        files[f"strategy_{n}"] = head + studies
    for name, text in files.items():
        (folder / f"{name}.py").write_text(text)


def timed(folder: Path, *arguments: str) -> tuple[float, float, dict]:
    def cpu() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    start, cpu_start = time.perf_counter(), cpu()
    command = [*COMMAND, *arguments, "--auditor", "static", "--no-cache", "--format", "json"]
    ran = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if not ran.stdout:
        sys.exit(ran.stderr)
    return time.perf_counter() - start, cpu() - cpu_start, json.loads(ran.stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=20_000)
    parser.add_argument("--leaks", default="200")
    parser.add_argument("--jobs", default="2")
    parser.add_argument("--folder", type=Path)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.folder or Path(scratch)
        if not args.folder:
            generate(folder, args.lines)
        lines = sum(path.read_bytes().count(b"\n") for path in folder.rglob("*.py"))
        check, check_cpu, _ = timed(folder, "check", "--jobs", args.jobs)
        options = ("--sample", args.leaks, "--jobs", args.jobs, "--log", f"{scratch}/log.jsonl")
        plant, plant_cpu, report = timed(folder, "calibrate", "--plant", *options)
    (run,) = report["runs"]
    leaks, controls = run["leaks"], run["controls"]
    print(f"{lines:,} lines, {run['modules']['total']} backtests, {args.jobs} jobs")
    print(f"check: {check:.1f} s ({check_cpu:.1f} s of CPU)")
    print(
        f"{leaks['planted']} leaks and {controls['planted']} controls: {plant:.1f} s "
        f"({plant_cpu:.1f} s of CPU), {plant / check:.1f} times a check "
        f"({plant_cpu / check_cpu:.1f} by CPU)"
    )
    # Giving up on a plant is quick, and must not pass for speed.
    lost = leaks["not_audited"] + controls["not_audited"]
    print(f"{leaks['blocked']} blocked, {controls['blocked']} false alarms, {lost} not audited")


if __name__ == "__main__":
    main()
