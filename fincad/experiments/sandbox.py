"""Run a model's code in a child process, with limits.

The limits stop accidents: endless loops, and floods of memory or disk. They are no security
boundary, for the code can still reach the user's files and the network.
"""

import contextlib
import os
import secrets
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from fincad.errors import FinCADError

CPU_SECONDS = 5
WALL_SECONDS = 30
MEMORY_BYTES = 2**30
FILE_BYTES = 2**20

# The marker is made only after the last test, so code that exits early with status 0 fails.
_CHILD = """
import os, resource, sys
cpu, memory, file_size = map(int, sys.argv[1:])
limits = {"CPU": cpu, "FSIZE": file_size, "CORE": 0, "NPROC": 0}
if sys.platform != "darwin":  # macOS refuses a limit on memory
    limits["AS"] = memory
for name, limit in limits.items():
    resource.setrlimit(getattr(resource, "RLIMIT_" + name), (limit, limit))
marker, program = sys.stdin.buffer.read().decode(errors="replace").split("\\n", 1)
marker = os.path.abspath(marker)
exec(program, {"__name__": "solution"})
os.mkdir(marker)
"""


def passes(program: str) -> bool:
    """Whether the program runs to its end."""
    if os.name != "posix":
        raise FinCADError("running a model's code needs the process limits of Linux or macOS")
    marker = secrets.token_hex()
    limits = map(str, (CPU_SECONDS, MEMORY_BYTES, FILE_BYTES))
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        subprocess.Popen(
            [sys.executable, "-I", "-c", _CHILD, *limits],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd=folder,
            env={name: os.environ[name] for name in ["LD_LIBRARY_PATH"] if name in os.environ},
            start_new_session=True,
        ) as child,
    ):
        try:
            child.communicate(f"{marker}\n{program}".encode(errors="replace"), WALL_SECONDS)
        except subprocess.TimeoutExpired:
            return False
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)
        return Path(folder, marker).exists()
