"""Reading a server's answer, of which nothing can be taken for granted."""

from dataclasses import dataclass

from ..text import printable
from .faults import RequestFailedError, failure_from

_MOST_TOKENS = 10**9


@dataclass(frozen=True)
class Completion:
    """A count of tokens is 0 if the server gave none."""

    text: str
    cut_off: bool
    id: str
    model: str
    prompt_tokens: int
    cached_tokens: int
    completion_tokens: int


def read_completion(body: object) -> Completion:
    """RequestFailedError if this is no chat completion. One that was billed but holds no text is empty."""
    if _at(body, "error") and not _at(body, "choices"):
        raise failure_from(200, body, {})
    choices = _at(body, "choices")
    choice = choices[0] if isinstance(choices, list) and choices else None
    message, usage = _at(choice, "message"), _at(body, "usage")
    if not isinstance(message, dict) and not isinstance(usage, dict):
        raise RequestFailedError("passing", "its answer is no chat completion; is the base URL right?")
    content = _at(message, "content") or _at(message, "refusal")
    parts = [_at(part, "text") for part in content] if isinstance(content, list) else [content]
    return Completion(
        text="".join(part for part in parts if isinstance(part, str)),
        cut_off=_at(choice, "finish_reason") in ("length", "content_filter", "error"),
        id=_name(_at(body, "id")),
        model=_name(_at(body, "model")),
        prompt_tokens=_count(_at(usage, "prompt_tokens")),
        cached_tokens=_count(_at(_at(usage, "prompt_tokens_details"), "cached_tokens")),
        completion_tokens=_count(_at(usage, "completion_tokens")),
    )


def chat_models(body: object) -> list[str]:
    """The names in a server's list of models, but for those that cannot chat."""
    entries = _at(body, "data")
    names = [_name(_at(entry, "id")) for entry in entries] if isinstance(entries, list) else []
    return [name for name in names if name and "embed" not in name.lower()]


def _at(value: object, key: str) -> object:
    return value.get(key) if isinstance(value, dict) else None


def _name(value: object) -> str:
    return printable(value[:200]) if isinstance(value, str) else ""


def _count(value: object) -> int:
    return int(value) if isinstance(value, int | float) and 0 < value < _MOST_TOKENS else 0
