"""Chat completions: OpenAI's older API, which nearly every server imitates."""

from typing import Any
from urllib.parse import quote

from ..faults import RequestFailedError, failure_in, is_cut_off
from ..provider import Completion, Request
from .http import HttpProvider, given
from .reading import at, bill, items, joined, name


class ChatCompletions(HttpProvider):
    async def complete(self, request: Request) -> Completion:
        endpoint = self.endpoint
        model = endpoint.deployment or request.model
        limit = "max_completion_tokens" if endpoint.is_openai != request.other_limit_name else "max_tokens"
        body = given(
            model=model,
            messages=request.turns,
            response_format=_format(request),
            temperature=request.temperature,
            reasoning_effort=request.effort,
            **{limit: request.max_tokens},
        )
        deployment = f"/deployments/{quote(model, safe='')}" if endpoint.is_dated_azure else ""
        return _read(await self.send(request.purpose, f"{deployment}/chat/completions", body))


def _format(request: Request) -> dict[str, Any] | None:
    if not request.schema:
        return None
    form = {"name": request.purpose, "strict": True, "schema": request.schema}
    return {"type": "json_object"} if request.any_json else {"type": "json_schema", "json_schema": form}


def _read(body: object) -> Completion:
    choice = next(iter(items(at(body, "choices"))), None)
    if not isinstance(choice, dict) and not isinstance(at(body, "usage"), dict):
        raise RequestFailedError("passing", "its answer is no chat completion; is the base URL right?")
    content, reason = at(choice, "message", "content"), name(at(choice, "finish_reason"))
    return Completion(
        text=joined([content, *(at(part, "text") for part in items(content))]),
        cut_off=is_cut_off(reason),
        failure=failure_in(
            reason, at(choice, "error") or at(body, "error"), at(choice, "message", "refusal")
        ),
        **bill(body, "prompt_tokens", "completion_tokens"),
    )
