"""Telling apart the ways in which a request fails, since each has its own remedy."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Literal

from ..domain.text import clip, printable
from ..host.files import MEGABYTE

Kind = Literal[
    "unreachable", "environment", "stalled", "broken", "garbled", "transient", "rate_limit", "credit", "key",
    "missing", "refused", "filtered", "no_room",
]  # fmt: skip

LONGEST_WAIT = 300
_ATTEMPTS: dict[Kind, int] = {
    "unreachable": 2,
    "stalled": 2,
    "broken": 3,
    "garbled": 2,
    "transient": 5,
    "rate_limit": 8,
}
_CODES: dict[Kind, str] = {
    "credit": r"insufficient_quota|credit_balance_\w+|billing_(?:error|hard_limit_reached)|"
    r"(?:organization|project|enforced)_(?:spend|usage)_limit_\w+",
    "filtered": r"content_filter|content_policy_violation",
    "rate_limit": r"rate_limit_(?:exceeded|error)",
    "key": r"invalid_api_key|authentication_error",
}
# Anthropic, Gemini and xAI give these the status and code of any bad request, so only their words tell.
_WORDS: dict[Kind, str] = {
    "credit": r"credit balance is too low|reached your specified (?:workspace )?api usage limits",
    "key": r"api key not valid|valid api key|api_key_invalid|incorrect api key",
}
# Why a model stopped, in the words of every API.
_CUT_OFF = re.compile(r"(?:model_)?length|max_(?:output_)?tokens|model_context_window_exceeded|incomplete")
_FILTERED = re.compile(r"content_filter|refusal|safety|recitation|prohibited_content|blocklist|guardrail")
_BROKEN = re.compile(r"error|failed|cancelled|abort|insufficient_system_resource")
_OVERFLOW = re.compile(
    r"context[ _](?:length|size|window|limit)|prompt is too long|input token count|input is too long|"
    r"maximum (?:prompt|model) length|too many (?:input )?tokens",
    re.IGNORECASE,
)
_STATED_WINDOW = re.compile(
    r'(?:"n_ctx": |(?:length|size|window) (?:is|of) (?:only )?|tokens > |allowed \(|limit of )(\d{3,8})\b'
)


class RequestFailedError(Exception):
    """One attempt brought no usable reply."""

    def __init__(
        self, kind: Kind, message: str, *, status: int = 0, details: str = "", wait: float | None = None
    ) -> None:
        super().__init__(clip(" ".join(printable(message).split()), 600))
        self.kind, self.status = kind, status
        self.details = details
        """The server's whole error, for telling what it objects to."""
        self.wait = wait
        """The seconds that the server asked us to wait."""
        self.should_retry: bool | None = None
        """The server's own word on that, which overrules its status."""

    @property
    def is_overflow(self) -> bool:
        return self.kind == "refused" and (self.status == 413 or bool(_OVERFLOW.search(self.details)))

    @property
    def stated_window(self) -> int | None:
        found = _STATED_WINDOW.search(self.details)
        return int(found[1]) if found else None

    @property
    def attempts(self) -> int:
        """How often a request that fails in this way is worth sending, in all."""
        if self.should_retry is False or (self.wait or 0) > LONGEST_WAIT:
            return 1
        return _ATTEMPTS.get(self.kind, _ATTEMPTS["transient"] if self.should_retry else 1)

    def explained(self, place: str, key_advice: str) -> str:
        """The cause and the remedy, for a person."""
        wait = f", and asks for a wait of {self.wait:.0f} s" if self.wait else ""
        what, advice = {
            "unreachable": ("cannot be reached", "check the base URL, any proxy, and that the server runs"),
            "environment": ("cannot be reached", "check the variables *_PROXY and SSL_CERT_*"),
            "stalled": ("has fallen silent", "try again later, or raise request_timeout"),
            "broken": ("keeps breaking off its reply", "try again later, and check any proxy's time limit"),
            "garbled": ("sends no whole reply", "try again later, and check any proxy"),
            "transient": (f"keeps failing{wait}", "try again later"),
            "rate_limit": (f"limits the rate of requests{wait}", "try again later"),
            "credit": ("says that the credit is spent", "add credit or raise the account's limit"),
            "key": ("wants a valid key", key_advice),
            "missing": (
                "has no such model or path",
                "check --model, and the base URL, which mostly ends in /v1",
            ),
            "refused": ("cannot serve the request", "check the model's settings"),
            "filtered": ("withholds the reply", "try another model, or `ignore` the file that sets it off"),
            "no_room": ("gives no answer", "raise max_output_tokens, or lower reasoning_effort"),
        }[self.kind]
        return f"{place} {what} ({self}): {advice}"


