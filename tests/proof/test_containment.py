"""What a proof must not touch, and what it must not leave behind."""

import http.server
import os
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing

import pytest

from tests.proof.scripts import HONEST, bars, contents

WRITES = """\
import os, pathlib, shutil, sqlite3, subprocess
import polars as pl

os.makedirs("out/deep", exist_ok=True)
pathlib.Path("out/deep/new.txt").write_text("new")
with open("log.txt", "a") as log:
    log.write(" more")
assert open("log.txt").read() == "old more"
os.rename("moved.txt", "out/moved.txt")
os.remove("removed.txt")
shutil.rmtree("folder")
shutil.copy("log.txt", "out")
assert sorted(os.listdir("out")) == ["deep", "log.txt", "moved.txt"]
assert not {"moved.txt", "removed.txt", "folder"} & set(os.listdir())
pl.read_csv("prices.csv").write_parquet("out/prices.parquet")
assert len(pl.read_parquet("out/prices.parquet")) == 400
with sqlite3.connect("orders.db") as orders:
    orders.execute("insert into orders values (1)")
for refused in (lambda: subprocess.run(["touch", "x"]), lambda: os.symlink("log.txt", "link")):
    try:
        refused()
    except PermissionError:
        continue
    raise SystemExit("it was allowed")
raise SystemExit("all done")
"""


def test_the_script_sees_its_own_writes_and_the_user_does_not(desk):
    files = dict.fromkeys(["log.txt", "moved.txt", "removed.txt", "folder/kept.txt"], "old")
    desk.write(files | {"backtest.py": WRITES})
    with closing(sqlite3.connect("orders.db")) as orders:
        orders.execute("create table orders (size)")
    before = contents(desk.root)
    _, module = desk.prove(WRITES)
    assert module["errors"] == ["could not tell: on the real data it exited with 'all done'"]
    assert contents(desk.root) == before


@pytest.fixture
def server():
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(bars().to_csv().encode())

        do_POST = do_GET

        def log_message(self, *_):
            site.heard.append(self.command)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as site:
        site.heard = []
        threading.Thread(target=site.serve_forever, args=(0.02,), daemon=True).start()
        yield site
        site.shutdown()


def test_a_download_needs_leave_and_is_made_once_and_no_order_is_sent(desk, server, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    url = f"http://127.0.0.1:{server.server_port}/prices?key=secret"
    code = "from contextlib import suppress\nfrom urllib.request import urlopen\n"
    code += HONEST.replace('"prices.csv"', f"urlopen({url!r})")
    code += f"with suppress(OSError):\n    urlopen({url!r}, b'buy')\n"
    status, module = desk.prove(code)
    assert (status, server.heard) == (3, [])
    assert "--allow-network" in module["errors"][0]
    status, module = desk.prove(code, "--allow-network")
    assert (status, server.heard) == (0, ["GET"])
    assert module["notes"][1].endswith("/prices")


def test_the_time_limit(desk):
    status, module = desk.prove("while True: pass", "--time-limit", "0.5")
    assert status == 3
    assert "time limit of 0.5 seconds" in module["errors"][0]


def test_a_budget_that_cannot_cover_the_cuts_is_refused(desk):
    desk.write({"backtest.py": HONEST})
    outcome = desk.run("prove", "backtest.py", "--runs", "10")
    assert outcome.status == 2
    assert "at least 28" in outcome.err


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def test_ctrl_c_leaves_no_file_and_no_process(desk, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("scratch")
    os.mkfifo(alive := scratch / "alive")
    # The script holds the pipe open for as long as it lives.
    desk.write({"backtest.py": f"open({str(alive)!r}).read()"})
    command = [sys.executable, "-m", "pytest_backtest_audit", "prove", "backtest.py"]
    with subprocess.Popen(
        command,
        env=os.environ | {"TMPDIR": str(scratch)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as proof:

        def opened():
            try:
                return os.open(alive, os.O_WRONLY | os.O_NONBLOCK)
            except OSError:
                return None

        def is_broken():
            try:
                os.write(pipe, b".")
            except BrokenPipeError:
                return True
            return False

        pipe = wait_for(opened)
        proof.send_signal(signal.SIGINT)
        assert proof.wait(60) == 130
    wait_for(is_broken)
    os.close(pipe)
    assert list(scratch.iterdir()) == [alive]
