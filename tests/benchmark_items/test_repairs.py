"""The flawed items, repaired: each still runs, and reports other figures."""

import re
import shutil
from dataclasses import replace

import pytest

from pytest_backtest_audit.cli import main
from tests.benchmark_items.pairs import PAIRS
from tests.benchmark_items.test_running import NUMBER, market, run

__all__ = ["market"]
pytestmark = pytest.mark.slow


def contents(pair):
    return {path.name: path.read_bytes() for path in pair.files("flawed")}


def test_half_of_the_items_that_fail_are_repaired(market, tmp_path, monkeypatch):
    failed, repaired = [], []
    for pair in PAIRS:
        copy = replace(pair, folder=tmp_path / pair.folder.name)
        monkeypatch.chdir(shutil.copytree(pair.folder / "flawed", copy.folder / "flawed"))
        status = main(["check", "--fix"])
        once = contents(copy)
        if once == contents(pair):
            failed += [pair] * (status == 1)
            continue
        repaired.append(pair)

        assert status != 1, pair.folder
        assert (main(["check", "--fix"]), contents(copy)) == (status, once), pair.folder
        report = run(copy, "flawed", market)
        assert not re.search(r"\b(nan|inf)\b", report, re.IGNORECASE), report
        assert NUMBER.findall(report) != NUMBER.findall(run(pair, "flawed", market)), pair.folder

    assert len(repaired) >= len(failed) > 0
