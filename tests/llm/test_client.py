import asyncio
import json
import subprocess
import sys

import pytest
from pydantic import BaseModel
from scripted import CutOff, Raw, completion, text_of

from debugloop.agent.domain.usage import Usage
from debugloop.agent.errors import BudgetExhaustedError, ModelUnavailableError, UsageError
from debugloop.agent.host.masking import MASK
from debugloop.agent.llm.calls import read_calls
from debugloop.agent.llm.client import ContextOverflowError, Reply
from debugloop.agent.llm.structured import BadReplyError

ASK = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Why? Answer in JSON."}]
LONG = [{"role": "user", "content": "word " * 8000}]
GOOD = '{"theory": "off by one"}'
SMALL = {"prompts": "compact"}


class Answer(BaseModel):
    theory: str


def refusal(message, status=400, **fields):
    return Raw(status, {"error": {"message": message, **fields}})


def billed(text="ok", **fields):
    return lambda request: Raw(body=completion(request, text) | fields)


def test_a_call_is_sent_charged_and_logged(server, connect, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", " key-4711-abc\n")
    tokens = {
        "prompt_tokens": 1000,
        "completion_tokens": 100,
        "prompt_tokens_details": {"cached_tokens": 400},
    }
    server.script(billed("naïve", usage=tokens))
    client = connect(model="gpt-6.2-sol", usage=Usage(calls=2, cost_usd=1))

    assert client.text("change", ASK, temperature=0.9, max_tokens=5) == Reply("naïve", cut_off=False)

    [request] = server.requests
    assert (request["stream"], request["store"], request.keys() & {"temperature", "max_tokens"}) == (
        True,
        False,
        set(),
    )
    assert (text_of(request), request["path"], server.purposes) == (
        text_of({"messages": ASK}),
        "/v1/chat/completions",
        ["change"],
    )
    assert request["headers"]["authorization"] == "Bearer key-4711-abc"
    cost = (600 * 2 + 400 * 0.1 + 100 * 10) / 1e6
    expected = Usage(calls=3, prompt_tokens=1000, cached_tokens=400, completion_tokens=100, cost_usd=1 + cost)
    assert client.usage.model_dump() == pytest.approx(expected.model_dump())
    [call] = read_calls(client.log)
    assert (call.purpose, call.messages, call.reply, call.error) == ("change", ASK, "naïve", "")
    assert client.notices == []


def test_importing_and_building_load_nothing_heavy(tmp_path):
    code = """
import pathlib, sys
from debugloop.agent.llm.client import Masker, ModelClient, Usage
from debugloop.agent.host.settings import load_settings
client = ModelClient(load_settings(), Usage(), pathlib.Path("calls.jsonl"), Masker())
heavy = {"openai", "tenacity", "httpx2", "langchain_core", "genai_prices", "numpy", "xllamacpp"}
print(sorted(heavy & sys.modules.keys()))
"""
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True) == "[]\n"


@pytest.mark.parametrize(
    ("settings", "served", "cost"),
    [
        ({"input_price": 3, "output_price": 5}, "", 0.008),
        ({"input_price": 3, "output_price": 5, "model": "gpt-6.2-sol"}, "", 0.008),
        ({"input_price": 3}, "", None),
        ({"input_price": 3, "model": "gpt-6.2-sol"}, "", 0.013),
        ({"model": "my-deployment"}, "gpt-6.2-sol-2026-11-17", 0.012),
        ({"model": "openai/gpt-6.2-sol"}, "", 0.012),
        ({"model": "global.anthropic.claude-sonnet-4-5-20250929-v1:0"}, "", 0.018),
        ({"model": "claude-sonnet-5-6"}, "", 0.012),
        ({"model": "deepseek-r1:8b"}, "", None),
        ({"model": "deepseek-chat"}, "", None),
        ({"model": "mistral-small-latest"}, "mistral-small-latest", None),
        ({"model": "openai/gpt-oss-120b"}, "", None),
    ],
)
def test_prices(server, connect, settings, served, cost):
    server.script(billed(model=served, usage={"prompt_tokens": 1000, "completion_tokens": 1000}))
    client = connect(**settings)
    client.text("change", ASK)
    assert client.usage.cost_usd == pytest.approx(cost)


@pytest.mark.parametrize(
    ("caps", "flag"),
    [
        ({"max_calls": 3}, "--max-calls"),
        ({"max_cost": 2.5, "input_price": 0, "output_price": 1e6}, "--max-cost"),
    ],
)
def test_replies_that_never_parse_are_charged_up_to_the_caps(server, connect, caps, flag):
    server.answer = "nope"
    client = connect(usage=Usage(calls=50, cost_usd=50), **caps)
    for _ in range(3):
        with pytest.raises(BadReplyError):
            client.structured("analyze", ASK, Answer)
    with pytest.raises(BudgetExhaustedError, match=flag):
        client.structured("analyze", ASK, Answer)
    assert (len(server.requests), client.usage.calls) == (3, 53)


