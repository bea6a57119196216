"""What looking for leads adds to the pull-request gate, when a change is harmless.

Run from the repository's root: python -m benchmarks.change_leads
"""

import resource
import statistics
import subprocess
import tempfile
from pathlib import Path

from benchmarks.changed_files import GATE, LAYOUTS, build
from pytest_backtest_audit.git import git

SIZE, REPEATS = 1000, 7
WITHOUT_LEADS = ["--ignore=removed-safeguard", "--ignore=no-longer-checked"]
UNCHECKED = "import desk\n\ndesk.backtest(desk.signal().shift(1))\n"


def cpu_seconds(root: Path, options: list[str]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([*GATE, *options], cwd=root, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def ratio(root: Path, file: Path) -> float:
    """With the file's lag made longer, and a warm cache."""
    file.write_text(file.read_text().replace("shift(1)", "shift(2)"))
    cpu_seconds(root, [str(file)])
    sides = [str(file)], [str(file), *WITHOUT_LEADS]
    rounds = [[cpu_seconds(root, options) for options in sides] for _ in range(REPEATS)]
    with_leads, without = map(statistics.median, zip(*rounds, strict=True))
    return with_leads / without


def main() -> None:
    layout = LAYOUTS["a file each"]
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        (root / "handed_over.py").write_text(UNCHECKED)
        build(root, layout, SIZE)
        for name, file in ("checked", layout.format(0)), ("unchecked", "handed_over.py"):
            git(root, "checkout", "--", ".")
            print(f"{name} backtest: {ratio(root, root / file):.2f} times the CPU time")


if __name__ == "__main__":
    main()
