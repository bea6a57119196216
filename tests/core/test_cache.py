import hashlib
import os
import time

import pytest

from pytest_backtest_audit import cache as caching
from pytest_backtest_audit.cache import Cache, cache_key
from tests.ci.repos import reviewer
from tests.core.support import CLEAN, FLAWED
from tests.models.server import serving


def age(folder, days):
    for file in folder.iterdir():
        then = file.stat().st_mtime - days * 24 * 3600
        os.utime(file, (then, then))


@pytest.fixture
def cache(tmp_path):
    return Cache(tmp_path)


def kept(cache, *names):
    return [name for name in names if (cache.folder / cache_key(name)).exists()]


def test_what_is_unused_goes_and_paid_replies_go_last(cache):
    names = ("used", "unused", "paid")
    for name in names:
        cache.put(cache_key(name), name, paid=name == "paid")
    age(cache.folder, 40)
    cache.get(cache_key("used"))
    cache.prune()
    assert kept(cache, *names) == ["used", "paid"]
    age(cache.folder, 400)
    cache.prune()
    assert kept(cache, *names) == []


def test_past_its_size_the_oldest_go_but_no_reply_in_use(cache, monkeypatch):
    monkeypatch.setattr(caching, "MOST_BYTES", 25_000)
    names = ("paid", "oldest", "older", "newest")
    for name in names:
        cache.put(cache_key(name), "x" * 10_000, paid=name == "paid")
        age(cache.folder, 2)
    cache.prune()
    assert kept(cache, *names) == ["paid", "newest"]
    monkeypatch.setattr(caching, "MOST_BYTES", 0)
    age(cache.folder, 2)
    cache.prune()
    assert kept(cache, *names) == ["paid"]


def test_others_files_in_a_shared_folder_neither_go_nor_count(cache, monkeypatch):
    monkeypatch.setattr(caching, "MOST_BYTES", 10_000)
    digest = hashlib.sha256(b"prices").hexdigest()
    others = {"notes.tmp": "x", digest: "x" * 50_000, digest[::-1]: f"{digest}\n[]"}
    for name, text in others.items():
        (cache.folder / name).write_text(text)
    (draft := cache.folder / f"{digest}.0123456789ab.tmp").touch()
    age(cache.folder, 1000)
    cache.put(cache_key("own"), 1)
    cache.prune()
    assert all((cache.folder / name).exists() for name in others)
    assert kept(cache, "own")
    assert not draft.exists()


def test_the_folder_is_swept_once_a_day(cache):
    cache.prune()
    cache.put(cache_key("old"), 1)
    os.utime(cache.folder / cache_key("old"), (time.time(), 0))
    cache.prune()
    assert kept(cache, "old")


def test_a_run_after_years_pays_for_no_reply_again_and_clears_the_rest(desk, monkeypatch):
    monkeypatch.setenv("DESK_KEY", "test-key")
    folder = desk.root / caching.DEFAULT_FOLDER
    with serving() as server:
        desk.write({"pyproject.toml": reviewer(server), "a.py": CLEAN, "b.py": FLAWED})
        desk.check()
        before = len(list(folder.iterdir()))
        (desk.root / "b.py").unlink()
        for _ in range(2):
            age(folder, 1000)
            assert "reviewer: 0 calls, 1 cache hit" in desk.run("check").out
    assert len(list(folder.iterdir())) < before
