"""OpenAI's Responses API, the only one that some of its models answer on."""

from typing import Any

from ..faults import RequestFailedError, failure_in, is_cut_off
from ..provider import Completion, Request
from .http import HttpProvider, given
from .reading import at, bill, items, joined, name


class Responses(HttpProvider):
    async def complete(self, request: Request) -> Completion:
        body = given(
            model=self.endpoint.deployment or request.model,
            input=request.turns,
            store=False,  # Else the server keeps the user's code.
            text=_format(request),
            temperature=request.temperature,
            reasoning=given(effort=request.effort) or None,
            max_output_tokens=request.max_tokens,
        )
        return _read(await self.send(request.purpose, "/responses", body))


def _format(request: Request) -> dict[str, Any] | None:
    if not request.schema:
        return None
    form = {"type": "json_schema", "name": request.purpose, "strict": True, "schema": request.schema}
    return {"format": {"type": "json_object"} if request.any_json else form}


def _read(body: object) -> Completion:
    if not isinstance(at(body, "output"), list) and not at(body, "usage"):
        raise RequestFailedError("passing", "its answer is not of the Responses API; is the base URL right?")
    messages = [item for item in items(at(body, "output")) if at(item, "type") == "message"]
    answers = [item for item in messages if at(item, "phase") != "commentary"]
    parts = [part for item in answers for part in items(at(item, "content"))]
    reason = name(at(body, "incomplete_details", "reason") or at(body, "status"))
    return Completion(
        text=joined(at(part, "text") for part in parts),
        cut_off=is_cut_off(reason),
        failure=failure_in(reason, at(body, "error"), joined(at(part, "refusal") for part in parts)),
        **bill(body, "input_tokens", "output_tokens"),
    )
