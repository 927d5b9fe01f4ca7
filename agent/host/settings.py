"""Settings, and the layers that they come from."""

import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, Literal

from platformdirs import user_config_path
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from ..domain.text import problems_in
from ..errors import UsageError
from .files import read_toml, shipped

CONFIGS = shipped("configs")
ITERATION_CEILING = 10
VARIABLE_PREFIX = "DEBUGLOOP_"
OFF = "off"

# A repository is not trusted with where its code and the user's keys go, nor with lifting isolation.
NOT_FOR_REPOS = frozenset(
    {
        "api_key_env",
        "api_version",
        "base_url",
        "pass_env",
        "profile",
        "provider",
        "sandbox_network",
        "sandbox_read",
        "tracing",
        "wrapper",
    }
)


@cache
def _defaults() -> dict[str, Any]:
    return read_toml(CONFIGS / "default.toml")


def _with_implied(values: dict[str, Any]) -> dict[str, Any]:
    """Tokens stand in only for the default cap on cost, and a given one may have the same value."""
    return ({"max_unpriced_tokens": 0} if "max_cost" in values else {}) | values


class Settings(BaseModel):
    """Every setting; a key that is not given has its value from configs/default.toml. Holds no secret."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    test_cmd: str
    python: str
    junit: list[str]
    test_timeout: float = Field(gt=0, le=86_400)
    test_timeout_floor: float = Field(gt=0, le=86_400)
    reruns: int = Field(ge=1, le=20)
    pass_env: list[str]

    max_iterations: int = Field(ge=1, le=ITERATION_CEILING)
    max_consults: int = Field(ge=0, le=1)
    max_plan_lines: int = Field(ge=0, le=2000)
    topology: Literal["SAS"]
    ensemble: bool
    allow_edits: list[str]
    update_snapshots: bool
    flaky: bool

    format_cmd: str
    lint_cmd: str
    lint_seconds: float = Field(gt=0, le=86_400)

    ignore: list[str]
    leave_out: list[str]
    evidence_tokens: int = Field(ge=100)
    bisect_seconds: float = Field(gt=0)
    trace_seconds: float = Field(ge=0)

    profile: str
    provider: str
    model: str
    consult_model: str
    base_url: str
    api_key_env: str
    api_version: str
    prompts: str
    context_window: int = Field(ge=0)
    max_output_tokens: int = Field(ge=0)
    temperature: float | None = Field(default=None, ge=0, le=2)
    reasoning_effort: str
    request_timeout: float = Field(gt=0, le=86_400)
    input_price: float | None = Field(default=None, ge=0)
    cached_input_price: float | None = Field(default=None, ge=0)
    output_price: float | None = Field(default=None, ge=0)

    max_cost: float = Field(ge=0)
    max_unpriced_tokens: int = Field(ge=0)
    max_calls: int = Field(ge=1)
    max_time: float = Field(gt=0)
    max_request_updates: int = Field(ge=0, le=20)

    sandbox: bool
    sandbox_network: bool
    sandbox_read: list[str]
    wrapper: str
    tracing: bool

    def __init__(self, **values: Any) -> None:
        super().__init__(**{**_defaults(), **_with_implied(values)})

    @property
    def unpriced_allowance(self) -> int:
        """The tokens that models with no known price may use: none under a cost cap of the user's."""
        return self.max_unpriced_tokens if self.max_cost == _defaults()["max_cost"] else 0

    @field_validator("format_cmd", "lint_cmd", mode="before")
    @classmethod
    def _off(cls, command: object) -> object:
        return OFF if str(command).strip().lower() in (OFF, "false", "none") else command

    @field_validator("test_cmd", "wrapper", "format_cmd", "lint_cmd")
    @classmethod
    def _plain_spaces(cls, command: str) -> str:
        if "\xa0" in command:
            raise ValueError("it holds a no-break space, as text pasted from a page may: type it again")
        return command

    @model_validator(mode="after")
    def _one_agent(self) -> "Settings":
        if self.ensemble:
            raise ValueError("ensemble: debugging is sequential, so one agent does it, with no voting")
        return self

    def changed(self, source: str = "the arguments", /, **values: Any) -> "Settings":
        """A copy with these values, None meaning "leave as it is". A UsageError names `source`."""
        values = {key: value for key, value in values.items() if value is not None}
        if (prompts := values.get("prompts")) and isinstance(prompts, str) and ("/" in prompts):
            values["prompts"] = str(Path(prompts).expanduser().resolve())  # `resume` may run elsewhere.
        profile = _profile(values["profile"]) if values.get("profile") else {}
        if values.get("profile", self.profile) != self.profile:
            profile = self._left_for(values["profile"]) | profile
        try:
            return Settings(**{**self.model_dump(), **profile, **_with_implied(values)})
        except ValidationError as error:
            raise UsageError(f"bad setting in {source}: {problems_in(error)}") from error

    def _left_for(self, profile: str) -> dict[str, Any]:
        """What to undo on changing to this profile, so that no key goes to another provider's address."""
        own = _profile(self.profile) if self.profile else {}
        undone = {key: _defaults().get(key) for key, value in own.items() if getattr(self, key) == value}
        if self.profile or self.base_url == openai_url():
            undone["base_url"] = openai_url(profile)
        return undone | ({"provider": ""} if self.provider == "langchain" else {})


