"""What holds for every provider, against a mock of each."""

from contextlib import suppress

import pytest
from pydantic import BaseModel, Field
from scripted import Events, Raw, analysis, conclusion
from shop import FILES, FIX
from vendors import KEY, VENDORS, Anthropic, Bill, OpenAI, OpenRouter, Responses, failed

from debugloop.agent.errors import BudgetExhaustedError, ModelUnavailableError
from debugloop.agent.host.process import inheritable
from debugloop.agent.host.settings import Settings, load_settings
from debugloop.agent.llm.calls import read_calls
from debugloop.agent.llm.client import ContextOverflowError, Reply
from debugloop.agent.llm.provider import PROVIDERS
from debugloop.graphs.api import fix

ASK = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Why?\n## Task\nSay."}]
PRICES = {"input_price": 2, "output_price": 10}
GROWN = [ASK[0], *({"role": role, "content": text} for text in "abc" for role in ("user", "assistant"))][:-1]


def marked_in(messages, mark):
    blocks = [block for each in messages if isinstance(each["content"], list) for block in each["content"]]
    return [block["text"] for block in blocks if mark in block]


class Answer(BaseModel):
    theory: str


@pytest.fixture(params=VENDORS, ids=lambda vendor: type(vendor).__name__)
def vendor(request, monkeypatch):
    monkeypatch.setenv(request.param.variable, KEY)
    return request.param


def only(*kinds):
    return pytest.mark.parametrize("vendor", [kind() for kind in kinds], indirect=True)


@pytest.fixture
def client(vendor, server, connect, waits):
    return lambda **settings: connect(**vendor.settings | {"base_url": server.url} | settings)


@pytest.mark.parametrize("streams", [True, False], ids=["streamed", "stream ignored"])
def test_messages_go_in_and_text_comes_out(vendor, server, client, streams):
    server.script(vendor.reply("naïve", streams=streams), vendor.reply("half", "limit", streams=streams))
    asker = client(temperature=0, reasoning_effort="low", max_output_tokens=99)
    assert [asker.text("change", ASK) for _ in range(2)] == [Reply("naïve", False), Reply("half", True)]
    assert vendor.prompt(server.requests[0]) == [(each["role"], each["content"]) for each in ASK]
    call = read_calls(asker.log)[0]
    assert (call.messages, call.reply_id, asker.adaptations) == (ASK, "reply-1", [])
    assert (call.prompt_tokens, call.completion_tokens, server.purposes) == (1000, 100, ["change"] * 2)


def test_a_small_models_schema_is_sent_in_a_form_that_is_taken(vendor, server, client):
    class Bounded(BaseModel):
        lines: list[int] = Field(max_length=3)
        confidence: float = Field(le=1)

    server.script(vendor.reply('{"lines": [1], "confidence": 1}'))
    assert client(prompts="compact").structured("analyze", ASK, Bounded).lines == [1]
    assert vendor.schema(server.requests[0])["required"] == ["lines", "confidence"]


def test_a_capable_model_gets_one_form_of_request_for_every_purpose(vendor, server, client):
    server.answer = vendor.reply('{"theory": "off by one"}')
    asker = client()
    assert asker.structured("analyze", ASK, Answer) == asker.structured("conclude", ASK, Answer)
    asker.text("change", ASK)
    first, *later = (request | {"headers": None} for request in server.requests)
    assert later == [first, first]


@only(OpenAI)
@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ('data: {"choices": [{"delta": {"content": "ok"}}]}\n\ndata: [DONE]\n\n', "text/event-stream"),
        ('data: {"choices": [{"delta": {"content": "ok"}}]}\n\n', "application/json"),
        ('{"choices": [{"message": {"content": "ok"}}]}', "text/event-stream"),
    ],
    ids=["no reason for its end", "a stream called JSON", "JSON called a stream"],
)
def test_a_server_that_streams_badly_is_asked_for_whole_replies(vendor, server, client, body, kind):
    bad = Raw(200, body.encode(), {"Content-Type": kind})
    server.answer = lambda request: (
        bad if request.get("stream") else vendor.reply("ok", streams=False)(request)
    )
    asker = client(**PRICES)
    assert [asker.text("change", ASK).text for _ in range(2)] == ["ok", "ok"]
    assert [request.get("stream") for request in server.requests] == [True, True, None, None]
    assert asker.usage.calls == 4


