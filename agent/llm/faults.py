"""Telling apart the ways in which a request fails, since each has its own remedy."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Literal

from tenacity import RetryCallState

from ..settings import Settings
from ..text import clip, printable
from .endpoint import Endpoint

Kind = Literal["unreachable", "stalled", "passing", "rate_limit", "credit", "key", "missing", "refused"]

LONGEST_WAIT = 300
_ATTEMPTS: dict[Kind, int] = {"unreachable": 2, "stalled": 2, "passing": 5, "rate_limit": 8}
_NO_CREDIT = {
    "insufficient_quota",
    "credit_balance_exhausted",
    "billing_hard_limit_reached",
    "organization_spend_limit_exceeded",
    "project_spend_limit_exceeded",
    "organization_usage_limit_exceeded",
}
_OVERFLOW = re.compile(
    r"context[ _](?:length|size|window)|prompt is too long|input token count|input is too long|"
    r"maximum (?:prompt|model) length|too many (?:input )?tokens",
    re.IGNORECASE,
)
_STATED_WINDOW = re.compile(
    r'(?:"n_ctx": |(?:length|size|window) (?:is|of) (?:only )?|tokens > |allowed \(|limit of )(\d{3,8})\b'
)


class RequestFailedError(Exception):
    """One attempt brought no reply."""

    def __init__(
        self, kind: Kind, message: str, *, status: int = 0, details: str = "", wait: float | None = None
    ) -> None:
        super().__init__(message)
        self.kind, self.status = kind, status
        self.details = details
        """The server's whole error, for telling what it objects to."""
        self.wait = wait
        """The seconds that the server asked us to wait."""

    @property
    def is_overflow(self) -> bool:
        return self.kind == "refused" and (self.status == 413 or bool(_OVERFLOW.search(self.details)))

    @property
    def stated_window(self) -> int | None:
        found = _STATED_WINDOW.search(self.details)
        return int(found[1]) if found else None


def failure_from(status: int, body: object, headers: Mapping[str, str]) -> RequestFailedError:
    """Read an error in any of the shapes that servers give it, also one that came with status 200."""
    if isinstance(body, list) and body:
        body = body[0]
    error = body.get("error") or body if isinstance(body, dict) else body
    fields = error if isinstance(error, dict) else {"message": error}
    if status == 200 and isinstance(code := fields.get("code"), int):
        status = code
    details = json.dumps(error)[:10_000]
    said = fields.get("message") or fields.get("detail") or headers.get("location") or ""
    message = f"HTTP {status} {clip(' '.join(printable(str(said)).split()), 600)}".strip()
    kind = _kind(status, {str(fields.get("code")), str(fields.get("type"))}, details)
    return RequestFailedError(kind, message, status=status, details=details, wait=_told_wait(headers))


def explained(failure: RequestFailedError, endpoint: Endpoint, settings: Settings) -> str:
    """The cause and the remedy, for a person."""
    key = settings.api_key_env
    wait = f", and asks for a wait of {failure.wait:.0f} s" if failure.wait else ""
    what, advice = {
        "unreachable": ("cannot be reached", "check the base URL, and that the server is running"),
        "stalled": ("is too slow", "try again later, or raise request_timeout"),
        "passing": (f"keeps failing{wait}", "try again later"),
        "rate_limit": (f"limits the rate of requests{wait}", "try again later"),
        "credit": ("says that the credit is spent", "add credit or raise the account's limit"),
        "key": ("refuses the key", f"check {key}") if endpoint.key else ("wants a key", f"set {key}"),
        "missing": ("has no such model or path", "check --model, and the base URL, which mostly ends in /v1"),
        "refused": ("cannot serve the request", "check the model's settings"),
    }[failure.kind]
    return f"{endpoint} {what} ({failure}): {advice}"


def next_wait(state: RetryCallState) -> float:
    """As long as the server said, else twice as long each time."""
    failure = _failure_in(state)
    if failure.wait is not None:
        return failure.wait
    first = 1 if failure.kind == "rate_limit" else 0.25
    return float(min(30, first * 2 ** (state.attempt_number - 1)))


def is_hopeless(state: RetryCallState) -> bool:
    failure = _failure_in(state)
    return state.attempt_number >= _ATTEMPTS.get(failure.kind, 1) or (failure.wait or 0) > LONGEST_WAIT


def _failure_in(state: RetryCallState) -> RequestFailedError:
    failure = state.outcome and state.outcome.exception()
    assert isinstance(failure, RequestFailedError)
    return failure


def _kind(status: int, codes: set[str], details: str) -> Kind:
    if status == 402 or codes & _NO_CREDIT:
        return "credit"
    if status == 429:
        return "rate_limit"
    if status in (401, 403):
        return "key"
    if status in (404, 405) or 300 <= status < 400:
        return "missing"
    if 400 <= status < 500 and status not in (408, 409):
        return "refused"
    # llama.cpp and its kin report some faults of the request as their own.
    ours = _OVERFLOW.search(details) or re.search("response_format|json_schema|grammar", details)
    return "refused" if ours else "passing"


def _told_wait(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"[0-9]{1,12}(?:\.[0-9]+)?", value := headers.get(name, "").strip()):
            return float(value) * unit
    with suppress(ValueError, OverflowError):
        return max(0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time())
    return None
