"""How close a model audit comes to the least time that a slow server allows.

Run from the repository's root: python -m benchmarks.model_concurrency
"""

import os
import statistics
import subprocess
import sysconfig
import tempfile
import time
from pathlib import Path

from tests.models.desk import SOUND
from tests.models.server import Says, ScriptedServer, serving

MODULES, CONCURRENCY, REPLY_SECONDS, REPEATS = 64, 16, 1.0, 3
SCRIPTS = Path(sysconfig.get_path("scripts"))
CHECK = [str(SCRIPTS / "audit-backtests"), "check", "--auditor", "slow"]
PYTEST = [str(SCRIPTS / "pytest"), "-q", "--audit-only", "--audit-with", "slow"]


def slow_reply(call: object) -> Says:
    time.sleep(REPLY_SECONDS)
    return Says()


def measure(command: list[str], root: Path, server: ScriptedServer) -> list[tuple[float, ...]]:
    """For each repeat: wall and CPU seconds with an empty cache, then with a full one."""
    times = []
    for _ in range(REPEATS):
        with tempfile.TemporaryDirectory() as cache:
            server.calls.clear()
            times.append(timed(command, root, cache) + timed(command, root, cache))
            assert len(server.calls) == MODULES
    return times


def timed(command: list[str], root: Path, cache: str) -> tuple[float, ...]:
    environment = os.environ | {"AUDIT_BACKTESTS_CACHE_DIR": cache}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # or every run would compile the package
    start, cpu_start = time.perf_counter(), children_cpu()
    subprocess.run(command, cwd=root, env=environment, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start, children_cpu() - cpu_start


def children_cpu() -> float:
    times = os.times()
    return times.children_user + times.children_system


def main() -> None:
    floor = MODULES / CONCURRENCY * REPLY_SECONDS
    print(
        f"{MODULES} modules, {CONCURRENCY} at once, {REPLY_SECONDS:g} s a reply: floor {floor:g} s"
    )
    with serving() as server, tempfile.TemporaryDirectory() as folder:
        server.script(slow_reply)
        root = Path(folder)
        for number in range(MODULES):
            (root / f"strategy_{number}.py").write_text(SOUND)
        (root / "pyproject.toml").write_text(
            '[tool.audit-backtests.auditors.slow]\nprovider = "openai"\nmodel = "m"\n'
            'prompt = "clean-aware"\n'
            f'base-url = "{server.url}"\nconcurrency = {CONCURRENCY}\n'
        )
        for name, command in {"audit-backtests check": CHECK, "pytest": PYTEST}.items():
            repeats = measure(command, root, server)
            cold, cpu, warm, _ = map(statistics.median, zip(*repeats, strict=True))
            print(
                f"{name}: {cold:.1f} s, {cold / floor:.2f} times the floor, "
                f"{cpu:.1f} s of CPU; cached {warm:.1f} s"
            )


if __name__ == "__main__":
    main()
