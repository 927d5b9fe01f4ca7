import json
from contextlib import suppress
from typing import Literal

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, ConfigDict, Field

from debugloop.agent.llm.structured import BadReplyError, read_object, strict_schema, without_thinking


class Wish(BaseModel):
    """Words that cost tokens."""

    kind: Literal["search", "definition"]
    description: str = ""


class Answer(BaseModel):
    model_config = ConfigDict(extra="forbid")

    title: str = Field(description="More words that cost tokens.")
    confidence: float = Field(ge=0, le=1)
    wishes: list[Wish] = []
    first: Wish | None = None


FINAL = '{"title": "final {x}", "confidence": 0.5}'
DRAFT = '{"title": "draft", "confidence": 0.1}'


def test_the_schema_is_strict_and_bare():
    wish = {
        "type": "object",
        "properties": {
            "kind": {"enum": ["search", "definition"], "type": "string"},
            "description": {"type": "string"},
        },
        "required": ["kind", "description"],
        "additionalProperties": False,
    }
    schema = strict_schema(Answer)
    jsonschema.Draft202012Validator.check_schema(schema)
    assert schema == {
        "type": "object",
        "properties": {
            "title": {"type": "string"},
            "confidence": {"type": "number", "minimum": 0, "maximum": 1},
            "wishes": {"type": "array", "items": wish},
            "first": {"anyOf": [wish, {"type": "null"}]},
        },
        "required": ["title", "confidence", "wishes", "first"],
        "additionalProperties": False,
    }


@pytest.mark.parametrize(
    "reply",
    [
        f"\ufeff{FINAL}",
        f"Sure!\r\n```json\r\n{FINAL}\r\n```\r\nHope that helps {{you}}.",
        f"First I thought {DRAFT}, but:\n{FINAL}",
        f'{FINAL}\nThe test builds {{"title": "a book"}} and {{"other": 1}}.',
        f'The code has {{"a": b}} and an open {{" too.\n{FINAL}',
        '{"a": b} ' * 500 + FINAL,
        f"<think>{DRAFT}</think>{FINAL}",
        f"{DRAFT}\n</think>\n{FINAL}",
        f'{{"analysis": {FINAL}}}',
        f"[{FINAL}]",
        '{"title": "final {x}", "confidence": "0.5", "wishes": null, "remark": [1, 2,],}',
    ],
    ids=range(11),
)
def test_the_final_answer_is_found(reply):
    assert read_object(without_thinking(reply), Answer) == Answer(title="final {x}", confidence=0.5)


def test_one_string_and_a_list_of_them_stand_for_each_other():
    class Record(BaseModel):
        evidence: str
        steps: list[str]

    found = read_object('{"evidence": ["One.", "Two."], "steps": "Run it."}', Record)
    assert found == Record(evidence="One. Two.", steps=["Run it."])


def test_strings_are_kept_as_written():
    answer = read_object('{"title": "two\nlines, ] and ,}", "confidence": 1,}', Answer)
    assert answer.title == "two\nlines, ] and ,}"


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ("I cannot tell.", "keys title, confidence"),
        (f"<think>{DRAFT}", "no JSON object"),
        ('{"title": "x"}', "confidence: Field required"),
        ('{"title": "x", "confidence": NaN}', "confidence"),
        (DRAFT + ' or rather {"title": "x", "confidence": 70}', "confidence: Input should be less"),
        ('{"title": "x", "confidence": ' + "9" * 9999 + "}", "no JSON object"),
        ('{"title": "x", "confidence": 1, "wishes": ' + "[" * 700 + "]" * 700 + "}", "deeply|no JSON object"),
        *[
            (unit * (4_000_000 // len(unit)), "no JSON")
            for unit in ('{"', '{"a":', '{"a":[', "{ ", "\n", '{"\\')
        ],
    ],
    ids=range(13),
)
def test_a_bad_reply_is_explained(reply, words):
    with pytest.raises(BadReplyError, match=words):
        read_object(without_thinking(reply), Answer)


PIECES = st.sampled_from(
    [*'{}[]",:\\ \n', '"title"', '"confidence"', '"wishes"', "null", "1", "<think>", FINAL]
)


@given(st.lists(PIECES | st.text(max_size=3), max_size=40).map("".join))
def test_any_text_gives_an_answer_or_a_reason(text):
    with suppress(BadReplyError):
        assert isinstance(read_object(without_thinking(text), Answer), Answer)


@given(st.text(), st.text(), st.text(), st.sampled_from([None, 2]))
def test_an_answer_survives_any_prose_around_it(before, title, after, indent):
    answer = Answer(title=title, confidence=1, wishes=[Wish(kind="search", description=title)])
    assert (
        read_object(f"{before}\n{json.dumps(answer.model_dump(), indent=indent)}\n{after}", Answer) == answer
    )
