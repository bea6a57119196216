"""Results kept on disk by content. A damaged or read-only cache changes nothing but speed."""

from __future__ import annotations

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

DEFAULT_FOLDER = ".audit-backtests-cache"


def cache_key(*parts: object) -> str:
    """A key from everything that shapes a result."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()


@cache
def own_code() -> str:
    """Stands in keys for the version of our readers and analyzer, in an edited checkout too."""
    package = Path(__file__).parent
    patterns = ("analysis/**/*.py", "sources/*.py", "findings.py", "auditors/static.py")
    files = [file for pattern in patterns for file in sorted(package.glob(pattern))]
    # A newer parser reads newer syntax. Importing it, or its metadata, would slow a cached run.
    if (libcst := find_spec("libcst")) and libcst.origin:
        files += Path(libcst.origin).parent.glob("_version.py")
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


@dataclass(frozen=True)
class Cache:
    """JSON values, one file each, safe across threads and processes. No folder, no caching."""

    folder: Path | None = None

    def get(self, key: str) -> Any:
        """The stored value, or None."""
        if self.folder is None:
            return None
        try:
            checksum, _, payload = (self.folder / key).read_bytes().partition(b"\n")
        except OSError:
            return None
        return json.loads(payload) if checksum == _checksum(key, payload) else None

    def put(self, key: str, value: object) -> None:
        if self.folder is None:
            return
        payload = json.dumps(value).encode()
        draft = self.folder / f"{key}.{os.urandom(6).hex()}.tmp"
        with suppress(OSError):
            if not self.folder.is_dir():
                self.folder.mkdir(parents=True, exist_ok=True)
                (self.folder / ".gitignore").write_text("*\n")
            try:
                draft.write_bytes(_checksum(key, payload) + b"\n" + payload)
                draft.replace(self.folder / key)
            finally:
                draft.unlink(missing_ok=True)


def _checksum(key: str, payload: bytes) -> bytes:
    return hashlib.sha256(key.encode() + payload).hexdigest().encode()
