"""calls.jsonl: every request to a model, and what came back."""

import os
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError
from typing_extensions import TypedDict

from ..domain.usage import Usage, total_cost
from ..errors import UsageError
from ..host.files import MEGABYTE, read_bytes

FORMAT_VERSION = 1
LOG_LIMIT = 256 * MEGABYTE


class Message(TypedDict):
    role: Literal["system", "user", "assistant"]
    content: str


class Call(BaseModel):
    """One attempt. `error` is set if no usable reply came; `cost_usd` is None if the price is unknown."""

    format_version: int = FORMAT_VERSION
    timestamp: str = Field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="milliseconds"))
    purpose: str
    model: str
    messages: list[Message]
    reply: str = ""
    reply_id: str = ""
    error: str = ""
    prompt_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    completion_tokens: int = 0
    cost_usd: float | None = 0
    seconds: float = 0


class _Stamp(BaseModel):
    format_version: int = FORMAT_VERSION


def append_call(path: Path, call: Call) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b") as file:
        # A killed run may have left half a line, which must not swallow this one.
        file.seek(max(0, file.seek(0, os.SEEK_END) - 1))
        separator = b"" if file.read(1) in (b"", b"\n") else b"\n"
        file.write(separator + call.model_dump_json().encode() + b"\n")


def spent_on(calls: Sequence[Call], seconds: float = 0) -> Usage:
    """The log also has the attempts that were refused, and cost nothing."""
    billed = [call for call in calls if call.prompt_tokens]
    return Usage(
        calls=len(billed),
        prompt_tokens=sum(call.prompt_tokens for call in billed),
        cached_tokens=sum(call.cached_tokens for call in billed),
        completion_tokens=sum(call.completion_tokens for call in billed),
        cost_usd=total_cost([call.cost_usd for call in billed]),
        seconds=seconds,
    )


def spent_in(log: Path) -> Usage:
    status = log.stat()
    return _spent_in(log, status.st_size, status.st_mtime_ns)


@lru_cache(maxsize=200_000)
def _spent_in(log: Path, *_stamp: int) -> Usage:
    return spent_on(read_calls(log))


def read_calls(path: Path) -> list[Call]:
    """The calls in order; none if there is no file. A line that was never finished is left out."""
    calls = []
    for line in read_bytes(path, LOG_LIMIT).splitlines() if path.exists() else []:
        with suppress(ValidationError):
            if _Stamp.model_validate_json(line).format_version > FORMAT_VERSION:
                raise UsageError(f"{path} was written by a newer debugloop: upgrade debugloop")
            calls.append(Call.model_validate_json(line))
    return calls
