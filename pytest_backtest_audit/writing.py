"""Writing a user's file so that a failure leaves the last version whole."""

from __future__ import annotations

import errno
import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path

from pytest_backtest_audit.findings import UsageError

_STDOUT, _STDERR = 1, 2


def write_file(path: Path, text: str, what: str) -> None:
    """Writes UTF-8, making the folders. `what` names the file in an error, as in "the report"."""
    write_bytes(path, text.encode("utf-8", "backslashreplace"), what)


def write_bytes(path: Path, content: bytes, what: str) -> None:
    try:
        _write(path, content)
    except OSError as error:
        raise UsageError(f"cannot write {what} to {path}: {error.strerror or error}") from error


def _write(path: Path, content: bytes) -> None:
    try:
        old = path.stat()
    except FileNotFoundError:
        old = None
    if old and (descriptor := _own_stream(old)):
        # Opened afresh, a redirected /dev/stdout would lose what has been printed to it.
        with open(descriptor, "wb", closefd=False) as stream:
            stream.write(content)
    elif old and not (stat.S_ISREG(old.st_mode) and os.access(path, os.W_OK)):
        path.write_bytes(content)  # a device or a pipe takes it; a folder or a locked file refuses
    else:
        _swap(Path(os.path.realpath(path)), content, old)


def _own_stream(file: os.stat_result) -> int | None:
    for descriptor in (_STDOUT, _STDERR):
        with suppress(OSError):  # it may be closed
            if os.path.samestat(file, os.fstat(descriptor)):
                return descriptor
    return None


def _swap(target: Path, content: bytes, old: os.stat_result | None) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if old and not os.access(target.parent, os.W_OK):
        target.write_bytes(content)  # the folder takes no draft
        return
    draft = target.with_name(f".audit-backtests-{os.urandom(6).hex()}.tmp")
    try:
        with draft.open("xb") as stream:
            if old:
                shutil.copymode(target, draft)
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())  # some file systems only now say that they are full
        if not _take_place(draft, target, old):
            draft.unlink()  # it has shown that there is room
            target.write_bytes(content)
    finally:
        draft.unlink(missing_ok=True)


def _take_place(draft: Path, target: Path, old: os.stat_result | None) -> bool:
    """False where a new file would lose the old one's hard links, owner or mount."""
    new = draft.stat()
    if old and (old.st_nlink > 1 or (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid)):
        return False
    try:
        draft.replace(target)
    except OSError as error:
        if error.errno != errno.EBUSY:
            raise
        return False
    return True
