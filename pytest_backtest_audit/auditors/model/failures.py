"""What a server's error means for the run: wait and retry, give up on one request, or stop."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz

from pytest_backtest_audit.auditors.model.endpoint import Endpoint
from pytest_backtest_audit.auditors.model.replies import excerpt
from pytest_backtest_audit.findings import NotAuditedError
from pytest_backtest_audit.secrets import mask_keys

_SPENT_QUOTA = re.compile(
    r"insufficient_quota|credit_balance_exhausted|_spend_limit_exceeded"
    r"|organization_usage_limit_exceeded|PerDay|Key limit exceeded|credit balance is too low"
)
_BAD_KEY = re.compile(r"API_KEY_INVALID|API key (?:not valid|expired)|invalid_api_key")
_FLAGGED = re.compile(r"flagged|moderation", re.IGNORECASE)
_TOO_LONG = re.compile(
    r"context[ _](?:length|size|window)|maximum number of tokens|(?:prompt|input) is too long",
    re.IGNORECASE,
)
_CAP = re.compile(r"max_?(?:completion_?|output_?|new_?)?tokens|output tokens", re.IGNORECASE)
_TOO_HIGH = re.compile(r"too (?:large|high)|at most|maximum|exceed|range|less than|<=", re.I)
# A number that is not part of a model's name, and whether the limit stops short of it.
_STATED_LIMIT = re.compile(r"(?<![\w.-])(\d[\d,]{1,8}\d)(?![\w-])( \(exclusive\))?")
_LOWEST_LIMIT = 512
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


class CapError(NotAuditedError):
    """The reply's cap is above the model's limit, which may be one of the `stated` numbers."""

    def __init__(self, message: str, said: str) -> None:
        super().__init__(message)
        numbers = (int(n.replace(",", "")) - bool(bar) for n, bar in _STATED_LIMIT.findall(said))
        self.stated = [number for number in numbers if number >= _LOWEST_LIMIT]


def server_error(
    endpoint: Endpoint, status: int, body: object, headers: Mapping[str, str]
) -> NotAuditedError:
    detail = str(body)
    # Servers echo a key that they reject. It is masked before any cut could hide it from the mask.
    said = f"HTTP {status}: {excerpt(mask_keys(_message(body), [endpoint.key]))}"
    if status == 402 or _SPENT_QUOTA.search(detail):
        return FatalError(f"the quota or credit at {endpoint.url} is spent ({said})")
    if status == 403 and _FLAGGED.search(detail):
        return NotAuditedError(f"the service's moderation refused this code ({said})")
    if status in (401, 403) or _BAD_KEY.search(detail):
        if endpoint.signs_in:
            return FatalError(f"{endpoint.url} refused the cloud's credentials ({said})")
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
    if _CAP.search(message := _message(body)) and _TOO_HIGH.search(message):
        return CapError(f"set `max-output-tokens` to what the model can write ({said})", message)
    return RejectedError(f"the server rejected the request ({said})", detail)


def unreachable(cause: BaseException, endpoint: Endpoint) -> NotAuditedError:
    if isinstance(cause, NotAuditedError):  # our own, which the SDK has wrapped
        return cause
    reason = excerpt(mask_keys(str(cause), [endpoint.key])) or type(cause).__name__
    return TransientError(f"the connection to {endpoint.url} failed ({reason})")


def no_credentials(cause: BaseException, endpoint: Endpoint) -> FatalError:
    cloud = "Amazon Bedrock" if endpoint.service.platform == "bedrock" else "Vertex AI"
    return FatalError(f"cannot sign in to {cloud}: {excerpt(str(cause))}")


def unreadable(body: object, endpoint: Endpoint) -> NotAuditedError:
    shown = excerpt(mask_keys(str(body), [endpoint.key])) or "(an empty body)"
    return NotAuditedError(f"{endpoint.url} did not answer with a model's reply: {shown}")


def _message(body: object) -> str:
    match body:
        case {"error": inner} | {"message": inner} | {"detail": inner}:
            return _message(inner)
        case [inner]:  # Vertex AI wraps an error in a list
            return _message(inner)
    return str(body)


def _delay(detail: str, headers: Mapping[str, str]) -> float:
    for header, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", count := headers.get(header, "")):
            return float(count) * unit
    if date := parsedate_tz(headers.get("retry-after", "")):
        return mktime_tz(date) - time.time()
    stated = _RETRY_DELAY.search(detail)
    return float(stated[1]) if stated else 0.0
