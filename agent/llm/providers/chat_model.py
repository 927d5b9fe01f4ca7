"""Any langchain-core chat model, as its owner has set it up."""

import time
from collections.abc import Callable

from langchain_core import exceptions
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage

from ...errors import UsageError
from ...host.settings import Settings
from ..faults import Kind, RequestFailedError, failure_from
from ..provider import CHAT_MODEL, Completion, Request
from ..waiting import wait_for
from .reading import at, count, name, read_bill, reported_cost

_KINDS: dict[type[Exception], Kind] = {
    exceptions.ModelConnectionError: "unreachable",
    exceptions.ModelTimeoutError: "stalled",
    exceptions.ModelRefusalError: "filtered",
    ConnectionError: "unreachable",
    TimeoutError: "stalled",
}
_STATUSES: dict[type[Exception], int] = {
    exceptions.ContextOverflowError: 413,
    exceptions.ModelAuthenticationError: 401,
    exceptions.ModelPermissionDeniedError: 403,
    exceptions.ModelNotFoundError: 404,
    exceptions.ModelRateLimitError: 429,
    exceptions.ModelAPIError: 500,
}


def settings_with(model: BaseChatModel, settings: Settings) -> Settings:
    """The settings of a run that asks this model, and no server of theirs."""
    if not isinstance(model, BaseChatModel):
        raise UsageError(f"chat_model must be a langchain-core chat model, not a {type(model).__name__}")
    names = (name(getattr(model, key, None)) for key in ("model_name", "model_id", "model"))
    called = next(filter(None, names), type(model).__name__)
    return settings.changed(profile="", provider=CHAT_MODEL, base_url="", model=called)


class ChatModel:
    """Only the messages are passed on: no parameter means the same to all such models."""

    def __init__(self, model: BaseChatModel) -> None:
        self._model = model

    def complete(self, request: Request, reply: Completion, check: Callable[[], None]) -> None:
        deadline = time.monotonic() + request.silence

        def invoke() -> AIMessage:
            # Not `stream`, for which many of these models report no usage unless their owner asked for it.
            try:
                return self._model.invoke(request.messages)
            except Exception as error:
                raise _failure(error) from None

        def watch() -> None:
            check()
            if time.monotonic() > deadline:
                raise RequestFailedError("stalled", f"nothing came for {request.silence:g} s")

        _read(wait_for(invoke, watch), reply)

    def models(self, check: Callable[[], None]) -> list[str]:
        return []


def _read(message: AIMessage, reply: Completion) -> None:
    facts, usage = message.response_metadata, message.usage_metadata
    keys = ("finish_reason", "stop_reason", "stopReason", "done_reason")
    reason = next(filter(None, (name(facts.get(key)) for key in keys)), "")
    reply.end(reason or name(at(facts, "incomplete_details", "reason")) or "stop")
    reply.add_text(str(message.text))
    reply.refusal = name(message.additional_kwargs.get("refusal"))
    read_bill({"usage": usage, "model": facts.get("model_name")}, "input_tokens", "output_tokens", reply)
    reply.cached_tokens = count(usage, "input_token_details", "cache_read")
    reply.cache_write_tokens = count(usage, "input_token_details", "cache_creation")
    reply.cost_usd = reported_cost(facts.get("token_usage") or facts)


def _failure(error: Exception) -> RequestFailedError:
    """By langchain-core's class if it has one, else by the status that the vendor's package has put on it."""
    said = f"{type(error).__name__}: {error}"
    response = getattr(error, "response", None)
    statuses = [status for family, status in _STATUSES.items() if isinstance(error, family)]
    found = (getattr(error, "status_code", None), getattr(error, "code", None))
    statuses += [each for each in found if isinstance(each, int)]
    statuses += [count(response, "ResponseMetadata", "HTTPStatusCode")]
    kind = next((kind for family, kind in _KINDS.items() if isinstance(error, family)), None)
    if kind or not statuses[0]:
        return RequestFailedError(kind or "refused", said, details=said)
    body = getattr(error, "body", None)
    fields = at(body, "error") or body
    details = (fields if isinstance(fields, dict) else {}) | {"message": said}
    return failure_from(statuses[0], details, getattr(response, "headers", {}))
