import json

import pytest

from debugloop.agent.errors import ModelUnavailableError, UsageError
from debugloop.agent.llm.endpoint import DEFAULT_EMBEDDED, DEFAULT_MODEL, choose_endpoint, choose_model
from debugloop.agent.llm.pricing import price
from debugloop.agent.settings import Settings

ASK = [{"role": "user", "content": "Why?"}]


@pytest.fixture
def listing(server, monkeypatch):
    """The names that the server lists as its models."""
    names = []

    class Listing(server.RequestHandlerClass):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"data": [{"id": name} for name in names]}).encode())

    server.RequestHandlerClass, server.answer = Listing, "ok"
    monkeypatch.delenv("DEBUGLOOP_MODEL")
    return names


def test_a_key_alone_means_openai_with_a_priced_model(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key-4711")
    assert choose_model(Settings()) == DEFAULT_MODEL
    assert choose_endpoint(Settings()).url == "https://api.openai.com/v1"
    assert price(Settings(), 1000, 100) > 0


def test_nothing_configured_means_the_embedded_model():
    assert choose_model(Settings()) == choose_model(Settings(model="local")) == f"local:{DEFAULT_EMBEDDED}"
    assert price(Settings(), 1000, 100) == 0


def test_without_the_extra_the_error_names_both_ways(monkeypatch):
    monkeypatch.setattr("debugloop.agent.llm.endpoint.find_spec", lambda _: None)
    with pytest.raises(UsageError, match=r"OPENAI_API_KEY.*--base-url.*`local` extra"):
        choose_model(Settings())
    with pytest.raises(UsageError, match="`local` extra"):
        choose_model(Settings(model="local:a.gguf"))


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"model": "gpt-6-luna"}, "OPENAI_API_KEY is not set"),
        ({"profile": "openai"}, "OPENAI_API_KEY is not set"),
        ({"profile": "compatible"}, "--base-url"),
        ({"profile": "azure"}, "--base-url"),
        ({"profile": "azure", "base_url": "http://127.0.0.1:9"}, "AZURE_OPENAI_API_KEY is not set"),
        *[
            ({"base_url": url}, "should look like")
            for url in ("localhost:8000", "http://", "http://[", "http://a:b")
        ],
    ],
)
def test_what_is_missing_is_named(settings, words):
    with pytest.raises(UsageError, match=words):
        choose_model(Settings().changed(**settings))


def test_a_key_pasted_with_stray_characters(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "\u201ckey-4711\u201d")
    with pytest.raises(UsageError, match="copy the key again"):
        choose_model(Settings())


@pytest.mark.parametrize("typed", ["{}/", " {} ", "{}/chat/completions"])
def test_a_server_that_needs_no_key_is_sent_none(server, connect, typed):
    server.script("OK")
    assert connect(base_url=typed.format(server.url)).check() == f"scripted answers at {server.url}"
    assert server.requests[0]["path"] == "/v1/chat/completions"
    assert "authorization" not in server.requests[0]["headers"]


def test_ollama_is_free_and_never_sees_the_openai_key(server, connect, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key-4711")
    server.script("ok")
    client = connect(profile="ollama", base_url=server.url)
    client.text("change", ASK)
    assert (client.usage.cost_usd, client.window) == (0, 4096)
    assert "authorization" not in server.requests[0]["headers"]


@pytest.mark.parametrize(
    ("version", "path"),
    [
        ("", "/openai/v1/chat/completions"),
        ("2024-10-21", "/openai/deployments/scripted/chat/completions?api-version=2024-10-21"),
    ],
)
def test_azure(server, connect, monkeypatch, version, path):
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", server.url.removesuffix("v1"))
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "key-4711")
    server.script("ok")
    connect(profile="azure", api_version=version).text("change", ASK)
    assert server.requests[0]["path"] == path
    assert "key-4711" in server.requests[0]["headers"]["api-key" if version else "authorization"]


@pytest.mark.parametrize(
    ("names", "chosen"),
    [(["coder", "nomic-embed-text"], "coder"), (["a", DEFAULT_MODEL], DEFAULT_MODEL), ([], DEFAULT_MODEL)],
)
def test_with_no_model_named_the_server_says(server, listing, connect, names, chosen):
    listing += names
    client = connect()
    client.text("change", ASK)
    assert client.model == server.requests[0]["model"] == chosen


def test_a_choice_among_several_models_is_the_users(server, listing, connect):
    listing += ["coder", "poet"]
    with pytest.raises(ModelUnavailableError, match="--model: coder, poet"):
        connect().text("change", ASK)
    assert server.requests == []
