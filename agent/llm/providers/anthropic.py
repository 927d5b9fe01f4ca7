"""Anthropic's Messages API, with prompt caching. The openai SDK carries it, as it can any JSON request."""

import re
from typing import Any

import httpx2
import openai

from ..faults import raise_if_error
from ..provider import Completion, Request
from .reading import at, count, items, name, reported_cost
from .sdk import SdkProvider, given

OUTPUT_TOKENS = 32_000
"""This API demands a limit, and thinking counts towards it."""
_CACHED = {"cache_control": {"type": "ephemeral"}}
# It refuses a schema with any of these. The reply is checked against them here in any case.
_BOUND = re.compile(r"(?:exclusiveM|m)(?:in|ax)(?:imum|Length|Items)|multipleOf")


class Anthropic(SdkProvider):
    api = "Messages"

    def key_headers(self) -> dict[str, str]:
        return given(**{"anthropic-version": "2023-06-01", "x-api-key": self.endpoint.key or None})

    async def send(self, sdk: openai.AsyncOpenAI, request: Request) -> httpx2.Response:
        messages = request.marked_turns("text", _CACHED)
        system = "\n\n".join(each["content"] for each in messages if each["role"] == "system")
        schema = None if request.any_json else request.schema
        form = {"type": "json_schema", "schema": _unbounded(schema)} if schema else None
        body = given(
            model=request.model,
            max_tokens=request.max_tokens or OUTPUT_TOKENS,
            system=system.strip() or None,
            messages=[each for each in messages if each["role"] != "system"],
            output_config=given(format=form, effort=request.effort) or None,
            temperature=request.temperature,
            stream=request.stream or None,
        )
        unread = await sdk.post(
            "/messages", body=body, cast_to=object, stream=True, stream_cls=openai.AsyncStream[object]
        )
        return unread.response

    def read_body(self, body: object, reply: Completion) -> bool:
        reply.id, reply.model = name(at(body, "id")), name(at(body, "model"))
        for block in items(at(body, "content")):
            reply.add_text(at(block, "text"))
        reply.end(name(at(body, "stop_reason")))
        _read_usage(at(body, "usage"), reply)
        raise_if_error(at(body, "error"))
        return isinstance(at(body, "content"), list) or bool(at(body, "usage"))

    def read_event(self, event: object, reply: Completion) -> None:
        if at(event, "type") == "message_start":
            self.read_body(at(event, "message"), reply)
        reply.add_text(at(event, "content_block", "text"))
        reply.add_text(at(event, "delta", "text"))
        reply.add_reasoning(at(event, "delta", "thinking"))
        reply.end(name(at(event, "delta", "stop_reason")))
        _read_usage(at(event, "usage"), reply)


def _read_usage(usage: object, reply: Completion) -> None:
    """Each count is the total so far, and a stream's later events may leave the prompt's out."""
    reply.completion_tokens = count(usage, "output_tokens") or reply.completion_tokens
    fresh = reply.prompt_tokens - reply.cached_tokens - reply.cache_write_tokens
    reply.cached_tokens = count(usage, "cache_read_input_tokens") or reply.cached_tokens
    reply.cache_write_tokens = count(usage, "cache_creation_input_tokens") or reply.cache_write_tokens
    fresh = count(usage, "input_tokens") or fresh
    reply.prompt_tokens = fresh + reply.cached_tokens + reply.cache_write_tokens
    if (cost := reported_cost(usage)) is not None:
        reply.cost_usd = cost


def _unbounded(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_unbounded(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    # A property may bear a bound's name, but its value is no number.
    bounds = [
        key for key, value in schema.items() if _BOUND.fullmatch(key) and isinstance(value, int | float)
    ]
    return {key: _unbounded(value) for key, value in schema.items() if key not in bounds}