def test_a_cap_of_nothing_allows_only_free_models(server, connect):
    server.answer = "ok"
    assert connect(max_cost=0, input_price=0, output_price=0).text("change", ASK).text == "ok"
    with pytest.raises(BudgetExhaustedError):
        connect(max_cost=0).text("change", ASK)


@pytest.mark.parametrize("usage", [None, {}, {"prompt_tokens": -5, "completion_tokens": "many"}, [1]])
def test_missing_counts_are_estimated(server, connect, usage):
    server.script(billed("x" * 40, usage=usage))
    client = connect()
    client.text("change", LONG)
    assert (client.usage.prompt_tokens, client.usage.completion_tokens) == (10_000, 10)


@pytest.mark.parametrize(
    ("choices", "reply"),
    [
        ([{"message": {"content": [{"type": "text", "text": "a"}, {"text": "b"}, 3]}}], Reply("ab", False)),
        ([{"message": {"content": "<think>a.py?</think>\n\nb.py"}}], Reply("b.py", False)),
        ([{"message": {"content": "x = '</think>'"}}], Reply("x = '</think>'", False)),
        ([{"message": {"content": "half \ud83d"}, "finish_reason": "length"}], Reply("half ?", True)),
        ([{"message": {"content": ""}, "finish_reason": "stop"}], Reply("", False)),
    ],
)
def test_odd_replies(server, connect, choices, reply):
    server.script(billed(choices=choices))
    client = connect()
    assert client.text("change", ASK) == reply
    assert client.usage.calls == len(read_calls(client.log)) == 1


def test_more_room_is_given_up_once_it_overflows_the_window(server, connect):
    server.script(CutOff("half"), refusal("This model's maximum context length is 4096 tokens."), "ok")
    client = connect()
    client.text("change", ASK)
    with pytest.raises(ContextOverflowError):
        client.text("change", ASK)
    assert client.text("change", ASK).text == "ok"
    assert [request.get("max_tokens") for request in server.requests] == [None, 8192, None]


def test_a_cut_off_object_is_named_as_such(server, connect):
    server.script(CutOff('{"theory": "off by'))
    with pytest.raises(BadReplyError, match="cut off"):
        connect().structured("analyze", ASK, Answer)


@pytest.mark.parametrize(
    ("settings", "is_enforced"), [({}, False), (SMALL, True), ({"context_window": 4096}, True)]
)
def test_only_a_small_model_is_held_to_the_schema(server, connect, settings, is_enforced):
    server.script(GOOD)
    connect(**settings).structured("analyze", ASK, Answer)
    assert ("response_format" in server.requests[0]) == is_enforced


def test_a_forked_process_can_ask_too(server, tmp_path):
    code = """
import multiprocessing, pathlib
from debugloop.agent.llm import embedded
from debugloop.agent.llm.client import Masker, ModelClient, Usage
from debugloop.agent.host.settings import load_settings
client = ModelClient(load_settings(), Usage(), pathlib.Path("calls.jsonl"), Masker())
def ask():
    reply = client.text("change", [{"role": "user", "content": "Why?"}])
    print(reply.text, embedded._starting.locked(), flush=True)
ask()
child = multiprocessing.get_context("fork").Process(target=ask, daemon=True)
with embedded._starting:
    child.start()
child.join(60)
ask()
"""
    server.script("before", "child", "after")
    said = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert said.splitlines() == ["before False", "child False", "after False"]


def test_it_can_be_asked_from_within_an_event_loop(server, connect):
    async def notebook_cell():
        return connect().text("change", ASK).text

    server.script("ok")
    assert asyncio.run(notebook_cell()) == "ok"


def test_the_schema_mode_steps_down_and_is_remembered_across_runs(server, connect):
    server.answer = lambda request: refusal("Invalid payload") if "response_format" in request else GOOD
    client = connect(**SMALL)
    assert client.structured("analyze", ASK, Answer).theory == "off by one"
    client.structured("analyze", ASK, Answer)
    connect(adaptations=client.adaptations, **SMALL).structured("analyze", ASK, Answer)

    modes = [request.get("response_format", {}).get("type") for request in server.requests]
    assert modes == ["json_schema", "json_object", None, None, None]
    assert len(client.adaptations) == 2
    assert set(client.adaptations) <= set(client.notices)
    assert client.usage.calls == 2


