"""What every request of one model auditor is shaped by."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from pytest_backtest_audit.auditors.model.prompts import HouseRules
from pytest_backtest_audit.auditors.model.settings import ModelSettings
from pytest_backtest_audit.auditors.model.tokens import request_tokens
from pytest_backtest_audit.findings import NotAuditedError

_SMALLEST_ROOM = 200


@dataclass(frozen=True)
class Brief:
    """`keys` are the auditors' own, which no request may hold."""

    auditor: str
    settings: ModelSettings
    rules: HouseRules
    keys: Sequence[str] = field(repr=False)

    def room_after(self, *texts: str) -> int:
        return self.settings.prompt_tokens - request_tokens(*texts)

    def room_for_code(self, *instructions: str) -> int:
        if (room := self.room_after(*instructions)) < _SMALLEST_ROOM:
            raise NotAuditedError("the instructions leave no room; raise `context-tokens`")
        return room
