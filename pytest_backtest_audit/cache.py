"""Results kept on disk by content. A damaged or read-only cache changes nothing but speed."""

from __future__ import annotations

import hashlib
import json
import os
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

DEFAULT_FOLDER = ".audit-backtests-cache"

_DAY = 24 * 3600
MOST_BYTES = 100_000_000
UNUSED_SECONDS = 30 * _DAY
PAID_UNUSED_SECONDS = 365 * _DAY
_BLOCK = 4096  # what the smallest file takes on disk
_RENEWAL_SECONDS = 3600  # a file's time says when it was last used, to within this
_STAMP = ".audit-backtests-pruned"
_ENTRY_NAME = re.compile(r"[0-9a-f]{64}")
_DRAFT_NAME = re.compile(r"[0-9a-f]{64}\.[0-9a-f]{12}\.tmp")
# An entry's first line is its checksum, and this if a model was paid for the value.
_PAID = b" paid"
_HEADER = re.compile(rb"[0-9a-f]{64}(%s)?\n" % _PAID)


def cache_key(*parts: object) -> str:
    """A key from everything that shapes a result."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()


@cache
def own_code() -> str:
    """Stands in keys for the version of our readers and analyzer, in an edited checkout too."""
    package = Path(__file__).parent
    patterns: tuple[str, ...] = ("analysis/**/*.py", "repairs/**/*.py", "sources/*.py")
    patterns += ("findings.py", "auditors/static.py")
    files = [file for pattern in patterns for file in sorted(package.glob(pattern))]
    # A newer parser reads newer syntax. Importing it, or its metadata, would slow a cached run.
    if (libcst := find_spec("libcst")) and libcst.origin:
        files += Path(libcst.origin).parent.glob("_version.py")
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


@dataclass(frozen=True)
class Cache:
    """JSON values, one file each, safe across threads and processes. No folder, no caching."""

    folder: Path | None = None

    def get(self, key: str, *, paid: bool = False) -> Any:
        """The stored value, or None."""
        if self.folder is None:
            return None
        file = self.folder / key
        if not (entry := _read(file)):
            return None
        value = json.loads(entry.payload)
        if paid and not entry.paid:
            self.put(key, value, paid=True)
        elif time.time() - entry.used > _RENEWAL_SECONDS:
            with suppress(OSError):
                os.utime(file)
        return value

    def put(self, key: str, value: object, *, paid: bool = False) -> None:
        """A `paid` value, such as a model's reply, is kept for longer."""
        if self.folder is None:
            return
        payload = json.dumps(value).encode()
        header = _checksum(key, payload) + (_PAID if paid else b"")
        draft = self.folder / f"{key}.{os.urandom(6).hex()}.tmp"
        with suppress(OSError):
            if not self.folder.is_dir():
                self.folder.mkdir(parents=True, exist_ok=True)
                (self.folder / ".gitignore").write_text("*\n")
            try:
                draft.write_bytes(header + b"\n" + payload)
                draft.replace(self.folder / key)
            finally:
                draft.unlink(missing_ok=True)

    def prune(self) -> None:
        """Once a day, drop what has long been unused. Call it once a run has read its entries."""
        if self.folder is None:
            return
        stamp = self.folder / _STAMP
        with suppress(OSError):
            if not stamp.exists() or abs(time.time() - stamp.stat().st_mtime) > _DAY:
                _prune(self.folder)
                stamp.touch()


class _Entry(NamedTuple):
    paid: bool
    used: float
    size: int
    payload: bytes


def _read(file: Path) -> _Entry | None:
    """None unless the file is whole, and the cache's own."""
    try:
        with file.open("rb") as stream:
            if not (header := _HEADER.fullmatch(stream.readline(80))):
                return None
            payload, status = stream.read(), os.fstat(stream.fileno())
    except OSError:
        return None
    if not header[0].startswith(_checksum(file.name, payload)):
        return None
    return _Entry(bool(header[1]), status.st_mtime, max(status.st_size, _BLOCK), payload)


def _prune(folder: Path) -> None:
    """The folder may be shared, so only files that prove to be the cache's count, or go."""
    now = time.time()
    entries = []
    for file in folder.iterdir():
        with suppress(OSError):
            if _DRAFT_NAME.fullmatch(file.name) and now - file.stat().st_mtime > _DAY:
                file.unlink()
            elif _ENTRY_NAME.fullmatch(file.name) and file.is_file() and (entry := _read(file)):
                entries.append((entry.paid, entry.used, entry.size, file))
    excess = sum(size for _, _, size, _ in entries) - MOST_BYTES
    for paid, used, size, file in sorted(entries):
        expired = now - used > (PAID_UNUSED_SECONDS if paid else UNUSED_SECONDS)
        protected = paid and now - used <= UNUSED_SECONDS
        if expired or (excess > 0 and not protected):
            with suppress(OSError):
                file.unlink()
                excess -= size


def _checksum(key: str, payload: bytes) -> bytes:
    return hashlib.sha256(key.encode() + payload).hexdigest().encode()
