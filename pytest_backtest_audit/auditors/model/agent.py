"""The `agent` provider: requests are files, which the user's coding agent answers."""

from __future__ import annotations

import os
import time
from collections.abc import Generator, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from platformdirs import user_state_path

from pytest_backtest_audit.auditors.model.auditor import ModelAuditor
from pytest_backtest_audit.auditors.model.backend import (
    MOST_REPLY_BYTES,
    TOO_LARGE,
    Answer,
    Reply,
    Request,
)
from pytest_backtest_audit.auditors.model.settings import ModelSettings
from pytest_backtest_audit.auditors.protocol import Context
from pytest_backtest_audit.cache import UNUSED_SECONDS, cache_key
from pytest_backtest_audit.config import AuditorSettings, top_of_project
from pytest_backtest_audit.findings import NotAuditedError, UsageError
from pytest_backtest_audit.writing import write_file

FOLDER_VARIABLE = "AUDIT_BACKTESTS_AGENT_DIR"
_REQUEST, _REPLY = ".request.txt", ".reply.json"
_NAME_LENGTH = 20
_HOW_TO_REPLY = """\
Answer the request below from its own text alone: open no other file, and run nothing. Read all \
of it, down to the line "=== end ===". Write your reply, which is one JSON object, to {reply}"""


def create(entry: AuditorSettings, context: Context) -> ModelAuditor:
    table = entry.table()
    settings = ModelSettings.read(table, model="agent")
    table.finish()
    backend = AgentBackend(_folder(context.settings.root), settings.model)
    return ModelAuditor(entry, settings, backend, context)


def _folder(root: Path) -> Path:
    """No setting names it, since a pull request could then point it at replies of its own."""
    chosen = os.environ.get(FOLDER_VARIABLE)
    usual = user_state_path("audit-backtests", appauthor=False) / "agent"
    folder = Path(chosen).expanduser().absolute() if chosen else usual
    top = top_of_project(root, root)
    # A link in the repository is the repository's too, wherever it leads.
    if any(place.resolve().is_relative_to(top.resolve()) for place in (folder, *folder.parents)):
        raise UsageError(
            f"an agent's replies must be kept outside the repository, and {folder} is in {top}; "
            f"set {FOLDER_VARIABLE} to another folder"
        )
    return folder


class AgentBackend:
    charges = True

    def __init__(self, folder: Path, model: str) -> None:
        self.destination = str(folder)
        self.identity: Mapping[str, str | float | None] = {}
        self._folder = folder
        self._model = model

    def complete(self, requests: Iterable[Request]) -> Generator[Answer, None, None]:
        self._prune()
        for request in requests:
            yield request, NotAuditedError(f"no reply yet; {self.post(request)}")

    def post(self, request: Request) -> str:
        file, reply = self._file(request, _REQUEST), self._file(request, _REPLY)
        with suppress(OSError):  # the write reports it
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        sections = (
            _HOW_TO_REPLY.format(reply=reply),
            f"=== instructions ===\n{request.system}",
            f"=== request ===\n{request.user}",
            "=== end ===\n",
        )
        write_file(file, "\n\n".join(sections), "the agent's request")
        return f"have an agent with a fresh context read and answer {file} and then run this again"

    def collect(self, request: Request) -> Reply | NotAuditedError | None:
        file = self._file(request, _REPLY)
        try:
            if not file.is_file():
                return None
            if file.stat().st_size > MOST_REPLY_BYTES:
                return NotAuditedError(TOO_LARGE)
            return Reply(file.read_text("utf-8-sig"), model=self._model)
        except UnicodeDecodeError:
            return NotAuditedError(f"{file} is not UTF-8")
        except OSError as error:
            return NotAuditedError(f"cannot read {file}: {error.strerror}")

    def _file(self, request: Request, ending: str) -> Path:
        name = cache_key(self._model, request.system, request.gist or request.user)
        return self._folder / (name[:_NAME_LENGTH] + ending)

    def _prune(self) -> None:
        """Requests hold code, and can be written again. Replies cannot."""
        for file in self._folder.glob("[0-9a-f]" * _NAME_LENGTH + _REQUEST):
            with suppress(OSError):
                if time.time() - file.stat().st_mtime > UNUSED_SECONDS:
                    file.unlink()