@only(OpenAI, Responses, Anthropic)
def test_a_stream_that_breaks_off_is_charged_and_asked_for_again(vendor, server, client):
    def half(request):
        events = list(vendor.reply("@" * 8000)(request).events)
        return Events(events[: 1 + next(i for i, event in enumerate(events) if "@" in str(event))])

    server.script(half, vendor.reply("ok"))
    asker = client(**PRICES)
    assert asker.text("change", ASK).text == "ok"
    broken, whole = read_calls(asker.log)
    assert ("stream ended" in broken.error, broken.completion_tokens) == (True, 1000)
    assert asker.usage.cost_usd > whole.cost_usd + 1000 * 10 / 1e6


@pytest.mark.parametrize(
    ("vendor", "limit", "used", "sent"),
    [
        (OpenAI(), "max_tokens", 9000, [None, 18_000, 18_000]),
        (Responses(), "max_output_tokens", 9000, [None, 18_000, 18_000]),
        (Anthropic(), "max_tokens", 32_000, [32_000, 64_000, 64_000]),
    ],
    indirect=["vendor"],
)
@pytest.mark.parametrize("text", [None, "half"])
def test_a_reply_that_is_cut_off_gets_more_room(vendor, server, client, limit, used, sent, text):
    server.script(vendor.reply(text, "limit", Bill(answer=0, reasoning=used)))
    server.answer = vendor.reply("ok")
    asker = client()
    replies = [asker.text("change", ASK).text for _ in range(3 if text else 2)]
    assert replies == ([text, "ok", "ok"] if text else ["ok", "ok"])
    assert [request.get(limit) for request in server.requests] == sent


@only(OpenAI)
@pytest.mark.parametrize(
    ("settings", "limits"),
    [({"max_output_tokens": 100}, [100]), ({"context_window": 1100}, [None]), ({}, [None, 8192, None])],
    ids=["the user's limit", "a full window", "the server's limit"],
)
def test_where_there_is_no_more_room_the_reply_is_not_paid_for_again(
    vendor, server, client, settings, limits
):
    server.script(vendor.reply(None, "limit"))
    server.answer = failed(400, "max_tokens is too large")
    asker = client(**settings)
    with pytest.raises(ModelUnavailableError, match="gives no answer"):
        asker.text("change", ASK)
    assert ([request.get("max_tokens") for request in server.requests], asker.usage.calls) == (limits, 1)


@pytest.mark.parametrize(
    ("vendor", "key"), [(OpenAI(), "messages"), (Responses(), "input")], indirect=["vendor"]
)
def test_a_model_that_caches_only_at_marks_gets_them_where_requests_end(vendor, server, client, key):
    server.answer = vendor.reply("ok")
    client().text("change", GROWN), client(model="gpt-5.2").text("change", ASK), client().text("consult", ASK)
    marked, older, alone = server.requests
    assert marked_in(marked[key], "prompt_cache_breakpoint") == ["b", "c"]
    assert (alone[key], alone["prompt_cache_options"]) == (ASK, {"mode": "explicit"})
    assert marked["prompt_cache_options"] == {"mode": "explicit"}
    assert (older[key], "prompt_cache_options" in older) == (ASK, False)


@pytest.mark.parametrize(
    ("vendor", "event"),
    [
        (OpenAI(), {"error": {"code": 502, "message": "Overloaded"}}),
        (Responses(), {"type": "error", "code": "server_error", "message": "Overloaded"}),
        (Anthropic(), {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}),
    ],
    indirect=["vendor"],
)
def test_an_error_that_opens_a_stream_is_retried_and_costs_nothing(vendor, server, client, event):
    server.script(Events([event]), vendor.reply("ok"))
    asker = client()
    assert (asker.text("change", ASK).text, asker.usage.calls) == ("ok", 1)
    assert "Overloaded" in read_calls(asker.log)[0].error


@only(OpenAI)
def test_cached_tokens_count_at_their_own_price_or_at_a_tenth(vendor, server, client):
    server.answer = vendor.reply("ok", bill=Bill(fresh=100, cached=1000, answer=10))
    priced = client(cached_input_price=1, **PRICES)
    priced.text("change", ASK)
    assert priced.usage.cost_usd == pytest.approx((100 * 2 + 1000 * 1 + 10 * 10) / 1e6)
    unpriced = client(model="unlisted", max_unpriced_tokens=400)
    unpriced.text("change", ASK), unpriced.text("change", ASK)
    with pytest.raises(BudgetExhaustedError, match="used 420 tokens"):
        unpriced.text("change", ASK)


