"""Which server and model the settings mean."""

import os
import re
from dataclasses import dataclass, field
from importlib.util import find_spec
from urllib.parse import quote, unquote, urlsplit

from ..errors import UsageError
from ..host.settings import Settings, has_own_key
from .provider import CHAT_MODEL, PROVIDERS

OPENAI_URL = "https://api.openai.com/v1"
ANTHROPIC_URL = "https://api.anthropic.com/v1"
DEFAULT_MODEL = "gpt-6.2-sol"
DEFAULT_EMBEDDED = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
_EMBEDDED_PREFIX = "local:"
_INSTALL = "install debugloop with its `local` extra (in a clone: pip install '.[local]')"
_KEYED_PROFILES = ("anthropic", "azure", "gemini", "openrouter")
# A variable that gives a profile's address, in place of the one that the profile comes with.
_ADDRESSES = {"azure": ("AZURE_OPENAI_ENDPOINT", ""), "anthropic": ("ANTHROPIC_BASE_URL", ANTHROPIC_URL)}
_PATHS = {"/chat/completions": "chat", "/responses": "responses", "/messages": "anthropic"}


class NoKeyError(UsageError):
    """Nothing is wrong with the settings, but they lead to no model."""


@dataclass(frozen=True)
class Endpoint:
    url: str
    key: str = field(default="", repr=False)
    provider: str = "chat"
    query: str = field(default="", repr=False)
    deployment: str = ""
    """The one that an Azure URL names, whatever the model is called."""
    headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def is_loopback(self) -> bool:
        return self.host in ("localhost", "127.0.0.1", "::1")

    @property
    def is_openai(self) -> bool:
        """Served by OpenAI or Azure, and not by one of the many servers that imitate them."""
        return self.host.endswith((".openai.com", ".azure.com"))

    @property
    def is_dated_azure(self) -> bool:
        """Azure's API from before /openai/v1, which has the deployment in the path."""
        return self.url.endswith("/openai") and "api-version=" in self.query

    def __str__(self) -> str:
        """Fit for a message: without credentials."""
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def embedded_source(model: str) -> str:
    """The file or hub path that a `local` model name stands for; "" for any other model."""
    if model == "local" or model.startswith(_EMBEDDED_PREFIX):
        return model[len(_EMBEDDED_PREFIX) :] or DEFAULT_EMBEDDED
    return ""


def choose_model(settings: Settings, name: str = "") -> str:
    """The full name of the model to ask, or "" if the server has to say. UsageError if none can answer."""
    name = (name or settings.model).strip()
    if not name and not (settings.base_url or settings.profile or _key(settings)):
        if not find_spec("xllamacpp"):
            raise NoKeyError(
                f"no model is configured: set {settings.api_key_env}, or give --base-url for a compatible "
                f"server, or {_INSTALL} to run a small model on this machine"
            )
        name = "local"
    if source := embedded_source(name):
        if not find_spec("xllamacpp"):
            raise UsageError(f"to run {name}, {_INSTALL}")
        return _EMBEDDED_PREFIX + source
    if settings.provider == CHAT_MODEL:
        if name != settings.model:
            raise UsageError(f"beside a chat_model, {name} cannot be reached: only an embedded model can")
        return name
    endpoint = choose_endpoint(settings)
    name = name or endpoint.deployment
    if not name and settings.profile == "azure":
        raise UsageError("the azure profile needs the name of your deployment: give --model")
    return name or (DEFAULT_MODEL if endpoint.url == OPENAI_URL else "")


def choose_endpoint(settings: Settings, model: str = "") -> Endpoint:
    """Where a model that is not embedded is served; by default the main one."""
    url, key, profile = settings.base_url.strip(), _key(settings), settings.profile
    if profile in _ADDRESSES and url in ("", _ADDRESSES[profile][1]):
        url = os.environ.get(_ADDRESSES[profile][0], "").strip() or url
    if not url and (profile not in ("", "openai") or settings.provider == "anthropic"):
        raise UsageError(
            f"the {profile or settings.provider} profile needs the server's address: give --base-url"
        )
    url, _, query = _checked(url or OPENAI_URL).partition("?")
    url = url.rstrip("/")
    path = next((path for path in _PATHS if url.endswith(path)), "")
    url, provider = url.removesuffix(path), settings.provider or _PATHS.get(path, "chat")
    if provider not in PROVIDERS:
        raise UsageError(f"no provider named {provider!r}; choose from {', '.join(PROVIDERS)}")
    if not key and (url == OPENAI_URL or profile in _KEYED_PROFILES):
        raise NoKeyError(
            f"{settings.api_key_env} is not set: set it, or give --base-url for another server, "
            "or --model local for the embedded model"
        )
    if settings.api_version and "api-version=" not in query:
        query = f"{query}&api-version={quote(settings.api_version)}".lstrip("&")
    resource, _, deployment = url.partition("/openai/deployments/")
    if provider == "anthropic":
        url = url.removesuffix("/v1") + "/v1"
    elif deployment or settings.api_version or (profile == "azure" and not url.endswith("/models")):
        is_dated = re.search("api-version=[0-9]", query)
        url = resource.removesuffix("/v1").removesuffix("/openai") + ("/openai" if is_dated else "/openai/v1")
    if model and model == settings.consult_model != settings.model:
        deployment = ""
    headers = () if has_own_key(profile) else _openai_headers()
    return Endpoint(url, key, provider, query, unquote(deployment), headers)


def _openai_headers() -> tuple[tuple[str, str], ...]:
    """Those that OpenAI's own clients take from the environment."""
    lines = os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()
    lines += [f"OpenAI-Organization:{os.environ.get('OPENAI_ORG_ID', '')}"]
    lines += [f"OpenAI-Project:{os.environ.get('OPENAI_PROJECT_ID', '')}"]
    pairs = (line.partition(":") for line in lines)
    return tuple((name.strip(), value.strip()) for name, _, value in pairs if value.strip())


def _key(settings: Settings) -> str:
    key = os.environ.get(settings.api_key_env, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"{settings.api_key_env} holds characters that no key has: copy the key again")
    return key


def _checked(url: str) -> str:
    # Credentials stand before the host or in the query.
    shown = re.sub(r"(?s)(?:(?<=://)|^(?!.*://)).*@|\?.*", "", url)
    problem = UsageError(f"the base URL {shown!r} should look like http://127.0.0.1:8000/v1")
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError as error:
        raise problem from error
    if not valid or not url.isprintable() or " " in url:
        raise problem
    return url
