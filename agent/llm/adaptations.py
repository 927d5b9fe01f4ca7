"""The form of request that a server accepts, learnt from its refusals."""

import re
from dataclasses import replace
from enum import StrEnum

from .faults import RequestFailedError
from .provider import Request


class Adaptation(StrEnum):
    """Sessions store these words, so they must not change."""

    JSON_OBJECT = "json_schema is refused, so json_object is sent"
    NO_FORMAT = "json_object is refused, so only the prompt asks for JSON"
    NO_TEMPERATURE = "temperature is refused, so it is left out"
    NO_EFFORT = "reasoning_effort is refused, so it is left out"
    OTHER_LIMIT = "the output limit is refused, so it is sent under its other name"
    NO_LIMIT = "the output limit is refused, so it is left out"
    NO_SYSTEM = "system messages are refused, so they are sent as the user's"
    RESPONSES = "chat completions are refused, so the Responses API is used"
    NO_STREAM = "streaming is refused, so each reply comes in one piece"
    NO_USAGE = "stream_options is refused, so it is left out"
    NO_STORE = "store is refused, so it is left out"
    NO_CACHE_MARKS = "cache breakpoints are refused, so they are left out"


_RESPONSES_ONLY = re.compile(
    r"v1/responses|responses (?:api|endpoint)|not a chat model|chatcompletion operation"
)
_SYSTEM_ROLE = re.compile(
    r"system(?:\W{1,3}role| (?:message|prompt|instruction))|role.{0,60}\Wsystem|developer instr"
)
_UNKNOWN_FIELD = re.compile(
    r"(?:unknown|unrecogni[sz]ed|unexpected|extra|additional) (?:\w+ )?(?:field|param|arg|prop|input)"
)
_OPTIONAL_FIELDS = {
    Adaptation.NO_USAGE: r"stream_options|include_usage",
    Adaptation.NO_STREAM: r"\bstream(?:ing)?\b",
    Adaptation.NO_STORE: r"\bstore\b",
    Adaptation.NO_CACHE_MARKS: r"prompt_cache",
}


def adapted(request: Request, steps: set[Adaptation]) -> Request:
    """The request without what the server is known to refuse."""
    from langchain_core.messages import HumanMessage

    messages = request.messages
    if Adaptation.NO_SYSTEM in steps and messages[0].type == "system":
        # Templates that refuse this role also insist that the others alternate.
        opening = 2 if messages[1:] and messages[1].type == "human" else 1
        messages = [HumanMessage("\n\n".join(each.text for each in messages[:opening])), *messages[opening:]]
    return replace(
        request,
        messages=messages,
        schema=None if Adaptation.NO_FORMAT in steps else request.schema,
        temperature=None if Adaptation.NO_TEMPERATURE in steps else request.temperature,
        effort=None if Adaptation.NO_EFFORT in steps else request.effort,
        max_tokens=None if Adaptation.NO_LIMIT in steps else request.max_tokens,
        any_json=Adaptation.JSON_OBJECT in steps,
        other_limit_name=Adaptation.OTHER_LIMIT in steps,
        stream=Adaptation.NO_STREAM not in steps,
        ask_for_usage=Adaptation.NO_USAGE not in steps,
        forbid_storing=request.forbid_storing and Adaptation.NO_STORE not in steps,
        mark_cache=Adaptation.NO_CACHE_MARKS not in steps,
    )


def remedy(failure: RequestFailedError, sent: Request, tried: set[Adaptation]) -> Adaptation | None:
    """What to try next after a refusal of `sent`. Never one that was tried, so the steps come to an end."""
    said = failure.details.lower()
    options = [Adaptation.NO_STREAM] if failure.kind == "garbled" else []
    if failure.kind in ("refused", "missing") and _RESPONSES_ONLY.search(said):
        options += [Adaptation.RESPONSES]
    if failure.kind == "refused" and failure.status:
        if sent.temperature is not None and "temperature" in said:
            options += [Adaptation.NO_TEMPERATURE]
        if sent.effort and re.search("reasoning|thinking|effort", said):
            options += [Adaptation.NO_EFFORT]
        if sent.max_tokens and re.search("max_(?:completion_|output_)?tokens", said):
            options += [Adaptation.OTHER_LIMIT, Adaptation.NO_LIMIT]
        if not failure.is_overflow:
            options += [step for step, field in _OPTIONAL_FIELDS.items() if re.search(field, said)]
            if sent.messages[0].type == "system" and _SYSTEM_ROLE.search(said):
                options += [Adaptation.NO_SYSTEM]
            # Servers word a refused schema in too many ways to list, so it is the suspect when no other is.
            if sent.schema:
                options += [Adaptation.JSON_OBJECT, Adaptation.NO_FORMAT]
            if _UNKNOWN_FIELD.search(said):
                options += [Adaptation.NO_STORE, Adaptation.NO_USAGE, Adaptation.NO_CACHE_MARKS]
    return next((option for option in options if option not in tried), None)
