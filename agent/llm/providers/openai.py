"""OpenAI's two APIs, which are Azure's too."""

import re
from typing import Any, cast
from urllib.parse import quote

import httpx2
import openai

from ..faults import raise_if_error
from ..provider import Completion, Request
from .reading import at, items, name, read_bill
from .sdk import SdkProvider, given

# These match a cached prompt only at a mark or at a message's end, and charge for writing it.
_NEEDS_CACHE_MARKS = re.compile(r"(?:^|/)gpt-(?:5\.[6-9]|[6-9])")
_CACHED = {"prompt_cache_breakpoint": {"mode": "explicit"}}
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")


class ChatCompletions(SdkProvider):
    """The older API, which nearly every server imitates."""

    api = "chat completions"

    async def send(self, sdk: openai.AsyncOpenAI, request: Request) -> httpx2.Response:
        endpoint = self.endpoint
        if endpoint.is_dated_azure:
            sdk.base_url = (
                f"{endpoint.url}/deployments/{quote(endpoint.deployment or request.model, safe='')}"
            )
        limit = "max_completion_tokens" if endpoint.is_openai != request.other_limit_name else "max_tokens"
        form = _format(request)
        if form and not request.any_json:
            form = {"type": form.pop("type"), "json_schema": form}
        body = given(
            model=endpoint.deployment or request.model,
            messages=_turns(request, "text"),
            stream_options={"include_usage": True} if request.stream and request.ask_for_usage else None,
            response_format=form,
            reasoning_effort=request.effort,
            **{limit: request.max_tokens},
            **_shared_fields(request),
        )
        raw = await sdk.chat.completions.with_raw_response.create(**body)
        return cast(httpx2.Response, raw.http_response)

    def read_body(self, body: object, reply: Completion) -> bool:
        self.read_event(body, reply)
        return isinstance(_first_choice(body), dict) or isinstance(at(body, "usage"), dict)

    def read_event(self, event: object, reply: Completion) -> None:
        choice = _first_choice(event)
        said = at(choice, "delta") or at(choice, "message")
        reply.add_reasoning(at(said, "reasoning_content") or at(said, "reasoning"))
        reply.add_text(at(said, "content"))
        for part in items(at(said, "content")):
            reply.add_text(at(part, "text"))
        reply.refusal += name(at(said, "refusal"))
        reply.end(name(at(choice, "finish_reason")))
        read_bill(event, "prompt_tokens", "completion_tokens", reply)
        if not choice and at(event, "usage"):
            reply.is_whole = True  # The bill comes last, also from a server that gives no reason.
        raise_if_error(at(choice, "error") or at(event, "error"))


class Responses(SdkProvider):
    """The newer API, the only one that some models answer on."""

    api = "Responses"

    async def send(self, sdk: openai.AsyncOpenAI, request: Request) -> httpx2.Response:
        body = given(
            model=self.endpoint.deployment or request.model,
            input=_turns(request, "input_text"),
            text=given(format=_format(request)) or None,
            reasoning=given(effort=request.effort) or None,
            max_output_tokens=request.max_tokens,
            **_shared_fields(request),
        )
        raw = await sdk.responses.with_raw_response.create(**body)
        return cast(httpx2.Response, raw.http_response)

    def read_body(self, body: object, reply: Completion) -> bool:
        messages = [item for item in items(at(body, "output")) if at(item, "type") == "message"]
        answers = [item for item in messages if at(item, "phase") != "commentary"]
        if messages:
            reply.pieces, reply.characters = [], 0  # A stream's last event repeats its text.
        for part in (part for item in answers for part in items(at(item, "content"))):
            reply.add_text(at(part, "text"))
            reply.refusal += name(at(part, "refusal"))
        reply.end(name(at(body, "incomplete_details", "reason") or at(body, "status")))
        read_bill(body, "input_tokens", "output_tokens", reply)
        raise_if_error(at(body, "error"))
        return isinstance(at(body, "output"), list) or bool(at(body, "usage"))

    def read_event(self, event: object, reply: Completion) -> None:
        kind = name(at(event, "type"))
        if kind == "response.output_text.delta":
            reply.add_text(at(event, "delta"))
        elif kind.startswith("response.reasoning"):
            reply.add_reasoning(at(event, "delta"))
        elif kind in _LAST_EVENTS:
            reply.is_whole = self.read_body(at(event, "response"), reply)
        elif kind == "error":
            raise_if_error(event)


def _shared_fields(request: Request) -> dict[str, Any]:
    return {
        "stream": request.stream or None,
        "store": False if request.forbid_storing else None,
        "temperature": request.temperature,
        "prompt_cache_options": {"mode": "explicit"} if _marks_cache(request) else None,
    }


def _marks_cache(request: Request) -> bool:
    return request.mark_cache and bool(_NEEDS_CACHE_MARKS.search(request.model))


def _turns(request: Request, kind: str) -> list[Any]:
    return request.marked_turns(kind, _CACHED) if _marks_cache(request) else request.turns


def _format(request: Request) -> dict[str, Any] | None:
    if not request.schema:
        return None
    if request.any_json:
        return {"type": "json_object"}
    return {"type": "json_schema", "name": request.purpose, "strict": True, "schema": request.schema}


def _first_choice(body: object) -> object:
    return next(iter(items(at(body, "choices"))), None)
