"""Time `audit-backtests check` on any folder's .py files, as ratios to a bare libcst parse.

    python benchmarks/audit_speed.py FOLDER [--repeats 3] [--scaling]

The files are copied to a temporary folder, and every one is audited. Nothing in them is run.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

# Times the parsing alone: no start-up, no import and no reading.
BARE_PARSE = """
import pathlib, time, libcst
texts = [path.read_bytes() for path in sorted(pathlib.Path().rglob("*.py"))]
start, cpu = time.perf_counter(), time.process_time()
for text in texts:
    try:
        libcst.parse_module(text)
    except Exception:
        pass
print(time.perf_counter() - start, time.process_time() - cpu)
"""
AUDIT = [sys.executable, "-P", "-m", "pytest_backtest_audit", "check", "--format", "json"]
GROWTH = 10

STRATEGY = """
def strategy_{n}(prices, window={n} + 5):
    close = prices["close"]
    trend = close.rolling(window).mean()
    position = (close > trend).astype(float).shift(1)
    for cap in (0.5, 1.0):
        if position.abs().max() > cap:
            position = position.clip(-cap, cap)
    return position * close.pct_change() - position.diff().abs() * 0.0005

print(strategy_{n}(prices).sum())
"""


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_mb: float = 0  # of the largest single process


def audit(folder, *flags):
    start = time.perf_counter()
    process = subprocess.Popen([*AUDIT, *flags], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 1, 3):
        sys.exit(f"the audit exited with status {process.returncode}")
    unit = 1e6 if sys.platform == "darwin" else 1e3
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / unit)


def bare_parse(folder):
    printed = subprocess.check_output([sys.executable, "-P", "-c", BARE_PARSE], cwd=folder)
    return Cost(*map(float, printed.split()))


def lay_out(target, folder, files, copies=1):
    """Return the names to audit, relative to `target`."""
    names = []
    for copy in range(copies):
        for file in files:
            name = Path(f"copy{copy}") / file.relative_to(folder)
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target / name)
            names.append(name)
    return names


def show(label, cost, base, target):
    ratio = cost.seconds / base.seconds
    print(
        f"{label:28}{cost.seconds:7.2f} s{ratio:7.2f}x  (target {target}x; "
        f"CPU time {cost.cpu_seconds / base.cpu_seconds:.2f}x, peak {cost.peak_mb:.0f} MB)"
    )


def speed(scratch, folder, files, repeats):
    names = lay_out(scratch, folder, files)
    audit(scratch, *names)
    rounds = [
        (bare_parse(scratch), audit(scratch, "--no-cache", *names), audit(scratch, *names))
        for _ in range(repeats)
    ]
    bare, cold, rerun = map(min, zip(*rounds, strict=True))
    print(f"{'bare libcst parse':28}{bare.seconds:7.2f} s")
    show("cold", cold, bare, 1.5)
    show("unchanged rerun", rerun, bare, 0.15)


def scaling(scratch, folder, files):
    sample = files[::4]
    few, many = (
        audit(scratch / f"x{n}", "--no-cache", *lay_out(scratch / f"x{n}", folder, sample, n))
        for n in (1, GROWTH)
    )
    show(f"{len(sample) * GROWTH} files against {len(sample)}", many, few, 12)

    costs = []
    for strategies in (100, 100 * GROWTH):
        body = "".join(STRATEGY.format(n=n) for n in range(strategies))
        head = 'import pandas as pd\nprices = pd.read_csv("prices.csv")\n'
        (scratch / "long.py").write_text(head + body)
        costs.append(audit(scratch, "--no-cache", "long.py"))
    lines = body.count("\n")
    show(f"{lines} lines against {lines // GROWTH}", costs[1], costs[0], 12)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--repeats", type=int, default=3, help="the best of these is shown")
    parser.add_argument("--scaling", action="store_true", help="also time tenfold inputs")
    args = parser.parse_args()
    files = sorted(args.folder.rglob("*.py")) or sys.exit(f"no .py file in {args.folder}")
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    lines = sum(file.read_bytes().count(b"\n") for file in files)
    print(f"{len(files)} files, {lines:,} lines")
    with tempfile.TemporaryDirectory() as scratch:
        speed(Path(scratch), args.folder, files, args.repeats)
    if args.scaling:
        with tempfile.TemporaryDirectory() as scratch:
            scaling(Path(scratch), args.folder, files)


if __name__ == "__main__":
    main()
