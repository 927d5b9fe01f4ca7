"""Any langchain-core chat model, as its owner has set it up."""

import asyncio
import contextvars
import threading
from concurrent.futures import Future

from langchain_core import exceptions
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage

from ...errors import UsageError
from ...host.settings import Settings
from ..faults import Kind, RequestFailedError, failure_from, failure_in, is_cut_off
from ..provider import CHAT_MODEL, Completion, Request
from .reading import at, bill, count, name, reported_cost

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

    async def complete(self, request: Request) -> Completion:
        answer: Future[Completion] = Future()

        def invoke() -> None:
            if answer.set_running_or_notify_cancel():
                try:
                    answer.set_result(_read(self._model.invoke(request.messages)))
                except Exception as error:
                    answer.set_exception(_failure(error))

        # Not `ainvoke`: the model's clients may belong to its owner's event loop, and the threads that
        # it falls back on would keep the process from ending.
        threading.Thread(target=contextvars.copy_context().run, args=[invoke], daemon=True).start()
        return await asyncio.wrap_future(answer)

    async def models(self) -> list[str]:
        return []

    async def close(self) -> None:
        """The model stays its owner's."""


def _read(message: AIMessage) -> Completion:
    facts, usage = message.response_metadata, message.usage_metadata
    keys = ("finish_reason", "stop_reason", "stopReason", "done_reason")
    reason = next(filter(None, (name(facts.get(key)) for key in keys)), "")
    reason = reason or name(at(facts, "incomplete_details", "reason"))
    owed = bill({"usage": usage, "model": facts.get("model_name")}, "input_tokens", "output_tokens")
    owed["cached_tokens"] = count(usage, "input_token_details", "cache_read")
    owed["cache_write_tokens"] = count(usage, "input_token_details", "cache_creation")
    owed["cost_usd"] = reported_cost(facts.get("token_usage") or facts)
    return Completion(
        text=str(message.text),
        cut_off=is_cut_off(reason),
        failure=failure_in(reason, None, message.additional_kwargs.get("refusal")),
        **owed,
    )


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
