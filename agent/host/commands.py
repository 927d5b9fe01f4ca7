"""Writing the debugloop commands that we suggest, so that they work as printed."""

import shlex
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ..errors import UsageError
from .masking import MASK
from .settings import Settings, load_settings

FLAGS = {
    name: "--" + name.replace("_", "-")
    for name in (
        *("test_cmd", "python", "test_timeout", "pass_env", "sandbox", "sandbox_network"),
        *("format_cmd", "lint_cmd", "flaky"),
        *("profile", "provider", "model", "base_url", "consult_model", "prompts"),
        *("max_iterations", "max_plan_lines", "max_cost", "max_calls", "max_time", "update_snapshots"),
    )
} | {"allow_edits": "--allow-edit"}
"""The settings that have a flag."""
OFF_FLAGS = {"sandbox": "--no-sandbox"}


def command(repo: Path | None, *words: str) -> str:
    """To be run in the current folder."""
    where = ["--repo", str(repo)] if repo and repo.resolve() != Path.cwd() else []
    return shlex.join(["debugloop", *words, *where])


def as_flags(values: Mapping[str, object]) -> list[str]:
    """One that held a secret is left out."""
    words = []
    for name, value in values.items():
        for each in (value if isinstance(value, list) else [value]) if name in FLAGS else []:
            if each is True:
                words.append(FLAGS[name])
            elif each is False and name in OFF_FLAGS:
                words.append(OFF_FLAGS[name])
            elif each is not None and each is not False and MASK not in str(each):
                words += [FLAGS[name], str(each)]
    return words


def as_options(values: Mapping[str, object]) -> list[str]:
    """For a command's own options, as opposed to settings. A list gives its flag once for each item."""
    words = []
    for name, value in values.items():
        flag = "--" + name.replace("_", "-")
        for each in value if isinstance(value, list) else [value]:
            words += [flag] if each is True else [flag, str(each)]
    return words


def from_anywhere(name: str) -> str:
    """For an argument that may be a path, or the name of something that we ship or store."""
    return str(Path(name).resolve()) if Path(name).exists() else name


def given_for(repo: Path, settings: Settings) -> dict[str, object]:
    """The settings that no file or variable accounts for."""
    with suppress(UsageError):  # A caller who brings settings is not held to the repository's file.
        configured = load_settings(repo).model_dump()
        given = {key: value for key, value in settings if configured[key] != value}
        return given | ({"max_cost": settings.max_cost} if given.get("max_unpriced_tokens") == 0 else {})
    return {}


def repo_holding(folder: Path) -> Path | None:
    """The project, if this is the folder of one of its own sessions or batches."""
    return folder.parents[2] if folder.parents[1].name == ".debugloop" else None
