"""How the pull-request gate's time grows with the repository, when one backtest has changed.

Run from the repository's root: python -m benchmarks.changed_files
"""

import json
import statistics
import subprocess
import sysconfig
import tempfile
import time
from pathlib import Path

from pytest_backtest_audit.git import git

SIZES, REPEATS = (10, 1000), 9
COMMAND = str(Path(sysconfig.get_path("scripts"), "audit-backtests"))
GATE = [COMMAND, "check", "--changed-since=main", "--config-from=main", "--format=json"]
LAYOUTS = {
    "a file each": "strategies/trend_{}.py",
    # Every file mentions the changed module's name, so a search for it rules none out.
    "a folder each": "strategies/trend_{}/backtest.py",
}
BACKTEST = '''\
"""A backtest of trend {number}."""

import pandas as pd

from helpers import charge

close = pd.read_csv("prices.csv")["close"]
signal = close.shift(-1) > close.rolling({number} + 2).mean()
pnl = charge(signal.shift(1) * close.pct_change(), signal)
'''
REPORTING = "".join(
    f"\n\ndef report_{n}(pnl):\n    worst = pnl.rolling({n + 2}).sum().min()\n    print(worst)\n"
    for n in range(20)
)


def build(root: Path, layout: str, size: int) -> None:
    """A repository of flawed backtests, all in the baseline, with one edited on a branch."""
    files = [root / layout.format(number) for number in range(size)]
    for number, file in enumerate(files):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(BACKTEST.format(number=number) + REPORTING)
    (root / "helpers.py").write_text(
        "def charge(x, held):\n    return x - held.diff().abs() / 1e4\n"
    )
    record(root, files)
    author = ("-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com")
    git(root, "init", "--initial-branch=main")
    git(root, "add", "--all")
    git(root, *author, "commit", "--no-gpg-sign", "--message=Legacy")
    git(root, "switch", "--create", "topic")
    files[0].write_text(f"# Edited\n{files[0].read_text()}")


def record(root: Path, files: list[Path]) -> None:
    """Audit one file, and give the others entries like its own."""
    subprocess.run([COMMAND, "baseline", files[0]], cwd=root, check=True, capture_output=True)
    file = root / "audit-backtests-baseline.json"
    baseline = json.loads(file.read_bytes())
    (entries,) = baseline["modules"].values()
    baseline["modules"] = {path.relative_to(root).as_posix(): entries for path in files}
    file.write_text(json.dumps(baseline, indent=2))


def timed(root: Path) -> float:
    start = time.perf_counter()
    done = subprocess.run(GATE, cwd=root, check=True, capture_output=True)
    elapsed = time.perf_counter() - start
    assert json.loads(done.stdout)["summary"]["audited"] == 1
    return elapsed


def main() -> None:
    for name, layout in LAYOUTS.items():
        with tempfile.TemporaryDirectory() as folder:
            roots = [Path(folder, str(size)) for size in SIZES]
            for root, size in zip(roots, SIZES, strict=True):
                build(root, layout, size)
                timed(root)  # warms the cache
            rounds = [[timed(root) for root in roots] for _ in range(REPEATS)]
        small, large = map(statistics.median, zip(*rounds, strict=True))
        times = f"{small:.2f} s with {SIZES[0]} backtests, {large:.2f} s with {SIZES[1]:,}"
        print(f"{name}: {times}; ratio {large / small:.2f}")


if __name__ == "__main__":
    main()