def test_every_billed_token_is_charged(vendor, server, client):
    server.script(
        vendor.reply("ok", bill=Bill(fresh=1000, cached=200, stored=400, answer=900, reasoning=500))
    )
    asker = client(**PRICES)
    asker.text("change", ASK)
    usage = asker.usage
    assert (usage.prompt_tokens, usage.cached_tokens, usage.completion_tokens) == (1600, 200, 1400)
    assert usage.cost_usd == pytest.approx(((1000 + 200 / 10 + 400 * 1.25) * 2 + 1400 * 10) / 1e6)


@pytest.mark.parametrize(
    ("text", "end"), [("no use", "done"), ("half", "limit"), (None, "limit"), (None, "done")]
)
def test_no_reply_takes_a_run_more_than_one_call_past_the_cap(vendor, server, client, text, end):
    server.answer = vendor.reply(text, end, Bill(fresh=0, stored=1000, answer=1, reasoning=30_000))
    asker = client(max_cost=0.5, **PRICES)
    with pytest.raises(BudgetExhaustedError, match="--max-cost"):
        for _ in range(3):
            with suppress(ModelUnavailableError):
                asker.text("change", ASK)
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    ("fault", "attempts", "words"),
    [("wrong_key", 1, "_API_KEY"), ("no_credit", 1, "credit is spent"), ("down", 5, "keeps failing")],
)
def test_a_lasting_fault_is_named(vendor, server, client, fault, attempts, words):
    server.answer = getattr(vendor, fault)
    with pytest.raises(ModelUnavailableError, match=words):
        client().structured("analyze", ASK, Answer)
    assert len(server.requests) == attempts


@pytest.mark.parametrize(
    ("text", "end", "attempts", "words"),
    [
        ("Some", "filter", 1, "withholds"),
        (None, "limit", 2, "max_output_tokens"),
        (None, "done", 5, "no text"),
    ],
)
def test_a_success_that_holds_no_answer_is_a_fault_and_is_charged(
    vendor, server, client, text, end, attempts, words
):
    server.answer = vendor.reply(text, end)
    asker = client()
    with pytest.raises(ModelUnavailableError, match=words):
        asker.text("change", ASK)
    assert len(server.requests) == asker.usage.calls == attempts


def test_a_busy_server_is_waited_for_as_told(vendor, server, client, waits):
    server.script(vendor.busy, vendor.reply("ok"))
    assert (client().text("change", ASK).text, waits) == ("ok", [7])


def test_an_overflow_is_told_apart(vendor, server, client):
    server.script(vendor.too_long)
    with pytest.raises(ContextOverflowError):
        client().text("change", ASK)


@pytest.mark.parametrize(
    "body", [b"<html>", [], {"usage": {"x": 1}, "choices": [7], "output": [7], "content": [{"text": 7}]}]
)
def test_nonsense_is_a_fault(server, client, body):
    server.answer = Raw(body=body)
    with pytest.raises(ModelUnavailableError, match="keeps failing"):
        client().text("change", ASK)


def test_tests_never_see_the_key_whichever_provider_is_used(vendor):
    assert KEY not in inheritable(Settings()).values()


@only(OpenAI, Responses, Anthropic, OpenRouter)
def test_the_cap_holds_with_no_price_stated(vendor, server, client):
    server.answer = vendor.reply("ok", bill=Bill(reasoning=30_000))
    asker = client(max_cost=0.5)
    with pytest.raises(BudgetExhaustedError, match="--max-cost"):
        for _ in range(3):
            asker.text("change", ASK)
    assert len(server.requests) == 2


@pytest.mark.matrix
@only(Responses, Anthropic)
def test_a_whole_fix(vendor, server, project):
    server.script(*map(vendor.reply, (analysis(), FIX, conclusion())))
    repo = project(FILES).path
    result = fix(repo, settings=load_settings(repo, **vendor.settings, base_url=server.url))
    assert (result.outcome, server.purposes) == ("resolved", ["analyze", "change", "conclude"])


