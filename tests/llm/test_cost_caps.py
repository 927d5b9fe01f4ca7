"""A cap on cost that the user gave is never ignored, and the default one falls back on tokens."""

import pytest
from scripted import Events, Raw, completion

from debugloop.agent.errors import BudgetExhaustedError
from debugloop.agent.host.commands import as_flags, given_for
from debugloop.agent.host.settings import Settings, load_settings
from debugloop.agent.llm.calls import read_calls
from debugloop.agent.loop import stored_settings
from debugloop.agent.loop.starting import new_session
from debugloop.agent.loop.stored_settings import settings_for

ASK = [{"role": "user", "content": "Why?"}]
FREE = {"input_price": 0, "output_price": 0}
UNPRICED = "price is unknown.*input_price and output_price"


@pytest.fixture(autouse=True)
def costly(server):
    usage = {"prompt_tokens": 100_000, "completion_tokens": 20_000}
    server.answer = lambda request: Raw(body=completion(request, "ok") | {"usage": usage})


def test_under_the_default_cap_an_unpriced_model_has_a_stated_cap_in_tokens(server, connect):
    client = connect()
    with pytest.raises(BudgetExhaustedError, match=r"600,000 tokens.*500,000.*input_price"):
        while True:
            client.text("change", ASK)
    assert (len(server.requests), client.usage.cost_usd) == (5, None)
    assert ["500,000 tokens" in notice for notice in client.notices] == [True]


def test_a_given_cap_stops_at_the_first_unpriced_reply_and_a_resume_spends_no_more(server, connect):
    client = connect(max_cost=2)
    client.text("change", ASK)
    for asker in (client, connect(max_cost=2, usage=client.usage)):
        with pytest.raises(BudgetExhaustedError, match=UNPRICED):
            asker.text("change", ASK)
    assert len(server.requests) == 1
    for remedy in (FREE, {"model": "gpt-6.2-sol"}):
        assert connect(max_cost=2, usage=client.usage, **remedy).text("change", ASK).text == "ok"


def test_a_reply_that_is_lost_does_not_make_a_deployment_unpriced(server, connect, waits):
    def named(request):
        return Raw(body=completion(request, "ok") | {"model": "gpt-6.2-sol"})

    server.script(Events([]), named, Events([]), named)
    client = connect(model="ours", max_cost=2)
    client.text("change", ASK), client.text("change", ASK)
    assert [call.cost_usd > 0 for call in read_calls(client.log)] == [False, True, True, True]


def test_an_unpriced_consult_stops_a_priced_run(connect):
    client = connect(model="gpt-6.2-sol", consult_model="house", max_cost=5)
    client.text("change", ASK), client.text("consult", ASK, model="house")
    with pytest.raises(BudgetExhaustedError, match=UNPRICED):
        client.text("change", ASK)


def test_a_free_model_does_not_lift_the_cap_from_a_paid_consult(connect):
    client = connect(consult_model="gpt-6.2-sol", max_cost=0, **FREE)
    client.text("change", ASK)
    with pytest.raises(BudgetExhaustedError, match="--max-cost"):
        client.text("consult", ASK, model="gpt-6.2-sol")


def test_a_cap_counts_as_given_from_every_layer_though_it_equals_the_default(tmp_path, monkeypatch):
    assert load_settings(tmp_path).unpriced_allowance == 500_000
    given = [Settings(max_cost=2), flag := load_settings(tmp_path, max_cost=2)]
    given += [flag.changed(max_calls=3), Settings.model_validate_json(flag.model_dump_json())]
    given.append(Settings(max_cost=1, max_unpriced_tokens=9))
    assert as_flags(given_for(tmp_path, flag)) == ["--max-cost", "2.0"]
    with monkeypatch.context() as patch:
        patch.setenv("DEBUGLOOP_MAX_COST", "2")
        given.append(load_settings(tmp_path))
    (tmp_path / "debugloop.toml").write_text("max_cost = 2.0\n")
    assert {each.unpriced_allowance for each in [*given, load_settings(tmp_path)]} == {0}


@pytest.mark.parametrize(
    ("stored", "given", "allowance"),
    [
        ({"max_cost": 2.0}, {}, 500_000),
        ({"max_cost": 0.5}, {}, 0),
        ({"max_cost": 2.0}, {"max_cost": 2}, 0),
        (Settings().model_dump(), {}, 500_000),
        (Settings(max_cost=2).model_dump(), {}, 0),
    ],
)
def test_a_resume_knows_whether_the_cap_was_given(tmp_path, stored, given, allowance):
    session = new_session(tmp_path)
    session.loop.setup.settings = stored
    session.loop.setup.seal = stored_settings.seal(session.loop)
    assert settings_for(session, **given).unpriced_allowance == allowance
