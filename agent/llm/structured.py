"""Asking for JSON in few tokens, and finding it in whatever the model wrote."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from ..domain.text import problems_in

T = TypeVar("T", bound=BaseModel)

SEARCHED_CHARACTERS = 200_000
_MOST_ATTEMPTS = 1000
_OBJECT_START = re.compile(r'\{\s*+["}]')
_TRAILING_COMMA = re.compile(r",\s*+(?=[\]}])")
_THINKING = re.compile(r"\A\s*<(think|thinking)>.*?(?:</\1>|\Z)|\A.*?^</think>$", re.DOTALL | re.MULTILINE)
_DECODER = json.JSONDecoder(strict=False, parse_constant=lambda _: None)


class BadReplyError(Exception):
    """The reply holds no JSON object of the wanted form. str() says why, in words for the model."""


def strict_schema(model: type[BaseModel]) -> dict[str, Any]:
    """The model's JSON Schema as strict servers want it, without the words that only cost tokens."""
    document = model.model_json_schema()

    def slim(schema: dict[str, Any]) -> dict[str, Any]:
        if "$ref" in schema:
            return slim(document["$defs"][schema["$ref"].rpartition("/")[2]])
        dropped = ("title", "description", "default", "examples", "discriminator", "$defs", "oneOf")
        schema, choices = {k: v for k, v in schema.items() if k not in dropped}, schema.get("oneOf")
        if choices := choices or schema.get("anyOf"):
            schema["anyOf"] = [slim(choice) for choice in choices]
        if "items" in schema:
            schema["items"] = slim(schema["items"])
        if "properties" in schema:
            fields = {name: slim(field) for name, field in schema["properties"].items()}
            schema |= {"properties": fields, "required": list(fields), "additionalProperties": False}
        return schema

    return slim(document)


def without_thinking(text: str) -> str:
    """The reply without the reasoning that some models put before it."""
    answer, found = _THINKING.subn("", text, count=1)
    return answer.lstrip("\n") if found else text


def read_object(text: str, schema: type[T], clean: Callable[[str], str] = str) -> T:
    """The model's final answer, whatever surrounds it, with `clean` applied to each of its strings.

    Unknown keys are ignored, a null counts as absent, and trailing commas are forgiven. So is a list of
    strings in place of one, and the reverse.
    """
    fields = {field.alias or name: field for name, field in schema.model_fields.items()}
    required = {name for name, field in fields.items() if field.is_required()}
    answers = []
    for found, _ in objects_in(text[-SEARCHED_CHARACTERS:]):
        wrapped = [value for value in found.values() if isinstance(value, dict)]
        answers += [answer for answer in [*wrapped, found] if answer.keys() & fields.keys()]
    if not answers:
        raise BadReplyError(f"the reply holds no JSON object with the keys {', '.join(fields)}")
    # The last of the most complete: an example or a draft may come first, and a remark may follow.
    answer = max(reversed(answers), key=lambda answer: len(required & answer.keys()))
    nullable = {name for name in required if answer.get(name, "") is None}
    answer = {
        key: _as_wanted(value, fields[key].annotation) for key, value in answer.items() if key in fields
    }
    try:
        return schema.model_validate(dict.fromkeys(nullable) | _tidied(answer, clean), extra="ignore")
    except ValidationError as error:
        raise BadReplyError(f"the JSON object is not valid: {problems_in(error)}") from error
    except RecursionError as error:
        raise BadReplyError("the JSON object is nested too deeply") from error


def objects_in(text: str) -> Iterator[tuple[dict[str, Any], slice]]:
    """The outermost JSON objects in the text, in order, each with its place."""
    position = 0
    for _ in range(_MOST_ATTEMPTS):
        if not (start := _OBJECT_START.search(text, position)):
            return
        try:
            found, position = _DECODER.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            comma = text.rfind(",", start.start(), error.pos + 1)
            if (
                comma >= 0
                and (trailing := _TRAILING_COMMA.match(text, comma))
                and trailing.end() >= error.pos
            ):
                text = f"{text[:comma]} {text[comma + 1 :]}"
            else:
                # An unclosed quote in the prose may have swallowed the start of the real answer.
                position = max(start.start() + 1, text.rfind("{", 0, error.pos + 1))
        except (ValueError, RecursionError):
            return
        else:
            yield found, slice(start.start(), position)


def _as_wanted(value: object, wanted: object) -> object:
    if wanted is str and isinstance(value, list) and all(isinstance(item, str) for item in value):
        return " ".join(value)
    if wanted == list[str] and isinstance(value, str):
        return [value] if value else []
    return value


def _tidied(value: Any, clean: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _tidied(item, clean) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_tidied(item, clean) for item in value]
    return clean(value) if isinstance(value, str) else value