@only(OpenAI)
def test_a_filter_ends_a_run_as_an_outage_and_not_as_a_failed_fix(vendor, server, project):
    server.answer = vendor.reply("", "filter")
    assert (fix(project(FILES).path).exit_status, len(server.requests)) == (4, 1)


@only(Anthropic)
def test_what_recurs_is_marked_for_the_cache_and_priced_as_such(vendor, server, client):
    server.script(vendor.reply("ok", bill=Bill(fresh=10, cached=2000, stored=1000, answer=10)))
    asker = client()
    asker.text("change", GROWN)
    assert marked_in(server.requests[0]["messages"], "cache_control") == ["b", "c"]
    assert asker.usage.cost_usd == pytest.approx((10 * 3 + 2000 * 0.3 + 1000 * 3.75 + 10 * 15) / 1e6)


@only(Responses)
def test_a_model_that_needs_the_responses_api_gets_it(vendor, server, client):
    server.script(failed(404, "This model is only supported in v1/responses and not in v1/chat/completions."))
    server.answer = vendor.reply("ok")
    asker = client(provider="")
    assert [asker.text("change", ASK).text for _ in range(2)] == ["ok", "ok"]
    assert [request["path"] for request in server.requests] == [OpenAI.path, vendor.path, vendor.path]


@only(OpenRouter)
@pytest.mark.parametrize(
    ("usage", "settings", "cost"),
    [
        ({"cost": 0.25}, {"model": "openai/gpt-6.2-sol"}, 0.25),
        ({"cost": 0}, {"model": "openai/gpt-6.2-sol"}, 0),
        ({"cost": 0.25}, {"input_price": 0, "output_price": 0}, 0.25),
        ({"cost": 0.01, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.2}}, {}, 0.21),
        ({"cost": {"total_cost": 0.25}}, {}, 0.25),
        ({"cost_in_usd_ticks": 2_500_000_000}, {}, 0.25),
        ({"cost": -1}, {}, None),
        ({"cost": float("nan")}, {}, None),
    ],
)
def test_a_reported_cost_is_charged_and_capped(vendor, server, client, usage, settings, cost):
    server.script(Raw(body=vendor.body("ok", "stop") | {"usage": usage}))
    asker = client(max_cost=0.1, **settings)
    asker.text("change", ASK)
    assert asker.usage.cost_usd == pytest.approx(cost)
    if cost:
        with pytest.raises(BudgetExhaustedError):
            asker.text("change", ASK)


@only(OpenRouter)
@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (failed(400, "Provider returned error", metadata={"raw": "bad region"}), "bad region"),
        (failed(403, "Flagged", metadata={"reasons": ["x"], "flagged_input": "y"}), "withholds"),
        (failed(400, "The prompt was filtered", code="content_filter"), "withholds"),
        (failed(429, "Paused", details={"error_code": "enforced_spend_limit_reached"}), "credit is spent"),
        (failed(400, "You have reached your specified API usage limits."), "credit is spent"),
        (failed(200, "No", code="401"), "valid key"),
        *[
            (Raw(body={"choices": [{"message": {"content": "Half"}} | choice]}), words)
            for choice, words in (
                (
                    {"finish_reason": "error", "error": {"code": 502, "message": "Disconnected"}},
                    "Disconnected",
                ),
                ({"finish_reason": "error"}, "keeps failing"),
                ({"message": {"content": None, "refusal": "I cannot."}}, "withholds.*I cannot"),
                ({"message": {"content": "<think>Hm"}, "finish_reason": "length"}, "max_output_tokens"),
            )
        ],
    ],
)
def test_the_cause_is_passed_on(server, client, reply, words):
    server.answer = reply
    with pytest.raises(ModelUnavailableError, match=words):
        client().text("change", ASK)


class Echo:
    def __init__(self, endpoint):
        pass

    def complete(self, request, reply, check):
        reply.add_text(request.messages[-1].text.upper())
        reply.end("stop")


def test_a_provider_is_one_class_and_one_line(connect, monkeypatch):
    monkeypatch.setitem(PROVIDERS, "echo", f"{__name__}:Echo")
    asker = connect(provider="echo")
    assert (asker.text("change", ASK).text, asker.usage.calls) == ("WHY?\n## TASK\nSAY.", 1)
