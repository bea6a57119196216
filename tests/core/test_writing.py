import os
import subprocess
import sys

import pytest

from pytest_backtest_audit.findings import UsageError
from pytest_backtest_audit.writing import write_file

posix = pytest.mark.skipif(os.name != "posix", reason="needs links, modes and /dev")

WRITER = """\
import pathlib, sys
from pytest_backtest_audit.writing import write_file
{before}
write_file(pathlib.Path(sys.argv[1]), "new\\n" * {lines}, "the report")
print("after")
"""


def test_folders_are_made_and_no_draft_is_left(tmp_path):
    write_file(tmp_path / "out" / "a.md", "é\n", "the report")
    assert [file.read_bytes() for file in (tmp_path / "out").iterdir()] == ["é\n".encode()]


def test_a_refusal_names_the_file(tmp_path):
    with pytest.raises(UsageError, match=f"cannot write the report to .*{tmp_path.name}"):
        write_file(tmp_path, "text", "the report")


@posix
@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_links_and_permissions_are_kept(tmp_path, link):
    real, alias = tmp_path / "real", tmp_path / "alias"
    real.write_text("old")
    real.chmod(0o640)
    link(real, alias)
    write_file(alias, "new", "the report")
    assert (real.read_text(), real.stat().st_mode & 0o777) == ("new", 0o640)
    assert alias.samefile(real)


@posix
def test_a_write_that_runs_out_of_room_keeps_the_last_version(tmp_path):
    (file := tmp_path / "report").write_text("old")
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    script = WRITER.format(before=limit, lines=100)
    done = subprocess.run([sys.executable, "-c", script, file], capture_output=True, text=True)
    assert f"cannot write the report to {file}" in done.stderr
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


@posix
def test_a_redirected_stdout_keeps_what_else_is_printed(tmp_path):
    script = WRITER.format(before="print('before', flush=True)", lines=1)
    with (tmp_path / "log").open("w") as log:
        subprocess.run([sys.executable, "-c", script, "/dev/stdout"], stdout=log, check=True)
    assert (tmp_path / "log").read_text() == "before\nnew\nafter\n"
