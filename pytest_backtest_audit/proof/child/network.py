"""No sockets and no other programs. A download that was allowed once is replayed."""

from __future__ import annotations

import email.message
import hashlib
import io
import json
import pickle
import socket
import sys
import urllib.parse
import urllib.response
from collections import Counter
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from types import ModuleType
from typing import Any

from pytest_backtest_audit.proof.child.disk import Disk

_SOCKET_EVENTS = {"socket.connect", "socket.sendto", "socket.sendmsg"}
_LOOKUP_EVENTS = {"socket.getaddrinfo", "socket.gethostbyname"}
_PROGRAM_EVENTS = {"subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn"}
_DROPPED_HEADERS = {"content-length", "transfer-encoding", "set-cookie"}


class Network:
    """`downloads` names the source of each stored reply. `refused` says that one was wanted."""

    def __init__(self, folder: Path, disk: Disk) -> None:
        self._folder = folder
        self._disk = disk
        self._calls: Counter[str] = Counter()
        self._fetching = False
        self.is_allowed = False
        self.refused = False
        self.downloads: dict[str, str] = {}

    def install(self) -> None:
        sys.addaudithook(self._guard)

    def _guard(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _PROGRAM_EVENTS:
            raise PermissionError("a script that is being proved may start no other program")
        if event in _LOOKUP_EVENTS or event in _SOCKET_EVENTS:
            # Worker pools talk over unnamed or scratch sockets of this family.
            is_local = event in _SOCKET_EVENTS and arguments[0].family == socket.AF_UNIX
            if not (is_local and str(arguments[1]).startswith(str(self._folder.parent))):
                self.require()

    def require(self) -> None:
        """Even when it is allowed, the network is open only to a download that we can replay."""
        if not self._fetching:
            self.refused = True
            raise ConnectionRefusedError("sockets are off while a script is being proved")

    def _stored(self, source: str, fetch: Callable[[], tuple[bytes, Any]]) -> tuple[bytes, Any]:
        """Calls are told apart by their order, since their arguments often hold the time."""
        self._calls[source] += 1
        name = hashlib.sha256(f"{source} {self._calls[source]}".encode()).hexdigest()[:16]
        body, details = self._folder / name, self._folder / f"{name}.json"
        if not details.exists():
            self._fetching = self.is_allowed
            try:
                self.require()
                content, facts = fetch()
            finally:
                self._fetching = False
            body.write_bytes(content)
            details.write_text(json.dumps(facts))
        self.downloads[str(body)] = source
        copy = Path(self._disk.for_reading(str(body)))
        return copy.read_bytes(), json.loads(details.read_text())

    def replaying(self, original: Callable[..., Any]) -> Callable[..., Any]:
        """For a function that returns a table, and talks to its server in its own way."""

        @wraps(original)
        def replayed(*arguments: Any, **options: Any) -> Any:
            if self._fetching:
                return original(*arguments, **options)
            subject = next(iter([*arguments, *options.values()]), "")
            source = f"{original.__name__}({getattr(subject, 'ticker', subject)!r})"
            content, _ = self._stored(
                source, lambda: (pickle.dumps(original(*arguments, **options)), None)
            )
            return pickle.loads(content)

        return replayed

    def replay_urllib(self, module: ModuleType) -> None:
        original = module.OpenerDirector.open

        def open_(opener: Any, request: Any, data: Any = None, *rest: Any, **options: Any) -> Any:
            url = getattr(request, "full_url", request)
            method = request.get_method() if hasattr(request, "get_method") else "GET"
            if self._fetching or data or method != "GET" or not url.startswith("http"):
                return original(opener, request, data, *rest, **options)

            def fetch() -> tuple[bytes, Any]:
                with original(opener, request, data, *rest, **options) as reply:
                    return reply.read(), [reply.status, _kept(reply.headers)]

            content, (status, fields) = self._stored(_without_secrets(url), fetch)
            headers = email.message.Message()
            for key, value in fields.items():
                headers[key] = value
            return urllib.response.addinfourl(io.BytesIO(content), headers, url, status)

        module.OpenerDirector.open = open_

    def replay_requests(self, module: ModuleType) -> None:
        original = module.Session.send

        def send(session: Any, request: Any, **options: Any) -> Any:
            if self._fetching or request.method != "GET":
                return original(session, request, **options)

            def fetch() -> tuple[bytes, Any]:
                reply = original(session, request, **options)
                reply.headers.pop("content-encoding", None)
                return reply.content, [reply.status_code, _kept(reply.headers), reply.encoding]

            content, facts = self._stored(_without_secrets(request.url), fetch)
            reply = module.Response()
            reply.status_code, headers, reply.encoding = facts
            reply.headers.update(headers)
            reply.raw, reply.url, reply.request = io.BytesIO(content), request.url, request
            return reply

        module.Session.send = send

    def guard_curl(self, module: ModuleType) -> None:
        """libcurl opens its sockets where Python does not see them."""
        original = module.Curl.setopt

        def setopt(*arguments: Any) -> Any:
            if arguments[1] == module.CurlOpt.URL:
                self.require()
            return original(*arguments)

        module.Curl.setopt = setopt


def _kept(headers: Any) -> dict[str, str]:
    return {key: value for key, value in headers.items() if key.lower() not in _DROPPED_HEADERS}


def _without_secrets(url: str) -> str:
    parts = urllib.parse.urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
