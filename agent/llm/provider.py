"""The seam to a model: messages in; text, usage or one of our own faults out.

Masking, retries, time limits, budgets and the call log are the client's, so a provider has none of them.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Protocol

from .calls import Message
from .faults import RequestFailedError

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage

CHAT_MODEL = "langchain"
"""As the `provider` setting: the caller brings a chat model, which settings cannot describe."""

PROVIDERS = {
    "chat": f"{__package__}.providers.chat:ChatCompletions",
    "responses": f"{__package__}.providers.responses:Responses",
    "anthropic": f"{__package__}.providers.anthropic:Anthropic",
}
"""Classes that are built from an Endpoint. They are named, so that a run imports only its own."""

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
    schema: dict[str, Any] | None = None
    temperature: float | None = None
    effort: str | None = None
    max_tokens: int | None = None
    any_json: bool = False
    """Ask for a JSON object, without the schema."""
    other_limit_name: bool = False

    @property
    def turns(self) -> list[Message]:
        """The messages as the log and most APIs write them."""
        return [{"role": _ROLES[each.type], "content": str(each.text)} for each in self.messages]


@dataclass(frozen=True)
class Completion:
    """Whatever was billed, usable or not. A count of tokens is 0 if the server gave none."""

    text: str | None
    """None if the answer has no place for text, which is the server's doing and not the model's."""
    cut_off: bool = False
    failure: RequestFailedError | None = None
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


class Provider(Protocol):
    """Its methods are cancelled when time is up, and raise nothing but RequestFailedError."""

    async def complete(self, request: Request) -> Completion: ...

    async def models(self) -> list[str]: ...

    async def close(self) -> None: ...
