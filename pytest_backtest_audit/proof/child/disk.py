"""A script's view of the disk: it reads altered copies, and what it writes lands elsewhere."""

from __future__ import annotations

import _io
import builtins
import errno
import io
import os
import shutil
import stat
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import IO, Any

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
_SYSTEM = ("/dev/", "/proc/", "/sys/", "/etc/", "/usr/share/", "/usr/lib/", "/System/")
SAMPLES = {"test", "datasets", "examples"}  # the packages in which libraries keep sample data
_CODE = (".py", ".pyc", ".ipynb", ".so", ".ttf", ".mplstyle", "matplotlibrc")
# The audit events that change a file, and which of their arguments names it.
_CHANGES = dict.fromkeys(("remove", "rmdir", "mkdir", "chmod", "chown", "utime", "truncate"), (0,))
_CHANGES |= {"link": (1,), "symlink": (1,)}
_EVENTS = {f"os.{name}": at for name, at in _CHANGES.items()} | {"os.rename": (0, 1)}


class _ThreadState(threading.local):
    inside = False  # within our own call to the system, which must not be redirected again


class Disk:
    """`read` lists the user's files that were opened, each with the path as it was given.
    `sought` are those that were looked for first.

    Installed libraries keep their own caches, as they would in any run.
    """

    def __init__(self, scratch: str, libraries: Sequence[Path]) -> None:
        self._scratch = scratch + os.sep
        caches = os.environ.get("XDG_CACHE_HOME") or Path("~/.cache").expanduser()
        self._libraries = tuple(f"{folder}{os.sep}" for folder in libraries)
        self._caches = tuple(f"{caches}/{name}" for name in ("matplotlib", "numba"))
        self._thread = _ThreadState()
        self.begin(f"{scratch}/warm-up", {})

    def begin(self, overlay: str, copies: Mapping[str, str]) -> None:
        self._overlay = overlay
        self._copies = copies
        self._gone: set[str] = set()
        self.read: dict[str, str] = {}
        self.sought: set[str] = set()

    def _users(self, path: Any) -> str | None:
        """The real path of one of the user's files; None for anything else."""
        if self._thread.inside or not isinstance(path, str | bytes | os.PathLike):
            return None
        text = os.fsdecode(path)
        if not text or "://" in text or (text.startswith(self._libraries) and ".." not in text):
            return None
        real = self._plainly(os.path.realpath, text)
        free = (self._scratch, "/dev/", "/proc/", *self._libraries, *self._caches)
        return None if (real + os.sep).startswith(free) or text.startswith("/dev/") else real

    def _plainly(self, action: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        was_inside, self._thread.inside = self._thread.inside, True
        try:
            return action(*arguments, **options)
        finally:
            self._thread.inside = was_inside

    def _source(self, real: str) -> str:
        """Where the contents of a path are now."""
        own = self._overlay + real
        if self._plainly(os.path.isfile, own):
            return own
        if self._gone and {real, *map(str, Path(real).parents)} & self._gone:
            return own
        if self._plainly(os.path.isdir, own) and not self._plainly(os.path.isdir, real):
            return own
        return self._copies.get(real, real)

    def for_reading(self, path: Any) -> Any:
        if isinstance(path, str) and path in self._copies:  # a download
            return self._copies[path]
        if (real := self._users(path) or _sample_data(path, self._libraries)) is None:
            return path
        source = self._source(real)
        is_data = not real.endswith(_CODE) and not real.startswith(_SYSTEM)
        if is_data and not source.startswith(self._overlay) and self._plainly(os.path.isfile, real):
            self.read.setdefault(real, os.path.abspath(os.fsdecode(path)))  # noqa: PTH100
        return path if source == real else source

    def for_looking(self, path: Any) -> Any:
        if (real := self._users(path)) is None:
            return path
        if real not in self.read:
            self.sought.add(real)
        source = self._source(real)
        return source if source.startswith(self._overlay) else path

    def for_writing(self, path: Any, keep: bool = False) -> Any:
        """With `keep`, the script's own copy starts with the file's contents."""
        if (real := self._users(path)) is None:
            return path
        own, source = self._overlay + real, self._source(real)
        if self._plainly(os.path.isdir, self._source(str(Path(real).parent))):
            self._plainly(os.makedirs, Path(own).parent, exist_ok=True)
        if keep and source != own and self._plainly(os.path.isfile, source):
            self._plainly(shutil.copyfile, source, own)
        return own

    def for_updating(self, path: Any) -> Any:
        self.for_reading(path)
        return self.for_writing(path, keep=True)

    def install(self) -> None:
        self._replace_opening()
        self._replace_opening_code()
        self._replace_listing()
        for name in ("stat", "lstat", "access"):
            self._redirect(name, self.for_looking)
        for name in ("chmod", "utime", "truncate"):
            self._redirect(name, self._for_touching)
        for name in ("remove", "unlink", "rmdir"):
            setattr(os, name, self._removing(getattr(os, name)))
        shutil.rmtree = self._removing(shutil.rmtree)  # type: ignore[assignment]
        for name in ("rename", "replace"):
            setattr(os, name, self._moving(getattr(os, name)))
        self._redirect("mkdir", self._for_making)
        sys.addaudithook(self._refuse_other_changes)

    def _for_touching(self, path: Any) -> Any:
        if self._users(path) and Path(path).is_dir():
            self._plainly(os.makedirs, self.for_writing(path), exist_ok=True)
        return self.for_writing(path, keep=True)

    def _for_making(self, path: Any) -> Any:
        if self._users(path) and os.path.lexists(path):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), path)
        return self.for_writing(path)

    def _redirect(self, name: str, to: Callable[[Any], Any]) -> None:
        original = getattr(os, name)

        @wraps(original)
        def redirected(path: Any, *arguments: Any, **options: Any) -> Any:
            relative = options.get("dir_fd") is not None
            return original(path if relative else to(path), *arguments, **options)

        for able in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            able.update([redirected] if original in able else [])
        setattr(os, name, redirected)

    def _replace_opening(self) -> None:
        plain_open, low_open = builtins.open, os.open

        def open_(file: Any, mode: str = "r", *arguments: Any, **options: Any) -> Any:
            if set(mode) & set("wax"):
                file = self.for_writing(file, keep="w" not in mode)
            else:
                file = self.for_updating(file) if "+" in mode else self.for_reading(file)
            return plain_open(file, mode, *arguments, **options)

        def low(path: Any, flags: int, *arguments: Any, **options: Any) -> int:
            if options.get("dir_fd") is None:
                writes = flags & _WRITING
                path = self.for_writing(path, keep=True) if writes else self.for_reading(path)
            return low_open(path, flags, *arguments, **options)

        builtins.open = io.open = _Function(open_)
        os.open = _Function(low)
        for module in list(sys.modules.values()):  # some, as bz2 does, keep it under another name
            for name, value in list(getattr(module, "__dict__", {}).items()):
                if value is plain_open and module.__name__ != "_io":
                    setattr(module, name, builtins.open)

    def _replace_opening_code(self) -> None:
        plain_open = io.open_code

        def open_code(path: str) -> IO[bytes]:
            real = self._users(path) or ""
            if Path(real).parent.name == "__pycache__":  # compiled from the file as it was written
                raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
            return plain_open(self._copies.get(real, path))

        io.open_code = _io.open_code = _Function(open_code)

    def _replace_listing(self) -> None:
        plain_scandir, plain_listdir = os.scandir, os.listdir

        def entries(path: Any) -> list[os.DirEntry[Any]] | None:
            """None if the script has changed nothing in this folder."""
            real = self._users(path)
            if real is None or not (
                self._gone or self._plainly(os.path.isdir, self._overlay + real)
            ):
                return None
            found = {e.name: e for e in plain_scandir(self.for_looking(path))}
            found = {n: e for n, e in found.items() if f"{real}/{n}" not in self._gone}
            with suppress(OSError):
                found = {e.name: e for e in plain_scandir(self._overlay + real)} | found
            return list(found.values())

        def scandir(path: Any = ".") -> Any:
            found = entries(path)
            return plain_scandir(path) if found is None else _Listing(found)

        def listdir(path: Any = ".") -> Any:
            found = entries(path)
            return plain_listdir(path) if found is None else [entry.name for entry in found]

        os.scandir, os.listdir = _Function(scandir), _Function(listdir)

    def _removing(self, original: Callable[..., None]) -> Callable[..., None]:
        def remove(path: Any, *arguments: Any, **options: Any) -> None:
            real = None if options.get("dir_fd") is not None else self._users(path)
            if real is None:
                return original(path, *arguments, **options)
            if not (options.get("ignore_errors") or any(arguments)):
                os.lstat(path)
            if self._plainly(os.path.lexists, self._overlay + real):
                original(self._overlay + real, *arguments, **options)
            return self._gone.add(real)

        return remove

    def _moving(self, original: Callable[..., None]) -> Callable[..., None]:
        def move(source: Any, target: Any, **options: Any) -> None:
            real = self._users(source)
            original(self.for_updating(source), self.for_writing(target), **options)
            self._gone.update([real] if real else [])

        return move

    def _refuse_other_changes(self, event: str, arguments: tuple[Any, ...]) -> None:
        """The backstop, for a route to the disk that was not replaced."""
        if event == "open":
            places = arguments[:1] if arguments[2] & _WRITING else ()
            if not places and self._users(arguments[0]) in self._copies:
                raise PermissionError(errno.EACCES, "it was opened unaltered", arguments[0])
        elif event in _EVENTS:
            places = tuple(arguments[at] for at in _EVENTS[event])
            folder = arguments[-1]
            if event in ("os.remove", "os.rmdir") and folder not in (None, -1):
                places = () if self._holds(folder) else (str(Path.cwd() / places[0]),)
        else:
            return
        for place in places:
            if self._users(place):
                raise PermissionError(errno.EACCES, "a proof changes none of your files", place)

    def _holds(self, descriptor: int) -> bool:
        """Whether an open folder is within the scratch one."""
        scratch, above = self._plainly(os.stat, self._scratch), "."
        for _ in range(64):
            status = os.stat(above, dir_fd=descriptor)
            if stat.S_ISDIR(status.st_mode) and os.path.samestat(status, scratch):
                return True
            above += "/.."
        return False


def _sample_data(path: Any, libraries: tuple[str, ...]) -> str | None:
    """The path, if it is that of prices which a library ships for its examples."""
    text = os.fsdecode(path) if isinstance(path, str | os.PathLike) else ""
    is_sample = text.endswith((".csv", ".csv.gz")) and SAMPLES & set(Path(text).parts[-4:])
    return text if is_sample and text.startswith(libraries) else None


class _Function:
    """Like a built-in function, and unlike a Python one, it does not become a method in a class."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self.__name__ = self.__qualname__ = function.__name__

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self._function(*arguments, **options)


class _Listing(Iterator[Any]):
    def __init__(self, entries: list[Any]) -> None:
        self._entries = iter(entries)

    def __next__(self) -> Any:
        return next(self._entries)

    def __enter__(self) -> _Listing:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._entries = iter(())
