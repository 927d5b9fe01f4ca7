"""The seam to a model: messages in; text, usage or one of our own faults out.

Masking, retries, budgets and the call log are the client's, so a provider has none of them.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Protocol

from ..host.files import MEGABYTE
from .calls import Message
from .faults import too_large

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage

CHAT_MODEL = "langchain"
"""As the `provider` setting: the caller brings a chat model, which settings cannot describe."""

PROVIDERS = {
    "chat": f"{__package__}.providers.openai:ChatCompletions",
    "responses": f"{__package__}.providers.openai:Responses",
    "anthropic": f"{__package__}.providers.anthropic:Anthropic",
}
"""Classes that are built from an Endpoint. They are named, because the SDK is slow to import."""

REPLY_LIMIT = 4 * MEGABYTE

_ROLES: dict[str, Literal["system", "user", "assistant"]] = {
    "system": "system",
    "human": "user",
    "ai": "assistant",
}


@dataclass(frozen=True)
class Request:
    """What is None is left to the server. A provider ignores what its API has no word for."""

    purpose: str
    model: str
    messages: "list[BaseMessage]"
    silence: float
    """The seconds for which the server may send nothing."""
    schema: dict[str, Any] | None = None
    temperature: float | None = None
    effort: str | None = None
    max_tokens: int | None = None
    any_json: bool = False
    """Ask for a JSON object, without the schema."""
    other_limit_name: bool = False
    stream: bool = True
    ask_for_usage: bool = True
    forbid_storing: bool = True
    mark_cache: bool = True
    grows: bool = False
    """A later request may begin with the whole of this one."""

    @property
    def turns(self) -> list[Message]:
        """The messages as the log and most APIs write them."""
        return [{"role": _ROLES[each.type], "content": str(each.text)} for each in self.messages]

    def marked_turns(self, kind: str, mark: dict[str, Any]) -> list[Any]:
        """With `mark` where the last request ended, to read the cache, and where this one ends, to write it.

        `kind` is the API's name for a block of text.
        """
        turns: list[Any] = self.turns
        for turn in [each for each in turns if each["role"] == "user"][-2:] if self.grows else ():
            turn["content"] = [{"type": kind, "text": turn["content"]} | mark]
        return turns

    @property
    def estimated_tokens(self) -> int:
        return sum(len(message.text) for message in self.messages) // 4


@dataclass
class Completion:
    """A reply as far as it has arrived, and what is owed for it. A count is 0 if the server gave none."""

    pieces: list[str] = field(default_factory=list)
    characters: int = 0
    """Of the text, and of as much reasoning as the server shows."""
    is_whole: bool = False
    reason: str = ""
    """Why the model stopped, in the server's words."""
    refusal: str = ""
    id: str = ""
    model: str = ""
    prompt_tokens: int = 0
    """With those that were read from a cache or written to it."""
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    completion_tokens: int = 0
    """With those spent on reasoning."""
    cost_usd: float | None = None
    """As the server reports it."""

    @property
    def text(self) -> str | None:
        """None if the answer has no place for text, which is the server's doing and not the model's."""
        return "".join(self.pieces) if self.pieces else None

    def add_text(self, piece: object) -> None:
        if isinstance(piece, str):
            self._count(piece)
            self.pieces.append(piece)

    def add_reasoning(self, piece: object) -> None:
        if isinstance(piece, str):
            self._count(piece)

    def end(self, reason: str) -> None:
        """Takes the model's reason for stopping, which is empty while it goes on."""
        if reason:
            self.reason, self.is_whole = reason, True

    def _count(self, piece: str) -> None:
        self.characters += len(piece)
        if self.characters > REPLY_LIMIT:
            raise too_large(REPLY_LIMIT)


class Provider(Protocol):
    """Its methods call `check` all the while, and raise only what that raises, or RequestFailedError."""

    def complete(self, request: Request, reply: Completion, check: Callable[[], None]) -> None:
        """Fills in `reply` as it arrives, so that one that breaks off can be charged."""

    def models(self, check: Callable[[], None]) -> list[str]: ...