def has_own_key(profile: object) -> bool:
    """Whether this profile's key is another than OpenAI's."""
    return bool(profile) and _profile(profile)["api_key_env"] != _defaults()["api_key_env"]


def openai_url(profile: object = "") -> str:
    """OPENAI_BASE_URL says where OpenAI's key goes, so it is nothing to a profile with its own."""
    return "" if has_own_key(profile) else os.environ.get("OPENAI_BASE_URL", "")


def load_settings(repo: Path | str = ".", /, **overrides: Any) -> Settings:
    """Defaults, then the user's file, the repository's file, the environment and `overrides`."""
    settings = Settings()
    user_file = user_config_path("debugloop") / "config.toml"
    if user_file.exists():
        settings = settings.changed(str(user_file), **read_toml(user_file))
    settings = _with_repo_settings(settings, Path(repo))
    variables = _variables(os.environ)
    if url := openai_url(variables.get("profile", settings.profile)):
        variables.setdefault("base_url", url)
    return settings.changed("the environment", **variables).changed(**overrides)


def _profile(name: object) -> dict[str, Any]:
    profiles = {path.stem: path for path in sorted((CONFIGS / "profiles").glob("*.toml"))}
    if not isinstance(name, str) or name not in profiles:
        raise UsageError(f"no profile named {name!r}; choose from {', '.join(profiles)}")
    return read_toml(profiles[name])


def _with_repo_settings(settings: Settings, repo: Path) -> Settings:
    if (file := repo / "debugloop.toml").exists():
        values: object = read_toml(file)
    elif (file := repo / "pyproject.toml").exists():
        tools = read_toml(file).get("tool")
        values = tools.get("debugloop", {}) if isinstance(tools, dict) else {}
    else:
        return settings
    if not isinstance(values, dict):
        raise UsageError(f"{file}: tool.debugloop must be a table")
    refused = sorted(NOT_FOR_REPOS & values.keys())
    refused += [key for key in ("model", "consult_model") if str(values.get(key)).startswith("local:")]
    if not refused:
        if isinstance(prompts := values.get("prompts"), str) and prompts and (repo / prompts).is_dir():
            values["prompts"] = str((repo / prompts).resolve())
        merged = settings.changed(str(file), **values)
        if "sandbox" not in values or merged.sandbox:
            return merged
        refused = ["sandbox = false"]
    raise UsageError(
        f"{file} may not set {', '.join(refused)}: use a flag, a variable or your own config file"
    )


def _variables(environment: Mapping[str, str]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, field in Settings.model_fields.items():
        if value := environment.get(VARIABLE_PREFIX + key.upper()):
            is_list = field.annotation == list[str]
            values[key] = [item.strip() for item in value.split(",")] if is_list else value
    return values
