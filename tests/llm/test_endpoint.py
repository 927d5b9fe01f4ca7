import json

import pytest
from scripted import ScriptedServer
from shop import FILES

from debugloop.agent.errors import ModelUnavailableError, UsageError
from debugloop.agent.host.settings import Settings, load_settings
from debugloop.agent.llm.endpoint import DEFAULT_EMBEDDED, DEFAULT_MODEL, choose_endpoint, choose_model
from debugloop.agent.llm.pricing import price
from debugloop.graphs.api import fix, resume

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


@pytest.mark.parametrize("profile", ["azure", "anthropic", "gemini", "openrouter", "ollama"])
def test_a_profile_with_its_own_key_never_takes_openais_address(profile, monkeypatch, tmp_path):
    own = Settings().changed(profile=profile).base_url
    assert load_settings(tmp_path, profile=profile).base_url == own
    assert load_settings(tmp_path).changed(profile=profile).base_url == own
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    (tmp_path / "debugloop").mkdir()
    (tmp_path / "debugloop/config.toml").write_text(f'profile = "{profile}"')
    assert load_settings(tmp_path).base_url == own
    monkeypatch.setenv("DEBUGLOOP_PROFILE", profile)
    assert load_settings(tmp_path).base_url == own


def test_another_profile_keeps_nothing_of_the_first():
    changed = Settings().changed(profile="anthropic", base_url="http://127.0.0.1:9").changed(profile="azure")
    assert changed == Settings().changed(profile="azure")


def test_nor_does_a_resumed_session_take_it(server, project, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", server.url)
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "key-4711")
    repo = project(FILES).path
    fix(repo, settings=load_settings(repo, profile="azure"))
    with ScriptedServer() as other:
        monkeypatch.setenv("OPENAI_BASE_URL", other.url)
        resume(repo)
    assert (len(server.requests), other.requests) == (2, [])


@pytest.mark.parametrize("profile", ["azure", ""])
@pytest.mark.parametrize(
    ("typed", "path"),
    [
        ("/openai/deployments/ours/chat/completions?api-version=2025-01-01-preview", ""),
        (
            "/openai/deployments/ours?api-version=2024-10-21",
            "/openai/deployments/ours/chat/completions?api-version=2024-10-21",
        ),
        ("/openai/deployments/ours/", "/openai/v1/chat/completions"),
        ("/openai/responses?api-version=2025-04-01-preview", ""),
        ("/openai/v1/chat/completions?api-version=preview", ""),
        ("/models/chat/completions?api-version=2024-05-01-preview", ""),
    ],
)
def test_a_whole_azure_url(server, connect, monkeypatch, profile, typed, path):
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "key-4711")
    model = "" if "deployments" in typed else "ours"
    with pytest.raises(ModelUnavailableError, match="no more replies"):
        connect(profile=profile, base_url=server.url.removesuffix("/v1") + typed, model=model).check()
    assert [(request["path"], request["model"]) for request in server.requests] == [(path or typed, "ours")]


def test_anthropics_variable_names_a_gateway(server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url.removesuffix("/v1"))
    monkeypatch.setenv("ANTHROPIC_API_KEY", "key-4711")
    assert choose_endpoint(Settings().changed(profile="anthropic")).url == server.url


def test_openais_variables_become_headers_for_it_alone(server, connect, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "org-1")
    server.answer = "ok"
    connect().check(), connect(profile="ollama", base_url=server.url).check()
    assert [request["headers"].get("openai-organization") for request in server.requests] == ["org-1", None]


@pytest.mark.parametrize(
    ("profile", "own"),
    [
        ("ollama", set()),
        ("gemini", {"authorization"}),
        ("azure", {"authorization"}),
        ("anthropic", {"x-api-key", "anthropic-version"}),
    ],
)
def test_the_sdk_adds_nothing_from_the_environment_or_about_the_machine(
    server, connect, monkeypatch, profile, own
):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "for-openai")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: for-openai\nX-Team: for-openai")
    monkeypatch.setenv("GEMINI_API_KEY", "its-own")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "its-own")
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "its-own")
    with pytest.raises(ModelUnavailableError, match="no more replies"):
        connect(profile=profile, base_url=server.url).check()
    headers = server.requests[0]["headers"]
    plain = {
        "host",
        "accept",
        "accept-encoding",
        "connection",
        "content-length",
        "content-type",
        "user-agent",
    }
    plain |= {"cache-control", "x-debugloop-purpose"}
    plain |= {f"x-stainless-{name}" for name in ("raw-response", "read-timeout", "retry-count")}
    assert (headers.keys() - plain, "for-openai" in str(headers)) == (own, False)
