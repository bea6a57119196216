"""Time `audit-backtests check` on any folder's .py files, as ratios to a bare libcst parse.

    python benchmarks/audit_speed.py FOLDER [--repeats 3] [--scaling]

The files are copied to a temporary folder, and every one is audited. Nothing in them is run.
"""

import argparse
import json
import os
import shutil
import statistics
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

HEAD = 'import pandas as pd\nprices = pd.read_csv("prices.csv")\nclose = prices["close"]\n'
TRADE = "print((signal.shift(1) * close.pct_change()).sum())\n"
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
    not_audited: int = 0  # giving up on a module is quick, and must not pass for speed


def audit(folder, *flags):
    start = time.perf_counter()
    with subprocess.Popen([*AUDIT, *flags], cwd=folder, stdout=subprocess.PIPE) as process:
        report = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    seconds = time.perf_counter() - start
    if not report:
        sys.exit(f"the audit exited with status {process.returncode}")
    unit = 1e6 if sys.platform == "darwin" else 1e3
    unread = json.loads(report)["summary"]["not_audited"]
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / unit, unread)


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
        f"{label:34}{cost.seconds:7.2f} s{ratio:7.2f}x  (target {target}x; "
        f"CPU time {cost.cpu_seconds / base.cpu_seconds:.2f}x, peak {cost.peak_mb:.0f} MB)"
        + (f"  {cost.not_audited} NOT AUDITED" if cost.not_audited else "")
    )


def speed(scratch, folder, files, repeats):
    names = lay_out(scratch, folder, files)
    audit(scratch, *names)
    ways = (("--no-cache", *names), names, ())
    rounds = [(bare_parse(scratch), *(audit(scratch, *w) for w in ways)) for _ in range(repeats)]
    # The best of several would favour the shortest run wherever the machine's speed drifts.
    bare, cold, rerun, search = map(statistics.median_low, zip(*rounds, strict=True))
    print(f"{'bare libcst parse':34}{bare.seconds:7.2f} s")
    show("cold", cold, bare, 1.3)
    show("unchanged rerun", rerun, bare, 0.12)
    show("rerun that searches the folder", search, bare, 0.12)


def long_module(strategies):
    return "".join(STRATEGY.format(n=n) for n in range(strategies))


def call_graph(functions):
    """Each function calls the two before it, so the paths number more than 1.6 ** functions."""
    first = "def f0(x):\n    return x.rolling(5).mean()\ndef f1(x):\n    return x.shift(1)\n"
    step = "def f{}(x):\n    return f{}(x) + f{}(x.shift(1))\n"
    rest = "".join(step.format(n, n - 1, n - 2) for n in range(2, functions))
    return f"{first}{rest}signal = f{functions - 1}(close)\n{TRADE}"


def nested_blocks(depth):
    """Loops and branches by turns, each inside the last."""
    headers = ("for window{n} in windows:", "if window{m} > limit:")
    lines = ["from settings import limit, windows", "signal = close"]
    for n in range(depth):
        lines.append("    " * n + headers[n % 2].format(n=n, m=n - 1))
        lines.append("    " * (n + 1) + f"signal = signal + close.rolling({n + 2}).mean()")
    return "\n".join([*lines, TRADE])


def scaling(scratch, folder, files):
    sample = files[::4]
    few, many = (
        audit(scratch / f"x{n}", "--no-cache", *lay_out(scratch / f"x{n}", folder, sample, n))
        for n in (1, GROWTH)
    )
    show(f"{len(sample) * GROWTH} files against {len(sample)}", many, few, 12)

    shapes = {
        "strategies": (long_module, 100),
        "functions": (call_graph, 20),
        "levels of nesting": (nested_blocks, 4),
    }
    for what, (generate, size) in shapes.items():
        costs = []
        for count in (size, size * GROWTH):
            (scratch / "generated.py").write_text(HEAD + generate(count))
            costs.append(audit(scratch, "--no-cache", "generated.py"))
        show(f"{size * GROWTH} {what} against {size}", costs[1], costs[0], 12)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--repeats", type=int, default=3, help="the median of these is shown")
    parser.add_argument("--scaling", action="store_true", help="also time tenfold inputs")
    args = parser.parse_args()
    if not (files := sorted(filter(Path.is_file, args.folder.rglob("*.py")))):
        sys.exit(f"no .py file in {args.folder}")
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