def failure_from(status: int, body: object, headers: Mapping[str, str]) -> RequestFailedError:
    """Read an error in any of the shapes that servers give it, also one that came with status 200."""
    if isinstance(body, list) and body:
        body = body[0]
    error = body.get("error") or body if isinstance(body, dict) else body
    fields = error if isinstance(error, dict) else {"message": error}
    # A router's own message may say no more than that the provider behind it failed.
    inner = {key: value for part in fields.values() if isinstance(part, dict) for key, value in part.items()}
    if status == 200 and re.fullmatch("[45][0-9][0-9]", code := str(fields.get("code"))):
        status = int(code)
    details = json.dumps(error)[:10_000]
    said = fields.get("message") or fields.get("detail") or headers.get("location") or ""
    message = f"HTTP {status} {said} {inner.get('raw') or ''}"
    wait = _told_wait(headers, details)
    codes = [str(fields.get("code")), str(fields.get("type")), str(inner.get("error_code"))]
    # OpenRouter answers 402 while other requests hold the credit, and 403 for input that it has flagged.
    if status == 402 and wait is not None:
        kind: Kind = "rate_limit"
    else:
        kind = "filtered" if "flagged_input" in inner else _kind(status, codes, details)
    failure = RequestFailedError(kind, message, status=status, details=details, wait=wait)
    failure.should_retry = {"true": True, "false": False}.get(headers.get("x-should-retry", ""))
    return failure


def raise_if_error(error: object) -> None:
    """For the place in a successful answer where a server puts an error."""
    if error:
        raise failure_from(200, {"error": error}, {})


def too_large(limit: int) -> RequestFailedError:
    return RequestFailedError("refused", f"its reply is larger than the limit of {limit // MEGABYTE} MB")


def failure_in(reason: str, refusal: str) -> RequestFailedError | None:
    """What spoilt an answer that came as a success. `reason` is why the model stopped."""
    if refusal or _FILTERED.match(reason.lower()):
        return RequestFailedError("filtered", refusal or reason)
    if _BROKEN.match(reason.lower()):
        return RequestFailedError("transient", f"the reply ended with the reason {reason}")
    return None


def is_cut_off(reason: str) -> bool:
    return bool(_CUT_OFF.fullmatch(reason.lower()))


def _kind(status: int, codes: list[str], details: str) -> Kind:
    # Gemini gives spent credit the status and code of a rate limit.
    if status == 402 or "prepayment credits are depleted" in details:
        return "credit"
    if status == 413:
        return "refused"
    for kind, pattern in _CODES.items():
        if any(re.fullmatch(pattern, code) for code in codes):
            return kind
    if status == 429:
        return "rate_limit"
    if status in (401, 403):
        return "key"
    if status in (404, 405) or 300 <= status < 400:
        return "missing"
    if 400 <= status < 500 and status not in (408, 409):
        return next((kind for kind, words in _WORDS.items() if re.search(words, details.lower())), "refused")
    # llama.cpp and its kin report some faults of the request as their own.
    ours = _OVERFLOW.search(details) or re.search("response_format|json_schema|grammar", details)
    return "refused" if ours else "transient"


def _told_wait(headers: Mapping[str, str], details: str) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"[0-9]{1,12}(?:\.[0-9]+)?", value := headers.get(name, "").strip()):
            return float(value) * unit
    with suppress(ValueError, OverflowError):
        return max(0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time())
    delay = re.search(r'"retryDelay": "([0-9]{1,12}(?:\.[0-9]+)?)s"', details)  # Google says it in the body.
    return float(delay[1]) if delay else None
