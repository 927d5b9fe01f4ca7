"""The form of request that a server accepts, learnt from its refusals."""

import re
from enum import StrEnum
from typing import Any

from .faults import RequestFailedError


class Adaptation(StrEnum):
    """Sessions store these words, so they must not change."""

    JSON_OBJECT = "json_schema is refused, so json_object is sent"
    NO_FORMAT = "json_object is refused, so only the prompt asks for JSON"
    NO_TEMPERATURE = "temperature is refused, so it is left out"
    NO_EFFORT = "reasoning_effort is refused, so it is left out"
    OTHER_LIMIT = "the output limit is refused, so it is sent under its other name"
    NO_LIMIT = "the output limit is refused, so it is left out"
    NO_SYSTEM = "system messages are refused, so they are sent as the user's"


_LIMITS = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
_SYSTEM_ROLE = re.compile(
    r"system(?:\W{1,3}role| (?:message|prompt|instruction))|role.{0,60}\Wsystem|developer instr"
)


def adapted(request: dict[str, Any], adaptations: set[Adaptation]) -> dict[str, Any]:
    """A copy of the request without what the server is known to refuse."""
    request = dict(request)
    if Adaptation.JSON_OBJECT in adaptations and "response_format" in request:
        request["response_format"] = {"type": "json_object"}
    if Adaptation.OTHER_LIMIT in adaptations:
        request = {_LIMITS.get(name, name): value for name, value in request.items()}
    if Adaptation.NO_SYSTEM in adaptations and request["messages"][0]["role"] == "system":
        system, *rest = request["messages"]
        # Templates that refuse this role also insist that the others alternate.
        opening = [system, rest.pop(0)] if rest and rest[0]["role"] == "user" else [system]
        content = "\n\n".join(message["content"] for message in opening)
        request["messages"] = [{"role": "user", "content": content}, *rest]
    dropped_by = dict.fromkeys(_LIMITS, Adaptation.NO_LIMIT) | {
        "response_format": Adaptation.NO_FORMAT,
        "temperature": Adaptation.NO_TEMPERATURE,
        "reasoning_effort": Adaptation.NO_EFFORT,
    }
    return {name: value for name, value in request.items() if dropped_by.get(name) not in adaptations}


def remedy(failure: RequestFailedError, sent: dict[str, Any], tried: set[Adaptation]) -> Adaptation | None:
    """What to try next after a refusal of `sent`. Never one that was tried, so the steps come to an end."""
    if failure.kind != "refused" or not failure.status:
        return None
    said = failure.details.lower()
    options = []
    if "temperature" in sent and "temperature" in said:
        options += [Adaptation.NO_TEMPERATURE]
    if "reasoning_effort" in sent and re.search("reasoning|thinking", said):
        options += [Adaptation.NO_EFFORT]
    if sent.keys() & _LIMITS and re.search("max_(?:completion_|output_)?tokens", said):
        options += [Adaptation.OTHER_LIMIT, Adaptation.NO_LIMIT]
    if not failure.is_overflow:
        if sent["messages"][0]["role"] == "system" and _SYSTEM_ROLE.search(said):
            options += [Adaptation.NO_SYSTEM]
        # Servers word a refused schema in too many ways to list, so it is the suspect when no other is.
        if "response_format" in sent:
            options += [Adaptation.JSON_OBJECT, Adaptation.NO_FORMAT]
    return next((option for option in options if option not in tried), None)