@pytest.mark.parametrize(
    ("settings", "error", "changed"),
    [
        ({"temperature": 0}, refusal("Unsupported value", param="temperature"), {"temperature": None}),
        (
            {"reasoning_effort": "low"},
            Raw(422, {"detail": [{"loc": ["body", "reasoning_effort"], "msg": "extra"}]}),
            {"reasoning_effort": None},
        ),
        (
            {"max_output_tokens": 99},
            refusal("'max_tokens' is not supported. Use 'max_completion_tokens' instead."),
            {"max_tokens": None, "max_completion_tokens": 99},
        ),
        (
            {},
            Raw(400, [{"error": {"message": "System role not supported"}}]),
            {"messages": [{"role": "user", "content": "Be brief.\n\nWhy? Answer in JSON."}]},
        ),
        (SMALL, refusal("failed to parse grammar", 500), {"response_format": {"type": "json_object"}}),
        (SMALL, refusal('json: unknown field "stream_options"'), {"stream_options": None}),
        ({}, refusal('Unknown name "store": Cannot find field.'), {"store": None}),
        ({}, refusal("Extra inputs are not permitted", 422), {"store": None}),
        ({}, refusal("You must be verified to stream this model"), {"stream": None, "stream_options": None}),
        (
            {"model": "gpt-6.2-sol"},
            refusal("Unknown parameter: 'prompt_cache_options'"),
            {"messages": ASK, "prompt_cache_options": None},
        ),
    ],
)
def test_only_what_was_refused_changes(server, connect, settings, error, changed):
    server.script(error, GOOD)
    client = connect(**settings)
    client.structured("analyze", ASK, Answer)
    first, second = server.requests
    names = (first.keys() | second.keys()) - {"headers"}
    assert {name: second.get(name) for name in names if first.get(name) != second.get(name)} == changed
    assert len(client.adaptations) == 1


def test_an_adaptation_that_did_not_help_is_forgotten(server, connect):
    server.answer = refusal("This account may not use that model")
    client = connect(**SMALL)
    with pytest.raises(ModelUnavailableError, match="may not use that model"):
        client.structured("analyze", ASK, Answer)
    assert client.adaptations == []


def test_the_consultant_has_adaptations_of_its_own(server, connect):
    server.script(refusal("temperature is not supported"), "advice", "change")
    client = connect(temperature=0.5)
    client.text("consult", ASK, model="sage"), client.text("change", ASK)
    sent = [(request["model"], request.get("temperature")) for request in server.requests]
    assert sent == [("sage", 0.5), ("sage", None), ("scripted", 0.5)]


@pytest.mark.parametrize(
    ("error", "window"),
    [
        (refusal("Too long.", code="context_length_exceeded"), 7500),
        (refusal("This model's maximum context length is 8192 tokens. You requested 10000."), 8192),
        (refusal("no", type="exceed_context_size_error", n_prompt_tokens=10000, n_ctx=4096), 4096),
        (refusal("the request exceeds the available context size", 500), 7500),
        (refusal("prompt is too long: 10000 tokens > 9000 maximum"), 9000),
        (
            Raw(400, [{"error": {"message": "The input token count (10000) exceeds the allowed (6000)"}}]),
            6000,
        ),
        (refusal("maximum context length is 99999 tokens"), 7500),
        (Raw(413, b"<html>Request Entity Too Large</html>"), 7500),
        (refusal("maximum context length is 8000 tokens", 200, code=400), 8000),
    ],
)
def test_an_overflow_lowers_the_window(server, connect, error, window):
    server.script(error)
    client = connect()
    with pytest.raises(ContextOverflowError):
        client.structured("analyze", LONG, Answer)
    assert (client.window, len(server.requests), client.adaptations) == (window, 1, [])


@pytest.mark.parametrize(
    ("counted", "warned", "window"), [(2048, 1, 2048), (10, 1, 32_768), (8000, 0, 32_768)]
)
def test_a_silent_cut_is_noticed(server, connect, counted, warned, window):
    server.answer = billed(usage={"prompt_tokens": counted})
    client = connect(input_price=0, output_price=0)
    client.text("change", LONG), client.text("change", LONG)
    assert (len(client.notices), client.window) == (warned, window)


def test_secrets_reach_neither_the_server_nor_the_log_nor_an_error(server, connect, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key-4711-abc")
    server.script('{"theory": "it is hunter22"}', refusal("Incorrect API key: key-4711-abc", 401))
    client = connect(secrets=["hunter22"])
    messages = [{"role": "user", "content": "hunter22 key-4711-abc \udcff"}]

    assert client.structured("analyze", messages, Answer).theory == f"it is {MASK}"
    with pytest.raises(ModelUnavailableError) as caught:
        client.text("change", messages)

    assert server.requests[0]["messages"][0]["content"] == f"{MASK} {MASK} ?"
    assert "hunter22" not in client.log.read_text()
    assert "4711" not in client.log.read_text() + str(caught.value)


def test_repeats_are_never_answered_from_a_cache(server, connect):
    server.script("one", "two", "three")
    client = connect()
    assert [asker.text("change", ASK).text for asker in (client, client, connect())] == [
        "one",
        "two",
        "three",
    ]
    assert {request["headers"]["cache-control"] for request in server.requests} == {"no-cache"}
    assert read_calls(client.log)[0].reply_id == "scripted"


def test_the_log_survives_a_torn_line_and_refuses_a_newer_format(server, connect):
    server.answer = "line\u2028break"
    client = connect()
    assert read_calls(client.log) == []
    client.log.write_text('{"purpose": "ana')
    client.text("change", ASK)
    assert [call.reply for call in read_calls(client.log)] == ["line\u2028break"]
    client.log.write_text(json.dumps({"format_version": 2}))
    with pytest.raises(UsageError, match="upgrade"):
        read_calls(client.log)
