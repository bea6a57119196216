"""Time an uncached calibration of the static auditor, from start-up to the printed report.

The keyword baseline does everything but the analysis, so the ratio shows the analyzer's share.
"""

import os
import subprocess
import sys
import tempfile
import time
from statistics import median

PROGRAM = "import sys; from pytest_backtest_audit.cli import main; sys.exit(main())"
REPEATS = 3


def seconds(auditor: str) -> float:
    command = [sys.executable, "-c", PROGRAM, "calibrate", "--auditor", auditor, "--no-cache"]
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        return time.perf_counter() - start


def main() -> None:
    rounds = [(seconds("static"), seconds("keyword")) for _ in range(REPEATS)]
    static, keyword = map(median, zip(*rounds, strict=True))
    print(f"{os.cpu_count()} cores, median of {REPEATS}")
    print(f"static {static:.1f} s, keyword {keyword:.1f} s, ratio {static / keyword:.1f}")


if __name__ == "__main__":
    main()
