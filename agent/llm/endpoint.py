"""Which server and model the settings mean."""

import os
from dataclasses import dataclass, field
from importlib.util import find_spec
from urllib.parse import urlsplit

from ..errors import UsageError
from ..masking import Masker
from ..settings import Settings

OPENAI_URL = "https://api.openai.com/v1"
DEFAULT_MODEL = "gpt-6.2-sol"
DEFAULT_EMBEDDED = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
_EMBEDDED_PREFIX = "local:"
_INSTALL = "install debugloop with its `local` extra (in a clone: pip install '.[local]')"


@dataclass(frozen=True)
class Endpoint:
    url: str
    key: str = field(default="", repr=False)
    api_version: str = ""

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
            raise UsageError(
                f"no model is configured: set {settings.api_key_env}, or give --base-url for a compatible "
                f"server, or {_INSTALL} to run a small model on this machine"
            )
        name = "local"
    if source := embedded_source(name):
        if not find_spec("xllamacpp"):
            raise UsageError(f"to run {name}, {_INSTALL}")
        return _EMBEDDED_PREFIX + source
    endpoint = choose_endpoint(settings)
    if not name and settings.profile == "azure":
        raise UsageError("the azure profile needs the name of your deployment: give --model")
    return name or (DEFAULT_MODEL if endpoint.url == OPENAI_URL else "")


def choose_endpoint(settings: Settings) -> Endpoint:
    """Where every model but an embedded one is served."""
    url, key = settings.base_url.strip(), _key(settings)
    if settings.profile == "azure":
        url = url or os.environ.get("AZURE_OPENAI_ENDPOINT", "").strip()
    if not url and settings.profile not in ("", "openai"):
        raise UsageError(f"the {settings.profile} profile needs the server's address: give --base-url")
    url = _checked(url or OPENAI_URL).rstrip("/").removesuffix("/chat/completions")
    if not key and (url == OPENAI_URL or settings.profile == "azure"):
        raise UsageError(
            f"{settings.api_key_env} is not set: set it, or give --base-url for another server, "
            "or --model local for the embedded model"
        )
    if settings.profile == "azure" or settings.api_version:
        url = url.removesuffix("/v1").removesuffix("/openai") + ("" if settings.api_version else "/openai/v1")
    return Endpoint(url, key, settings.api_version)


def _key(settings: Settings) -> str:
    key = os.environ.get(settings.api_key_env, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"{settings.api_key_env} holds characters that no key has: copy the key again")
    return key


def _checked(url: str) -> str:
    problem = UsageError(f"the base URL {Masker().mask(url)!r} should look like http://127.0.0.1:8000/v1")
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError as error:
        raise problem from error
    if not valid or not url.isprintable() or " " in url:
        raise problem
    return url
