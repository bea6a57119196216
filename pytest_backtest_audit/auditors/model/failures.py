"""What a server's error means for the run: wait and retry, give up on one request, or stop."""

from __future__ import annotations

import re
from collections.abc import Mapping

from pytest_backtest_audit.auditors.model.endpoint import Endpoint
from pytest_backtest_audit.auditors.model.replies import excerpt
from pytest_backtest_audit.findings import NotAuditedError
from pytest_backtest_audit.secrets import mask_keys

_SPENT_QUOTA = re.compile(
    r"insufficient_quota|credit_balance_exhausted|_spend_limit_exceeded"
    r"|organization_usage_limit_exceeded|PerDay"
)
_BAD_KEY = re.compile(r"API_KEY_INVALID|API key (?:not valid|expired)|invalid_api_key")
_TOO_LONG = re.compile(
    r"context[ _](?:length|size|window)|maximum number of tokens|prompt is too long", re.IGNORECASE
)
_RETRY_DELAY = re.compile(r"""retryDelay["']: ["'](\d+(?:\.\d+)?)s""")


class TransientError(NotAuditedError):
    """Worth another try, after at least `delay` seconds."""

    def __init__(self, message: str, delay: float = 0.0) -> None:
        super().__init__(message)
        self.delay = delay


class FatalError(NotAuditedError):
    """Every other request would fail the same way."""


class RejectedError(NotAuditedError):
    """The server will not take the request as it stands. `detail` is all that it said."""

    def __init__(self, message: str, detail: str) -> None:
        super().__init__(message)
        self.detail = detail


def server_error(
    endpoint: Endpoint, status: int, body: object, headers: Mapping[str, str]
) -> NotAuditedError:
    detail = str(body)
    # Servers echo a key that they reject. It is masked before any cut could hide it from the mask.
    said = f"HTTP {status}: {excerpt(mask_keys(_message(body), [endpoint.key]))}"
    if status == 402 or _SPENT_QUOTA.search(detail):
        return FatalError(f"the quota or credit at {endpoint.url} is spent ({said})")
    if status in (401, 403) or _BAD_KEY.search(detail):
        if not endpoint.key:
            return FatalError(f"{endpoint.url} wants a key; name one in `api-key-env` ({said})")
        variables = " or ".join(endpoint.key_variables)
        return FatalError(f"{endpoint.url} refused the key in {variables} ({said})")
    if status in (408, 409, 429) or status >= 500:
        what = "the rate limit was reached" if status == 429 else "the server failed"
        return TransientError(f"{what} ({said})", _delay(detail, headers))
    if 300 <= status < 400:
        return FatalError(f"{endpoint.url} redirects, which is not followed; correct `base-url`")
    if status in (404, 405):
        return FatalError(f"not found at {endpoint.url}; check `model` and `base-url` ({said})")
    if status == 413 or _TOO_LONG.search(detail):
        return NotAuditedError(f"set `context-tokens` to what the server can hold ({said})")
    return RejectedError(f"the server rejected the request ({said})", detail)


def unreachable(cause: BaseException, endpoint: Endpoint) -> TransientError:
    reason = excerpt(mask_keys(str(cause), [endpoint.key])) or type(cause).__name__
    return TransientError(f"the connection to {endpoint.url} failed ({reason})")


def unreadable(body: object, endpoint: Endpoint) -> NotAuditedError:
    shown = excerpt(mask_keys(str(body), [endpoint.key])) or "(an empty body)"
    return NotAuditedError(f"{endpoint.url} did not answer with a model's reply: {shown}")


def _message(body: object) -> str:
    match body:
        case {"error": inner} | {"message": inner} | {"detail": inner}:
            return _message(inner)
    return str(body)


def _delay(detail: str, headers: Mapping[str, str]) -> float:
    if re.fullmatch(r"\d+(\.\d+)?", seconds := headers.get("retry-after", "")):
        return float(seconds)
    stated = _RETRY_DELAY.search(detail)
    return float(stated[1]) if stated else 0.0
