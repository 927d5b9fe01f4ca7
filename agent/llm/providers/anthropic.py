"""Anthropic's Messages API, with prompt caching."""

import re
from typing import Any

from ..faults import RequestFailedError, failure_in, is_cut_off
from ..provider import Completion, Request
from .http import HttpProvider, given
from .reading import at, count, items, joined, name, reported_cost

OUTPUT_TOKENS = 16_000
"""This API demands a limit, and thinking counts towards it."""
_CACHED = {"cache_control": {"type": "ephemeral"}}
_SECTION = re.compile(r"(?<=\n)(?=## )")
# It refuses a schema with any of these. The reply is checked against them here in any case.
_BOUND = re.compile(r"(?:exclusiveM|m)(?:in|ax)(?:imum|Length|Items)|multipleOf")


class Anthropic(HttpProvider):
    def headers(self) -> dict[str, str]:
        return given(**{"anthropic-version": "2023-06-01", "x-api-key": self.endpoint.key or None})

    async def complete(self, request: Request) -> Completion:
        messages = request.turns
        system = "\n\n".join(each["content"] for each in messages if each["role"] == "system")
        *earlier, last = (each for each in messages if each["role"] != "system")
        schema = None if request.any_json else request.schema
        form = {"type": "json_schema", "schema": _unbounded(schema)} if schema else None
        body = given(
            model=request.model,
            max_tokens=request.max_tokens or OUTPUT_TOKENS,
            system=[{"type": "text", "text": system} | _CACHED] if system.strip() else None,
            messages=[*earlier, {"role": last["role"], "content": _blocks(last["content"])}],
            output_config=given(format=form, effort=request.effort) or None,
            temperature=request.temperature,
        )
        return _read(await self.send(request.purpose, "/messages", body))


def _blocks(text: str) -> list[dict[str, Any]]:
    """A prompt's last section is its task; those before it recur, so the cache is marked at their ends.

    A request may hold four marks, and the system prompt has one.
    """
    *sections, task = [section for section in _SECTION.split(text) if section.strip()] or [text]
    recurring = ["".join(sections[:-2]), *sections[-2:]]
    marked = [{"type": "text", "text": section} | _CACHED for section in recurring if section]
    return [*marked, {"type": "text", "text": task}]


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


def _read(body: object) -> Completion:
    usage, reason = at(body, "usage"), name(at(body, "stop_reason"))
    if not isinstance(at(body, "content"), list) and not usage:
        raise RequestFailedError("passing", "its answer is not of the Messages API; is the base URL right?")
    cached, written = count(usage, "cache_read_input_tokens"), count(usage, "cache_creation_input_tokens")
    return Completion(
        text=joined(at(block, "text") for block in items(at(body, "content"))),
        cut_off=is_cut_off(reason),
        failure=failure_in(reason, at(body, "error")),
        id=name(at(body, "id")),
        model=name(at(body, "model")),
        prompt_tokens=count(usage, "input_tokens") + cached + written,
        cached_tokens=cached,
        cache_write_tokens=written,
        completion_tokens=count(usage, "output_tokens"),
        cost_usd=reported_cost(usage),
    )
